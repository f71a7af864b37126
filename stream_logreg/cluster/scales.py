"""Pooling the sums that each number's scale is refreshed from."""

import numpy as np

from stream_logreg.cluster.changes import Changes
from stream_logreg.model.scaling import METHODS, observe, scaled
from stream_logreg.model.state import SCALES, UNSCALED, ModelState
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel


def pool_scales(model: ModelState, shares: list[Changes], places: list[Integers], scaling: str) -> None:
    """To be called while the model's slots still have their counts from before the round."""
    before, pooled = model.scales[: model.counters[SCALES]].copy(), np.zeros(model.size, bool)
    for share, numbers in zip(shares, places, strict=True):
        slots = numbers[share.scaled]
        seen = share.slots["count"][share.scaled] - model.slots["count"][slots]
        theirs = share.scales.view(before.dtype)  # to numba, a type that was read from a file is another type
        _add_share(model.slots, model.scales, model.counters, before, slots, seen, theirs)
        pooled[slots] = True
    _refresh(model.slots, model.scales, np.flatnonzero(pooled), METHODS[scaling], model.learned)


@inline
def mean_input(slot: np.record, scales: Table) -> float:
    """A feature's mean x, over the records that have it."""
    if slot.scale == UNSCALED:
        return 1.0
    scale = scales[slot.scale]
    total = scale.origin * scale.count + scale.offsets + scale.old_mean * scale.old_count
    return scaled(scale, total / max(scale.count + scale.old_count, 1.0))


@kernel
def _add_share(
    slots: Table, scales: Table, counters: Integers, before: Table, numbers: Table, seen: Integers, theirs: Table
) -> None:
    for row in range(len(numbers)):
        slot, new = slots[numbers[row]], theirs[row]
        if slot.scale == UNSCALED:
            slot.scale = counters[SCALES]
            counters[SCALES] += 1
            scales[slot.scale] = new
            continue
        scale = scales[slot.scale]
        scale.least, scale.greatest = min(scale.least, new.least), max(scale.greatest, new.greatest)
        if slot.scale < len(before) and new.old_changes == before[slot.scale].old_changes:
            _add_difference(scale, new, before[slot.scale])
        else:
            _add_estimate(scale, new, seen[row])


@inline
def _add_difference(scale: np.record, new: np.record, old: np.record) -> None:
    scale.count += new.count - old.count
    scale.offsets += new.offsets - old.offsets
    scale.squares += new.squares - old.squares
    scale.changes += new.changes - old.changes
    scale.jumps += new.jumps - old.jumps


@inline
def _add_estimate(scale: np.record, new: np.record, seen: int) -> None:
    """The worker began a new generation, so the values that it saw are taken to be like the two that it holds."""
    share = seen / (new.count + new.old_count)
    young, old = new.origin - scale.origin, new.old_mean - scale.origin
    young_squares = new.squares + young * (2 * new.offsets + young * new.count)
    scale.count += seen
    scale.offsets += share * (new.offsets + young * new.count + old * new.old_count)
    scale.squares += share * (young_squares + new.old_squares + old * old * new.old_count)
    scale.changes += share * (new.changes + new.old_changes)
    scale.jumps += share * (new.jumps + new.old_jumps)


@kernel
def _refresh(slots: Table, scales: Table, numbers: Integers, method: int, learned: int) -> None:
    """A scale is refreshed when it takes a value, so take its last one out and put it in again."""
    for number in numbers:
        scale = scales[slots[number].scale]
        if scale.count >= 1:
            offset = scale.previous - scale.origin
            scale.count, scale.until_refresh = scale.count - 1, 0
            scale.offsets -= offset
            scale.squares -= offset * offset
            observe(scale, scale.previous, method, 2 * slots[number].count < learned)
