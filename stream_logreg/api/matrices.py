"""NumPy arrays and SciPy sparse matrices of numbers, straight to Batches."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from stream_logreg.api.dicts import ORIGIN
from stream_logreg.errors import Refusal
from stream_logreg.features.entries import put_entry
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import prefetch
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import BARE, DENSE, ENTRY, INDICATOR, RECORD, SPARSE, Batch
from stream_logreg.records.chunk import Bytes, Integers, Table, buffer_of
from stream_logreg.records.fields import ROOT, FieldTable
from stream_logreg.records.limits import MAX_NAME_BYTES, MAX_RECORD_FEATURES

_COLUMN = np.dtype([("key", "i8"), ("start", "i4"), ("length", "i4")])
_ENTRIES_AT_ONCE = 1 << 15  # so that a batch is still in the cache when it is learned
_LOOK_AHEAD = 24  # entries
_no_fields = cache(FieldTable)


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


class Columns:
    """The features that a matrix's columns stand for.

    They are a table's number fields or, if `sparse`, LIBSVM's features, for which zero is the same as absent.
    A range stands for columns that are named by their numbers.
    """

    def __init__(self, names: list[str] | range, sparse: bool) -> None:
        self.names, self.sparse = names, sparse
        texts = [str(name).encode(errors="replace") for name in names]
        self._text, self._table = buffer_of(b"".join(texts)), np.zeros(len(texts), _COLUMN)
        self._table["length"] = lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self._table["start"] = lengths.cumsum() - lengths
        if lengths.max(initial=0) > MAX_NAME_BYTES:
            raise Refusal(f"A column's name is longer than {MAX_NAME_BYTES} bytes. Rename it.")
        _fill_keys(self._text, self._table)

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (self.names, self.sparse)

    @property
    def keys(self) -> Integers:
        return self._table["key"]

    def batches(self, matrix: Any, rows: Integers | None = None, most: int = MAX_RECORD_FEATURES) -> Iterator[Batch]:
        """These rows, or all. A bad matrix is refused before the first batch. Each batch overwrites the last."""
        matrix, widest = self._checked(matrix, min(most, MAX_RECORD_FEATURES))
        rows = np.arange(matrix.shape[0]) if rows is None else rows
        compressed = is_sparse(matrix) and self.sparse
        usual = matrix.nnz // max(matrix.shape[0], 1) if compressed else widest
        step = max(min(_ENTRIES_AT_ONCE // (usual + 1), len(rows)), 1)
        records, entries = np.zeros(step, RECORD), np.empty(step * usual + step + widest, ENTRY)
        done = 0
        while done < len(rows):
            part, output = rows[done : done + step], (self._table, records, entries)
            if compressed:
                count = _take_compressed(matrix.indptr, matrix.indices, matrix.data, part, *output)
            elif is_sparse(matrix):
                count = _take_dense(matrix[part].toarray(), np.arange(len(part)), False, *output)
            else:
                count = _take_dense(matrix, part, self.sparse, *output)
            yield Batch(records[:count], entries[: records["stop"][count - 1]], self._text, _no_fields(), ORIGIN)
            done += count

    def _checked(self, matrix: Any, most: int) -> tuple[Any, int]:
        """The matrix in a form that the kernels take, and the most entries in a row."""
        widest = len(self._table)
        if matrix.ndim != 2 or matrix.shape[1] != widest:
            raise Refusal(f"The model takes rows of {widest:,} columns, but the data's shape is {matrix.shape}.")
        matrix = matrix.tocsr() if is_sparse(matrix) else np.asarray(matrix)
        if matrix.dtype not in (np.float32, np.float64):
            matrix = matrix.astype(np.float64)
        if is_sparse(matrix):
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
            if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < widest:
                raise Refusal("The sparse matrix has a column index outside its shape.")
            widest = int(np.diff(matrix.indptr).max(initial=0)) if self.sparse else widest
        if np.isinf(matrix.data if is_sparse(matrix) else matrix).any():
            raise Refusal("The data contains infinity. Replace it with a number, or with NaN for a missing value.")
        if widest > most:
            raise Refusal(f"A row may have {most:,} features at most, and one has {widest:,}.")
        return matrix, widest


@kernel
def _fill_keys(text: Bytes, columns: Table) -> None:
    """A field's key and a sparse feature's are both the hash of its name."""
    for at in range(len(columns)):
        columns[at].key = hash_bytes(text, columns[at].start, columns[at].length, 0)


@kernel
def _take_dense(matrix: Table, rows: Integers, sparse: bool, columns: Table, records: Table, entries: Table) -> int:
    used = 0
    for at in range(len(rows)):
        records[at].first, row = used, rows[at]
        for column in range(len(columns)):
            used = _put(entries, used, columns[column], np.float64(matrix[row, column]), sparse)
        records[at].stop = used
    return len(rows)


@kernel
def _take_compressed(
    starts: Table, indices: Table, values: Table, rows: Integers, columns: Table, records: Table, entries: Table
) -> int:
    """Returns how many rows there was room for."""
    used = 0
    for at in range(len(rows)):
        first, stop = starts[rows[at]], starts[rows[at] + 1]
        if used + stop - first > len(entries):
            return at
        records[at].first = used
        for place in range(first, stop):
            prefetch(columns, indices[min(place + _LOOK_AHEAD, len(indices) - 1)])
            used = _put(entries, used, columns[indices[place]], np.float64(values[place]), True)
        records[at].stop = used
    return len(rows)


@inline
def _put(entries: Table, used: int, column: np.record, value: float, sparse: bool) -> int:
    if np.isnan(value) or (sparse and value == 0):
        return used
    kind = DENSE if not sparse else INDICATOR if value == 1 else SPARSE
    return put_entry(entries, used, column.key, value, kind, BARE, ROOT, column.start, column.length)
