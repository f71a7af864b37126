"""From a record's entries to its terms: each feature's slot, each number's curve, and the fields that are missing."""

import numpy as np

from stream_logreg.features.naming import NameParts
from stream_logreg.model.groups import AS_CODE, INTEGERS_ON, KNOTS_ON, OCTAVES_ON
from stream_logreg.model.scaling import LARGEST
from stream_logreg.model.slots import MUST_GROW, Features, add_entry, add_missing, add_to_number
from stream_logreg.model.state import FEATURES
from stream_logreg.model.terms import ABSENT, LOOK_AHEAD, Terms, put_term
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.blocks import BLOCK, equal_mask
from stream_logreg.native.index import look_up, row_for
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import (
    bits_of_float,
    float_from_bits,
    item,
    low_product,
    prefetch,
    put,
    put_word,
    trailing_zeros,
)
from stream_logreg.native.spans import ONES, mix
from stream_logreg.records.batch import INDICATOR, FieldNames
from stream_logreg.records.readings import CODED, INTEGER, KNOT, MISSING, OCTAVE

# Why `find_terms` returned.
FOUND, NEEDS_TERMS, NEEDS_SLOTS, MUST_EVICT = range(4)
# What it may do. A record that is RESUMED after NEEDS_SLOTS is not checked against the model's bounds again, since
# growth must have no effect on what is learned.
SCORING, ADDING, RESUMED = range(3)

_KEYS_AHEAD = 80
TERMS_PER_ENTRY = 6
_FRACTION = (1 << 52) - 1  # of a float


def new_marks() -> Bytes:
    """Working memory for `find_terms`, with a byte for each field."""
    return np.empty(1 << 16, np.uint8)


