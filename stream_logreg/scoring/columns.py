"""Scoring columns of numbers where they lie, with no Batch. Each column's weight and clip range are looked up once."""

from collections.abc import Sequence

import numpy as np

from stream_logreg.model.engine import Engine
from stream_logreg.model.scaling import clip_range
from stream_logreg.model.scoring import blended, weight_of, weights_of
from stream_logreg.model.state import INTERCEPT, UNSCALED, Parameters
from stream_logreg.model.terms import ABSENT
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.index import look_up
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item, prefetch
from stream_logreg.native.threads import in_shares

# A value adds `weight * (clip(value, low, high) - centre)`.
_COLUMN = np.dtype([(name, "f8") for name in ("weight", "low", "high", "centre")])
_LOOK_AHEAD = 256  # values
_ROWS_AT_ONCE = 1 << 16


class ColumnScorer:
    """For one model that has no curves, and one thread at a time.

    A record gets NaN if it has an infinite value. So does one that has NaN, unless the model is plain, since a missing
    value is then a feature of its own.
    """

    def __init__(self, keys: Integers) -> None:
        self._keys, self._columns = keys, np.zeros(len(keys), _COLUMN)
        self._as_of = -1  # how many records the model had learned when all were looked up

    def of_rows(self, engine: Engine, matrix: Table) -> Floats:
        if not matrix.flags.c_contiguous:
            return self.of_columns(engine, matrix.T, len(matrix))
        log_odds, gap = self._start(engine, len(matrix)), _part_of_missing(engine)
        in_shares(len(matrix), matrix.size, lambda a, b: _add_rows(matrix[a:b], self._columns, gap, log_odds[a:b]))
        return log_odds

    def of_columns(self, engine: Engine, columns: Sequence[Table] | Table, rows: int) -> Floats:
        """Some rows at a time, since the columns may be woven together in memory."""
        log_odds, gap = self._start(engine, rows), _part_of_missing(engine)

        def add(first: int, stop: int) -> None:
            for at in range(first, stop, _ROWS_AT_ONCE):
                part = slice(at, min(at + _ROWS_AT_ONCE, stop))
                for place, values in enumerate(columns):
                    _add_column(values[part], self._columns, place, gap, log_odds[part])

        in_shares(rows, rows * len(columns), add)
        return log_odds

    def of_sparse_rows(self, engine: Engine, starts: Table, places: Table, values: Table) -> Floats:
        log_odds = self._start(engine, len(starts) - 1, places if len(places) < len(self._keys) else None)

        def add(first: int, stop: int) -> None:
            _add_sparse_rows(
                starts[first:], places, values, self._columns, _part_of_missing(engine), log_odds[first:stop]
            )

        in_shares(len(log_odds), len(values), add)
        return log_odds

    def _start(self, engine: Engine, rows: int, only: Table | None = None) -> Floats:
        """Bring the columns up to date, or `only` some. Returns the intercept for each row."""
        if self._as_of == engine.model.learned:
            places = np.arange(0)
        elif only is not None:
            places = only.astype(np.int64)
        else:
            places, self._as_of = np.arange(len(self._keys)), engine.model.learned
        return np.full(
            rows, _look_up(self._keys, places, engine.index, engine.model.parameters, engine.rules, self._columns)
        )


def _part_of_missing(engine: Engine) -> float:
    return 0.0 if engine.settings.is_plain else np.nan


@kernel
def _look_up(keys: Integers, places: Integers, index: Table, state: Parameters, rules: Table, columns: Table) -> float:
    """Returns the intercept."""
    for place in places:
        column, slot = columns[place], look_up(index, keys[place])
        column.weight = 0.0 if slot == ABSENT else weight_of(state, slot)
        column.low, column.high, column.centre = -rules[0].largest, rules[0].largest, 0.0
        if state.slots[slot].scale != UNSCALED:
            scale = state.scales[state.slots[slot].scale]
            column.low, column.high = clip_range(scale)
            column.weight, column.centre = column.weight * scale.inverse, scale.centre
    return blended(state.blend, weights_of(state, INTERCEPT)) + rules[0].offset


@kernel
def _add_rows(matrix: Table, columns: Table, gap: float, log_odds: Floats) -> None:
    for row in range(len(matrix)):
        z, values = log_odds[row], matrix[row]
        for place in range(len(columns)):
            prefetch(values, place + _LOOK_AHEAD)
            z += _part(item(columns, place), item(values, place), gap)
        log_odds[row] = z


@kernel
def _add_column(values: Table, columns: Table, place: int, gap: float, log_odds: Floats) -> None:
    column = columns[place]
    for row in range(len(values)):
        log_odds[row] += _part(column, values[row], gap)


@kernel
def _add_sparse_rows(starts: Table, places: Table, values: Table, columns: Table, gap: float, log_odds: Floats) -> None:
    for row in range(len(log_odds)):
        z = log_odds[row]
        for at in range(as_word(starts[row]), as_word(starts[row + 1])):
            z += _part(item(columns, item(places, at)), item(values, at), gap)
        log_odds[row] = z


@inline
def _part(column: np.record, value: float, gap: float) -> float:
    part = column.weight * (min(max(value, column.low), column.high) - column.centre)
    return gap if np.isnan(value) else part + (value - value)  # which is NaN for an infinity
