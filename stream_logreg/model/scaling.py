"""Putting numbers on a common scale as they stream by, in a way that wild values can't spoil.

Two things protect a scale. A value counts as no further out than the clip range. And the sums cover only two
generations, each with twice as many changes of value as the last, so what came before there was a range is soon gone.
"""

import math

import numpy as np

from stream_logreg.model.state import CLIP, LEARNED, SCALES, UNSCALED
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item
from stream_logreg.records.batch import CENTRED, UNCENTRED

NONE, ZSCORE, MINMAX = range(3)
METHODS = {"none": NONE, "zscore": ZSCORE, "minmax": MINMAX}

LARGEST, SMALLEST_SPREAD = 1e100, 1e-100  # so that squares, and their sums, are finite
FIRST_GENERATION = 8
LONGEST_WAIT = 64  # values between refreshes, which cost a root and several divisions
JUMP_SHARE = 1 / 3


@inline
def clip_range(scale: np.record) -> tuple[float, float]:
    return scale.middle - CLIP * scale.spread, scale.middle + CLIP * scale.spread


@inline
def scaled(scale: np.record, value: float) -> float:
    return (_clipped(scale, value) - scale.centre) * scale.inverse


@rare
def open_scale(slot: np.record, scales: Table, counters: Integers, value: float, centred: bool) -> None:
    """Give a feature a scale at its first value that needs one. All its values until then were 1."""
    slot.scale = counters[SCALES]
    counters[SCALES] += 1
    scale = scales[slot.scale]
    first = 1.0 if slot.count else min(max(value, -LARGEST), LARGEST)
    scale.origin = scale.previous = scale.least = scale.greatest = first
    scale.centred, scale.count = centred, slot.count


@inline
def observe(scale: np.record, value: float, method: int, mostly_absent: bool) -> float:
    """Take in a value, and return it scaled."""
    if abs(value - scale.middle) <= CLIP * scale.spread and scale.until_refresh > 0:
        scale.until_refresh -= 1
        _add(scale, value, method)
        return (value - scale.centre) * scale.inverse
    _add_and_refresh(scale, value, method, mostly_absent)
    return scaled(scale, value)


@rare
def measure(scale: np.record, value: float, method: int) -> None:
    """Take in a value unclipped, for --full-batch, whose scale is the whole file's."""
    _add(scale, min(max(value, -LARGEST), LARGEST), method)
    mean, variance = _moments(scale)
    scale.middle, scale.spread = 0.0, LARGEST
    _set_scale(scale, mean, math.sqrt(variance), method)


@inline
def take_input(slot: np.record, term: np.record, scales: Table, counters: Integers, method: int) -> float:
    """A term's x, for a feature that has a scale or needs one. The scale moves with it."""
    if slot.scale == UNSCALED:
        open_scale(slot, scales, counters, term.value, term.scaling == CENTRED)
    return observe(item(scales, slot.scale), term.value, method, 2 * slot.count < counters[LEARNED])


@inline
def is_number(slot: np.record, term: np.record) -> bool:
    return slot.scale != UNSCALED or term.scaling == CENTRED or (term.scaling == UNCENTRED and term.value != 1)


@inline
def _clipped(scale: np.record, value: float) -> float:
    low, high = clip_range(scale)
    return min(max(value, low), high)


@inline
def _add(scale: np.record, value: float, method: int) -> None:
    offset, jump = value - scale.origin, value - scale.previous
    scale.count += 1
    scale.offsets += offset
    scale.squares += offset * offset
    scale.changes += jump != 0
    scale.jumps += jump * jump
    scale.previous = value
    if method == MINMAX:
        scale.least, scale.greatest = min(scale.least, value), max(scale.greatest, value)


@rare
def _add_and_refresh(scale: np.record, value: float, method: int, mostly_absent: bool) -> None:
    if scale.old_changes and scale.spread:
        value = _clipped(scale, value)
    _add(scale, min(max(value, -LARGEST), LARGEST), method)
    mean, variance = _moments(scale)
    # A number that is mostly one value has a tiny deviation, and its other values would all be clipped.
    jump = math.sqrt((scale.jumps + scale.old_jumps) / max(scale.changes + scale.old_changes, 1.0))
    scale.middle, scale.spread = mean if scale.centred else 0.0, max(math.sqrt(variance), JUMP_SHARE * jump)
    if mostly_absent and scale.previous == 1 and not scale.changes + scale.old_changes:
        scale.middle, scale.spread = 0.0, 1.0  # a flag, as in {"word": 1}
    _set_scale(scale, scale.middle, scale.spread, method)
    scale.until_refresh = min((scale.count + scale.old_count) // 16, LONGEST_WAIT)
    if scale.changes >= max(2 * scale.old_changes, FIRST_GENERATION):
        scale.old_mean, scale.old_squares = _young_moments(scale)
        scale.old_count, scale.old_changes, scale.old_jumps = scale.count, scale.changes, scale.jumps
        scale.origin = scale.previous
        scale.count = scale.offsets = scale.squares = scale.changes = scale.jumps = 0.0


@inline
def _young_moments(scale: np.record) -> tuple[float, float]:
    """The young generation's mean, and its sum of squares about that mean."""
    offset = scale.offsets / scale.count
    return scale.origin + offset, max(scale.squares - scale.offsets * offset, 0.0)


@rare
def _moments(scale: np.record) -> tuple[float, float]:
    """The mean and variance over both generations. Sparse numbers are measured from zero, not from their mean."""
    young_mean, young_squares = _young_moments(scale)
    count = scale.count + scale.old_count
    gap, old_share = scale.old_mean - young_mean, scale.old_count / count
    mean = young_mean + gap * old_share
    variance = (young_squares + scale.old_squares + gap * gap * old_share * scale.count) / count
    return (mean, variance) if scale.centred else (0.0, variance + mean * mean)


@rare
def _set_scale(scale: np.record, centre: float, width: float, method: int) -> None:
    if method == MINMAX:
        low, high = clip_range(scale)
        low, high = max(scale.least, low), min(scale.greatest, high)
        centre, width = (low, high - low) if scale.centred else (0.0, max(abs(low), abs(high)))
    scale.centre, scale.inverse = centre, 1 / width if width > SMALLEST_SPREAD else 0.0
