"""Pooling the sums that each number's scale is refreshed from."""

import numpy as np

from stream_logreg.cluster.changes import Changes
from stream_logreg.model.scaling import METHODS, observe, scaled
from stream_logreg.model.state import SCALE, SCALES, UNSCALED, ModelState, Parameters
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel


def pool_scales(model: ModelState, shares: list[Changes], places: list[Integers], scaling: str) -> None:
    """To be called while the model's slots still have their counts from before the round."""
    numbers = [own[share.scaled] for share, own in zip(shares, places, strict=True)]
    old_slots, old_scales = [model.slots.take(own) for own in numbers], model.trimmed().scales.copy()
    for share, own, old in zip(shares, numbers, old_slots, strict=True):
        add_scales(model, share, own, old, old_scales)
    refresh_scales(model, np.unique(np.concatenate(numbers)), scaling)


def add_scales(model: ModelState, share: Changes, numbers: Integers, old_slots: Table, old_scales: Table) -> None:
    """Add to the slots `numbers` what a share's scales took in, since their own slots were `old_slots`."""
    seen = share.slots["count"][share.scaled] - old_slots["count"]
    theirs = share.scales.view(SCALE)  # to numba, a type that was read from a file is another type
    _add_share(model.parameters, numbers, seen, theirs, old_slots["scale"].copy(), old_scales)


def refresh_scales(model: ModelState, numbers: Integers, scaling: str) -> None:
    _refresh(model.slots, model.scales, numbers, METHODS[scaling], model.learned)


@inline
def mean_input(slot: np.record, scales: Table) -> float:
    """A feature's mean x, over the records that have it."""
    if slot.scale == UNSCALED:
        return 1.0
    scale = scales[slot.scale]
    total = scale.origin * scale.count + scale.offsets + scale.old_mean * scale.old_count
    return scaled(scale, total / max(scale.count + scale.old_count, 1.0))


@kernel
def _add_share(state: Parameters, numbers: Integers, seen: Integers, theirs: Table, had: Table, before: Table) -> None:
    """`had` is each one's row of `before`, if it had a scale."""
    slots, scales, counters = state.slots, state.scales, state.counters
    for row in range(len(numbers)):
        slot, new = slots[numbers[row]], theirs[row]
        if slot.scale == UNSCALED:
            slot.scale = counters[SCALES]
            counters[SCALES] += 1
            scales[slot.scale] = new
            continue
        scale = scales[slot.scale]
        scale.least, scale.greatest = min(scale.least, new.least), max(scale.greatest, new.greatest)
        if had[row] != UNSCALED and new.old_changes == before[had[row]].old_changes:
            _add_difference(scale, new, before[had[row]])
        else:
            _add_estimate(scale, new, seen[row])


@inline
def _add_difference(scale: np.record, new: np.record, old: np.record) -> None:
    count, offsets, gap = new.count - old.count, new.offsets - old.offsets, new.origin - scale.origin
    scale.count += count
    scale.offsets += offsets + gap * count
    scale.squares += new.squares - old.squares + gap * (2 * offsets + gap * count)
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
