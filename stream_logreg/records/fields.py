"""The fields met so far, in a table that scanners can search and extend without calling Python."""

import numpy as np

from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.spans import copy_bytes, hash_bytes
from stream_logreg.records.chunk import PADDING, Bytes, Integers, Table

LONGEST_LEAD = 64

FIELD_ROW = np.dtype(
    [
        ("key", "i8"),
        ("name_start", "i4"),
        ("name_length", "i4"),
        # What the field is for, filled in by the schema.
        ("use", "i2"),
        ("carries", "i2"),
        ("left_crosses", "i4"),  # one bit for each cross that it is a side of
        ("right_crosses", "i4"),
        # Where the JSON scanner last met it, from which it guesses the next key.
        ("parent", "i4"),
        ("lead", "u1", LONGEST_LEAD),  # the raw text before its value, such as `"age": `
        ("lead_length", "i4"),  # or, below zero, its place in a list
        ("next", "i4"),
        ("first_child", "i4"),
        ("cells", "i4"),
        ("met_at", "i8"),
        ("gap", "u1", 72),  # so that the scanner writes to no cache line that another thread is reading
    ],
    align=True,
)

# Uses. An undecided field becomes a number or a category by its first value; an id's whole number is a category.
UNDECIDED, UNDECIDED_ID, NUMBER, CATEGORY, TEXT, NAMESPACE, IGNORED, LABEL, WEIGHT = range(9)
UNKNOWN_FIELD = 9  # met while scoring, and never learned
CARRIES_ID, CARRIES_TIME = 1, 2

# Fields without a name: the record itself, what sparse formats give by position, and unnamed columns.
ROOT, OWN_LABEL, OWN_WEIGHT, OWN_TAG, OWN_IGNORED = range(5)
FIRST_NAMED = 5

# Scanners add this many fields at most; later ones are loose. The rest is for fields that options name.
MAX_FIELDS = 60_000
_ROWS, _INDEX_MASK = 1 << 16, (1 << 17) - 1
_NAME_BYTES = 2 << 20

# The index has a slot for each name's hash. After those come the JSON scanner's hints, by parent and key.
HINTS_START, HINT_BITS = _INDEX_MASK + 1, 14

COUNT, NAMES_END, CELLS_SEEN = range(3)
FieldArrays = tuple[Table, Bytes, Table, Integers]


class FieldTable:
    """Rows and names are only ever appended, so the learner may read them while a scanner adds more."""

    def __init__(self) -> None:
        self.rows = np.zeros(_ROWS, FIELD_ROW)
        self.names = np.zeros(_NAME_BYTES + (1 << 20), np.uint8)
        self._counters = np.array([FIRST_NAMED, 0, 1])
        self.arrays: FieldArrays = (
            self.rows,
            self.names,
            np.zeros(HINTS_START + (1 << HINT_BITS), np.int32),
            self._counters,
        )

    def __len__(self) -> int:
        return int(self._counters[COUNT])

    @property
    def full(self) -> bool:
        return bool(self._counters[COUNT] >= MAX_FIELDS or self._counters[NAMES_END] >= _NAME_BYTES)

    def name(self, field: int) -> str:
        start, length = self.rows["name_start"][field], self.rows["name_length"][field]
        return self.names[start : start + length].tobytes().decode(errors="replace")

    def add(self, name: str) -> int:
        """A field's number, or -1 if it is new and there is no room."""
        text = name.encode(errors="replace")
        return _add(self.arrays, np.frombuffer(bytearray(text + bytes(PADDING)), np.uint8), len(text))


@inline
def find_field(fields: FieldArrays, data: Bytes, start: int, length: int, most: int, most_bytes: int) -> int:
    """The number of the field with this name. A new one is added if there is room, and is otherwise -1."""
    rows, names, index, counters = fields
    key = hash_bytes(data, start, length, 0)
    at = key & _INDEX_MASK
    while index[at]:
        if rows[index[at]].key == key:
            return index[at]
        at = at + 1 & _INDEX_MASK
    field, name_start = counters[COUNT], counters[NAMES_END]
    if field >= most or name_start >= most_bytes or name_start + length + PADDING > len(names):
        return -1
    row = rows[field]
    row.key, row.name_start, row.name_length, row.parent = key, name_start, length, -1
    counters[NAMES_END] = copy_bytes(data, start, length, names, name_start)
    counters[COUNT] = field + 1
    index[at] = field
    return field


@inline
def meet_field(fields: FieldArrays, data: Bytes, start: int, length: int) -> int:
    return find_field(fields, data, start, length, MAX_FIELDS, _NAME_BYTES)


@kernel
def _add(fields: FieldArrays, data: Bytes, length: int) -> int:
    return find_field(fields, data, 0, length, len(fields[0]), len(fields[1]))
