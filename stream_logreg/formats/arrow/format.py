"""Arrow columns, from Parquet or a data frame, to cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_logreg.formats.arrow.leaves import Values, as_declared, leaves_of, values_of
from stream_logreg.formats.format import EVERYTHING, NOTHING, Chunk, Format, Scanned, Wants, told_apart
from stream_logreg.native.arrays import Floats, Integers, Table, new_buffer
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import item, prefetch, put
from stream_logreg.records.cells import CELL, CODE, NUMERAL, STRING, put_cell
from stream_logreg.records.names import UNNAMED, NameTable

_LOOK_AHEAD = 16  # rows
_CELLS_AT_ONCE, _BYTES_AT_ONCE = 300_000, 16 << 20
_WIDE = 4  # columns of numbers in a row, which are worth copying to be taken at once
SAVED_INDEX = re.compile(r"__index_level_\d+__")


class ArrowColumns(Format):
    def __init__(self, schema: pa.Schema, unread: Sequence[str] = ()) -> None:
        """The tables lack the columns that are `unread`."""
        self._unread = unread
        declared = dict(_declared(map(pa.Field.with_name, schema, told_apart(schema.names))))
        self.columns = list(declared)
        self._in_maps = tuple(f"{name}.".casefold() for name, kind in declared.items() if pa.types.is_map(kind))

    def may_have(self, name: str) -> bool:
        return super().may_have(name) or name.casefold().startswith(self._in_maps)

    def chunk(self, table: pa.RecordBatch, origin: str, before: int = 0) -> Chunk:
        """`before` is how many rows came before."""
        nowhere, places = np.zeros(len(table), np.int64), np.arange(len(table)) + before + 1
        return Chunk(np.empty(0, np.uint8), 0, nowhere, nowhere, places, origin, self, table=table)

    def scan(self, chunk: Chunk, names: NameTable, wants: Wants) -> Iterable[Scanned] | None:
        columns = zip(told_apart(chunk.table.schema.names), chunk.table.columns, strict=True)
        leaves = [
            leaf for name, column in columns if not SAVED_INDEX.fullmatch(name) for leaf in leaves_of(name, column)
        ]
        rows, lists = names.add([leaf.name for leaf in leaves]), names.add([leaf.within for leaf in leaves])
        if rows is None or lists is None or (unread := names.add(self._unread)) is None:
            return None
        is_place = (lists != UNNAMED) & (lists != rows)
        names.arrays.rows["parent"][rows[is_place]] = lists[is_place]
        wanted = zip(leaves, rows.tolist(), wants(tuple(leaf.name for leaf in leaves)), strict=True)
        parts = [
            _Part(row, leaf.within is not None, CODE if leaf.is_code else STRING, values_of(leaf, want == EVERYTHING))
            for leaf, row, want in wanted
            if want != NOTHING
        ]
        pieces, met = _pieces(chunk, list(_in_blocks(parts))), np.append(rows, unread)
        return (replace(_scanned(piece, names, own), columns=met) for piece, own in pieces)


class _Part(NamedTuple):
    name: Any  # or an array of names, if its numbers are a matrix with a column for each
    listed: bool
    text_type: int
    values: Values

    @property
    def is_numbers(self) -> bool:
        return not (len(self.values.rows) or len(self.values.offsets) or self.listed)


def rows_of(chunk: Chunk) -> list[dict[str, Any]]:
    """As dicts that have the same features."""
    columns = zip(told_apart(chunk.table.schema.names), chunk.table.columns, strict=True)
    table = pa.table({name: as_declared(column) for name, column in columns if not SAVED_INDEX.fullmatch(name)})
    return table.to_pylist(maps_as_pydicts="lossy")


def rows_at_once(columns: int, row_bytes: float) -> int:
    """Enough to spread the cost of each column's Python calls."""
    return int(
        max(min(max(_CELLS_AT_ONCE // max(columns, 1), 4096), _BYTES_AT_ONCE / max(row_bytes, 8 * columns, 1)), 1)
    )


def _declared(columns: Iterable[pa.Field], prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for column in columns:
        if not SAVED_INDEX.fullmatch(column.name):
            yield prefix + column.name, column.type
        if pa.types.is_struct(column.type):
            yield from _declared(column.type, f"{prefix}{column.name}.")


def _in_blocks(parts: list[_Part]) -> Iterator[_Part]:
    for is_numbers, alike in groupby(parts, lambda part: part.is_numbers):
        run = list(alike)
        if is_numbers and len(run) >= _WIDE:
            # Columns that are a power of two apart would all want the same place in the cache.
            rows = len(run[0].values.numbers)
            matrix = np.stack([part.values.numbers for part in run], out=np.empty((len(run), rows | 8))[:, :rows]).T
            run = [
                run[0]._replace(
                    name=np.array([part.name for part in run]), values=run[0].values._replace(numbers=matrix)
                )
            ]
        yield from run


def _pieces(chunk: Chunk, parts: list[_Part]) -> Iterator[tuple[Chunk, list[_Part]]]:
    """Cells take several times the room of their columns, so a wide table's are made some rows at a time."""
    cells = _most_cells(len(chunk), parts).cumsum()
    if not len(chunk) or cells[-1] <= 2 * _CELLS_AT_ONCE:
        yield chunk, parts
        return
    edges = np.unique([*cells.searchsorted(np.arange(0, cells[-1], _CELLS_AT_ONCE)), len(chunk)])
    for first, stop in pairwise(edges.tolist()):
        own = ((part, part.values.between(first, stop)) for part in parts)
        yield chunk.part(first, stop), [_Part(*part[:-1], values) for part, values in own if values]


def _most_cells(rows: int, parts: list[_Part]) -> Integers:
    counts = np.full(rows, sum(np.size(part.name) for part in parts if not len(part.values.rows)))
    for part in parts:
        if len(part.values.rows):
            counts += np.bincount(part.values.rows, minlength=rows)
    return counts


def _scanned(chunk: Chunk, names: NameTable, parts: list[_Part]) -> Scanned:
    counts = _most_cells(len(chunk), parts)
    bases = np.cumsum([0, *(len(part.values.text) for part in parts)]).tolist()
    data, records, cells = new_buffer(bases[-1]), chunk.new_records(), np.empty(counts.sum(), CELL)
    np.concatenate([data[:0], *(part.values.text for part in parts)], out=data[: bases[-1]])
    records["first"] = cursors = counts.cumsum() - counts
    for (name, listed, text_type, values), base in zip(parts, bases, strict=False):
        if len(values.offsets):
            _put_texts(
                name, listed, text_type, values.rows, values.numbers, values.offsets, values.codes, base, cursors, cells
            )
        elif values.numbers.ndim == 2:
            _put_matrix(name, values.numbers, cursors, cells)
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
def _put_matrix(names: Integers, matrix: Floats, cursors: Integers, cells: Table) -> None:
    for row in range(len(matrix)):
        at = cursors[row]
        for column in range(len(names)):
            if not np.isnan(matrix[row, column]):
                at = put_cell(cells, at, item(names, column), NUMERAL, 0, 0, matrix[row, column])
        cursors[row] = at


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
