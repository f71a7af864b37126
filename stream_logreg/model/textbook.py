"""The update with a constant α, in float64."""

import numpy as np

from stream_logreg.model.penalties import penalised_step
from stream_logreg.model.scaling import NONE, is_number, measure, open_scale, take_input
from stream_logreg.model.scoring import blended, input_of
from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.state import INTERCEPT, LEARNED, RECORDS_PER_TICK, UNSCALED, Parameters
from stream_logreg.model.terms import Terms, fetch_ahead
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, load_wide, store_wide
from stream_logreg.native.machine import item
from stream_logreg.records.batch import CENTRED


@kernel
def learn_textbook(records: Table, terms: Terms, state: Parameters, rules: Table, log_odds: Floats) -> None:
    """Score, then learn, each accepted record in turn."""
    (items, edges), counters, slots, rule, rates = terms, state.counters, state.slots, rules[0], load_wide(rules, 0)
    for row in range(len(records)):
        record, own = records[row], items[edges[row] : edges[row + 1]]
        if record.cause:
            continue
        log_odds[row] = (
            blended(state.blend, _take_inputs(items, edges[row], edges[row + 1], state, rule)) + record.initial
        )
        weight = record.weight * (rule.positive_weight if record.label else 1.0)
        error = each((record.label - sigmoid(log_odds[row])) * weight)

        store_wide(slots, INTERCEPT, load_wide(slots, INTERCEPT) + rates * error)
        for at in range(len(own)):
            slot, gradient = item(own, at).slot, error * each(item(own, at).value)
            if rule.l1 + rule.l2 > 0:
                weights = penalised_step(load_wide(slots, slot), gradient, rates, state.penalties, slot, rule, weight)
            else:
                weights = load_wide(slots, slot) + rates * gradient
            store_wide(slots, slot, weights)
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
def _take_inputs(terms: Table, first: int, stop: int, state: Parameters, rule: np.record) -> Lanes:
    """Count each of a record's features, and turn its value into x. Returns θ·x."""
    slots, scales_move = state.slots, rule.scaling != NONE and not rule.full_batch
    z, tick = load_wide(slots, INTERCEPT), state.counters[LEARNED] // RECORDS_PER_TICK
    for at in range(first, stop):
        fetch_ahead(slots, terms, at)
        term = item(terms, at)
        slot = item(slots, term.slot)
        if scales_move and is_number(slot, term):
            term.value = take_input(slot, term, state.scales, state.counters, rule.scaling)
        else:
            term.value = input_of(slot, state.scales, term.value, rule.largest)
        z = z + load_wide(slots, term.slot) * each(term.value)
        slot.count += 1
        slot.last_seen = tick
    return z
