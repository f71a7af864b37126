"""Arrow columns, from Parquet or a data frame, to cells."""

import numpy as np
import pyarrow as pa

from stream_logreg.formats.arrow.leaves import FieldOf, leaves_of
from stream_logreg.formats.format import Scanner
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import item, prefetch, put
from stream_logreg.records.causes import NO_ROOM
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.chunk import Bytes, Floats, Integers, Table, new_buffer
from stream_logreg.records.fields import FieldArrays

_LOOK_AHEAD = 16  # rows


def columns_scanner(table: pa.RecordBatch, field_of: FieldOf) -> tuple[Bytes, int, Scanner]:
    """The table's text, how long that is, and a scanner that gives its cells."""
    columns = zip(table.schema.names, table.columns, strict=True)
    leaves = [leaf for name, column in columns for leaf in leaves_of(name, column, field_of)]
    counts = np.full(len(table), sum(not len(leaf.rows) for leaf in leaves))
    for leaf in leaves:
        if len(leaf.rows):
            counts += np.bincount(leaf.rows, minlength=len(table))
    bases = np.cumsum([0, *(len(leaf.text) for leaf in leaves)]).tolist()
    data = new_buffer(bases[-1])
    np.concatenate([data[:0], *(leaf.text for leaf in leaves)], out=data[: bases[-1]])

    def scan(data: Bytes, top: int, records: Table, cells: Table, fields: FieldArrays) -> int:
        if counts.sum() > len(cells):
            return NO_ROOM
        records["first"] = cursors = counts.cumsum() - counts
        for leaf, base in zip(leaves, bases, strict=False):
            if len(leaf.offsets):
                _put_texts(
                    leaf.field, leaf.listed, leaf.rows, leaf.numbers, leaf.offsets, leaf.codes, base, cursors, cells
                )
            else:
                _put_numbers(leaf.field, leaf.listed, leaf.rows, leaf.numbers, cursors, cells)
        records["stop"] = cursors
        return top

    return data, bases[-1], scan


@kernel
def _put_numbers(field: int, listed: bool, rows: Integers, numbers: Floats, cursors: Integers, cells: Table) -> None:
    for index in range(len(numbers)):
        if not np.isnan(item(numbers, index)):
            at = _next_cell(rows, index, cursors, cells)
            put_cell(cells, at, field, NUMERAL, 0, 0, item(numbers, index))
            item(cells, at).listed = listed


@kernel
def _put_texts(
    field: int,
    listed: bool,
    rows: Integers,
    numbers: Floats,
    offsets: Table,
    codes: Table,
    base: int,
    cursors: Integers,
    cells: Table,
) -> None:
    """Strings, or `numbers` with their text."""
    base, cell_type = base - offsets[0], NUMERAL if len(numbers) else STRING
    for index in range(len(codes) or len(offsets) - 1):
        code = item(codes, index) if len(codes) else index
        if 0 <= code < len(offsets) - 1:
            start, end = base + item(offsets, code), base + item(offsets, code + 1)
            number = item(numbers, index) if len(numbers) else 1.0
            if end > start and not np.isnan(number):
                at = _next_cell(rows, index, cursors, cells)
                put_cell(cells, at, field, cell_type, start, end, number)
                item(cells, at).listed = listed


@inline
def _next_cell(rows: Integers, index: int, cursors: Integers, cells: Table) -> int:
    """Where a value goes: after those that its row has so far."""
    row = item(rows, index) if len(rows) else index
    at = item(cursors, row)
    put(cursors, row, at + 1)
    prefetch(cells, item(cursors, min(row + _LOOK_AHEAD, len(cursors) - 1)))
    return at
