"""The update, θ += α(y − h(x))x, for four learners at once. They differ only in how they get α."""

import math

import numpy as np

from stream_logreg.model.blend import learn_blend
from stream_logreg.model.scaling import METHODS, MINMAX, NONE, ZSCORE, measure, needs_scale, observe, open_scale
from stream_logreg.model.scoring import blended, input_of
from stream_logreg.model.sigmoid import sigmoids
from stream_logreg.model.state import INTERCEPT, LEARNED, LEARNERS, RECORDS_PER_TICK, UNSCALED, Parameters
from stream_logreg.model.terms import fetch_ahead
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import (
    Lanes,
    clip,
    each,
    lanes,
    load_narrow,
    load_wide,
    narrow,
    root,
    store_narrow,
    store_wide,
    widen,
)
from stream_logreg.native.machine import item
from stream_logreg.settings import Settings

RATES = (0.05, 0.2, 0.8, 1.5)
FORGETTING = (1e-6, 1e-5, 1e-4, 1e-2)
FIRST_GRADIENTS = 0.25
_NAME_BYTES_EACH, _LEAST_NAME_BYTES = 64, 16 << 20

RULE = np.dtype(
    [
        ("rates", "f8", LEARNERS),
        *((name, "f8") for name in ("l1", "l2", "positive_weight", "largest", "init", "offset")),
        *((name, "i8") for name in ("scaling", "adaptive", "full_batch", "most_slots", "most_name_bytes")),
    ]
)


def rule_of(settings: Settings) -> Table:
    """With --alpha the blend is the first learner alone. With --full-batch that one stands still during a pass,
    while the second sums the steps that it would have taken."""
    alpha, adaptive = settings.alpha, settings.alpha is None
    rates = RATES if adaptive else (0, alpha, 0, 0) if settings.full_batch else (alpha, 0, 0, 0)
    # A bound on unscaled numbers keeps G and θ·x finite. The textbook rule has no G, and is barely bounded.
    largest = 1e10 if adaptive else 1e150
    numbers = (
        settings.l1,
        settings.l2,
        settings.positive_weight,
        largest,
        settings.init,
        math.log(settings.negative_rate),
    )
    bounds = settings.max_features + 1, max(_NAME_BYTES_EACH * settings.max_features, _LEAST_NAME_BYTES)
    return np.array([(rates, *numbers, METHODS[settings.scaling], adaptive, settings.full_batch, *bounds)], RULE)


@kernel
def learn(records: Table, terms: Table, state: Parameters, rules: Table, log_odds: Floats) -> None:
    """Score, then learn, each accepted record in turn."""
    counters, slots, penalties, blend = state.counters, state.slots, state.penalties, state.blend
    rule, rates = rules[0], load_wide(rules, 0)
    for row in range(len(records)):
        record = records[row]
        if record.cause:
            continue
        z = _take_inputs(terms, record.first, record.stop, state, rule)
        log_odds[row] = blended(blend, z)
        y, weight = float(record.label), record.weight * (rule.positive_weight if record.label else 1.0)
        error = (each(y) - sigmoids(z if rule.adaptive else each(log_odds[row]))) * each(weight)

        _move(slots, INTERCEPT, error, rates, rule.adaptive != 0)
        if rule.l1 + rule.l2 > 0:
            _move_penalised(terms, record, slots, penalties, error, rates, rule, weight)
        elif rule.adaptive:  # a loop for each case, with no test inside
            _move_all(terms, record, slots, error, rates, True)
        else:
            _move_all(terms, record, slots, error, rates, False)

        counters[LEARNED] += 1
        if rule.adaptive:
            learn_blend(blend, z, log_odds[row], y, weight, counters[LEARNED])


@kernel
def measure_scales(records: Table, terms: Table, state: Parameters, rules: Table) -> None:
    """The pass that --full-batch makes before it learns."""
    counters, slots, scales = state.counters, state.slots, state.scales
    for row in range(len(records)):
        for at in range(records[row].first, records[row].stop):
            term = item(terms, at)
            slot = item(slots, term.slot)
            if needs_scale(slot, term.value, term.is_dense):
                open_scale(slot, scales, counters, term.value, term.is_dense)
            if slot.scale != UNSCALED:
                measure(item(scales, slot.scale), term.value, rules[0].scaling)
            slot.count += 1


