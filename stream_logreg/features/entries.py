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
    entry = item(out.entries, at)
    slot = entry.key & out.mask
    while item(out.key_set, slot) >= out.base + out.first:
        earlier = out.entries[item(out.key_set, slot) - out.base]
        if earlier.key == entry.key:
            earlier.value, earlier.scaling, out.records[out.row].repeats = entry.value, entry.scaling, 1
            return at
        slot = slot + 1 & out.mask
    put(out.key_set, slot, out.base + at)
    return at + 1
