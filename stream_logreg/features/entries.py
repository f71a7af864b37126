"""Appending a record's features, each once."""

import numpy as np

from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item, leading_zeros, put
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import INDICATOR, VALUE
from stream_logreg.records.chunk import Bytes, Integers, Table
from stream_logreg.records.limits import MAX_RECORD_FEATURES

# The set of one record's keys: its slots, the mask in use, the number given to entry 0, and the record's first entry.
# Entries are numbered across all records, so a slot left from an earlier one reads as empty, with no clearing.
KeySet = tuple[Integers, int, int, int]
KEY_SET_SLOTS = 1 << (2 * MAX_RECORD_FEATURES).bit_length()


@inline
def key_set(slots: Integers, text_length: int, base: int, first: int) -> KeySet:
    """A short record uses few slots, which stay in the cache."""
    return slots, min((1 << 64 - leading_zeros(text_length + 8)) - 1, KEY_SET_SLOTS - 1), base, first


@inline
def put_entry(
    entries: Table, at: int, key: int, value: float, kind: int, form: int, field: int, start: int, length: int
) -> int:
    entry = item(entries, at)
    entry.key, entry.value, entry.kind, entry.form = key, value, kind, form
    entry.field, entry.start, entry.length = field, start, length
    return at + 1


@inline
def put_category(data: Bytes, start: int, length: int, field_key: int, field: int, entries: Table, at: int) -> int:
    key = hash_bytes(data, start, length, field_key + VALUE)
    return put_entry(entries, at, key, 1.0, INDICATOR, VALUE, field, start, length)


@inline
def keep_once(entries: Table, at: int, keys: KeySet) -> int:
    """The end of the entries, without the one at `at` if its key is there already. The later value wins."""
    slots, mask, base, first = keys
    key = item(entries, at).key
    slot = key & mask
    while item(slots, slot) >= base + first:
        earlier = entries[item(slots, slot) - base]
        if earlier.key == key:
            earlier.value, earlier.kind = item(entries, at).value, item(entries, at).kind
            return at
        slot = slot + 1 & mask
    put(slots, slot, base + at)
    return at + 1


@inline
def keep_once_in(record: np.record, entries: Table, at: int, keys: KeySet) -> int:
    """As `keep_once`, and a repeat is noted in the record."""
    kept = keep_once(entries, at, keys)
    if kept == at:
        record.repeats = 1
    return kept
