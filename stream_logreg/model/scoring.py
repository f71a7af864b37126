"""A record's log-odds under the model as it stands."""

import numpy as np

from stream_logreg.model.scaling import scaled
from stream_logreg.model.state import INTERCEPT, UNSCALED, Parameters
from stream_logreg.model.terms import ABSENT, fetch_ahead
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, load_wide, total
from stream_logreg.native.machine import item
from stream_logreg.records.batch import BARE


@kernel
def score(records: Table, terms: Table, state: Parameters, rules: Table, log_odds: Floats) -> None:
    slots, scales, largest = state.slots, state.scales, rules[0].largest
    for row in range(len(records)):
        z = load_wide(slots, INTERCEPT)
        for at in range(records[row].first, records[row].stop):
            fetch_ahead(slots, terms, at)
            term = item(terms, at)
            x = input_of(item(slots, term.slot), scales, term.value, largest)
            term.value = x = 0.0 if term.slot == ABSENT else x
            z = z + load_wide(slots, term.slot) * each(x)
        log_odds[row] = blended(state.blend, z) + rules[0].offset


@inline
def input_of(slot: np.record, scales: Table, value: float, largest: float) -> float:
    """A value's x."""
    return min(max(value, -largest), largest) if slot.scale == UNSCALED else scaled(item(scales, slot.scale), value)


@inline
def blended(blend: Table, z: Lanes) -> float:
    """The log-odds, from each learner's θ·x."""
    return total(z * load_wide(blend, 0)) + blend[0].correction


@inline
def weight_of(state: Parameters, slot: int) -> float:
    """A feature's weight in the blend, in scaled units."""
    return total(load_wide(state.slots, slot) * load_wide(state.blend, 0))


@inline
def has_known_field(record: np.record, entries: Table, terms: Table) -> bool:
    """A sparse feature is a field of its own."""
    for at in range(record.first, record.stop):  # noqa: SIM110
        if item(terms, at).slot != ABSENT or item(entries, at).reading != BARE:
            return True
    return False
