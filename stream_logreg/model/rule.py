"""The default update, θ += α(y − h(x))x, for four learners at once. They differ only in how they get α."""

import numpy as np

from stream_logreg.model.blend import learn_blend
from stream_logreg.model.penalties import penalised_step
from stream_logreg.model.scaling import NONE, is_number, scaled, take_input
from stream_logreg.model.scoring import blended, input_of
from stream_logreg.model.sigmoid import sigmoid, sigmoids
from stream_logreg.model.state import (
    FIRST_GRADIENTS,
    GRADIENTS,
    INTERCEPT,
    LEARNED,
    RECORDS_PER_TICK,
    UNSCALED,
    WEIGHTS,
    Parameters,
)
from stream_logreg.model.study import is_due, study
from stream_logreg.model.terms import Terms, fetch_ahead
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.lanes import (
    Lanes,
    each,
    each_narrow,
    lanes,
    load_narrow,
    load_wide,
    narrow,
    root,
    store_narrow,
    widen,
)
from stream_logreg.native.machine import item
from stream_logreg.records.batch import INDICATOR

FORGETTING = (1e-6, 1e-5, 1e-4, 1e-2)
_SETTLED_SCALE = 1 << 12  # values, after which a scale takes in only those of studied records
_LEAST_TO_REPEAT = 30  # records that had a feature, for a later pass to move it


@kernel
def learn(records: Table, terms: Terms, state: Parameters, rules: Table, pass_number: int, log_odds: Floats) -> None:
    """Score, then learn, each accepted record in turn."""
    (items, edges), counters, slots, rule = terms, state.counters, state.slots, rules[0]
    rates, is_penalised = narrow(load_wide(rules, 0)), rule.l1 + rule.l2 > 0  # a gain would undo a penalty
    for row in range(len(records)):
        record, first, stop = records[row], edges[row], edges[row + 1]
        if record.cause:
            continue
        is_studied = not pass_number and is_due(counters[LEARNED])
        z = _take_inputs(items, first, stop, state, rule, is_studied) + each(np.float64(record.initial))
        log_odds[row] = blended(state.blend, z)
        y, weight = float(record.label), record.weight * (rule.positive_weight if record.label else 1.0)
        error = narrow((each(y) - sigmoids(z)) * each(weight))
        if is_studied and len(state.groups) > 1:
            study(items[first:stop], state, sigmoid(log_odds[row]), y, weight, not is_penalised)
        if pass_number:
            error = error * each_narrow(_worth_repeating(items[first:stop], slots, pass_number))

        _move(slots, INTERCEPT, error, rates)
        if is_penalised:
            _move_penalised(items[first:stop], slots, state.penalties, error, rates, rule, weight)
        else:
            for at in range(first, stop):
                _move(slots, item(items, at).slot, error * each_narrow(item(items, at).value), rates)
        counters[LEARNED] += 1
        if not pass_number:
            learn_blend(state.blend, z, log_odds[row], y, weight, counters[LEARNED])


@inline
def _take_inputs(terms: Table, first: int, stop: int, state: Parameters, rule: np.record, is_studied: bool) -> Lanes:
    """Count each of a record's features, and turn its value into x times its gain. Returns each learner's θ·x."""
    counters, slots, scales, groups = state.counters, state.slots, state.scales, state.groups
    tick, method = counters[LEARNED] // RECORDS_PER_TICK, rule.scaling
    z = widen(load_narrow(slots, INTERCEPT, WEIGHTS))  # so that the order of the fields hardly matters
    for at in range(first, stop):
        fetch_ahead(slots, terms, at)
        term = item(terms, at)
        slot, x = item(slots, term.slot), term.value
        group, mean = item(groups, slot.group), load_narrow(groups, slot.group, 0)
        if slot.scale != UNSCALED and slot.count >= _SETTLED_SCALE and not is_studied:
            x = scaled(item(scales, slot.scale), x)
        elif slot.scale != UNSCALED or term.scaling != INDICATOR:
            x = _first_input(slot, term, scales, counters, method, rule.largest)
        if not slot.count and group.is_centred:  # a new value starts as a typical one
            store_narrow(slots, term.slot, WEIGHTS, mean)
        term.value = x = x * group.gain
        z = z + widen(load_narrow(slots, term.slot, WEIGHTS) - mean) * each(x)
        slot.count += 1
        slot.last_seen = tick
    return z


@inline
def _first_input(
    slot: np.record, term: np.record, scales: Table, counters: Integers, method: int, largest: float
) -> float:
    if method != NONE and is_number(slot, term):
        return take_input(slot, term, scales, counters, method)
    return input_of(slot, scales, term.value, largest)


@rare
def _worth_repeating(terms: Table, slots: Table, pass_number: int) -> float:
    """How much a record that was learned before should count. Its rare features are left as they are.

    All that those could learn now is its label. They know some of that already, so its error says little.
    """
    common = 0
    for at in range(len(terms)):
        is_common = slots[terms[at].slot].count >= _LEAST_TO_REPEAT * (pass_number + 1)
        terms[at].value *= is_common
        common += is_common
    return (common / max(len(terms), 1)) ** 8 / (1 + 2 * pass_number)


@inline
def _move(slots: Table, slot: int, gradient: Lanes, rates: Lanes) -> None:
    """The rule itself."""
    step = _step(slots, slot, gradient, rates)
    store_narrow(slots, slot, WEIGHTS, load_narrow(slots, slot, WEIGHTS) + step * gradient)


@rare
def _move_penalised(
    terms: Table, slots: Table, penalties: Table, error: Lanes, rates: Lanes, rule: np.record, weight: float
) -> None:
    for at in range(len(terms)):
        slot, gradient = terms[at].slot, error * each_narrow(terms[at].value)
        step, weights = widen(_step(slots, slot, gradient, rates)), widen(load_narrow(slots, slot, WEIGHTS))
        weights = penalised_step(weights, widen(gradient), step, penalties, slot, rule, weight)
        store_narrow(slots, slot, WEIGHTS, narrow(weights))


@inline
def _step(slots: Table, slot: int, gradient: Lanes, rates: Lanes) -> Lanes:
    """α: the rate over the root of the feature's own squared gradients."""
    keep = narrow(each(1.0) - lanes(FORGETTING[0], FORGETTING[1], FORGETTING[2], FORGETTING[3]))
    gradients = keep * load_narrow(slots, slot, GRADIENTS) + gradient * gradient
    store_narrow(slots, slot, GRADIENTS, gradients)
    return rates / root(gradients + each_narrow(FIRST_GRADIENTS))
