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
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.lanes import (
    Lanes,
    each,
    each_narrow,
    first_of,
    lanes,
    load_narrow,
    load_wide,
    narrow,
    pair,
    root,
    second_of,
    store_narrow,
    widen,
)
from stream_logreg.native.machine import item
from stream_logreg.records.batch import INDICATOR

FORGETTING = (1e-6, 1e-5, 1e-4, 1e-2)
_SETTLED_SCALE = 1 << 12  # values, after which a scale takes in only those of studied records
_NEVER = 1 << 62
_LEAST_TO_REPEAT = 30  # records that had a feature, for a later pass to move it


@kernel
def learn(records: Table, terms: Terms, state: Parameters, rules: Table, pass_number: int, log_odds: Floats) -> None:
    """Score, then learn, each accepted record in turn."""
    (items, edges), counters, slots, rule = terms, state.counters, state.slots, rules[0]
    rates, is_penalised = _twice(narrow(load_wide(rules, 0))), rule.l1 + rule.l2 > 0  # a gain would undo a penalty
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

        _move(slots, INTERCEPT, INTERCEPT, _twice(error), rates)
        if is_penalised:
            _move_penalised(items[first:stop], slots, state.penalties, error, rates, rule, weight)
        else:
            _move_all(items, first, stop, slots, _twice(error), rates)
        counters[LEARNED] += 1
        if not pass_number:
            learn_blend(state.blend, z, log_odds[row], y, weight, counters[LEARNED])


@inline
def _take_inputs(terms: Table, at: int, stop: int, state: Parameters, rule: np.record, is_studied: bool) -> Lanes:
    """Count each of a record's features, and give it its x times its gain. Returns each learner's θ·x."""
    tick = state.counters[LEARNED] // RECORDS_PER_TICK
    z = widen(load_narrow(state.slots, INTERCEPT, WEIGHTS))  # so that the order of the fields hardly matters
    while True:
        at, z = _take_settled(terms, at, stop, state, _NEVER if is_studied else _SETTLED_SCALE, tick, z)
        if at == stop:
            return z
        term = item(terms, at)
        at, z = at + 1, z + _take(term, _unsettled_input(term, state, rule), state, tick)


@inline
def _take_settled(
    terms: Table, at: int, stop: int, state: Parameters, settled: int, tick: int, z: Lanes
) -> tuple[int, Lanes]:
    """A run of known indicators, and of numbers whose scales stay as they are. Returns its end, and the new θ·x."""
    while at < stop:
        fetch_ahead(state.slots, terms, at)
        term = item(terms, at)
        slot, x = item(state.slots, term.slot), term.value
        if slot.scale != UNSCALED:
            if slot.count < settled:
                break
            x = scaled(item(state.scales, slot.scale), x)
        elif term.scaling != INDICATOR or not slot.count:
            break
        at, z = at + 1, z + _take(term, x, state, tick)
    return at, z


@inline
def _take(term: np.record, x: float, state: Parameters, tick: int) -> Lanes:
    """Returns the term's part of θ·x."""
    slot = item(state.slots, term.slot)
    deviation = load_narrow(state.slots, term.slot, WEIGHTS) - load_narrow(state.groups, slot.group, 0)
    term.x = own = np.float32(x) * item(state.groups, slot.group).gain
    slot.count, slot.last_seen = slot.count + 1, tick
    return widen(deviation * each_narrow(own))


@inline
def _unsettled_input(term: np.record, state: Parameters, rule: np.record) -> float:
    slot = item(state.slots, term.slot)
    if not slot.count and item(state.groups, slot.group).is_centred:  # a new value starts as a typical one
        store_narrow(state.slots, term.slot, WEIGHTS, load_narrow(state.groups, slot.group, 0))
    if rule.scaling != NONE and is_number(slot, term):
        return take_input(slot, term, state.scales, state.counters, rule.scaling)
    return input_of(slot, state.scales, term.value, rule.largest)


@rare
def _worth_repeating(terms: Table, slots: Table, pass_number: int) -> float:
    """How much a record that was learned before should count. Its rare features are left as they are.

    All that those could learn now is its label. They know some of that already, so its error says little.
    """
    common = 0
    for at in range(len(terms)):
        is_common = slots[terms[at].slot].count >= _LEAST_TO_REPEAT * (pass_number + 1)
        terms[at].x *= is_common
        common += is_common
    return (common / max(len(terms), 1)) ** 8 / (1 + 2 * pass_number)


@inline
def _move_all(terms: Table, at: int, stop: int, slots: Table, errors: Lanes, rates: Lanes) -> None:
    """Two at a time, since roots and divisions take no longer on eight lanes than on four."""
    while at < stop:
        a, b = item(terms, at), item(terms, at + 1)
        if at + 1 < stop and a.slot != b.slot:
            _move(slots, a.slot, b.slot, errors * pair(each_narrow(a.x), each_narrow(b.x)), rates)
            at += 2
        else:
            _move(slots, a.slot, a.slot, errors * _twice(each_narrow(a.x)), rates)
            at += 1


@inline
def _move(slots: Table, a: int, b: int, gradients: Lanes, rates: Lanes) -> None:
    """The rule itself, for a pair of slots. One alone is named twice."""
    steps = _steps(slots, a, b, gradients, rates)
    _store_pair(slots, a, b, WEIGHTS, _load_pair(slots, a, b, WEIGHTS) + steps * gradients)


@rare
def _move_penalised(
    terms: Table, slots: Table, penalties: Table, error: Lanes, rates: Lanes, rule: np.record, weight: float
) -> None:
    for at in range(len(terms)):
        slot, gradient = terms[at].slot, error * each_narrow(terms[at].x)
        step = widen(first_of(_steps(slots, slot, slot, _twice(gradient), rates)))
        weights = widen(load_narrow(slots, slot, WEIGHTS))
        weights = penalised_step(weights, widen(gradient), step, penalties, slot, rule, weight)
        store_narrow(slots, slot, WEIGHTS, narrow(weights))


@inline
def _steps(slots: Table, a: int, b: int, gradients: Lanes, rates: Lanes) -> Lanes:
    """α: the rate over the root of the feature's own squared gradients."""
    keep = _twice(narrow(each(1.0) - lanes(FORGETTING[0], FORGETTING[1], FORGETTING[2], FORGETTING[3])))
    sums = keep * _load_pair(slots, a, b, GRADIENTS) + gradients * gradients
    _store_pair(slots, a, b, GRADIENTS, sums)
    return rates / root(sums + _twice(each_narrow(FIRST_GRADIENTS)))


@inline
def _twice(one: Lanes) -> Lanes:
    return pair(one, one)


@inline
def _load_pair(slots: Table, a: int, b: int, place: int) -> Lanes:
    return pair(load_narrow(slots, a, place), load_narrow(slots, b, place))


@inline
def _store_pair(slots: Table, a: int, b: int, place: int, both: Lanes) -> None:
    store_narrow(slots, a, place, first_of(both))
    store_narrow(slots, b, place, second_of(both))