def in_blocks(fields: Table) -> Integers:
    """A word for each block of fields that has any of these: its first field, above a bit for each."""
    fields = np.unique(fields).astype(np.int64)
    masks = np.bincount(fields // BLOCK, 1 << fields % BLOCK).astype(np.int64)
    return (np.arange(len(masks)) * BLOCK << BLOCK | masks)[masks > 0]


@kernel
def find_terms(
    records: Table, entries: Table, parts: NameParts, features: Features, terms: Terms, is_met: Bytes, mode: int
) -> tuple[int, int]:
    """Returns how many records are done, and why no more."""
    items, edges = terms
    for row in range(len(records)):
        first, stop, used = records[row].first, records[row].stop, edges[row]
        if used + TERMS_PER_ENTRY * (stop - first) + BLOCK * len(features.expected) + LOOK_AHEAD > len(items):
            return row, NEEDS_TERMS
        if not records[row].cause:
            if mode != SCORING and (row or mode != RESUMED) and _is_crowded(entries, first, stop, features):
                return row, MUST_EVICT
            for block in features.expected:
                for at in range(0, BLOCK, 8):
                    put_word(is_met, (block >> BLOCK) + at, 0)
            used = _put_entries(entries, first, stop, parts, features, items, used, is_met, mode != SCORING)
            if used >= 0:
                used = _put_missing(parts.fields, features, items, used, is_met, mode != SCORING)
            if used < 0:
                return row, NEEDS_SLOTS
        edges[row + 1] = used
    return len(records), FOUND


# Each `_put` returns the end of the terms, or MUST_GROW.


@inline
def _put_entries(
    entries: Table,
    first: int,
    stop: int,
    parts: NameParts,
    features: Features,
    terms: Table,
    used: int,
    is_met: Bytes,
    may_add: bool,
) -> int:
    index, at = features.by_key, first
    ahead = min(_KEYS_AHEAD, len(entries) - stop)
    while True:
        last = _put_known(entries, at, stop, ahead, index, terms, used - at, is_met)
        at, used = last, used + last - at
        if at == stop:
            return used
        entry = item(entries, at)
        slot = look_up(index, entry.key)
        if slot == ABSENT and may_add:
            slot = add_entry(entries, first, at, parts, features)
            if slot == MUST_GROW:
                return MUST_GROW
        put(is_met, entry.field, 1)
        used = put_term(terms, used, slot, entry.value, entry.scaling)
        if entry.scaling != INDICATOR and item(features.groups, item(features.slots, slot).group).derives:
            has_room = features.counters[FEATURES] + TERMS_PER_ENTRY + stop - at <= features.rules[0].most_slots
            used = _put_curve(entry.key, entry.value, slot, features, terms, used, may_add and has_room)
            if used < 0:
                return MUST_GROW
        at += 1


@inline
def _put_known(
    entries: Table, at: int, stop: int, ahead: int, index: Table, terms: Table, shift: int, is_met: Bytes
) -> int:
    """A run of entries that are one term each, `shift` places further on. Returns its end."""
    while at < stop:
        prefetch(entries, at + 2 * ahead)  # another core wrote them
        prefetch(index, item(entries, at + ahead).key & len(index) - 1)
        entry = item(entries, at)
        row = row_for(index, entry.key)
        if row.mark or row.number == ABSENT:
            break
        put_term(terms, at + shift, row.number, entry.value, entry.scaling)
        put(is_met, entry.field, 1)
        at += 1
    return at


@inline
def _put_curve(key: int, value: float, number: int, features: Features, terms: Table, used: int, may_add: bool) -> int:
    """A value between two knots is shared between them, so that their weights make a broken line."""
    group = item(features.groups, item(features.slots, number).group)
    if group.derives & AS_CODE:  # in place of its slope
        return _put(key, CODED, value, 1.0, number, features, terms, used - 1, may_add)
    if group.derives & OCTAVES_ON:
        bits = bits_of_float(min(max(value, -LARGEST), LARGEST) + 0.0)
        below, beyond = bits & ~_FRACTION, (bits & _FRACTION) / (_FRACTION + 1)
        used = _put(key, OCTAVE, float_from_bits(below), 1 - beyond, number, features, terms, used, may_add)
        above = float_from_bits(below + _FRACTION + 1)
        used = _put(key, OCTAVE, above, beyond, number, features, terms, used, may_add)
    if group.derives & KNOTS_ON:
        place = min(max(value, group.low), group.high) / group.knot_gap
        knot = np.floor(place)
        used = _put(key, KNOT, knot * group.knot_gap, 1 - (place - knot), number, features, terms, used, may_add)
        used = _put(key, KNOT, (knot + 1) * group.knot_gap, place - knot, number, features, terms, used, may_add)
    if group.derives & INTEGERS_ON and value == np.floor(value):
        used = _put(key, INTEGER, value, 1.0, number, features, terms, used, may_add)
    return used


@inline
def _put(
    key: int,
    reading: int,
    value: float,
    x: float,
    number: int,
    features: Features,
    terms: Table,
    used: int,
    may_add: bool,
) -> int:
    """The feature for one `value` in a reading of a number."""
    if used < 0 or not x:
        return used
    key = mix(key ^ low_product(reading, ONES), bits_of_float(value + 0.0))
    slot = look_up(features.by_key, key)
    if slot == ABSENT and may_add:
        slot = add_to_number(features, key, number, reading, value)
    return MUST_GROW if slot == MUST_GROW else put_term(terms, used, slot, x, INDICATOR)


@inline
def _put_missing(fields: FieldNames, features: Features, terms: Table, used: int, is_met: Bytes, may_add: bool) -> int:
    for block in features.expected:
        missing = block & equal_mask(is_met, block >> BLOCK, 0)
        while missing:
            field, missing = (block >> BLOCK) + trailing_zeros(missing), missing & missing - 1
            key = mix(fields.rows[field].key, MISSING << 32)
            slot = look_up(features.by_key, key)
            if slot == ABSENT and may_add and features.counters[FEATURES] < features.rules[0].most_slots:
                slot = add_missing(features, key, field, fields)
                if slot == MUST_GROW:
                    return MUST_GROW
            used = put_term(terms, used, slot, 1.0, INDICATOR)
    return used


@inline
def _is_crowded(entries: Table, first: int, stop: int, features: Features) -> bool:
    size, rule = features.counters[FEATURES], features.rules[0]
    if (
        size + stop - first > rule.most_slots
        and size + _count_new(entries, first, stop, features.by_key) > rule.most_slots
    ):
        return True
    return stop > first and features.name_ends[size - 1] > rule.most_name_bytes


@rare
def _count_new(entries: Table, first: int, stop: int, index: Table) -> int:
    count = 0
    for at in range(first, stop):
        count += not look_up(index, item(entries, at).key)
    return count
