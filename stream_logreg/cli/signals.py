"""Stopping a long run in good order."""

import itertools
import signal
import threading
from time import monotonic
from typing import Any

_ONE_REQUEST_SECONDS = 1.0  # `timeout` and other wrappers signal the process, and then its group


def stop_on_signals() -> threading.Event:
    """The first signal saves and stops. A later one kills, which is safe too."""
    stop, times, requests = threading.Event(), [], itertools.count()

    def request_stop(number: int, frame: Any) -> None:
        times.append(monotonic())
        if not next(requests):  # a signal may interrupt this handler while it holds the event's lock
            stop.set()
        if times[-1] - times[0] > _ONE_REQUEST_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    signal.signal(signal.SIGINT, request_stop)
    signal.signal(signal.SIGTERM, request_stop)
    return stop
