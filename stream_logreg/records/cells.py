"""What a format makes of a Chunk: each record's values, and the field that each belongs to."""

import numpy as np

from stream_logreg.native.jit import inline
from stream_logreg.native.machine import as_word, item
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.records.causes import ACCEPTED, NOT_UTF8, TOO_LARGE
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.limits import MAX_RECORD_BYTES

CELL = np.dtype(
    [
        ("number", "f8"),
        ("field", "i4"),
        ("start", "i4"),  # the value's text, in the chunk's data
        ("length", "i4"),
        ("type", "i2"),
        ("listed", "i2"),  # whether it is an item of a list
    ],
    align=True,
)

# Types of cell.
STRING = 0
NUMERAL = 1
UNTYPED = 2  # a table's cell that was not read as a number
NAMED = 3  # a sparse feature: the text is its name, and the field is its namespace
LOOSE = 4  # a value that came after the field table filled: the text is its whole name
VOID = 5  # replaced by a later value for the same key

# What stands for "no value" where a number is expected, in any letter case. None is longer than eight bytes.
MISSING_MARKERS = frozenset(
    b"na n/a #n/a #na nan null none nil missing ? - -- . \\n <na> #div/0! #value! #num!".split()
)


@inline
def put_cell(cells: Table, at: int, field: int, cell_type: int, start: int, end: int, number: float) -> int:
    cell = item(cells, at)
    cell.number, cell.field, cell.start, cell.length = number, field, start, end - start
    cell.type, cell.listed = cell_type, 0
    return at + 1


@inline
def open_record(records: Table, row: int) -> tuple[int, int, int]:
    """Where a record's text starts and ends, and whether it is small enough to scan."""
    start, length = as_word(records[row].text_start), as_word(records[row].text_length)
    return start, start + length, TOO_LARGE if length > MAX_RECORD_BYTES else ACCEPTED


@inline
def open_text_record(data: Bytes, records: Table, row: int) -> tuple[int, int, int]:
    """As `open_record`, for a scanner that does not check UTF-8 as it goes."""
    start, end, cause = open_record(records, row)
    return start, end, NOT_UTF8 if cause == ACCEPTED and not is_utf8(data, start, end) else cause


@inline
def close_record(records: Table, row: int, cause: int, first: int, stop: int) -> int:
    """Give a record its verdict and its cells or entries, of which a reject keeps none. Returns where they stop."""
    stop = stop if cause == ACCEPTED else first
    record = records[row]
    record.cause, record.first, record.stop = cause, first, stop
    return stop
