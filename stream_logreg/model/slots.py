"""Giving a new feature its slot. Slots are dense, in the order that features first came."""

from typing import Any, NamedTuple

from stream_logreg.features.naming import LONGEST_NAME, NameParts, write_name
from stream_logreg.model.groups import CURVE
from stream_logreg.model.state import FEATURES, UNSCALED, WEIGHTS
from stream_logreg.model.terms import ABSENT
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.index import enter, look_up
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.lanes import each, each_narrow, store_narrow, store_wide
from stream_logreg.native.machine import as_word, item
from stream_logreg.native.spans import copy_bytes, mix
from stream_logreg.records.batch import FieldNames
from stream_logreg.records.readings import CODED, CROSS, GAP, MISSING, VALUE

MUST_GROW = -1  # in place of a slot


class Features(NamedTuple):
    """The model's arrays that features are found in and added to."""

    counters: Integers
    slots: Table
    keys: Integers
    name_ends: Integers
    names: Bytes
    by_key: Table  # an index of slots, in which numbers that may have a curve are marked
    groups: Table
    by_reading: Table  # an index of groups
    expected: Integers  # the fields whose absence is a feature, from `in_blocks`
    rules: Table


@inline
def add_entry(entries: Table, first: int, at: int, parts: NameParts, features: Features) -> int:
    """Entry `at` of the record whose entries start at `first`. Each of these may also give ABSENT or MUST_GROW."""
    entry, partner = item(entries, at), 0
    if entry.reading == CROSS or entry.reading == GAP:  # noqa: SIM109
        partner = entries[first + entry.length].field if entry.reading == CROSS else entry.start
    group = _group_of(features, entry.field, partner, entry.reading)
    return (
        _add_entry(entries, first, at, parts, features, group, partner)
        if _admits(features, group, entry.key)
        else ABSENT
    )


@rare
def _add_entry(
    entries: Table, first: int, at: int, parts: NameParts, features: Features, group: int, partner: int
) -> int:
    entry = item(entries, at)
    slot = _add(features, entry.key, group, entry.field, entry.reading, float(entry.length))
    if slot > ABSENT:
        features.slots[slot].partner = partner
        features.name_ends[slot] = write_name(entries, first, at, parts, features.names, features.name_ends[slot - 1])
    return slot


@rare
def add_to_number(features: Features, key: int, number: int, reading: int, value: float) -> int:
    """A reading of the number in slot `number`, whose name it takes."""
    owner, ends = features.slots[number], features.name_ends
    group = _group_of(features, owner.field, 0, VALUE) if reading == CODED else owner.group + 1 + reading - CURVE[0]
    slot = _add(features, key, group, owner.field, reading, value)
    if slot > ABSENT:
        start = ends[number - 1]
        ends[slot] = copy_bytes(features.names, start, ends[number] - start, features.names, ends[slot - 1])
    return slot


@rare
def add_missing(features: Features, key: int, field: int, fields: FieldNames) -> int:
    slot, row = _add(features, key, _group_of(features, field, 0, MISSING), field, MISSING, 0.0), fields.rows[field]
    if slot > ABSENT:
        features.name_ends[slot] = copy_bytes(
            fields.text, row.start, row.length, features.names, features.name_ends[slot - 1]
        )
    return slot


@inline
def _group_of(features: Features, field: int, partner: int, reading: int) -> int:
    return look_up(features.by_reading, mix(as_word(field) | as_word(partner) << 16 | as_word(reading) << 32, 0))


@inline
def _admits(features: Features, group: int, key: int) -> bool:
    return passes_thinning(key, item(features.groups, group).thinning)


@inline
def passes_thinning(key: Any, thinning: Any) -> Any:
    """By a key's upper bits, since the index goes by its lower ones. Its `py_func` takes arrays."""
    return key >> 32 & (1 << thinning) - 1 == 0


@kernel
def index_groups(keys: Integers, numbers: Integers, index: Table) -> None:
    for number in numbers:
        enter(index, mix(keys[number], 0), number)


@rare
def _add(features: Features, key: int, group: int, field: int, reading: int, value: float) -> int:
    number, rule = features.counters[FEATURES], features.rules[0]
    if not _admits(features, group, key):
        return ABSENT
    if number == len(features.slots) or 2 * number > len(features.by_key):
        return MUST_GROW
    if features.name_ends[number - 1] + LONGEST_NAME > len(features.names):
        return MUST_GROW
    enter(features.by_key, key, number)
    features.counters[FEATURES], features.keys[number], slot = number + 1, key, features.slots[number]
    slot.group, slot.field, slot.reading, slot.value, slot.scale = group, field, reading, value, UNSCALED
    if rule.adaptive:
        store_narrow(features.slots, number, WEIGHTS, each_narrow(rule.init))
    else:
        store_wide(features.slots, number, each(rule.init))
    return number
