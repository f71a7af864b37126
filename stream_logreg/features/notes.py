"""What a record keeps of its cells besides features: its id, its time, and the value that a message would show."""

import numpy as np

from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item
from stream_logreg.records.cells import NAMED
from stream_logreg.records.chunk import Table
from stream_logreg.records.fields import CARRIES_ID, CARRIES_TIME


@rare
def carry(record: np.record, cell: np.record, carries: int) -> None:
    if carries & CARRIES_ID:
        record.id_start, record.id_length = cell.start, cell.length
    if carries & CARRIES_TIME:
        record.time_start, record.time_length = cell.start, cell.length


@rare
def carry_rest(record: np.record, cells: Table, first: int, fields: Table) -> None:
    """A reject keeps its id, wherever in the record that comes."""
    for at in range(first, record.stop):
        if item(cells, at).type < NAMED:
            carry(record, item(cells, at), fields[item(cells, at).field].carries)


@inline
def note(record: np.record, cell: np.record) -> None:
    record.noted_field, record.noted_start, record.noted_length = cell.field, cell.start, cell.length