@inline
def _take_inputs(terms: Table, first: int, stop: int, state: Parameters, rule: np.record) -> Lanes:
    """Count each of a record's features, and turn its value into x. Returns each learner's θ·x."""
    if rule.scaling == NONE or rule.full_batch:  # again, a loop for each case
        return _sum_inputs(terms, first, stop, state, NONE, rule.largest)
    if rule.scaling == ZSCORE:
        return _sum_inputs(terms, first, stop, state, ZSCORE, rule.largest)
    return _sum_inputs(terms, first, stop, state, MINMAX, rule.largest)


@inline
def _sum_inputs(terms: Table, first: int, stop: int, state: Parameters, method: int, largest: float) -> Lanes:
    """The scales move with the values, unless `method` is NONE."""
    counters, slots, scales = state.counters, state.slots, state.scales
    learned, z = counters[LEARNED], load_wide(slots, INTERCEPT)
    for at in range(first, stop):
        fetch_ahead(slots, terms, at)
        term = item(terms, at)
        slot, weights, value = item(slots, term.slot), load_wide(slots, term.slot), term.value
        if method != NONE and needs_scale(slot, value, term.is_dense):
            open_scale(slot, scales, counters, value, term.is_dense)
        if method != NONE and slot.scale != UNSCALED:
            x = observe(item(scales, slot.scale), value, method, 2 * slot.count < learned)
        else:
            x = input_of(slot, scales, value, largest)
        term.value, z = x, z + weights * each(x)
        slot.count += 1
        slot.last_seen = learned // RECORDS_PER_TICK
    return z


@inline
def _move_all(terms: Table, record: np.record, slots: Table, error: Lanes, rates: Lanes, adaptive: bool) -> None:
    for at in range(record.first, record.stop):
        _move(slots, item(terms, at).slot, error * each(item(terms, at).value), rates, adaptive)


@inline
def _move(slots: Table, slot: int, gradient: Lanes, rates: Lanes, adaptive: bool) -> None:
    """The rule itself."""
    store_wide(slots, slot, load_wide(slots, slot) + _step(slots, slot, gradient, rates, adaptive) * gradient)


@inline
def _move_penalised(
    terms: Table,
    record: np.record,
    slots: Table,
    penalties: Table,
    error: Lanes,
    rates: Lanes,
    rule: np.record,
    weight: float,
) -> None:
    for at in range(record.first, record.stop):
        slot, gradient = item(terms, at).slot, error * each(item(terms, at).value)
        step = _step(slots, slot, gradient, rates, rule.adaptive != 0)
        shrunk = load_wide(slots, slot) * clip(each(1.0) - step * each(rule.l2 * weight), each(0.0), each(1.0))
        weights = shrunk + step * gradient
        if rule.l1:
            weights = _pay_l1(penalties, slot, weights, step * each(rule.l1 * weight))
        store_wide(slots, slot, weights)


@inline
def _step(slots: Table, slot: int, gradient: Lanes, rates: Lanes, adaptive: bool) -> Lanes:
    """α: the rate itself or, by default, the rate over the root of the feature's own squared gradients."""
    if not adaptive:
        return rates
    keep = narrow(each(1.0) - lanes(FORGETTING[0], FORGETTING[1], FORGETTING[2], FORGETTING[3]))
    g = narrow(gradient)
    gradients = keep * load_narrow(slots, slot) + g * g
    store_narrow(slots, slot, gradients)
    return widen(narrow(rates) / root(gradients + narrow(each(FIRST_GRADIENTS))))


@inline
def _pay_l1(penalties: Table, slot: int, weights: Lanes, charge: Lanes) -> Lanes:
    """Shrink by all the penalty due so far (Tsuruoka, Tsujii and Ananiadou's cumulative L1), so noise stays at 0."""
    paid = penalties[slot].paid
    due = load_wide(penalties, slot) + charge
    unpenalised = weights + load_wide(paid, 0)
    payment = clip(unpenalised, each(0.0) - due, due)
    store_wide(penalties, slot, due)
    store_wide(paid, 0, payment)
    return unpenalised - payment
