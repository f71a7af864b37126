"""Sharing work among the cores. Kernels release the GIL, so threads will do."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

_VALUES_PER_THREAD = 1 << 20
_PATIENCE = 0.25  # seconds


def cores() -> int:
    """That this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_background[Item](
    items: Iterator[Item], idle: Callable[[], Item] | None = None, ahead: int = 1
) -> Generator[Item]:
    """The same items and errors, made a few ahead. While none is ready, `idle()` stands in a few times a second."""
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(ahead)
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


def in_shares[Item](rows: int, values: int, work: Callable[[int, int], Item]) -> list[Item]:
    """Call `work(first, stop)` for ranges that cover all the rows, which hold that many values between them."""
    if values < 2 * _VALUES_PER_THREAD:
        return [work(0, rows)]
    threads = min(values // _VALUES_PER_THREAD, cores())
    edges = [rows * thread // threads for thread in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, edges, edges[1:]))
