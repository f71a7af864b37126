"""The names that scanners have met, such as `user.plan`, in a table that they search and extend without Python.

It is only a cache, which is replaced when it fills. What a name means is for `features` to say.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, Texts, encoded
from stream_logreg.native.jit import kernel, rare
from stream_logreg.native.machine import as_word
from stream_logreg.native.spans import copy_bytes, hash_bytes

LONGEST_LEAD = 64
NAME_ROW = np.dtype(
    [
        ("key", "i8"),
        ("start", "i4"),  # in the table's text
        ("length", "i4"),
        # Where the JSON scanner last met it, from which it guesses the next key.
        ("parent", "i4"),
        ("lead", "u1", LONGEST_LEAD),  # the raw text before its value, such as `"age": `
        ("lead_length", "i4"),  # or, below zero, its place in a list
        ("next", "i4"),
        ("first_child", "i4"),
        ("cells", "i4"),
        ("met_at", "i8"),
        ("lacks_text", "i8"),  # a binary format has given it a float
    ],
    align=True,
)
# Rows without a name: the record itself, what sparse formats give by position, and unnamed columns.
ROOT, OWN_LABEL, OWN_WEIGHT, OWN_TAG, UNNAMED = range(5)
FIRST_NAMED = 5

# The index starts with the JSON scanner's hints, by parent and key. Then it has a slot for each name's hash.
HINT_BITS = 14
_HINTS = 1 << HINT_BITS
_BYTES_PER_NAME = 64
_COUNTERS = np.dtype([("count", "i8"), ("text_end", "i8"), ("cells_seen", "i8")])


class NameArrays(NamedTuple):
    rows: Table
    text: Bytes
    slots: Table
    counters: Table


class NameTable:
    """Rows are only ever appended, so one thread may read them while a scanner adds more."""

    def __init__(self, capacity: int = 1 << 10) -> None:
        """`capacity` is a power of 2."""
        self.capacity = capacity
        text = np.zeros(_BYTES_PER_NAME * capacity + PADDING, np.uint8)
        slots, counters = np.zeros(_HINTS + 2 * capacity, np.int32), np.array([(FIRST_NAMED, 0, 1)], _COUNTERS)
        self.arrays = NameArrays(np.zeros(capacity, NAME_ROW), text, slots, counters)
        self._count = counters["count"]

    @classmethod
    def of(cls, names: Sequence[str | None]) -> tuple[NameTable, Integers]:
        """A table that is just large enough, and these names' rows in it."""
        table = cls(1 << (len(names) + FIRST_NAMED).bit_length())
        while (rows := table.add(names)) is None:
            table = cls(2 * table.capacity)
        return table, rows

    def __len__(self) -> int:
        return self._count.item()

    def name(self, row: int) -> str:
        start, length = self.arrays.rows[["start", "length"]][row].item()
        return self.arrays.text[start : start + length].tobytes().decode(errors="replace")

    def all(self) -> list[str]:
        return [self.name(row) for row in range(FIRST_NAMED, len(self))]

    def add(self, names: Sequence[str | None]) -> Integers | None:
        """Each one's row, which is UNNAMED for None. None if there is no room."""
        rows = np.empty(len(names), np.int64)
        _meet_all(self.arrays, encoded([name or "" for name in names]), rows)
        rows[[name is None for name in names]] = UNNAMED
        return rows if rows.min(initial=0) >= 0 else None


@rare
def meet_name(names: NameArrays, data: Bytes, start: int, length: int) -> int:
    """A name's row. A new one is added if there is room, and is otherwise -1."""
    key, mask, counters = hash_bytes(data, start, length, 0), 2 * len(names.rows) - 1, names.counters[0]
    at = key & mask
    while names.slots[_HINTS + at]:
        if names.rows[names.slots[_HINTS + at]].key == key:
            return as_word(names.slots[_HINTS + at])
        at = at + 1 & mask
    if counters.count == len(names.rows) or counters.text_end + length + PADDING > len(names.text):
        return -1
    number, row = counters.count, names.rows[counters.count]
    row.key, row.start, row.length, row.parent = key, counters.text_end, length, -1
    counters.text_end = copy_bytes(data, start, length, names.text, counters.text_end)
    counters.count, names.slots[_HINTS + at] = number + 1, number
    return number


@kernel
def _meet_all(names: NameArrays, texts: Texts, rows: Integers) -> None:
    for at in range(len(rows)):
        rows[at] = meet_name(names, texts.data, texts.starts[at], texts.ends[at] - texts.starts[at])
