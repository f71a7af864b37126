"""A matrix's rows as terms, for the rule to learn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.model.terms import Terms, new_terms, put_term
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.batch import CENTRED, UNCENTRED
from stream_logreg.records.causes import MAX_RECORD_FEATURES

VALUES_AT_ONCE = 1 << 17


class Rows(NamedTuple):
    rows: Integers
    terms: Terms
    unknown: Integers  # the terms whose column has no slot yet, which hold the column's number instead


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


def row_parts(matrix: Any, rows: Integers, sparse: bool, slots: Table) -> Iterator[Rows]:
    """`slots` has each column's, or 0. If `sparse`, a zero is no term."""
    usual = widest = matrix.shape[1]
    if compressed := is_sparse(matrix) and sparse:
        usual, widest = matrix.nnz // matrix.shape[0], int((matrix.indptr[1:] - matrix.indptr[:-1]).max())
    if widest > MAX_RECORD_FEATURES:
        raise Refusal(f"A row may have {MAX_RECORD_FEATURES:,} features at most, and one has {widest:,}.")
    while len(part := rows[: VALUES_AT_ONCE // (usual + 1) + 1]):
        room = len(part) * (usual + 1) + widest
        output = terms, unknown = new_terms(room, len(part)), np.empty(room, np.int64)
        if compressed:
            count, new = _take_sparse_rows(matrix.indptr, matrix.indices, matrix.data, part, slots, *output)
        elif is_sparse(matrix):
            count, new = _take_rows(matrix[part].toarray(), np.arange(len(part)), False, slots, *output)
        else:
            count, new = _take_rows(matrix, part, sparse, slots, *output)
        yield Rows(part[:count], terms, unknown[:new])
        rows = rows[count:]


@kernel
def _take_rows(
    matrix: Table, rows: Integers, sparse: bool, slots: Table, terms: Terms, unknown: Integers
) -> tuple[int, int]:
    """Returns how many rows it took, and how many terms are unknown."""
    used = new = 0
    for at in range(len(rows)):
        values = matrix[rows[at]]
        for place in range(len(values)):
            used, new = _put(values[place], place, sparse, slots, terms.items, used, unknown, new)
        terms.edges[at + 1] = used
    return len(rows), new


@kernel
def _take_sparse_rows(
    starts: Table,
    places: Table,
    values: Table,
    rows: Integers,
    slots: Table,
    terms: Terms,
    unknown: Integers,
) -> tuple[int, int]:
    used = new = 0
    for at in range(len(rows)):
        first, stop = as_word(starts[rows[at]]), as_word(starts[rows[at] + 1])
        if used + stop - first > len(unknown):
            return at, new
        for index in range(first, stop):
            used, new = _put(item(values, index), item(places, index), True, slots, terms.items, used, unknown, new)
        terms.edges[at + 1] = used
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
    put_term(terms, used, slot, value, UNCENTRED if sparse else CENTRED)
    return used + 1, new
