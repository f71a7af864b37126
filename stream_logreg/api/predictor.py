"""Whatever a program holds, scored by a Scorer. A reject is an error, since the caller is there to be told."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.api.matrices import check_finite, checked_matrix, score_matrix
from stream_logreg.api.matrix_entries import score_rows
from stream_logreg.api.matrix_rows import is_sparse
from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Chunk
from stream_logreg.model.engine import Engine
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.pipeline.one_record import LOG_ODDS, PROBABILITY
from stream_logreg.records.batch import Batch
from stream_logreg.scoring.columns import ColumnScorer
from stream_logreg.scoring.coverage import Coverage
from stream_logreg.scoring.explanations import explanations
from stream_logreg.scoring.scorer import Scored, Scorer
from stream_logreg.sources.memory.dicts import dict_chunks, encode
from stream_logreg.sources.memory.frames import column_names, frame_chunks, number_columns

log = logging.getLogger("stream_logreg")

_CELLS_AT_ONCE = 1 << 20


class Predictor:
    """Threads take turns. While the model is `learning`, input is not expected to have its fields."""

    def __init__(self, scorer: Scorer, lock: AbstractContextManager[Any], learning: bool = False) -> None:
        self._scorer, self._lock, self._learning = scorer, lock, learning
        self._description, self._has_warned = scorer.checkpoint.description, learning
        self._columns_named = lru_cache(maxsize=1)(self._find_columns)

    def of_dict(self, record: Any, wanted: int = LOG_ODDS) -> float:
        with self._lock:
            result = self._scorer.of_text(encode(record), wanted)
            if result is not None:
                return result
            (scored,) = self._scorer.of_chunks(dict_chunks([record]))
            raise_rejects(scored.batch)
            if record and not self._has_warned and len(scored.without_known_fields()):
                self._has_warned = True
                log.warning("A record has no field that the model knows, so it gets the intercept alone.")
        return (probabilities(scored.log_odds) if wanted == PROBABILITY else scored.log_odds).item()

    def of_dicts(self, records: Iterable[Any]) -> Floats:
        return self._of_chunks(dict_chunks(records))

    def of_frame(self, frame: Any) -> Floats:
        with self._lock:
            found = self._columns_named(tuple(column_names(frame)), self._scorer.decoder.fields.changes)
            columns = number_columns(frame, found.places) if found and len(frame) else None
            if found and columns and not any(np.isnan(each[0]) and np.isnan(each).all() for each in columns):
                log_odds = self._in_place(partial(found.scorer.of_columns, columns=columns, rows=len(frame)))
                if log_odds is None:
                    log_odds = score_rows(self._scorer, found.entries, np.column_stack(columns))
                if not np.isnan(log_odds).any():  # or else the ordinary way names the bad record
                    return log_odds
            return self._of_chunks(frame_chunks(frame))

    def of_matrix(self, matrix: Any, names: tuple[str, ...] | range) -> Floats:
        with self._lock:
            found = self._columns_named(names, self._scorer.decoder.fields.changes)
            if found and matrix.dtype.kind in "biuf":
                matrix = checked_matrix(matrix, len(names))
                used = matrix if len(found.places) == len(names) else matrix[:, found.places]
                if is_sparse(matrix) or not np.isnan(used[:, np.isnan(used[:1]).any(axis=0)]).all(axis=0).any():
                    is_of_sparse = self._description.is_sparse
                    log_odds = self._in_place(lambda engine: score_matrix(found.scorer, engine, used, is_of_sparse))
                    if log_odds is not None:
                        return log_odds
                    check_finite(used)
                    return score_rows(self._scorer, found.entries, used)
            if isinstance(matrix, np.ndarray) and matrix.dtype.kind in "iuf" and not self._description.is_sparse:
                import pyarrow as pa  # slow to import

                return self._of_chunks(frame_chunks(pa.table(list(matrix.T), list(map(str, names)))))
            return self.of_dicts(_as_dicts(matrix, list(map(str, names)), self._description.is_sparse))

    def explained(self, chunks: Iterable[Chunk], top: int) -> list[dict[str, Any]]:
        with self._lock:
            found = [each for scored in self._scored(chunks) for each in explanations(scored, max(top, 0))]
        chances = probabilities(np.array([each["log_odds"] for each in found])).tolist()
        return [{"probability": chance} | each for chance, each in zip(chances, found, strict=True)]

    def _of_chunks(self, chunks: Iterable[Chunk]) -> Floats:
        with self._lock:
            return np.concatenate([np.zeros(0), *(scored.log_odds for scored in self._scored(chunks))])

    def _scored(self, chunks: Iterable[Chunk]) -> Iterator[Scored]:
        for scored in self._scorer.of_chunks(chunks, *([] if self._learning else [Coverage(self._scorer)])):
            raise_rejects(scored.batch)
            yield scored
        self._scorer.decoder.end()

    def _find_columns(self, names: tuple[str, ...] | range, field_changes: int) -> _Columns | None:
        """For the short cut, if the model's fields are all among these columns, and each is just a number.

        `field_changes` is only for the cache's key, since a model that is learning may gain fields.
        """
        reader = self._scorer.decoder.reader
        entries = reader.number_entries(list(map(str, names)))
        if entries is None or not len(places := np.flatnonzero(entries["key"])):
            return None
        fits = self._description.is_sparse or reader.are_all_fields(entries["key"])
        return _Columns(places, entries[places], ColumnScorer(entries["key"][places])) if fits else None

    def _in_place(self, score: Callable[[Engine], Floats]) -> Floats | None:
        """What a ColumnScorer gives, unless the model has curves or some record needs more than its slopes."""
        engine = self._scorer.engine
        return None if engine.model.groups["derives"].any() or np.isnan(log_odds := score(engine)).any() else log_odds


class _Columns(NamedTuple):
    places: Integers  # of those that are used
    entries: Table
    scorer: ColumnScorer


def raise_rejects(batch: Batch) -> None:
    for row in batch.rejected():
        raise Refusal(f"Record {batch.records['place'][row]:,} was rejected: {batch.why(row)}.")


def _as_dicts(matrix: Any, names: list[str], skip_zeros: bool) -> Iterator[dict[str, Any]]:
    matrix, step = matrix.tocsr() if is_sparse(matrix) else matrix, max(_CELLS_AT_ONCE // max(len(names), 1), 1)
    for first in range(0, matrix.shape[0], step):
        part = matrix[first : first + step]
        for row in (part.toarray() if is_sparse(part) else part).tolist():
            yield {name: value for name, value in zip(names, row, strict=True) if not (skip_zeros and value == 0)}
