"""Starting numba as quickly as it allows, and saying when it has to compile."""

import atexit
import ctypes
import gc
import logging
from typing import Any

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for malloc's settings


def start_compiler() -> None:
    _keep_freed_memory()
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


def _keep_freed_memory() -> None:
    """Each batch frees megabytes that the next needs again. Handed back to the system, they would be cleared anew."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_THRESHOLD, 16 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
