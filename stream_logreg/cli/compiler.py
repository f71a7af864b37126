"""Starting numba as quickly as it allows, and saying when it has to compile."""

import gc
import logging
import sys
from typing import Any


def start_compiler() -> None:
    # The collector would walk numba's million new objects again and again, and once more at exit.
    gc.disable()
    from numba.core import event, registry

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
    # numba imports SciPy, if it is installed, for linear algebra that no kernel here uses.
    hidden = [name for name in ("scipy.linalg", "scipy.linalg.cython_blas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    registry.cpu_target.target_context.refresh()
    for name in hidden:
        del sys.modules[name]
    gc.freeze()
    gc.enable()
