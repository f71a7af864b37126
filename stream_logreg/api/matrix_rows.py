"""A matrix's rows as records and terms, for the rule to learn.

A column that has no slot yet leaves its own number in the term, and the term's place in `unknown`.
Each kernel returns how many rows it took, and how many such places there are.
"""

import numpy as np

from stream_logreg.model.terms import put_term
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.chunk import Integers, Table


@kernel
def take_rows(
    matrix: Table, rows: Integers, sparse: bool, slots: Table, records: Table, terms: Table, unknown: Integers
) -> tuple[int, int]:
    used = new = 0
    for at in range(len(rows)):
        records[at].first, values = used, matrix[rows[at]]
        for place in range(len(values)):
            used, new = _put(values[place], place, sparse, slots, terms, used, unknown, new)
        records[at].stop = used
    return len(rows), new


@kernel
def take_sparse_rows(
    starts: Table,
    places: Table,
    values: Table,
    rows: Integers,
    slots: Table,
    records: Table,
    terms: Table,
    unknown: Integers,
) -> tuple[int, int]:
    used = new = 0
    for at in range(len(rows)):
        first, stop = as_word(starts[rows[at]]), as_word(starts[rows[at] + 1])
        if used + stop - first > len(unknown):
            return at, new
        records[at].first = used
        for index in range(first, stop):
            used, new = _put(item(values, index), item(places, index), True, slots, terms, used, unknown, new)
        records[at].stop = used
    return len(rows), new


@inline
def _put(
    value: float, place: int, sparse: bool, slots: Table, terms: Table, used: int, unknown: Integers, new: int
) -> tuple[int, int]:
    if np.isnan(value) or (sparse and value == 0):
        return used, new
    slot = as_word(item(slots, place))
    if not slot:
        slot, unknown[new], new = place, used, new + 1
    put_term(terms, used, slot, value, not sparse)
    return used + 1, new
