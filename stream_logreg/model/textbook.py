"""The update with a constant α, in float64."""

import numpy as np

from stream_logreg.model.penalties import penalised_step
from stream_logreg.model.scaling import NONE, is_number, measure, open_scale, take_input
from stream_logreg.model.scoring import blended, input_of
from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.state import INTERCEPT, LEARNED, RECORDS_PER_TICK, UNSCALED, Parameters
from stream_logreg.model.terms import Terms, fetch_ahead
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.lanes import Lanes, each, load_wide, store_wide
from stream_logreg.native.machine import item
from stream_logreg.records.batch import CENTRED


@kernel
def learn_textbook(records: Table, terms: Terms, state: Parameters, rules: Table, log_odds: Floats) -> None:
    """Score, then learn, each accepted record in turn."""
    (items, edges), counters, slots, rule, rates = terms, state.counters, state.slots, rules[0], load_wide(rules, 0)
    for row in range(len(records)):
        record, first, stop = item(records, row), item(edges, row), item(edges, row + 1)
        if record.cause:
            continue
        log_odds[row] = blended(state.blend, _take_inputs(items, first, stop, state, rule)) + record.initial
        weight = record.weight * (rule.positive_weight if record.label else 1.0)
        error = each((record.label - sigmoid(log_odds[row])) * weight)

        store_wide(slots, INTERCEPT, load_wide(slots, INTERCEPT) + rates * error)
        if rule.l1 + rule.l2 > 0:
            _move_penalised(items[first:stop], state, error, rates, rule, weight)
        else:
            for at in range(first, stop):
                slot = item(items, at).slot
                store_wide(slots, slot, load_wide(slots, slot) + rates * (error * each(item(items, at).value)))
        counters[LEARNED] += 1


@kernel
def measure_scales(terms: Table, state: Parameters, rules: Table) -> None:
    """The pass that --full-batch makes before it learns."""
    for at in range(len(terms)):
        term = terms[at]
        slot = state.slots[term.slot]
        if is_number(slot, term):
            if slot.scale == UNSCALED:
                open_scale(slot, state.scales, state.counters, term.value, term.scaling == CENTRED)
            measure(state.scales[slot.scale], term.value, rules[0].scaling)
        slot.count += 1


@inline
def _take_inputs(terms: Table, at: int, stop: int, state: Parameters, rule: np.record) -> Lanes:
    """Count each of a record's features, and turn its value into x. Returns θ·x."""
    slots, scales_move, largest = state.slots, rule.scaling != NONE and not rule.full_batch, rule.largest
    z, tick = load_wide(slots, INTERCEPT), state.counters[LEARNED] // RECORDS_PER_TICK
    while at < stop and not scales_move:  # in a loop of its own, which calls nothing
        x = input_of(item(slots, item(terms, at).slot), state.scales, item(terms, at).value, largest)
        at, z = at + 1, z + _take(terms, at, x, slots, tick)
    while at < stop:
        term, slot = item(terms, at), item(slots, item(terms, at).slot)
        if is_number(slot, term):
            x = take_input(slot, term, state.scales, state.counters, rule.scaling)
        else:
            x = input_of(slot, state.scales, term.value, largest)
        at, z = at + 1, z + _take(terms, at, x, slots, tick)
    return z


@inline
def _take(terms: Table, at: int, x: float, slots: Table, tick: int) -> Lanes:
    """Returns the term's part of θ·x."""
    fetch_ahead(slots, terms, at)
    number = item(terms, at).slot
    slot, part = item(slots, number), load_wide(slots, number) * each(x)
    item(terms, at).value, slot.count, slot.last_seen = x, slot.count + 1, tick
    return part


@rare
def _move_penalised(
    terms: Table, state: Parameters, error: Lanes, rates: Lanes, rule: np.record, weight: float
) -> None:
    for at in range(len(terms)):
        slot, gradient = terms[at].slot, error * each(terms[at].value)
        weights = penalised_step(load_wide(state.slots, slot), gradient, rates, state.penalties, slot, rule, weight)
        store_wide(state.slots, slot, weights)
