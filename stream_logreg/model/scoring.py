"""A record's log-odds under the model as it stands."""

import numpy as np

from stream_logreg.model.scaling import scaled
from stream_logreg.model.state import INTERCEPT, UNSCALED
from stream_logreg.model.terms import ABSENT, fetch_ahead
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, load_wide, total
from stream_logreg.native.machine import item
from stream_logreg.records.chunk import Floats, Table


@kernel
def score(
    records: Table, terms: Table, slots: Table, scales: Table, blend: Table, largest: float, log_odds: Floats
) -> None:
    for row in range(len(records)):
        z = load_wide(slots, INTERCEPT)
        for at in range(records[row].first, records[row].stop):
            fetch_ahead(slots, terms, at)
            term = item(terms, at)
            x = input_of(item(slots, term.slot), scales, term.value, largest)
            term.value = x = 0.0 if term.slot == ABSENT else x
            z = z + load_wide(slots, term.slot) * each(x)
        log_odds[row] = blended(blend, z)


@inline
def input_of(slot: np.record, scales: Table, value: float, largest: float) -> float:
    """A value's x."""
    return min(max(value, -largest), largest) if slot.scale == UNSCALED else scaled(item(scales, slot.scale), value)


@inline
def blended(blend: Table, z: Lanes) -> float:
    """The log-odds, from each learner's θ·x."""
    return total(z * load_wide(blend, 0)) + blend[0].correction
