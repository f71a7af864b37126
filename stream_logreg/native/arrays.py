"""The arrays that kernels are given. This module needs no compiler."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Table = NDArray[Any]  # a structured array

# Kernels read whole words, so every buffer extends this far past its last byte.
PADDING = 128


def new_buffer(size: int) -> Bytes:
    """Room for `size` bytes of records and as many again, where kernels put the text that they rewrite."""
    return np.empty(2 * size + (16 << 10), np.uint8)


def buffer_of(text: bytes) -> Bytes:
    data = new_buffer(len(text))
    data[: len(text)] = np.frombuffer(text, np.uint8)
    return data


class Texts(NamedTuple):
    """Text `i` is `data[starts[i]:ends[i]]`."""

    data: Bytes
    starts: Integers
    ends: Integers

    def chosen(self, rows: Any) -> Texts:
        return Texts(self.data, self.starts[rows], self.ends[rows])


def texts_of(texts: Sequence[bytes]) -> Texts:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ends = lengths.cumsum()
    return Texts(buffer_of(b"".join(texts)), ends - lengths, ends)


def encoded(names: Sequence[str]) -> Texts:
    return texts_of([name.encode(errors="replace") for name in names])


def doubled(array: Table, used: int) -> Table:
    longer = np.empty(2 * len(array), array.dtype)
    longer[:used] = array[:used]
    return longer


def as_blocks(table: Table) -> Table:
    """NumPy then copies a row at a time, which is far faster than a field at a time."""
    return table.view(f"V{table.itemsize}")
