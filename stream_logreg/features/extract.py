"""The kernel that turns each record's cells into its label, weight and features, or rejects it."""

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once_in, key_set, put_category, put_entry
from stream_logreg.features.kinds import decide_kinds, decides, field_of
from stream_logreg.features.labels import OPEN, UNKNOWN, class_of
from stream_logreg.features.named import put_named
from stream_logreg.features.notes import carry, carry_rest, note
from stream_logreg.features.usual_cells import put_usual
from stream_logreg.features.values import number_of, spelling
from stream_logreg.features.words import put_words
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.batch import DENSE, FIELD, UNLABELLED
from stream_logreg.records.causes import (
    ACCEPTED,
    BAD_WEIGHT,
    INFINITE,
    LONG_NAME,
    NO_LABEL,
    NO_ROOM,
    TOO_MANY_FEATURES,
    UNKNOWN_LABEL,
)
from stream_logreg.records.cells import NAMED, VOID, close_record
from stream_logreg.records.chunk import PADDING, Bytes, Integers, Table
from stream_logreg.records.fields import (
    IGNORED,
    LABEL,
    NAMESPACE,
    NUMBER,
    TEXT,
    UNDECIDED_ID,
    UNKNOWN_FIELD,
    WEIGHT,
)
from stream_logreg.records.limits import MAX_NAME_BYTES, MAX_WEIGHT

# Why `extract` returned, besides NO_ROOM.
DONE, OPEN_LABEL = 0, -2
_UNDECIDED = -3

# What `extract` keeps between calls.
ROW, USED, TOP, KEY_BASE, DECISIONS = range(5)

# The fields' rows, the label table, the letter table, the most features in a record, and whether a label is needed.
Rules = tuple[Table, Integers, Table, int, bool]


def new_progress() -> Integers:
    return np.array([0, 0, 0, 1, 0])


@kernel
def extract(
    data: Bytes, records: Table, cells: Table, rules: Rules, entries: Table, slots: Integers, state: Integers
) -> int:
    """Go on from `state[ROW]`. A record's range of cells is replaced by its range of entries."""
    row, used, top, stopped = state[ROW], state[USED], state[TOP], DONE
    while row < len(records):
        record = records[row]
        cause, stop, new_top = as_word(record.cause), used, top
        if cause == ACCEPTED:
            keys = key_set(slots, record.text_length or len(slots), state[KEY_BASE] - used, used)
            cause, stop, new_top = _extract_record(data, top, record, cells, rules, entries, keys)
            state[KEY_BASE] += stop - used + 1
        if cause == _UNDECIDED:
            decide_kinds(data, cells, record.first, record.stop, rules[0])
            state[DECISIONS] += 1
        elif cause < ACCEPTED:
            stopped = cause
            break
        else:
            row, used, top = row + 1, close_record(records, row, cause, used, stop), new_top
    state[ROW], state[USED], state[TOP] = row, used, top
    return stopped


@inline
def _extract_record(
    data: Bytes, top: int, record: np.record, cells: Table, rules: Rules, entries: Table, keys: KeySet
) -> tuple[int, int, int]:
    """Returns the verdict, the end of the record's entries, and the new top."""
    fields, labels, _, most, needs_label = rules
    used = first = keys[3]
    limit, label_at, undecided = min(first + most + 1, len(entries)), -1, False
    record.weight, record.label = 1.0, UNLABELLED
    at, stop = record.first, record.stop
    while True:
        at, used = put_usual(data, record, cells, at, min(stop, at + limit - used), fields, entries, used, keys)
        if at == stop or used == limit:
            break
        cell, cause = item(cells, at), ACCEPTED
        field = field_of(cell, fields)
        use = item(fields, field).use
        if cell.type < NAMED and item(fields, field).carries:
            carry(record, cell, item(fields, field).carries)
        if cell.type >= NAMED:
            if cell.type != VOID and (use < IGNORED or use == UNKNOWN_FIELD):
                undecided |= use <= UNDECIDED_ID and cell.type == NAMED
                cause, used = put_named(data, record, cell, fields, entries, used, keys)
        elif use == LABEL:
            label_at = at
        elif use == WEIGHT:
            record.weight = number_of(data, cell)[0]
            cause = ACCEPTED if 0 <= record.weight <= MAX_WEIGHT or not needs_label else BAD_WEIGHT
        elif NUMBER <= use <= NAMESPACE:
            cause, used, top = _put_value(data, top, record, cell, field, rules, entries, used, limit, keys)
        elif use <= UNDECIDED_ID and decides(data, cell):
            undecided = True
            cause = INFINITE if np.isinf(cell.number) else LONG_NAME if cell.length > MAX_NAME_BYTES else ACCEPTED
        if cause != ACCEPTED:
            if cause != NO_ROOM:
                note(record, cell)
                carry_rest(record, cells, at, fields)
            return cause, used, top
        at += 1
    if used == limit:
        return TOO_MANY_FEATURES if used - first > most else NO_ROOM, used, top
    cause = NO_LABEL if needs_label else ACCEPTED
    if label_at >= 0:
        cause = _take_label(data, record, cells[label_at], labels)
    return _UNDECIDED if cause == ACCEPTED and undecided else cause, used, top


@inline
def _put_value(
    data: Bytes,
    top: int,
    record: np.record,
    cell: np.record,
    field: int,
    rules: Rules,
    entries: Table,
    used: int,
    limit: int,
    keys: KeySet,
) -> tuple[int, int, int]:
    """A cell as its field's kind of feature. Returns as `_extract_record` does."""
    row = item(rules[0], field)
    if row.use == NUMBER:
        number, cause = number_of(data, cell)
        return (
            cause,
            used if np.isnan(number) else put_entry(entries, used, row.key, number, DENSE, FIELD, field, 0, 0),
            top,
        )
    if top + 2 * cell.length * (row.use == TEXT) + PADDING > len(data):
        return NO_ROOM, used, top
    if row.use == TEXT:
        used, top, repeats = put_words(data, top, cell, row.key, rules[2], entries, used, limit, keys)
        record.repeats |= repeats
        return ACCEPTED, used, top
    start, length, top = spelling(data, top, cell)
    if length:
        used = put_category(data, start, length, row.key, field, entries, used)
        used = keep_once_in(record, entries, used - 1, keys) if cell.listed else used
    return LONG_NAME if length > MAX_NAME_BYTES else ACCEPTED, used, top


@inline
def _take_label(data: Bytes, record: np.record, cell: np.record, labels: Integers) -> int:
    label = UNKNOWN if cell.listed else class_of(data, cell, labels)
    note(record, cell)
    if label == OPEN or label == UNKNOWN:  # noqa: SIM109
        return OPEN_LABEL if label == OPEN else UNKNOWN_LABEL
    record.label = label
    return ACCEPTED
