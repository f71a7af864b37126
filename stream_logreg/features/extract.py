"""The kernel that turns each record's cells into its label, weight and features, or rejects it."""

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once_in, key_set, put_entry
from stream_logreg.features.kinds import decide_kinds, decides, field_of
from stream_logreg.features.labels import OPEN, UNKNOWN, class_of
from stream_logreg.features.named import put_named
from stream_logreg.features.usual_cells import put_usual
from stream_logreg.features.values import number_of, spelling
from stream_logreg.features.words import put_words
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import as_word, item
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import DENSE, FIELD, INDICATOR, UNLABELLED, VALUE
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
    CARRIES_ID,
    CARRIES_TIME,
    CATEGORY,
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
    fields, labels, letters, most, needs_label = rules
    used = first = keys[3]
    limit = min(first + most + 1, len(entries))
    cause, label_at, undecided = ACCEPTED, -1, False
    record.weight, record.label = 1.0, UNLABELLED
    at, stop = record.first - 1, record.stop
    while True:
        at, used = put_usual(data, record, cells, at + 1, min(stop, at + 1 + limit - used), fields, entries, used, keys)
        if at == stop:
            break
        cell = item(cells, at)
        field = field_of(cell, fields)
        row = item(fields, field)
        use = row.use
        if used == limit:
            break
        if cell.type < NAMED and row.carries:
            _carry(record, cell, row.carries)
        if cell.type >= NAMED:
            if cell.type != VOID and (use < IGNORED or use == UNKNOWN_FIELD):
                undecided |= use <= UNDECIDED_ID and cell.type == NAMED
                cause, used = put_named(data, record, cell, fields, entries, used, keys)
        elif use == NUMBER:
            number, cause = number_of(data, cell)
            if not np.isnan(number):
                used = put_entry(entries, used, row.key, number, DENSE, FIELD, field, 0, 0)
        elif use == CATEGORY or use == NAMESPACE:  # noqa: SIM109
            if top + PADDING > len(data):
                return NO_ROOM, used, top
            start, length, top = spelling(data, top, cell)
            if not length:
                continue
            key = hash_bytes(data, start, length, row.key + VALUE)
            used = put_entry(entries, used, key, 1.0, INDICATOR, VALUE, field, start, length)
            used = keep_once_in(record, entries, used - 1, keys) if cell.listed else used
            cause = LONG_NAME if length > MAX_NAME_BYTES else ACCEPTED
        elif use == TEXT:
            if top + 2 * cell.length + PADDING > len(data):
                return NO_ROOM, used, top
            used, top, repeats = put_words(data, top, cell, row.key, letters, entries, used, limit, keys)
            record.repeats |= repeats
        elif use == LABEL:
            label_at = at
        elif use == WEIGHT:
            record.weight = number_of(data, cell)[0]
            cause = ACCEPTED if 0 <= record.weight <= MAX_WEIGHT or not needs_label else BAD_WEIGHT
        elif use <= UNDECIDED_ID and decides(data, cell):
            undecided = True
            cause = INFINITE if np.isinf(cell.number) else LONG_NAME if cell.length > MAX_NAME_BYTES else ACCEPTED
        if cause != ACCEPTED:
            _note(record, cell)
            _carry_rest(record, cells, at, fields)
            return cause, used, top
    if used == limit:
        return TOO_MANY_FEATURES if used - first > most else NO_ROOM, used, top
    if label_at >= 0:
        label = UNKNOWN if cells[label_at].listed else class_of(data, cells[label_at], labels)
        _note(record, cells[label_at])
        if label == OPEN or label == UNKNOWN:  # noqa: SIM109
            return OPEN_LABEL if label == OPEN else UNKNOWN_LABEL, used, top
        record.label = label
    elif needs_label:
        return NO_LABEL, used, top
    return _UNDECIDED if undecided else ACCEPTED, used, top


@rare
def _carry(record: np.record, cell: np.record, carries: int) -> None:
    if carries & CARRIES_ID:
        record.id_start, record.id_length = cell.start, cell.length
    if carries & CARRIES_TIME:
        record.time_start, record.time_length = cell.start, cell.length


@rare
def _carry_rest(record: np.record, cells: Table, first: int, fields: Table) -> None:
    """A reject keeps its id, wherever in the record that comes."""
    for at in range(first, record.stop):
        if item(cells, at).type < NAMED:
            _carry(record, item(cells, at), fields[item(cells, at).field].carries)


@inline
def _note(record: np.record, cell: np.record) -> None:
    record.noted_field, record.noted_start, record.noted_length = cell.field, cell.start, cell.length
