"""Sums over each group's slots. A large model has many slots, and NumPy would pass over them once for each sum."""

import numpy as np

from stream_logreg.model.slots import passes_thinning
from stream_logreg.model.state import IS_TEXTBOOK, LEARNERS, WEIGHTS, ModelState
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, each, load_narrow, load_wide, store_wide, widen
from stream_logreg.native.machine import item

# `weights` are each times their slot's count. The sampled slots are those that the group's thinning lets through.
_SUMS = np.dtype([("weights", "f8", LEARNERS), ("count", "i8"), ("sampled", "i8"), ("sampled_count", "i8")], align=True)


def group_sums(model: ModelState) -> Table:
    sums = np.zeros(len(model.groups), _SUMS)
    _add_slots(model.slots[: model.size], model.keys, model.groups, model.counters[IS_TEXTBOOK], sums)
    return sums


def slots_in(model: ModelState, is_chosen: Table) -> Table:
    """Whether each slot's group is chosen."""
    return is_chosen[model.slots["group"][: model.size]] if is_chosen.any() else np.zeros(model.size, bool)


@inline
def stored_weights(slots: Table, number: int, is_textbook: int) -> Lanes:
    return load_wide(slots, number) if is_textbook else widen(load_narrow(slots, number, WEIGHTS))


@kernel
def _add_slots(slots: Table, keys: Integers, groups: Table, is_textbook: int, sums: Table) -> None:
    for number in range(len(slots)):
        count, group = item(slots, number).count, item(slots, number).group
        is_sampled = passes_thinning(item(keys, number), item(groups, group).thinning)
        own = item(sums, group)
        own.count, own.sampled = own.count + count, own.sampled + is_sampled
        own.sampled_count += count * is_sampled
        store_wide(sums, group, load_wide(sums, group) + each(1.0 * count) * stored_weights(slots, number, is_textbook))
