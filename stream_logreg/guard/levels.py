"""Figures that a healthy stream keeps within a range, and the judgement of each when a block of records ends."""

import math

import numpy as np

from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline, rare

# Of the whole stream: the share of positives; how far apart the classes are, in deviations, by the features' old
# associations and by the model's scores; and the log of how often a record has just been seen.
POSITIVES, AGREEMENT, SKILL, REPEATS = range(4)
# Then of each field: how often its value differs from the last; the log of its numbers' size; the share below zero.
CHANGES, SIZE, SIGN = range(4, 7)
OF_STREAM, OF_FIELD = 4, 3

_HELD, _ENOUGH_ODD = 4, 3  # the latest blocks, which are not yet part of the range; and the odd ones that are a shift
LEVEL = np.dtype(
    [
        *((name, "f8") for name in ("n", "total", "squares", "positives", "positive_total")),  # of the open block
        ("start", "i8"),  # in records learned
        ("means", "f8", _HELD),  # oldest first
        ("starts", "i8", _HELD),
        *((name, "f8") for name in ("usual", "low", "high", "deviation")),
        ("blocks", "i8"),
        ("shifted_for", "i8"),  # blocks
        ("found_from", "i8"),  # where a shift was first seen, until the guard has dealt with it
        ("found", "f8"),
    ],
    align=True,
)

_LEAST_VALUES, _LEAST_CHANGES, _LEAST_OF_A_CLASS = 30, 12, 12  # for a block to end
_LEAST_BLOCKS, _USUAL_BLOCKS, _RANGE_BLOCKS, _LASTING_BLOCKS = 4, 16, 200, 100


@inline
def kind_of(number: int) -> int:
    return number if number < OF_STREAM else CHANGES + (number - OF_STREAM) % OF_FIELD


@inline
def add(level: np.record, value: float) -> None:
    level.n += 1
    level.total += value


@inline
def add_by_class(level: np.record, value: float, label: int) -> None:
    add(level, value)
    level.squares += value * value
    level.positives += label
    level.positive_total += label * value


@rare
def end_blocks(levels: Table, now: int, judging: bool) -> None:
    """A level with too little in its block keeps that open."""
    for number in range(len(levels)):
        level, kind = levels[number], kind_of(number)
        if not level.n:
            level.start = now
        elif _has_enough(level, kind):
            _end_block(level, kind, now)
            if judging and level.blocks >= _HELD + _LEAST_BLOCKS:
                _judge(level, kind, _least_jump(levels, number) if kind == SIZE else 0.0)


@inline
def _has_enough(level: np.record, kind: int) -> bool:
    if kind in (AGREEMENT, SKILL):
        return min(level.positives, level.n - level.positives) >= _LEAST_OF_A_CLASS
    if kind == CHANGES and 0 < level.usual * level.n < _LEAST_CHANGES:
        return level.n >= _LEAST_VALUES * _LEAST_VALUES
    return level.n >= _LEAST_VALUES


@inline
def _end_block(level: np.record, kind: int, now: int) -> None:
    mean = level.total / level.n
    deviation = math.sqrt(max(level.squares / level.n - mean * mean, 1e-12))
    if kind in (AGREEMENT, SKILL):
        mean = (level.positive_total / level.positives - mean) / (1 - level.positives / level.n) / deviation
    if level.blocks >= _HELD and not level.shifted_for:
        _widen_range(level, level.means[0], deviation)
    for place in range(_HELD - 1):
        level.means[place], level.starts[place] = level.means[place + 1], level.starts[place + 1]
    level.means[_HELD - 1], level.starts[_HELD - 1], level.start = mean, level.start, now
    level.n = level.total = level.squares = level.positives = level.positive_total = 0.0
    level.blocks += 1


@inline
def _widen_range(level: np.record, mean: float, deviation: float) -> None:
    if level.blocks == _HELD:
        level.low = level.high = mean
    pace = 1 / min(level.blocks - _HELD + 1, _USUAL_BLOCKS)
    level.usual += pace * (mean - level.usual)
    level.deviation += pace * (deviation - level.deviation)
    level.low = min(level.low + (level.usual - level.low) / _RANGE_BLOCKS, mean)
    level.high = max(level.high + (level.usual - level.high) / _RANGE_BLOCKS, mean)


@inline
def _judge(level: np.record, kind: int, least_jump: float) -> None:
    odd, first, latest = 0, 0, 0.0
    for place in range(_HELD):
        if _is_odd(level, kind, level.means[place], least_jump):
            first, latest, odd = first if odd else place, level.means[place], odd + 1
    if odd >= _ENOUGH_ODD + (kind == SKILL) and not level.shifted_for:
        level.found_from, level.found, level.shifted_for = max(level.starts[first], 1), latest, 1
    elif level.shifted_for:  # a fault must not make the next one look ordinary, unless it is here to stay
        level.shifted_for = level.shifted_for + 1 if odd else 0
        if level.shifted_for > _LASTING_BLOCKS:
            level.shifted_for = level.blocks = 0


@inline
def _is_odd(level: np.record, kind: int, mean: float, least_jump: float) -> bool:
    """docs/guard.md gives these bounds in words."""
    beyond = max(mean - level.high, level.low - mean)
    if kind == POSITIVES:  # a class that is gone is an absence
        return beyond > 0.4 and 0 < mean < 1
    if kind == AGREEMENT:
        return level.usual > 0.3 and mean < min(level.low, -0.35 * level.usual, -0.15)
    if kind == SKILL:
        return level.low > 0.3 and mean < 0.3 * level.low
    if kind == REPEATS:
        return mean - level.high > 0.3 + 0.25 * level.high
    if kind == CHANGES:
        return mean < 0.15 * level.low
    return beyond > (least_jump if kind == SIZE else 0.6)


@inline
def _least_jump(levels: Table, size: int) -> float:
    """In octaves. Less will do for a narrow number, unless it is one that moves in steps, as a tariff does."""
    is_lively = levels[size - SIZE + CHANGES].low > 0.5
    return min(max(3 * levels[size].deviation, 0.9), 2.5) if is_lively else 2.5
