"""Settling a new field's kind from its first value."""

import numpy as np

from stream_logreg.features.labels import is_missing
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item
from stream_logreg.records.cells import LOOSE, NAMED, NUMERAL, UNTYPED
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.fields import (
    CATEGORY,
    NAMESPACE,
    NUMBER,
    ROOT,
    UNDECIDED_ID,
)


@inline
def field_of(cell: np.record, fields: Table) -> int:
    """A number in a list has a field for its place, unless the list holds categories."""
    if cell.listed and cell.type == NUMERAL:
        parent = max(item(fields, cell.field).parent, ROOT)
        if fields[parent].use == CATEGORY or fields[parent].use == UNDECIDED_ID:
            return parent
    return cell.field


@rare
def decides(data: Bytes, cell: np.record) -> bool:
    """Whether a value shows its field's kind, which a missing one does not."""
    if cell.type == UNTYPED:
        return not is_missing(data, cell.start, cell.start + cell.length)
    return cell.type < LOOSE and not np.isnan(cell.number)


@rare
def decide_kinds(data: Bytes, cells: Table, first: int, stop: int, fields: Table) -> None:
    """Only a record that is otherwise accepted gets to decide."""
    for at in range(first, stop):
        cell = item(cells, at)
        field = fields[field_of(cell, fields)]
        if field.use <= UNDECIDED_ID and cell.type == NAMED:
            field.use = NAMESPACE
        elif field.use <= UNDECIDED_ID and decides(data, cell):
            is_id = field.use == UNDECIDED_ID and (cell.listed or cell.number == np.floor(cell.number))
            field.use = NUMBER if cell.type == NUMERAL and not is_id else CATEGORY
