"""From a feature's key to its slot. Slots are dense, in the order that features first came."""

import numpy as np

from stream_logreg.features.naming import LONGEST_NAME, NameParts, write_name
from stream_logreg.model.state import FEATURES, LEARNERS, UNSCALED
from stream_logreg.model.terms import put_term
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import item, prefetch
from stream_logreg.records.batch import DENSE
from stream_logreg.records.chunk import Bytes, Integers, Table

# Why `assign_slots` returned.
DONE, MUST_GROW, MUST_EVICT = range(3)

# The model's counters, slots, keys, name ends and names.
Store = tuple[Integers, Table, Integers, Integers, Bytes]

# An open-addressed table with rows of key and slot; slot 0, the intercept's, marks an empty row.
INDEX_ROW = np.dtype([("key", "i8"), ("slot", "i8")])
_LOOK_AHEAD = 80  # entries


@kernel
def find_slots(entries: Table, first: int, stop: int, index: Table, terms: Table) -> None:
    """A key that is not there is ABSENT."""
    for at in range(first, stop):
        _put(terms, at, item(entries, at), item(index, _probe_ahead(entries, at, index)).slot)


@kernel
def assign_slots(
    records: Table,
    entries: Table,
    parts: NameParts,
    store: Store,
    index: Table,
    bounds: tuple[int, int, float],
    terms: Table,
    resumed: bool,
) -> tuple[int, int]:
    """Make each entry a term, adding new features. Returns how many records are done, and why no more.

    `bounds` has the most slots, the most bytes of names, and a new feature's weight. They are checked before
    each record, except for one that is `resumed` after MUST_GROW: growth must have no effect on what is learned.
    """
    counters, slots, _, name_ends, names = store
    most, most_bytes, init = bounds
    for row in range(len(records)):
        first, stop, size = records[row].first, records[row].stop, counters[FEATURES]
        if (row or not resumed) and stop > first:
            crowded = size + stop - first > most and size + _count_new(entries, first, stop, index) > most
            if crowded or name_ends[size - 1] > most_bytes:
                return row, MUST_EVICT
        for at in range(first, stop):
            place = item(index, _probe_ahead(entries, at, index))
            if not place.slot:
                size = counters[FEATURES]
                if size == len(slots) or 2 * size > len(index) or name_ends[size - 1] + LONGEST_NAME > len(names):
                    return row, MUST_GROW
                place.key, place.slot = item(entries, at).key, _add_feature(entries, first, at, parts, store, init)
            _put(terms, at, item(entries, at), place.slot)
    return len(records), DONE


@kernel
def fill_index(keys: Integers, size: int, index: Table) -> None:
    for slot in range(1, size):
        prefetch(index, keys[min(slot + _LOOK_AHEAD, size - 1)] & len(index) - 1)
        place = index[_probe(index, keys[slot])]
        place.key, place.slot = keys[slot], slot


@inline
def slot_of(index: Table, key: int) -> int:
    return item(index, _probe(index, key)).slot


@inline
def _put(terms: Table, at: int, entry: np.record, slot: int) -> None:
    put_term(terms, at, slot, entry.value, entry.kind == DENSE)


@inline
def _probe(index: Table, key: int) -> int:
    """The row that has the key, or the empty one where it belongs."""
    mask = len(index) - 1
    at = key & mask
    while item(index, at).key != key and item(index, at).slot:
        at = at + 1 & mask
    return at


@inline
def _probe_ahead(entries: Table, at: int, index: Table) -> int:
    prefetch(index, item(entries, min(at + _LOOK_AHEAD, len(entries) - 1)).key & len(index) - 1)
    return _probe(index, item(entries, at).key)


@rare
def _count_new(entries: Table, first: int, stop: int, index: Table) -> int:
    count = 0
    for at in range(first, stop):
        count += not index[_probe(index, item(entries, at).key)].slot
    return count


@rare
def _add_feature(entries: Table, first: int, at: int, parts: NameParts, store: Store, init: float) -> int:
    counters, slots, keys, name_ends, names = store
    slot = counters[FEATURES]
    counters[FEATURES] = slot + 1
    keys[slot] = item(entries, at).key
    name_ends[slot] = write_name(entries, first, at, parts, names, name_ends[slot - 1])
    slots[slot].scale = UNSCALED
    for learner in range(LEARNERS):
        slots[slot].weights[learner] = init
    return slot
