"""Learning about groups from some of the records: each one's gain and mean weight, and the sums that a review needs."""

import math

import numpy as np

from stream_logreg.model.groups import NO_GROUP
from stream_logreg.model.scaling import scaled
from stream_logreg.model.state import INTERCEPT, LEARNED, UNSCALED, WEIGHTS, Parameters
from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.lanes import (
    Lanes,
    each,
    load_narrow,
    load_wide,
    narrow,
    store_narrow,
    total,
    widen,
)
from stream_logreg.native.machine import item
from stream_logreg.native.spans import mix
from stream_logreg.records.readings import OCTAVE, PAIR

GAIN_RATE, GAIN_KEEP, LEAST_GAIN, GREATEST_GAIN = 0.2, 0.99999, 0.05, 4.0
FIRST_GAIN_GRADIENTS = 0.03
SETTLED_GAIN = 50.0  # the G past which steps shrink faster, so that a gain does not blur settled weights
CURVE_MEAN_RECORDS, MEAN_RECORDS = 1 << 10, 1 << 16  # that a group's mean weight is over
_ALL_STUDIED, _LONGEST_STRIDE = 1 << 15, 128


@inline
def is_due(learned: int) -> bool:
    """Every record at first, then ever fewer. They are picked by a hash, so as not to keep step with a cycle."""
    stride = min(1 + min(learned // _ALL_STUDIED, _LONGEST_STRIDE) ** 2, _LONGEST_STRIDE)
    return (mix(learned, 0) & 0xFFFF) * stride < 0x10000


@rare
def study(terms: Table, state: Parameters, p: float, y: float, weight: float, gains_move: bool) -> None:
    """To be called when a record has been scored, and not yet learned."""
    slots, groups, now = state.slots, state.groups, state.counters[LEARNED]
    weight = _relative_weight(groups[NO_GROUP], weight)
    shares, error, curvature = load_wide(state.blend, 0), weight * (y - p), weight * p * (1 - p)
    intercept = widen(load_narrow(slots, INTERCEPT, WEIGHTS))
    for at in range(len(terms)):
        term = item(terms, at)
        number = item(slots, term.slot).group
        group = item(groups, number)
        deviation = widen(load_narrow(slots, term.slot, WEIGHTS) - load_narrow(groups, number, 0))
        group.part += total(deviation * shares) * term.x
        group.terms += 1
        if group.is_centred:
            intercept = intercept + _move_mean(groups, number, deviation * each(np.float64(term.x) / group.gain))
    store_narrow(slots, INTERCEPT, WEIGHTS, narrow(intercept))
    x = 0.0  # of the last number
    for at in range(len(terms)):
        slot = item(slots, item(terms, at).slot)
        group = item(groups, slot.group)
        if slot.scale != UNSCALED:
            x = scaled(item(state.scales, slot.scale), item(state.scales, slot.scale).previous)
        if slot.group == NO_GROUP or group.last_studied == now:
            continue
        if OCTAVE <= slot.reading <= PAIR:
            _note_benefit(group, error, curvature, x * (slot.reading != PAIR))
        elif group.number and slot.scale != UNSCALED:
            _note_trend(group, item(state.scales, slot.scale).previous, now)
        if gains_move and not group.is_rising:
            _learn_gain(group, error * group.part)
        group.records, group.part, group.last_studied = group.records + 1, 0.0, now
    groups[NO_GROUP].part = 0.0


@inline
def _relative_weight(all_records: np.record, weight: float) -> float:
    """Count a record. Weights that are all large are no more evidence than weights that are all 1."""
    all_records.records += 1
    all_records.n += 1
    all_records.v += weight
    return weight * all_records.n / all_records.v


@inline
def _learn_gain(group: np.record, gradient: float) -> None:
    group.gradients = GAIN_KEEP * group.gradients + gradient * gradient
    step = (
        GAIN_RATE
        * gradient
        / math.sqrt((group.gradients + FIRST_GAIN_GRADIENTS) * (1 + group.gradients / SETTLED_GAIN))
    )
    gain = group.gain * (1 + step + 0.5 * step * step)  # as good as exp here, and quicker
    group.gain = min(max(gain, LEAST_GAIN), GREATEST_GAIN)


@inline
def _move_mean(groups: Table, number: int, deviation: Lanes) -> Lanes:
    """Returns what the intercept must take up, for it to be no change to the records that have the group."""
    group = item(groups, number)
    group.centred_on = min(group.centred_on + 1, CURVE_MEAN_RECORDS if group.number else MEAN_RECORDS)
    step = deviation * each(1 / group.centred_on)
    store_narrow(groups, number, 0, load_narrow(groups, number, 0) + narrow(step))
    return step * each(group.gain * group.share)


@inline
def _note_benefit(group: np.record, error: float, curvature: float, x: float) -> None:
    group.h += curvature
    group.es += error * group.part
    group.ex += error * x
    group.hss += curvature * group.part * group.part
    group.hsx += curvature * group.part * x
    group.hxx += curvature * x * x


@inline
def _note_trend(group: np.record, value: float, now: int) -> None:
    v, t = value - group.origin, float(now)
    group.n, group.v, group.t = group.n + 1, group.v + v, group.t + t
    group.vv, group.vt, group.tt = group.vv + v * v, group.vt + v * t, group.tt + t * t
    group.rises += value > group.previous
    group.falls += value < group.previous
    group.previous = value
