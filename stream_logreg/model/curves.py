"""What a review makes of a number: whether it only rises, and which readings of its curve are worth their time."""

import numpy as np

from stream_logreg.model.benefit import rest, saves_less_than, start_afresh
from stream_logreg.model.effects import fit_lines, numbers_in_groups
from stream_logreg.model.group_sums import slots_in
from stream_logreg.model.groups import CURVE, NO_GROUP
from stream_logreg.model.state import LEARNERS, ModelState
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.readings import INTEGER, KNOT

_STEADY_TREND, _ONE_WAY, _LEAST_CHANGES = 0.97, 0.98, 12
_KNOT_REACH = 4.0  # spreads from the middle
_LEAST_FOR_KNOTS = 32  # values
_LEAST_BENEFIT = 0.5 * 0.03**2  # what a bend of 0.03 in the log-odds would be worth
_MOST_CURVES, _STAYING_POWER = 256, 4.0
_FEW_INTEGERS, _RECORDS_TO_TELL = 0.002, 1 << 13


def review_curves(model: ModelState, may_bend: bool) -> Table:
    """Returns the slots that are no longer wanted."""
    groups, numbers = model.groups, numbers_in_groups(model)
    own, scales = model.slots["group"][numbers].astype(np.int64), model.scales[model.slots["scale"][numbers]]
    readings, bits = own[:, None] + 1 + np.arange(len(CURVE)), 1 << np.arange(len(CURVE))
    was_on = groups["derives"][own, None] & bits != 0

    is_idle = was_on & saves_less_than(_LEAST_BENEFIT, groups[readings])
    if model.learned >= _RECORDS_TO_TELL:
        is_idle |= was_on & (groups["share"][readings] < _FEW_INTEGERS * groups["share"][own, None])
    is_rising = _is_rising(groups[own])
    is_on = (groups["retry_at"][readings] <= model.learned) & ~is_idle & may_bend
    is_on[is_rising, : CURVE.index(INTEGER)] = False
    is_on[_crowded_out(model, numbers, is_on.any(axis=1), was_on.any(axis=1))] = False
    has_moved = _place_knots(groups, own, scales)
    is_on[:, CURVE.index(KNOT)] &= groups["knot_gap"][own] > 0

    is_dropped = was_on & ~is_on
    is_dropped[:, CURVE.index(KNOT)] |= has_moved
    _keep_slopes(model, numbers, np.where(is_dropped, readings, NO_GROUP))
    groups["gain"][own[is_rising]], groups["gain"][own[~is_rising & (groups["is_rising"][own] > 0)]] = 0, 1
    groups["derives"][own], groups["is_rising"][own] = is_on @ bits, is_rising

    rest(model, readings[is_idle])
    start_afresh(groups, dropped := readings[is_dropped])
    return slots_in(model, np.isin(np.arange(len(groups)), dropped))


def _crowded_out(model: ModelState, numbers: Integers, is_wanted: Table, has_curve: Table) -> Integers:
    """A curve costs several slopes, in time and in noise. Past a limit, those of the steepest numbers are kept."""
    if is_wanted.sum() <= _MOST_CURVES:
        return np.empty(0, np.int64)
    steepness = abs(model.blended()[numbers]) * np.where(has_curve, _STAYING_POWER, 1)
    return np.argsort(np.where(is_wanted, -steepness, 1), kind="stable")[_MOST_CURVES:]


def _is_rising(sums: Table) -> Table:
    """Or falling: nearly always one way, or close to a line in time."""
    n, changes = np.maximum(sums["n"], 1), sums["rises"] + sums["falls"]
    vv, tt = sums["vv"] - sums["v"] ** 2 / n, sums["tt"] - sums["t"] ** 2 / n
    is_linear = abs(sums["vt"] - sums["v"] * sums["t"] / n) > np.sqrt(_STEADY_TREND * abs(vv)) * np.sqrt(abs(tt))
    return (changes >= _LEAST_CHANGES) & (is_linear | (np.maximum(sums["rises"], sums["falls"]) >= _ONE_WAY * changes))


def _place_knots(groups: Table, own: Integers, scales: Table) -> Table:
    """They are a power of two apart, near the number's spread. Returns whether that has changed."""
    is_ready = (scales["count"] + scales["old_count"] >= _LEAST_FOR_KNOTS) & (scales["inverse"] > 0)
    spread, gap = scales["spread"], groups["knot_gap"][own]
    has_moved = is_ready & ((gap < spread / 2.5) | (gap > 2.5 * spread))
    groups["knot_gap"][own[has_moved]] = np.ldexp(0.5, np.frexp(spread[has_moved] * 2**0.5)[1])
    groups["low"][own] = scales["middle"] - _KNOT_REACH * scales["spread"]
    groups["high"][own] = scales["middle"] + _KNOT_REACH * scales["spread"]
    return has_moved


def _keep_slopes(model: ModelState, numbers: Integers, dropped: Integers) -> None:
    """Give each number the straight part of the readings that it is about to lose."""
    if not dropped.any():
        return
    own = model.slots["group"][numbers]
    for learner, shares in enumerate(np.eye(LEARNERS)):
        parts = fit_lines(model, model.blended(shares)).slopes[dropped].sum(axis=1)
        slopes, gains = model.weights[numbers, learner] * model.groups["gain"][own], model.groups["gain"][own]
        model.weights[numbers, learner] = (slopes + parts) / np.maximum(gains, 1e-3) * (gains > 0)
