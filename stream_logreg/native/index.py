"""An open-addressed table from 64-bit keys to numbers. Number 0 marks an empty row, and the length is a power of 2."""

import numpy as np

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item, prefetch

INDEX_ROW = np.dtype([("key", "i8"), ("number", "i4"), ("mark", "i4")])  # the mark is its owner's to use
_LOOK_AHEAD = 80


def new_index(count: int) -> Table:
    """With room for this many keys."""
    return np.zeros(1 << (2 * count).bit_length(), INDEX_ROW)


@inline
def row_for(index: Table, key: int) -> np.record:
    """The row that has the key, or the empty one where it belongs."""
    mask = len(index) - 1
    at = key & mask
    while item(index, at).key != key and item(index, at).number:
        at = at + 1 & mask
    return item(index, at)


@inline
def look_up(index: Table, key: int) -> int:
    return as_word(row_for(index, key).number)


@inline
def enter(index: Table, key: int, number: int) -> None:
    row = row_for(index, key)
    row.key, row.number = key, number


@kernel
def enter_all(index: Table, keys: Integers, numbers: Integers) -> None:
    """`keys` is indexed by number."""
    for at in range(len(numbers)):
        prefetch(index, keys[numbers[min(at + _LOOK_AHEAD, len(numbers) - 1)]] & len(index) - 1)
        enter(index, keys[numbers[at]], numbers[at])


@kernel
def mark_all(index: Table, keys: Integers, mark: int) -> None:
    for key in keys:
        row = row_for(index, key)
        row.mark = mark * (row.number != 0)
