"""From a feature's key to its slot. Slots are dense, in the order that features first came."""

from typing import NamedTuple

import numpy as np

from stream_logreg.features.naming import LONGEST_NAME, NameParts, write_name
from stream_logreg.model.state import FEATURES, LEARNERS, UNSCALED
from stream_logreg.model.terms import put_term
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.index import look_up, row_for
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import item, prefetch
from stream_logreg.records.batch import CENTRED, CROSS

# Why `assign_slots` returned.
ASSIGNED, MUST_GROW, MUST_EVICT = range(3)

_LOOK_AHEAD = 80  # entries


class Features(NamedTuple):
    """The model's arrays that a new feature is written to."""

    counters: Integers
    slots: Table
    keys: Integers
    origins: Table
    name_ends: Integers
    names: Bytes
    by_key: Table  # an index of slots, in which the intercept's marks an empty row


@kernel
def find_slots(entries: Table, first: int, stop: int, index: Table, terms: Table) -> None:
    """A key that is not there is ABSENT."""
    for at in range(first, stop):
        _put(terms, at, item(entries, at), _row_ahead(entries, at, index).number)


@kernel
def assign_slots(
    records: Table, entries: Table, parts: NameParts, features: Features, rules: Table, terms: Table, resumed: bool
) -> tuple[int, int]:
    """Make each entry a term, adding new features. Returns how many records are done, and why no more.

    The rule's bounds are checked before each record, except for one that is `resumed` after MUST_GROW: growth must
    have no effect on what is learned.
    """
    counters, name_ends, index, most = features.counters, features.name_ends, features.by_key, rules[0].most_slots
    for row in range(len(records)):
        first, stop, size = records[row].first, records[row].stop, counters[FEATURES]
        if (row or not resumed) and stop > first:
            crowded = size + stop - first > most and size + _count_new(entries, first, stop, index) > most
            if crowded or name_ends[size - 1] > rules[0].most_name_bytes:
                return row, MUST_EVICT
        for at in range(first, stop):
            place = _row_ahead(entries, at, index)
            if not place.number:
                size = counters[FEATURES]
                if size == len(features.slots) or 2 * size > len(index):
                    return row, MUST_GROW
                if name_ends[size - 1] + LONGEST_NAME > len(features.names):
                    return row, MUST_GROW
                place.key = item(entries, at).key
                place.number = _add_feature(entries, first, at, parts, features, rules[0].init)
            _put(terms, at, item(entries, at), place.number)
    return len(records), ASSIGNED


@inline
def _put(terms: Table, at: int, entry: np.record, slot: int) -> None:
    put_term(terms, at, slot, entry.value, entry.scaling == CENTRED)


@inline
def _row_ahead(entries: Table, at: int, index: Table) -> np.record:
    prefetch(index, item(entries, min(at + _LOOK_AHEAD, len(entries) - 1)).key & len(index) - 1)
    return row_for(index, item(entries, at).key)


@rare
def _count_new(entries: Table, first: int, stop: int, index: Table) -> int:
    count = 0
    for at in range(first, stop):
        count += not look_up(index, item(entries, at).key)
    return count


@rare
def _add_feature(entries: Table, first: int, at: int, parts: NameParts, features: Features, init: float) -> int:
    slot, entry = features.counters[FEATURES], item(entries, at)
    features.counters[FEATURES], features.keys[slot], origin = slot + 1, entry.key, features.origins[slot]
    origin.field, origin.reading = entry.field, entry.reading
    origin.partner = entries[first + entry.length].field if entry.reading == CROSS else 0
    features.name_ends[slot] = write_name(entries, first, at, parts, features.names, features.name_ends[slot - 1])
    features.slots[slot].scale = UNSCALED
    for learner in range(LEARNERS):
        features.slots[slot].weights[learner] = init
    return slot
