"""Arrow columns, from Parquet or a data frame, to cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from stream_logreg.formats.arrow.cells import Part, most_cells, new_matrix, scanned
from stream_logreg.formats.arrow.leaves import Leaf, as_declared, leaves_of, values_of
from stream_logreg.formats.format import EVERYTHING, NOTHING, Chunk, Format, Scanned, Wants, told_apart
from stream_logreg.records.cells import CODE, NUMERAL, STRING
from stream_logreg.records.names import UNNAMED, NameTable

_CELLS_AT_ONCE, _BYTES_AT_ONCE = 600_000, 16 << 20
SAVED_INDEX = re.compile(r"__index_level_\d+__")


class ArrowColumns(Format):
    def __init__(self, schema: pa.Schema, unread: Sequence[str] = ()) -> None:
        """The tables lack the columns that are `unread`."""
        self._unread = unread
        declared = dict(_declared(map(pa.Field.with_name, schema, told_apart(schema.names), strict=True)))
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
        parts = [_part(leaf, row, want == EVERYTHING) for leaf, row, want in wanted if want != NOTHING]
        return (scanned(piece, names, own, np.append(rows, unread)) for piece, own in _pieces(chunk, parts))


def rows_of(chunk: Chunk) -> list[dict[str, Any]]:
    """As dicts that have the same features."""
    columns = zip(told_apart(chunk.table.schema.names), chunk.table.columns, strict=True)
    table = pa.table({name: as_declared(column) for name, column in columns if not SAVED_INDEX.fullmatch(name)})
    rows = table.to_pylist()
    for name, kind in ((column.name, column.type) for column in table.schema if "map<" in str(column.type)):
        for row in rows:
            row[name] = _with_dicts(row[name], kind)
    return rows


def _with_dicts(value: Any, kind: pa.DataType) -> Any:
    """For its maps, in which the last value of a key wins. Arrow's own way warns of each key that is repeated."""
    if value is not None and pa.types.is_map(kind):
        return {key: _with_dicts(each, kind.item_type) for key, each in value}
    if value is not None and pa.types.is_struct(kind):
        return {child.name: _with_dicts(value[child.name], child.type) for child in kind}
    is_list = isinstance(value, list) and kind.num_fields == 1
    return [_with_dicts(each, kind.field(0).type) for each in value] if is_list else value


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


def _part(leaf: Leaf, name: int, as_text: bool) -> Part:
    values = values_of(leaf, as_text)
    cell_type = NUMERAL if len(values.numbers) else CODE if leaf.is_code else STRING
    return Part([name], leaf.within is not None, cell_type, values)


def _pieces(chunk: Chunk, parts: list[Part]) -> Iterator[tuple[Chunk, list[Part]]]:
    """Cells take several times the room of their columns, so a wide table's are made some rows at a time."""
    cells = most_cells(len(chunk), parts).cumsum()
    if not len(chunk) or cells[-1] <= 1.5 * _CELLS_AT_ONCE:
        yield chunk, parts
        return
    edges = np.unique([*cells.searchsorted(np.arange(0, cells[-1], _CELLS_AT_ONCE)), len(chunk)])
    parts = list(_with_matrices(parts, len(chunk)))
    for first, stop in pairwise(edges.tolist()):
        own = ((part, part.values.between(first, stop)) for part in parts)
        yield chunk.part(first, stop), [Part(*part[:-1], values) for part, values in own if values]


def _with_matrices(parts: list[Part], rows: int) -> Iterator[Part]:
    """Neighbouring columns of numbers as one part, so that a piece needs no Python call for each."""
    for is_numbers, alike in groupby(parts, lambda part: part.is_flat and part.cell_type == NUMERAL):
        if not is_numbers:
            yield from alike
            continue
        run = list(alike)
        matrix = np.stack([part.values.numbers for part in run], out=new_matrix(len(run), rows, float)[:, :rows])
        yield Part([part.names[0] for part in run], False, NUMERAL, run[0].values._replace(numbers=matrix.T))
