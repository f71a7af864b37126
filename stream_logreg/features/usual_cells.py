"""The extractor's short cut: a run of plain numbers, categories or sparse features in fields of their own kind."""

import numpy as np

from stream_logreg.features.entries import KeySet, put_category, put_entry
from stream_logreg.features.named import put_named
from stream_logreg.features.values import is_spelled_plainly
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item
from stream_logreg.records.batch import DENSE, FIELD
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.cells import NAMED, NUMERAL
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.fields import CATEGORY, NAMESPACE, NUMBER


@inline
def put_usual(
    data: Bytes,
    record: np.record,
    cells: Table,
    at: int,
    stop: int,
    fields: Table,
    entries: Table,
    used: int,
    keys: KeySet,
) -> tuple[int, int]:
    """Returns the first cell that is anything but ordinary, and the end of the entries."""
    while at < stop and item(cells, at).type == NAMED and item(fields, item(cells, at).field).use == NAMESPACE:
        cause, used = put_named(data, record, item(cells, at), fields, entries, used, keys)
        if cause != ACCEPTED:
            return at, used
        at += 1
    while True:
        between, used = _put_numbers(cells, at, stop, fields, entries, used)
        at, used = _put_categories(data, cells, between, stop, fields, entries, used)
        if at == between:
            return at, used


@inline
def _put_numbers(cells: Table, at: int, stop: int, fields: Table, entries: Table, used: int) -> tuple[int, int]:
    while at < stop:
        cell = item(cells, at)
        row = item(fields, cell.field)
        if cell.type != NUMERAL or row.use != NUMBER or cell.listed | row.carries or not abs(cell.number) < np.inf:
            break
        at, used = at + 1, put_entry(entries, used, row.key, cell.number, DENSE, FIELD, cell.field, 0, 0)
    return at, used


@inline
def _put_categories(
    data: Bytes, cells: Table, at: int, stop: int, fields: Table, entries: Table, used: int
) -> tuple[int, int]:
    while at < stop:
        cell = item(cells, at)
        row, start, length = item(fields, cell.field), cell.start, cell.length
        if cell.type >= NAMED or row.use != CATEGORY or cell.listed | row.carries:
            break
        if not is_spelled_plainly(data, start, length):
            break
        at, used = at + 1, put_category(data, start, length, row.key, cell.field, entries, used)
    return at, used
