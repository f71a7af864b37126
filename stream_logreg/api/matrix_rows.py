"""A matrix's rows as records and terms, for the rule to learn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.model.terms import new_terms, put_term
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.batch import RECORD
from stream_logreg.records.causes import MAX_RECORD_FEATURES

VALUES_AT_ONCE = 1 << 17


class Group(NamedTuple):
    rows: Integers
    records: Table
    terms: Table
    unknown: Integers  # the terms whose column has no slot yet, which hold the column's number instead


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


def row_groups(matrix: Any, rows: Integers, sparse: bool, slots: Table) -> Iterator[Group]:
    """`slots` has each column's, or 0. If `sparse`, a zero is no term."""
    usual = widest = matrix.shape[1]
    if compressed := is_sparse(matrix) and sparse:
        usual, widest = matrix.nnz // matrix.shape[0], int((matrix.indptr[1:] - matrix.indptr[:-1]).max())
    if widest > MAX_RECORD_FEATURES:
        raise Refusal(f"A row may have {MAX_RECORD_FEATURES:,} features at most, and one has {widest:,}.")
    while len(part := rows[: VALUES_AT_ONCE // (usual + 1) + 1]):
        room = len(part) * (usual + 1) + widest
        output = records, terms, unknown = np.zeros(len(part), RECORD), new_terms(room), np.empty(room, np.int64)
        if compressed:
            count, new = _take_sparse_rows(matrix.indptr, matrix.indices, matrix.data, part, slots, *output)
        elif is_sparse(matrix):
            count, new = _take_rows(matrix[part].toarray(), np.arange(len(part)), False, slots, *output)
        else:
            count, new = _take_rows(matrix, part, sparse, slots, *output)
        yield Group(part[:count], records[:count], terms, unknown[:new])
        rows = rows[count:]


@kernel
def _take_rows(
    matrix: Table, rows: Integers, sparse: bool, slots: Table, records: Table, terms: Table, unknown: Integers
) -> tuple[int, int]:
    """Returns how many rows it took, and how many terms are unknown."""
    used = new = 0
    for at in range(len(rows)):
        records[at].first, values = used, matrix[rows[at]]
        for place in range(len(values)):
            used, new = _put(values[place], place, sparse, slots, terms, used, unknown, new)
        records[at].stop = used
    return len(rows), new


@kernel
def _take_sparse_rows(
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
