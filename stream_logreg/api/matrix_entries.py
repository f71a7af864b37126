"""Scoring rows of numbers by a model that has curves: each value becomes an entry, with no text in between."""

from typing import Any

import numpy as np

from stream_logreg.api.matrix_rows import VALUES_AT_ONCE, is_sparse
from stream_logreg.features.entries import put_entry
from stream_logreg.native.arrays import PADDING, Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import item
from stream_logreg.native.threads import in_shares
from stream_logreg.records.batch import CENTRED, ENTRY, INDICATOR, RECORD, UNCENTRED, Batch
from stream_logreg.records.causes import INFINITE
from stream_logreg.scoring.scorer import Scorer


def score_rows(scorer: Scorer, columns: Table, matrix: Any) -> Floats:
    """`columns` has each one's entry. A row with an infinite value gets NaN."""
    log_odds, keeps_sparse = np.empty(matrix.shape[0]), is_sparse(matrix) and (columns["scaling"] == UNCENTRED).all()
    step = VALUES_AT_ONCE // 4 // max(matrix.nnz // max(len(log_odds), 1) if keeps_sparse else len(columns), 1) + 1

    def score(first: int, stop: int) -> None:
        for at in range(first, stop, step):
            part = matrix[at : min(at + step, stop)]
            if keeps_sparse:
                rows = part.indptr.astype(np.int64), part.indices.astype(np.int64), part.data.astype(float)
            else:
                values = np.array(part.toarray() if is_sparse(part) else part, float, order="C").ravel()
                rows = np.arange(0, len(values) + 1, len(columns)), np.zeros(0, np.int64), values
            records, entries = np.zeros(part.shape[0], RECORD), np.empty(len(rows[2]) + 1, ENTRY)
            _fill(*rows, columns, records, entries)
            batch = Batch(records, entries, np.zeros(PADDING, np.uint8), scorer.decoder.fields.names)
            log_odds[at : at + len(batch)] = scorer.of_batch(batch).log_odds

    in_shares(len(log_odds), matrix.size, score)
    return log_odds


@kernel
def _fill(starts: Integers, places: Integers, values: Floats, columns: Table, records: Table, entries: Table) -> None:
    """Without `places`, each row has every column."""
    used = 0
    for row in range(len(records)):
        records[row].first = used
        for at in range(starts[row], starts[row + 1]):
            column, value = item(columns, item(places, at) if len(places) else at - starts[row]), item(values, at)
            if np.isinf(value):
                records[row].cause = INFINITE
            elif not np.isnan(value) and (value != 0 or column.scaling == CENTRED):
                scaling = INDICATOR if value == 1 and column.scaling == UNCENTRED else column.scaling
                used = put_entry(entries, used, column.key, value, scaling, column.reading, column.field, 0, 0)
        records[row].stop = used
