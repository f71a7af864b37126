"""A record's log-odds under the model as it stands."""

import numpy as np

from stream_logreg.model.scaling import scaled
from stream_logreg.model.state import INTERCEPT, IS_TEXTBOOK, UNSCALED, WEIGHTS, Parameters
from stream_logreg.model.terms import Terms, fetch_ahead
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, each_narrow, load_narrow, load_wide, total, widen
from stream_logreg.native.machine import item
from stream_logreg.records.readings import BARE, MISSING


@kernel
def score(terms: Terms, count: int, state: Parameters, rules: Table, log_odds: Floats) -> None:
    """The first `count` records."""
    (items, edges), slots, scales, largest = terms, state.slots, state.scales, rules[0].largest
    for row in range(count):
        z = weights_of(state, INTERCEPT)
        for at in range(edges[row], edges[row + 1]):
            fetch_ahead(slots, items, at)
            term = item(items, at)
            term.value = input_of(item(slots, term.slot), scales, term.value, largest)
            z = z + weights_of(state, term.slot) * each(term.value)
        log_odds[row] = blended(state.blend, z) + rules[0].offset


@inline
def input_of(slot: np.record, scales: Table, value: float, largest: float) -> float:
    """A value's x."""
    return min(max(value, -largest), largest) if slot.scale == UNSCALED else scaled(item(scales, slot.scale), value)


@inline
def weights_of(state: Parameters, slot: int) -> Lanes:
    """Each learner's: from its group's mean, and with its group's gain."""
    if item(state.counters, IS_TEXTBOOK):
        return load_wide(state.slots, slot)
    group = item(state.slots, slot).group
    deviation = widen(load_narrow(state.slots, slot, WEIGHTS)) - widen(load_narrow(state.groups, group, 0))
    return deviation * widen(each_narrow(item(state.groups, group).gain))


@inline
def blended(blend: Table, z: Lanes) -> float:
    """The log-odds, from each learner's θ·x."""
    return total(z * load_wide(blend, 0)) + blend[0].correction


@inline
def weight_of(state: Parameters, slot: int) -> float:
    """A feature's weight in the blend, in scaled units."""
    return total(weights_of(state, slot) * load_wide(state.blend, 0))


@inline
def has_known_field(record: np.record, entries: Table, terms: Table, slots: Table) -> bool:
    """A sparse feature is a field of its own. `terms` are the record's, whose missing fields come last."""
    for at in range(record.first, record.stop):
        if item(entries, at).reading != BARE:
            return True
    return len(terms) > 0 and slots[terms[0].slot].reading != MISSING
