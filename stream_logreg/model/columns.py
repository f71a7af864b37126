"""Scoring columns of numbers where they lie, with no Batch. Each column's weight and clip range are looked up once."""

from collections.abc import Iterable

import numpy as np

from stream_logreg.model.engine import Engine
from stream_logreg.model.scoring import blended
from stream_logreg.model.slots import slot_of
from stream_logreg.model.state import CLIP, INTERCEPT, UNSCALED
from stream_logreg.model.terms import ABSENT
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.lanes import load_wide, total
from stream_logreg.native.machine import as_word, item, put
from stream_logreg.records.chunk import Floats, Integers, Table

# A value adds `weight * (clip(value, low, high) - centre)`, for as long as the model has learned `as_of` records.
_COLUMN = np.dtype([*((name, "f8") for name in ("weight", "low", "high", "centre")), ("as_of", "i8"), ("key", "i8")])

# The model's index, slots, scales and blend, the bound on an unscaled number, and how many records it has learned.
Lookup = tuple[Table, Table, Table, Table, float, int]


class ColumnScorer:
    """For one model, and one thread at a time. NaN is missing. A method returns None if any value is infinite."""

    def __init__(self, keys: Integers) -> None:
        self._columns = np.zeros(len(keys), _COLUMN)
        self._columns["key"], self._columns["as_of"] = keys, -1

    def of_rows(self, engine: Engine, matrix: Table) -> Floats | None:
        if not matrix.flags.c_contiguous:
            return self.of_columns(engine, matrix.T, len(matrix))
        lookup, log_odds = _start(engine, len(matrix))
        return log_odds if _add_rows(matrix, self._columns, lookup, log_odds) else None

    def of_columns(self, engine: Engine, columns: Iterable[Table], rows: int) -> Floats | None:
        lookup, log_odds = _start(engine, rows)
        added = (_add_column(values, self._columns, place, lookup, log_odds) for place, values in enumerate(columns))
        return log_odds if all(added) else None

    def of_sparse_rows(self, engine: Engine, starts: Table, places: Table, values: Table) -> Floats | None:
        lookup, log_odds = _start(engine, len(starts) - 1)
        return log_odds if _add_sparse_rows(starts, places, values, self._columns, lookup, log_odds) else None


def _start(engine: Engine, rows: int) -> tuple[Lookup, Floats]:
    m = engine.model
    lookup = engine.index, m.slots, m.scales, m.blend, engine.largest, m.learned
    return lookup, np.full(rows, _intercept(m.slots, m.blend) + engine.offset)


@kernel
def _intercept(slots: Table, blend: Table) -> float:
    return blended(blend, load_wide(slots, INTERCEPT))


@kernel
def _add_rows(matrix: Table, columns: Table, lookup: Lookup, log_odds: Floats) -> bool:
    for place in range(len(columns)):
        _current(columns, place, lookup)
    for row in range(len(matrix)):
        z, values = log_odds[row], matrix[row]
        for place in range(len(columns)):
            if abs(item(values, place)) == np.inf:
                return False
            z += _part(item(columns, place), item(values, place))
        log_odds[row] = z
    return True


@kernel
def _add_column(values: Table, columns: Table, place: int, lookup: Lookup, log_odds: Floats) -> bool:
    column, is_finite = _current(columns, place, lookup), True
    for row in range(len(values)):
        is_finite &= abs(values[row]) != np.inf
        put(log_odds, row, item(log_odds, row) + _part(column, values[row]))
    return is_finite


@kernel
def _add_sparse_rows(
    starts: Table, places: Table, values: Table, columns: Table, lookup: Lookup, log_odds: Floats
) -> bool:
    for row in range(len(log_odds)):
        z = log_odds[row]
        for at in range(as_word(starts[row]), as_word(starts[row + 1])):
            if abs(item(values, at)) == np.inf:
                return False
            z += _part(_current(columns, item(places, at), lookup), item(values, at))
        log_odds[row] = z
    return True


@inline
def _part(column: np.record, value: float) -> float:
    part = column.weight * (min(max(value, column.low), column.high) - column.centre)
    return 0.0 if np.isnan(value) else part


@inline
def _current(columns: Table, place: int, lookup: Lookup) -> np.record:
    column = item(columns, place)
    if column.as_of != lookup[5]:
        _look_up(column, lookup)
    return column


@rare
def _look_up(column: np.record, lookup: Lookup) -> None:
    index, slots, scales, blend, largest, column.as_of = lookup
    slot = slot_of(index, column.key)
    column.weight = 0.0 if slot == ABSENT else total(load_wide(slots, slot) * load_wide(blend, 0))
    column.low, column.high, column.centre = -largest, largest, 0.0
    if slots[slot].scale != UNSCALED:
        scale = scales[slots[slot].scale]
        column.low, column.high = scale.middle - CLIP * scale.spread, scale.middle + CLIP * scale.spread
        column.weight, column.centre = column.weight * scale.inverse, scale.centre
