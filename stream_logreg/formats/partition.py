"""The values that a file's folders give, as more cells of each record."""

from dataclasses import replace

import numpy as np

from stream_logreg.formats.format import Scanned
from stream_logreg.native.arrays import Integers, Table, encoded, new_buffer
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import item
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.cells import CELL, UNTYPED, put_cell


def with_partition(scanned: Scanned, rows: Integers) -> Scanned:
    """`rows` are those of its names in the table. A value is read as it would be in a table's column."""
    values, data, top = encoded([value for _, value in scanned.chunk.partition]), scanned.data, scanned.top
    size = int(values.ends[-1])
    if len(data) < top + size + len(new_buffer(0)):
        data = np.concatenate([data[:top], new_buffer(top + size)])
    data[top : top + size] = values.data[:size]
    cells = np.empty(len(scanned.cells) + len(rows) * len(scanned.records), CELL)
    _add(scanned.records, scanned.cells, cells, rows, values.starts + top, values.ends + top)
    columns = None if scanned.columns is None else np.append(scanned.columns, rows)
    return replace(scanned, data=data, top=top + size, cells=cells, columns=columns)


@kernel
def _add(records: Table, old: Table, cells: Table, names: Integers, starts: Integers, ends: Integers) -> None:
    """A record that has a value of its own for a name keeps it."""
    used = 0
    for row in range(len(records)):
        record, first = records[row], used
        for at in range(record.first, record.stop):
            cells[used] = item(old, at)
            used += 1
        for number in range(len(names) if record.cause == ACCEPTED else 0):
            is_given = starts[number] == ends[number]
            for at in range(record.first, record.stop):
                is_given |= item(old, at).name == names[number]
            if not is_given:
                used = put_cell(cells, used, names[number], UNTYPED, starts[number], ends[number], 1.0)
        record.first, record.stop = first, used
