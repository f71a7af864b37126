"""Arrow columns, from Parquet or a data frame, to cells."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_logreg.formats.arrow.leaves import Values, as_declared, leaves_of, values_of
from stream_logreg.formats.format import EVERYTHING, NOTHING, Chunk, Format, Scanned, Wants
from stream_logreg.native.arrays import Floats, Integers, Table, new_buffer
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import item, prefetch, put
from stream_logreg.records.cells import CELL, CODE, NUMERAL, STRING, put_cell
from stream_logreg.records.names import UNNAMED, NameTable

_LOOK_AHEAD = 16  # rows
_CELLS_AT_ONCE, _BYTES_AT_ONCE = 300_000, 32 << 20
_SAVED_INDEX = re.compile(r"__index_level_\d+__")


class ArrowColumns(Format):
    def __init__(self, schema: pa.Schema) -> None:
        self.columns = list(_declared(schema))

    def chunk(self, table: pa.RecordBatch, origin: str, before: int = 0) -> Chunk:
        """`before` is how many rows came before."""
        nowhere, places = np.zeros(len(table), np.int64), np.arange(len(table)) + before + 1
        return Chunk(np.empty(0, np.uint8), 0, nowhere, nowhere, places, origin, self, table=table)

    def scan(self, chunk: Chunk, names: NameTable, wants: Wants) -> Scanned | None:
        columns = zip(chunk.table.schema.names, chunk.table.columns, strict=True)
        leaves = [
            leaf for name, column in columns if not _SAVED_INDEX.fullmatch(name) for leaf in leaves_of(name, column)
        ]
        rows, lists = names.add([leaf.name for leaf in leaves]), names.add([leaf.within for leaf in leaves])
        if rows is None or lists is None:
            return None
        is_place = (lists != UNNAMED) & (lists != rows)
        names.arrays.rows["parent"][rows[is_place]] = lists[is_place]
        wanted = zip(leaves, rows.tolist(), wants(tuple(leaf.name for leaf in leaves)), strict=True)
        parts = [
            _Part(row, leaf.within is not None, CODE if leaf.is_code else STRING, values_of(leaf, want == EVERYTHING))
            for leaf, row, want in wanted
            if want != NOTHING
        ]
        return replace(_scanned(chunk, names, parts), columns=rows)


class _Part(NamedTuple):
    name: int
    listed: bool
    text_type: int
    values: Values


def rows_of(chunk: Chunk) -> list[dict[str, Any]]:
    """As dicts that have the same features."""
    names = [name for name in chunk.table.schema.names if not _SAVED_INDEX.fullmatch(name)]
    return pa.table([as_declared(chunk.table[name]) for name in names], names).to_pylist()


def rows_at_once(columns: int, row_bytes: float) -> int:
    """Enough to spread the cost of each column's Python calls."""
    return int(max(min(max(_CELLS_AT_ONCE // max(columns, 1), 4096), _BYTES_AT_ONCE / max(row_bytes, 1)), 1))


def _declared(columns: Iterable[pa.Field], prefix: str = "") -> Iterator[str]:
    for column in columns:
        if not _SAVED_INDEX.fullmatch(column.name):
            yield prefix + column.name
        if pa.types.is_struct(column.type):
            yield from _declared(column.type, f"{prefix}{column.name}.")


def _scanned(chunk: Chunk, names: NameTable, parts: list[_Part]) -> Scanned:
    counts = np.full(len(chunk), sum(not len(part.values.rows) for part in parts))
    for part in parts:
        if len(part.values.rows):
            counts += np.bincount(part.values.rows, minlength=len(chunk))
    bases = np.cumsum([0, *(len(part.values.text) for part in parts)]).tolist()
    data, records, cells = new_buffer(bases[-1]), chunk.new_records(), np.empty(counts.sum(), CELL)
    np.concatenate([data[:0], *(part.values.text for part in parts)], out=data[: bases[-1]])
    records["first"] = cursors = counts.cumsum() - counts
    for (name, listed, text_type, values), base in zip(parts, bases, strict=False):
        if len(values.offsets):
            _put_texts(
                name, listed, text_type, values.rows, values.numbers, values.offsets, values.codes, base, cursors, cells
            )
        else:
            _put_numbers(name, listed, values.rows, values.numbers, cursors, cells)
    records["stop"] = cursors
    return Scanned(chunk, names, data, bases[-1], records, cells)


@kernel
def _put_numbers(name: int, listed: bool, rows: Integers, numbers: Floats, cursors: Integers, cells: Table) -> None:
    for index in range(len(numbers)):
        if not np.isnan(item(numbers, index)):
            at = _next_cell(rows, index, cursors, cells)
            put_cell(cells, at, name, NUMERAL, 0, 0, item(numbers, index))
            item(cells, at).listed = listed


@kernel
def _put_texts(
    name: int,
    listed: bool,
    text_type: int,
    rows: Integers,
    numbers: Floats,
    offsets: Table,
    codes: Table,
    base: int,
    cursors: Integers,
    cells: Table,
) -> None:
    """Strings, or `numbers` with their text."""
    base, cell_type = base - offsets[0], NUMERAL if len(numbers) else text_type
    for index in range(len(codes) or len(offsets) - 1):
        code = item(codes, index) if len(codes) else index
        if 0 <= code < len(offsets) - 1:
            start, end = base + item(offsets, code), base + item(offsets, code + 1)
            number = item(numbers, index) if len(numbers) else 1.0
            if end > start and not np.isnan(number):
                at = _next_cell(rows, index, cursors, cells)
                put_cell(cells, at, name, cell_type, start, end, number)
                item(cells, at).listed = listed


@inline
def _next_cell(rows: Integers, index: int, cursors: Integers, cells: Table) -> int:
    """Where a value goes: after those that its row has so far."""
    row = item(rows, index) if len(rows) else index
    at = item(cursors, row)
    put(cursors, row, at + 1)
    prefetch(cells, item(cursors, min(row + _LOOK_AHEAD, len(cursors) - 1)))
    return at
