"""The part of a model that a round touched. Every copy has the same slot numbers, so known features need no key."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_logreg.model.groups import GROUP, new_groups
from stream_logreg.model.growth import make_room
from stream_logreg.model.state import FEATURES, INTERCEPT, SCALES, SLOT, UNSCALED, ModelState
from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes

NO_LIMIT = 1 << 62


@dataclass
class Changes:
    numbers: Table  # of the known features, in order
    slots: Table  # theirs, and then the new features'
    scaled: Integers  # the rows of `slots` that have a scale
    scales: Table
    keys: Integers  # of the new features
    name_ends: Integers  # after a first 0
    names: Bytes
    counters: Integers
    blend: Table
    groups: Table
    shift: Floats | float = 0.0  # of the intercept, whichever shard has it

    @classmethod
    def of(cls, model: ModelState, touched: Integers, first_new: int, groups: slice = slice(None)) -> Changes:
        slots, known = as_blocks(model.slots).take(touched).view(SLOT), touched.searchsorted(first_new)
        new, scaled = touched[known:], np.flatnonzero(slots["scale"] != UNSCALED)
        name_ends = np.append(0, (model.name_ends[new] - model.name_ends[new - 1]).cumsum())
        names = np.zeros(name_ends[-1] + PADDING, np.uint8)
        _take_names(model.names, model.name_ends, new, names)
        of_rows = slots, scaled, model.scales[slots["scale"][scaled]], model.keys[new], name_ends, names
        whole = model.counters.copy(), model.blend.copy(), model.groups[groups].copy()
        return cls(touched[:known].astype(np.int32), *of_rows, *whole)

    @classmethod
    def whole(cls, model: ModelState) -> Changes:
        """What turns a new model into this one."""
        return cls.of(model, np.arange(model.size), INTERCEPT + 1)


def touched_since(model: ModelState, counts: Table) -> Integers:
    """The slots that records have had since the model had these counts. All have the intercept, which keeps none."""
    is_touched = np.ones(model.size, bool)
    is_touched[: len(counts)] = model.slots["count"][: len(counts)] != counts
    is_touched[INTERCEPT] = True
    return np.flatnonzero(is_touched)


def in_shards(model: ModelState, touched: Integers, first_new: int, count: int) -> list[Changes]:
    """Known features and groups go by their number. New features go by their key, since workers number them apart."""
    shards, known = touched.astype(np.uint32), touched.searchsorted(first_new)
    shards[known:] = model.keys[touched[known:]] >> 48 & 0xFFFF
    shards = (shards % np.uint32(count)).astype(np.uint16)
    parts = np.split(touched[shards.argsort(kind="stable")], np.bincount(shards, minlength=count).cumsum()[:-1])
    return [Changes.of(model, part, first_new, slice(number, None, count)) for number, part in enumerate(parts)]


def apply(shards: Sequence[Changes], model: ModelState, before: Integers) -> None:
    """`before` are the counters of the model that they were made from. Any change to it since must be among them."""
    model.counters[:] = before
    count = sum(len(each.keys) for each in shards)  # with as many to spare, since a worker goes on to add its own
    make_room(model, 2 * count, sum(len(each.names) for each in shards), NO_LIMIT)
    model.groups = new_groups(sum(len(each.groups) for each in shards))
    size, scales = before[FEATURES], before[SCALES]
    for number, shard in enumerate(shards):
        rows = np.concatenate([shard.numbers, np.arange(size, size + len(shard.keys))])
        as_blocks(model.slots).put(rows, as_blocks(shard.slots))
        places = shard.slots["scale"][shard.scaled]
        places += (places >= before[SCALES]) * (scales - before[SCALES])  # each shard numbered its new ones alone
        model.slots["scale"][rows[shard.scaled]], model.scales[places] = places, shard.scales
        first, new = model.name_ends[size - 1], slice(size, size + len(shard.keys))
        model.keys[new], model.name_ends[new] = shard.keys, first + shard.name_ends[1:]
        model.names[first : first + shard.name_ends[-1]] = shard.names[:-PADDING]
        model.groups[number :: len(shards)] = shard.groups.view(GROUP)
        size, scales = new.stop, scales + shard.counters[SCALES] - before[SCALES]
    model.counters[:], model.blend[:] = shards[0].counters, shards[0].blend
    model.counters[FEATURES], model.counters[SCALES] = size, scales
    model.weights[INTERCEPT] += sum(shard.shift for shard in shards)


@kernel
def _take_names(old: Bytes, old_ends: Integers, slots: Integers, names: Bytes) -> None:
    end = 0
    for slot in slots:
        end = copy_bytes(old, old_ends[slot - 1], old_ends[slot] - old_ends[slot - 1], names, end)
