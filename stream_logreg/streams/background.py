"""Running a stage in a thread of its own. Kernels release the GIL, so stages overlap."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")

_AHEAD = 2
_PATIENCE = 0.25  # seconds


def in_background(items: Iterator[Item], idle: Callable[[], Item] | None = None) -> Generator[Item, None, None]:
    """The same items and errors, made a few ahead. While none is ready, `idle()` stands in a few times a second."""
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                if abandoned.is_set():
                    return
            raise StopIteration
        except BaseException as error:
            ready.put((None, error))
        finally:
            getattr(items, "close", lambda: None)()

    # A daemon, because it may be waiting on stdin for ever.
    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while True:
            try:
                item, error = ready.get(timeout=_PATIENCE if idle else None)
            except queue.Empty:
                assert idle
                item, error = idle(), None
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            yield item
    finally:
        abandoned.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()
        thread.join(4 * _PATIENCE)
