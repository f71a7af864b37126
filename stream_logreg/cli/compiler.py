"""Starting numba as quickly as it allows, and saying when it has to compile."""

import atexit
import gc
import logging
from typing import Any

from stream_logreg.native.memory import keep_freed_memory


def start_compiler() -> None:
    keep_freed_memory()
    # The collector would walk numba's many new objects again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                logging.getLogger("stream_logreg").info(
                    "Compiling for this machine. It takes a few seconds, and is kept for next time."
                )

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())
