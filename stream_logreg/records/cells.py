"""What a format makes of a Chunk: each record's values, and the name that each has."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import as_word, item
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.records.causes import ACCEPTED, MAX_RECORD_BYTES, NOT_UTF8, TOO_LARGE

CELL = np.dtype(
    [
        ("number", "f8"),
        ("name", "i4"),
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
UNTYPED = 2  # a table's cell, whose text alone says what it is
CODE = 3  # a number that is declared to be a category
NAMED = 4  # a sparse feature: the text is its name, and the cell's name is its namespace
VOID = 5  # replaced by a later value for the same key


@inline
def put_cell(cells: Table, at: int, name: int, cell_type: int, start: int, end: int, number: float) -> int:
    cell = item(cells, at)
    cell.number, cell.name, cell.start, cell.length = number, name, start, end - start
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
    """Give a record its verdict and its cells or entries, which it keeps only if accepted. Returns where they stop."""
    stop = stop if cause == ACCEPTED else first
    record = records[row]
    record.cause, record.first, record.stop = cause, first, stop
    return stop
