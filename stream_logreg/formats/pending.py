"""Numbers that a scanner has found, and reads only at the end of their record, so as to read four at a time."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.lanes import lane
from stream_logreg.native.machine import item
from stream_logreg.native.numbers import POINT, plain_number
from stream_logreg.native.short_numbers import four_numbers

_PENDING = np.dtype([(name, "i4") for name in ("cell", "start", "length")])


def new_pending(cells: int) -> Table:
    return np.empty(cells, _PENDING)


@inline
def put_pending(pending: Table, at: int, cell: int, start: int, end: int) -> int:
    row = item(pending, at)
    row.cell, row.start, row.length = cell, start, end - start
    return at + 1


@inline
def read_pending(data: Bytes, pending: Table, at: int, stop: int, cells: Table) -> int:
    """Multiply each one's cell by its value. Returns the first that is not a plain JSON number, or `stop`."""
    while at < stop:
        if at + 4 <= stop:
            rows = item(pending, at), item(pending, at + 1), item(pending, at + 2), item(pending, at + 3)
            values, are_read = four_numbers(data, rows, POINT)
            if are_read:
                for place in range(4):
                    item(cells, rows[place].cell).number *= lane(values, place)
                at += 4
                continue
        row = item(pending, at)
        value, _, is_plain = plain_number(data, row.start, row.start + row.length, POINT)
        if not is_plain:
            break
        item(cells, row.cell).number *= value
        at += 1
    return at
