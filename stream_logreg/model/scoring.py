"""The one way that a record is scored, whether it is then learned or not."""

import math

from stream_logreg.model.scaling import scaled
from stream_logreg.model.state import INTERCEPT, UNSCALED
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, load_wide, total
from stream_logreg.native.machine import item, prefetch, put
from stream_logreg.records.chunk import Floats, Table

ABSENT = INTERCEPT  # the slot given to a feature that the model does not have, whose x is 0
LOOK_AHEAD = 48  # entries


@inline
def margins(slots: Table, found: Table, first: int, stop: int, inputs: Floats) -> Lanes:
    """Each learner's θ·x for the record whose entries are `first` to `stop`, and whose x is in `inputs`."""
    z = load_wide(slots, INTERCEPT)
    for at in range(first, stop):
        z = z + load_wide(slots, item(found, at)) * each(item(inputs, at - first))
    return z


@inline
def blended(blend: Table, z: Lanes) -> float:
    return total(z * load_wide(blend, 0)) + blend[0].correction


@inline
def bounded(value: float, largest: float) -> float:
    return min(max(value, -largest), largest)


@inline
def sigmoid(z: float) -> float:
    small = math.exp(-abs(z))
    return (1.0 if z >= 0 else small) / (1 + small)


@kernel
def score(
    records: Table,
    entries: Table,
    found: Table,
    slots: Table,
    scales: Table,
    blend: Table,
    largest: float,
    inputs: Floats,
    log_odds: Floats,
) -> None:
    """Each record's log-odds, and in `inputs` each entry's x."""
    for row in range(len(records)):
        first, stop = records[row].first, records[row].stop
        for at in range(first, stop):
            prefetch(slots, item(found, at + LOOK_AHEAD))
            slot, value = item(found, at), item(entries, at).value
            scale = item(slots, slot).scale
            x = bounded(value, largest) if scale == UNSCALED else scaled(item(scales, scale), value)
            put(inputs, at, 0.0 if slot == ABSENT else x)
        log_odds[row] = blended(blend, margins(slots, found, first, stop, inputs[first:]))
