"""Sharing a large array among the cores. Kernels release the GIL, so threads will do."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_VALUES_PER_THREAD = 1 << 20


def in_shares(rows: int, values: int, work: Callable[[int, int], Result]) -> list[Result]:
    """Call `work(first, stop)` for ranges that cover all the rows, which hold that many values between them."""
    threads = min(values // _VALUES_PER_THREAD, os.cpu_count() or 1) if values > _VALUES_PER_THREAD else 1
    if threads == 1:
        return [work(0, rows)]
    edges = [rows * thread // threads for thread in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, edges, edges[1:]))
