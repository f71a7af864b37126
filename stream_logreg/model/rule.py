"""The update, θ += α(y − h(x))x, for four learners at once. They differ only in how they get α."""

import numpy as np

from stream_logreg.model.blend import learn_blend
from stream_logreg.model.scaling import METHODS, NONE, measure, needs_scale, observe, open_scale, scaled
from stream_logreg.model.scoring import LOOK_AHEAD, blended, bounded, margins
from stream_logreg.model.state import INTERCEPT, LEARNED, LEARNERS, RECORDS_PER_TICK, UNSCALED
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import (
    Lanes,
    clip,
    each,
    exp,
    lanes,
    load_narrow,
    load_wide,
    narrow,
    root,
    store_narrow,
    store_wide,
    widen,
)
from stream_logreg.native.machine import item, prefetch, put
from stream_logreg.records.batch import DENSE
from stream_logreg.records.chunk import Floats, Integers, Table
from stream_logreg.settings import Settings

RATES = (0.05, 0.2, 0.8, 1.5)
FORGETTING = (1e-6, 1e-5, 1e-4, 1e-2)
FIRST_GRADIENTS = 0.25

RULE = np.dtype(
    [
        ("rates", "f8", LEARNERS),
        *((name, "f8") for name in ("l1", "l2", "positive_weight", "largest")),
        *((name, "i8") for name in ("scaling", "adaptive", "full_batch")),
    ]
)


def rule_of(settings: Settings) -> Table:
    """With --alpha the blend is the first learner alone. With --full-batch that one stands still during a pass,
    while the second sums the steps that it would have taken."""
    alpha, adaptive = settings.alpha, settings.alpha is None
    rates = RATES if adaptive else (0, alpha, 0, 0) if settings.full_batch else (alpha, 0, 0, 0)
    # A bound on unscaled numbers keeps G and θ·x finite. The textbook rule has no G, and is barely bounded.
    largest = 1e10 if adaptive else 1e150
    numbers = settings.l1, settings.l2, settings.positive_weight, largest
    return np.array([(rates, *numbers, METHODS[settings.scaling], adaptive, settings.full_batch)], RULE)


# The model's counters, slots, scales, penalties and blend.
State = tuple[Integers, Table, Table, Table, Table]


@kernel
def learn(
    records: Table, entries: Table, found: Table, state: State, rules: Table, inputs: Floats, log_odds: Floats
) -> None:
    """Score, then learn, each accepted record in turn. `found` has each entry's slot."""
    counters, slots, _, penalties, blend = state
    rule, rates = rules[0], load_wide(rules, 0)
    adaptive, penalised = rule.adaptive != 0, rule.l1 + rule.l2 > 0
    for row in range(len(records)):
        record = records[row]
        if record.cause:
            continue
        first, stop, y = record.first, record.stop, float(record.label)
        _take_inputs(entries, found, first, stop, state, rule, inputs)
        z = margins(slots, found, first, stop, inputs)
        log_odds[row] = blended(blend, z)
        weight = record.weight * (rule.positive_weight if record.label else 1.0)
        h = _sigmoids(z if adaptive else each(log_odds[row]))
        error = (each(y) - h) * each(weight)

        step = _step(slots, INTERCEPT, error, rates, adaptive)
        store_wide(slots, INTERCEPT, load_wide(slots, INTERCEPT) + step * error)
        for at in range(first, stop):
            slot, gradient = item(found, at), error * each(item(inputs, at - first))
            step, weights = _step(slots, slot, gradient, rates, adaptive), load_wide(slots, slot)
            if penalised:
                weights = weights * clip(each(1.0) - step * each(rule.l2 * weight), each(0.0), each(1.0))
            weights = weights + step * gradient
            if penalised and rule.l1:
                weights = _pay_l1(penalties, slot, weights, step * each(rule.l1 * weight))
            store_wide(slots, slot, weights)

        counters[LEARNED] += 1
        if adaptive:
            learn_blend(blend, z, log_odds[row], y, weight, counters[LEARNED])


@kernel
def measure_scales(records: Table, entries: Table, found: Table, state: State, rules: Table) -> None:
    """The pass that --full-batch makes before it learns."""
    counters, slots, scales, _, _ = state
    for row in range(len(records)):
        for at in range(records[row].first, records[row].stop):
            slot, entry = item(slots, item(found, at)), item(entries, at)
            if needs_scale(slot, entry.value, entry.kind == DENSE):
                open_scale(slot, scales, counters, entry.value, entry.kind == DENSE)
            if slot.scale != UNSCALED:
                measure(item(scales, slot.scale), entry.value, rules[0].scaling)
            slot.count += 1


@inline
def _take_inputs(
    entries: Table, found: Table, first: int, stop: int, state: State, rule: np.record, inputs: Floats
) -> None:
    """Count each of a record's features, and put its x in `inputs`."""
    counters, slots, scales, _, _ = state
    learned, method, largest = counters[LEARNED], rule.scaling, rule.largest
    tick, moves = learned // RECORDS_PER_TICK, method != NONE and not rule.full_batch
    for at in range(first, stop):
        prefetch(slots, item(found, at + LOOK_AHEAD))
        slot, value, is_dense = item(slots, item(found, at)), item(entries, at).value, item(entries, at).kind == DENSE
        if needs_scale(slot, value, is_dense) and moves:
            open_scale(slot, scales, counters, value, is_dense)
        if slot.scale == UNSCALED:
            x = bounded(value, largest)
        elif moves:
            x = observe(item(scales, slot.scale), value, method, 2 * slot.count < learned)
        else:
            x = scaled(item(scales, slot.scale), value)
        put(inputs, at - first, x)
        slot.count += 1
        slot.last_seen = tick


@inline
def _sigmoids(z: Lanes) -> Lanes:
    """Far below zero the power is infinite, which gives the right answer, 0."""
    return each(1.0) / (each(1.0) + exp(each(0.0) - z))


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
