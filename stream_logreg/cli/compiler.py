"""Starting numba as quickly as it allows and, when it has to compile, sharing the work and saying how far it is."""

import atexit
import gc
import logging
import subprocess
import sys
import time
from typing import Any

from stream_logreg.native.memory import keep_freed_memory

log = logging.getLogger("stream_logreg")

_LONGEST_KERNEL = "stream_logreg.features.extract"  # it takes longer than all the others, and is needed first
_SECONDS_BETWEEN_NOTES = 5.0


def start_compiler() -> None:
    keep_freed_memory()
    # The collector would walk numba's many new objects again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from numba.core import event

    event.Listener.register(_Notes)
    event.register("numba:compile", _Notes())


class _Notes:
    """It is told of each function that numba compiles."""

    def __init__(self) -> None:
        self._wanted, self._done, self._said_at = set[Any](), set[Any](), 0.0
        self._depth = 0

    def notify(self, event: Any) -> None:
        from stream_logreg.native.jit import functions_behind

        function = event.data["dispatcher"]
        if event.is_end:
            self._done.add(function)
        elif function not in self._wanted:
            if not self._wanted:
                self._say("Compiling for this machine. It is done once, and kept for next time.")
            if function.py_func.__module__ == _LONGEST_KERNEL:
                _compile_the_rest_elsewhere()
            self._wanted |= functions_behind(function)
        if event.is_start and not self._depth:
            self._said_at = time.monotonic()  # a long run may compile a little now and then
        self._depth += 1 if event.is_start else -1
        if time.monotonic() - self._said_at > _SECONDS_BETWEEN_NOTES:
            self._say(f"Compiled {len(self._done & self._wanted)} of {len(self._wanted)} functions so far.")

    def _say(self, text: str) -> None:
        log.info(text)
        self._said_at = time.monotonic()


def _compile_the_rest_elsewhere() -> None:
    """numba compiles on one core. What the other process has not cached in time is compiled here as usual."""
    from stream_logreg.native.threads import cores

    if cores() > 1:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        # -P, or a folder named stream_logreg in the working directory would be run.
        other = subprocess.Popen([sys.executable, "-P", "-m", "stream_logreg.cli.usual_kernels"], **quiet)  # type: ignore[call-overload]
        atexit.register(lambda: other.kill() or other.wait())
