"""NumPy arrays and SciPy sparse matrices of numbers, which are scored and learned without becoming Batches."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from stream_logreg.api.matrix_rows import VALUES_AT_ONCE, Rows, is_sparse, row_parts
from stream_logreg.errors import Refusal
from stream_logreg.features.description import Description, Field, numbers_are_single_entries
from stream_logreg.features.fields import MAX_FIELD_BYTES, MAX_FIELDS, FieldTable
from stream_logreg.model.engine import Engine
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table, encoded
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import hash_bytes
from stream_logreg.native.threads import in_background, in_shares
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.records.readings import BARE, SLOPE
from stream_logreg.scoring.columns import ColumnScorer

_no_fields = cache(FieldTable)


class MatrixColumns:
    """The features that a matrix's columns are learned as, in one model.

    They are a table's number fields or, if `sparse`, LIBSVM's features, for which zero is the same as absent.
    A range stands for columns that are named by their numbers.
    """

    def __init__(self, names: list[str] | range, sparse: bool) -> None:
        self.names, self.sparse = names, sparse
        texts = encoded(list(map(str, names)))
        self._text, self._entries = texts.data, np.zeros(len(names), ENTRY)
        self._entries["start"], self._entries["length"], self._entries["reading"] = (
            texts.starts,
            texts.ends - texts.starts,
            BARE,
        )
        if self._entries["length"].max(initial=0) > MAX_NAME_BYTES:
            raise Refusal(f"A column's name is longer than {MAX_NAME_BYTES} bytes. Rename it.")
        # As in a file, the columns for which there is no field are sparse features of the nameless one.
        self._own_fields = 0 if sparse else min(MAX_FIELDS, int(texts.starts.searchsorted(MAX_FIELD_BYTES)))
        self._entries["field"] = np.minimum(np.arange(len(names)), self._own_fields) + 1
        _fill_keys(self._text, self._entries)
        self._scorer = ColumnScorer(self.keys)
        self._slots = np.zeros(len(names), np.int32)  # of the columns that have been learned

    def __reduce__(self) -> tuple[Any, ...]:
        return MatrixColumns, (self.names, self.sparse)

    @property
    def keys(self) -> Integers:
        return self._entries["key"]

    def description(self) -> Description:
        own = [Field(str(name), "number") for name in self.names[: self._own_fields]]
        spellings = Counter(field.name.casefold() for field in own)
        own = [Field(f.name, f.kind, is_cased=spellings[f.name.casefold()] > 1) for f in own]
        return Description((*own, *[Field("", "sparse")] * (len(own) < len(self.names))))

    def score(self, engine: Engine, matrix: Any) -> Floats:
        return score_matrix(self._scorer, engine, checked_matrix(matrix, len(self.names)), self.sparse)

    def learn(
        self, engine: Engine, matrix: Any, rows: Integers, labels: Table, weights: Floats | None, pass_number: int
    ) -> None:
        """These rows in this order, or none if the matrix is bad. The model must have room for every column."""
        if not (engine.settings.is_plain and numbers_are_single_entries(engine.settings)):
            raise Refusal("A matrix can't be learned with these options. Pass a frame to stream_logreg.learn.")
        matrix = checked_matrix(matrix, len(self.names))
        check_finite(matrix)

        def with_records(part: Rows) -> tuple[Rows, Table]:
            records = np.zeros(len(part.rows), RECORD)
            records["label"], records["weight"] = labels[part.rows], 1.0 if weights is None else weights[part.rows]
            return part, records

        parts = map(with_records, row_parts(matrix, rows, self.sparse, self._slots))
        for part, records in in_background(parts, ahead=2) if matrix.size > 8 * VALUES_AT_ONCE else parts:
            if len(part.unknown):
                slots = part.terms.items["slot"]
                slots[part.unknown] = self._add(engine, slots[part.unknown])
            engine.update(records, part.terms, np.empty(len(records)), pass_number)

    def _add(self, engine: Engine, places: Table) -> Table:
        """Give these columns their slots."""
        _, firsts = np.unique(places, return_index=True)
        new = places[np.sort(firsts)]
        records = np.zeros(len(new), RECORD)
        records["first"], records["stop"] = np.arange(len(new)), np.arange(1, len(new) + 1)
        slots = engine.assign(Batch(records, self._entries.take(new), self._text, _no_fields().names))
        if slots is None:
            raise Refusal("The columns' names take too much room. Shorten them.")
        self._slots[new] = slots
        engine.model.slots["reading"][slots[new < self._own_fields]] = SLOPE  # though named by their text
        return self._slots[places]


def score_matrix(scorer: ColumnScorer, engine: Engine, matrix: Any, has_sparse_features: bool) -> Floats:
    if is_sparse(matrix) and not has_sparse_features:  # its zeros are values
        step = VALUES_AT_ONCE // max(matrix.shape[1], 1) + 1
        parts = (matrix[first : first + step].toarray() for first in range(0, max(matrix.shape[0], 1), step))
        return np.concatenate([score_matrix(scorer, engine, part, False) for part in parts])
    if is_sparse(matrix):
        log_odds = scorer.of_sparse_rows(engine, matrix.indptr, matrix.indices, matrix.data)
    else:
        log_odds = scorer.of_rows(engine, matrix)
    if np.isnan(log_odds).any():
        check_finite(matrix)
    return log_odds


def checked_matrix(matrix: Any, width: int) -> Any:
    """In a form that the kernels take."""
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise Refusal(f"The model takes rows of {width:,} columns, but the data's shape is {matrix.shape}.")
    matrix = matrix.tocsr() if is_sparse(matrix) else np.asarray(matrix)
    if matrix.dtype not in (np.float32, np.float64):
        matrix = matrix.astype(np.float64)
    if is_sparse(matrix):
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        if matrix.nnz and matrix.indices.view(f"u{matrix.indices.itemsize}").max() >= width:
            raise Refusal("The sparse matrix has a column index outside its shape.")
    return matrix


def check_finite(matrix: Any) -> None:
    values = (matrix.data if is_sparse(matrix) else matrix).ravel("K")
    if any(in_shares(len(values), len(values), lambda first, stop: _has_infinity(values[first:stop]))):
        raise Refusal("The data contains infinity. Replace it with a number, or with NaN for a missing value.")


@kernel
def _fill_keys(text: Bytes, entries: Table) -> None:
    """A field's key and a sparse feature's are both the hash of its name."""
    for at in range(len(entries)):
        entries[at].key = hash_bytes(text, entries[at].start, entries[at].length, 0)


@kernel
def _has_infinity(values: Table) -> bool:
    found = False
    for at in range(len(values)):
        found |= abs(values[at]) == np.inf
    return found
