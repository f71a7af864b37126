"""Appending a record's features, each once."""

from typing import NamedTuple

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item, leading_zeros, put
from stream_logreg.records.causes import MAX_RECORD_FEATURES

KEY_SET_SLOTS = 1 << (2 * MAX_RECORD_FEATURES).bit_length()


class Output(NamedTuple):
    """Where one record's entries go.

    Its keys are kept in a set. Entries are numbered across all records, so a slot left from an earlier one reads as
    empty, with no clearing.
    """

    records: Table
    row: int
    entries: Table
    first: int
    limit: int  # the entry at which it is full
    key_set: Integers
    mask: int  # a short record uses few of the set's slots, which stay in the cache
    base: int  # the number of entry 0


@inline
def output_for(
    records: Table, row: int, entries: Table, first: int, most: int, key_set: Integers, number: int
) -> Output:
    """`number` is that of the record's first entry."""
    size = records[row].text_length
    slots = 1 << 64 - leading_zeros(size + 8) if size else KEY_SET_SLOTS
    limit = min(first + most + 1, len(entries))
    return Output(records, row, entries, first, limit, key_set, min(slots, KEY_SET_SLOTS) - 1, number - first)


@inline
def put_entry(
    entries: Table, at: int, key: int, value: float, scaling: int, reading: int, field: int, start: int, length: int
) -> int:
    entry = item(entries, at)
    entry.key, entry.value, entry.scaling, entry.reading = key, value, scaling, reading
    entry.field, entry.start, entry.length = field, start, length
    return at + 1


@inline
def keep_once(out: Output, at: int) -> int:
    """The end of the entries, without the one at `at` if its key is there already. The later value wins."""
    first = first_alike(out, at)
    if first < at:
        out.entries[first].value, out.entries[first].scaling = out.entries[at].value, out.entries[at].scaling
        out.records[out.row].repeats = 1
    return at + (first == at)


@inline
def first_alike(out: Output, at: int) -> int:
    """The record's first entry with the same key as the one at `at`, which may be itself."""
    key = item(out.entries, at).key
    slot = key & out.mask
    while item(out.key_set, slot) >= out.base + out.first:
        earlier = item(out.key_set, slot) - out.base
        if item(out.entries, earlier).key == key:
            return earlier
        slot = slot + 1 & out.mask
    put(out.key_set, slot, out.base + at)
    return at
