"""The description's fields as a table that kernels can search and extend."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from stream_logreg.features.description import Field, Kind, Shape, Spelling
from stream_logreg.native.arrays import Bytes, Integers, Table, encoded
from stream_logreg.native.index import enter, enter_all, look_up, new_index, row_for
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.spans import copy_bytes, hash_bytes
from stream_logreg.records.batch import FieldNames
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.settings import DATE_ORDERS

# As in Kind, Spelling, Shape and DATE_ORDERS.
DROPPED, NUMBER, CATEGORY, TEXT, DATE, ANY, SPARSE = range(7)
VERBATIM, EXACT, FOLDED, LITERAL = range(4)
OTHER_SHAPE, NUMBER_SHAPE, TIME_SHAPE = range(3)
EITHER_ORDER, DAY_FIRST, MONTH_FIRST = range(3)
ORDERS: list[Any] = [None, *DATE_ORDERS]
KINDS: list[Kind | None] = [None, *get_args(Kind)]
SPELLINGS: list[Spelling] = list(get_args(Spelling))
SHAPES: list[Shape] = list(get_args(Shape))

FIELD_ROW = np.dtype(
    [
        ("key", "i8"),  # the hash of its name, from which its features' keys are made
        ("folded", "i8"),  # the same without letter case
        ("start", "i4"),  # its name, in the table's text
        ("length", "i4"),
        ("left_crosses", "i4"),  # one bit for each cross that it is a side of
        ("right_crosses", "i4"),
        ("kind", "i1"),
        ("spelling", "i1"),
        ("is_cased", "i1"),
        ("date_order", "i1"),
        ("shape", "i1"),
        ("is_numeric", "i1"),
    ],
    align=True,
)
NO_FIELD = 0

# Past these, values are loose. The rest of the table is for the fields that hold those, and any that options name.
MAX_FIELDS, MAX_FIELD_BYTES = 60_000, 2 << 20
_ROWS, _TEXT_BYTES = (1 << 16) - 1, 3 << 20
_COUNTERS = np.dtype([("count", "i8"), ("changes", "i8")])


class FieldArrays(NamedTuple):
    rows: Table
    text: Bytes
    by_key: Table
    by_folded: Table
    counters: Table


class FieldTable:
    """A row keeps its name once a learned record has used it, so other threads may read it while more are added."""

    def __init__(self) -> None:
        rows, text = np.zeros(_ROWS, FIELD_ROW), np.zeros(_TEXT_BYTES + 2 * MAX_NAME_BYTES, np.uint8)
        self.arrays = FieldArrays(rows, text, new_index(_ROWS), new_index(_ROWS), np.array([(1, 1)], _COUNTERS))
        self.names = FieldNames(rows, text, self.arrays.counters)
        self._counters = self.arrays.counters[0]

    def __len__(self) -> int:
        """With the row for NO_FIELD."""
        return int(self._counters["count"])

    @property
    def changes(self) -> int:
        return int(self._counters["changes"])

    @property
    def is_full(self) -> bool:
        last = self.arrays.rows[len(self) - 1]
        return len(self) > MAX_FIELDS or last["start"] + last["length"] >= MAX_FIELD_BYTES

    def restore(self, fields: Sequence[Field], keys: Integers, folded: Integers) -> None:
        """Fill a new table, given the hashes of the fields' names."""
        names, rows = encoded([field.name for field in fields]), self.arrays.rows[: 1 + len(fields)]
        self.arrays.text[: names.ends[-1]] = names.data[: names.ends[-1]]
        new = rows[1:]
        new["key"], new["folded"], new["start"], new["length"] = keys, folded, names.starts, names.ends - names.starts
        new["kind"] = [KINDS.index(field.kind) for field in fields]
        new["spelling"] = [SPELLINGS.index(field.spelling) for field in fields]
        new["is_cased"] = [field.is_cased for field in fields]
        new["date_order"] = [ORDERS.index(field.date_order) for field in fields]
        new["shape"] = [SHAPES.index(field.shape) for field in fields]
        new["is_numeric"] = [field.is_numeric for field in fields]
        for index, column in ((self.arrays.by_key, "key"), (self.arrays.by_folded, "folded")):
            enter_all(index, rows[column].copy(), np.flatnonzero(rows["kind"]))
        self._counters["count"], self._counters["changes"] = len(rows), self.changes + 1

    def set_date_order(self, field: int, order: int) -> None:
        self.arrays.rows["date_order"][field] = order
        self._counters["changes"] += 1

    def described(self, count: int) -> tuple[Field, ...]:
        """The first `count` rows."""
        columns = ["start", "length", "kind", "spelling", "is_cased", "date_order", "shape", "is_numeric"]
        text, rows = self.arrays.text.data, self.arrays.rows[1:count][columns]
        return tuple(
            Field(
                str(text[start : start + length], "utf-8", "replace"),
                KINDS[kind],
                SPELLINGS[spelling],
                bool(cased),
                ORDERS[order],
                SHAPES[shape],
                bool(numeric),
            )
            for start, length, kind, spelling, cased, order, shape, numeric in rows.tolist()
        )


@inline
def field_like(fields: FieldArrays, folded: int) -> int:
    """The field whose name differs only in letter case, unless its case tells it apart."""
    field = look_up(fields.by_folded, folded)
    return NO_FIELD if fields.rows[field].is_cased or fields.rows[field].kind == SPARSE else field


@rare
def add_field(
    fields: FieldArrays, text: Bytes, start: int, length: int, folded: int, kind: int, spelling: int, is_needed: bool
) -> int:
    """A new row for this name, or NO_FIELD if there is no room. One that `is_needed` may pass the usual limits."""
    counters = fields.counters[0]
    field, last = counters.count, fields.rows[counters.count - 1]
    most, most_bytes = (_ROWS - 1, _TEXT_BYTES) if is_needed else (MAX_FIELDS, MAX_FIELD_BYTES)
    if field > most or last.start + last.length >= most_bytes:
        return NO_FIELD
    row = fields.rows[field]
    row.key, row.folded, row.is_cased = hash_bytes(text, start, length, 0), folded, False
    row.date_order, row.shape = EITHER_ORDER, OTHER_SHAPE
    row.start, row.length, row.kind, row.spelling = last.start + last.length, length, kind, spelling
    copy_bytes(text, start, length, fields.text, row.start)
    enter(fields.by_key, row.key, field)
    if not look_up(fields.by_folded, folded):
        enter(fields.by_folded, folded, field)
    counters.count, counters.changes = field + 1, counters.changes + 1
    return field


@kernel
def keep_first(fields: FieldArrays, count: int) -> None:
    """Take back the rows that were added last, and in the reverse order, which leaves the indexes as they were."""
    counters = fields.counters[0]
    for field in range(counters.count - 1, count - 1, -1):
        row_for(fields.by_key, fields.rows[field].key).number = NO_FIELD
        if look_up(fields.by_folded, fields.rows[field].folded) == field:
            row_for(fields.by_folded, fields.rows[field].folded).number = NO_FIELD
    counters.count, counters.changes = count, counters.changes + 1
