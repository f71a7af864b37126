"""Giving each feature that came in a round one slot, however many workers met it."""

from typing import NamedTuple

import numpy as np

from stream_logreg.cluster.changes import NO_LIMIT, Changes
from stream_logreg.model.growth import make_room
from stream_logreg.model.state import FEATURES, SLOT, UNSCALED, ModelState
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.index import enter_all, new_index, row_for
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes


class _Features(NamedTuple):
    slots: Table
    keys: Integers
    name_ends: Integers
    names: Bytes


def add_new_features(
    model: ModelState, shares: list[Changes], fields: list[Integers | None], init: float, first_new: int
) -> list[Integers]:
    """As they were before any record had them, unless the model has them from `first_new` on. Returns their slots."""
    count, size, places = sum(len(share.keys) for share in shares), model.size, []
    make_room(model, count, sum(len(share.names) for share in shares), NO_LIMIT)
    met = new_index(count + size - first_new)
    enter_all(met, model.keys, np.arange(first_new, size))
    ours = _Features(model.slots, model.keys, model.name_ends, model.names)
    for share, numbers in zip(shares, fields, strict=True):
        theirs = _Features(share.slots.view(SLOT)[len(share.numbers) :], share.keys, share.name_ends, share.names)
        places.append(np.empty(len(share.keys), np.int64))
        first, model.counters[FEATURES] = model.size, _place(theirs, ours, model.size, met, places[-1])
        for name in ("field", "partner") if numbers is not None else ():
            model.slots[name][first : model.size] = numbers[model.slots[name][first : model.size]]  # type: ignore[index]
    model.weights[size:] = first_weights(model.groups, model.slots["group"][size : model.size], init)
    return places


def first_weights(groups: Table, numbers: Table, init: float) -> Table:
    """Of a new feature in each of these groups."""
    return np.where(groups["is_centred"][:, None], groups["mean"], init).take(numbers, axis=0)


@kernel
def _place(theirs: _Features, ours: _Features, size: int, met: Table, places: Integers) -> int:
    """`met` is an index of the slots that this round has added. Returns the model's new size."""
    for row in range(len(theirs.keys)):
        found = row_for(met, theirs.keys[row])
        if not found.number:
            found.key, found.number, ours.keys[size] = theirs.keys[row], size, theirs.keys[row]
            start, length = theirs.name_ends[row], theirs.name_ends[row + 1] - theirs.name_ends[row]
            ours.name_ends[size] = copy_bytes(theirs.names, start, length, ours.names, ours.name_ends[size - 1])
            old, new = theirs.slots[row], ours.slots[size]
            new.value, new.group, new.reading, new.scale = old.value, old.group, old.reading, UNSCALED
            new.field, new.partner = old.field, old.partner
            size += 1
        places[row] = found.number
    return size
