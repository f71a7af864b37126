"""The kernel that turns each record's cells into its label, weight and features, or rejects it."""

import numpy as np

from stream_logreg.features.bindings import (
    IGNORED,
    LABEL,
    LOOSE,
    NEW,
    WEIGHT,
    Context,
    bind_new_names,
    is_stale,
    keep_twins_apart,
    tell_twins_apart,
)
from stream_logreg.features.conditions import outcome_of
from stream_logreg.features.derive import put_derived
from stream_logreg.features.entries import Output, output_for
from stream_logreg.features.fields import EXACT, NO_FIELD, VERBATIM, keep_first
from stream_logreg.features.labels import OPEN, UNKNOWN, class_of
from stream_logreg.features.new_fields import describe_new_fields, has_value, name_to_read, rebind
from stream_logreg.features.options import IS_COPIED, IS_JOINED_ON, IS_TIME
from stream_logreg.features.readings import number_of, put_value
from stream_logreg.features.spelling import spell
from stream_logreg.features.time_readings import put_gaps
from stream_logreg.features.times import milliseconds_of
from stream_logreg.features.usual_cells import put_usual
from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import as_word, item
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import UNLABELLED
from stream_logreg.records.causes import (
    ACCEPTED,
    BAD_TIME,
    BAD_WEIGHT,
    FILTERED,
    MAX_WEIGHT,
    NO_ID,
    NO_LABEL,
    NO_ROOM,
    TOO_MANY_FEATURES,
    UNKNOWN_LABEL,
    ZERO_WEIGHT,
)
from stream_logreg.records.cells import NAMED, NUMERAL, VOID, close_record
from stream_logreg.records.names import NameArrays

# Why `extract` returned, besides NO_ROOM, which is for text. They are above every verdict.
EXTRACTED, NO_ROOM_FOR_ENTRIES, OPEN_LABEL, _NEW_NAME = range(NO_ROOM + 10, NO_ROOM + 14)

_LONGEST_BLAMED = 200  # bytes of a field's name
_NOTE_ROOM = _LONGEST_BLAMED + 4 * PADDING


@kernel
def extract(data: Bytes, records: Table, cells: Table, entries: Table, context: Context) -> int:
    """Go on from the context's `progress`. A record's range of cells is replaced by its range of entries."""
    progress, fields = context.progress[0], context.fields.counters[0]
    if progress.bound < progress.names:
        bind_new_names(context)
    while progress.row < len(records):
        record = records[progress.row]
        cause, stop, top = as_word(record.cause), progress.used, progress.top
        if cause == ACCEPTED:
            own, known = cells[record.first : record.stop], fields.count
            has_twins = progress.has_twins != 0 and tell_twins_apart(context, own)
            while True:
                out = output_for(
                    records,
                    progress.row,
                    entries,
                    progress.used,
                    context.rules[0].most,
                    context.key_set,
                    progress.key_base,
                )
                cause, stop, top = _extract_record(data, cells, context, out, progress.top)
                progress.key_base += stop - progress.used + 1
                if cause != _NEW_NAME:
                    break
                describe_new_fields(context, data, own)
            if cause != ACCEPTED and fields.count > known:  # only a record that is learned may leave a mark
                keep_first(context.fields, known)
                rebind(context, own, True)
            elif cause == ACCEPTED and has_twins and context.rules[0].learning:
                keep_twins_apart(context, own)
        if cause >= NO_ROOM:
            return cause
        progress.used, progress.top = close_record(records, progress.row, cause, progress.used, stop), top
        progress.row += 1
    return EXTRACTED


@inline
def _extract_record(data: Bytes, cells: Table, context: Context, out: Output, top: int) -> tuple[int, int, int]:
    """Returns the verdict, the end of the record's entries, and the new top."""
    record, rules, used = out.records[out.row], context.rules[0], out.first
    if top + _NOTE_ROOM > len(data):
        return NO_ROOM, used, top
    record.weight, record.label, context.progress[0].times = 1.0, UNLABELLED, 0
    if rules.filters or rules.makes_label:
        cause, at = _take_conditions(data, record, cells, context)
        if cause != ACCEPTED:
            return cause, used, top if at < 0 else _blame(data, top, record, cells[at], context.names)
    if rules.carried:
        top = _carry(data, top, record, cells, context.bindings, rules)
    cause, at, label_at, used, top = _read_cells(data, cells, context, out, top)
    if cause == ACCEPTED and (rules.bins or rules.crosses):
        used = put_derived(out, used, context.fields.rows, rules, context.crossed)
    if cause == ACCEPTED and context.progress[0].times > 1:
        used = put_gaps(context.times[: context.progress[0].times], out, used)
    if cause == ACCEPTED and used == out.limit:
        return TOO_MANY_FEATURES if used - out.first > rules.most else NO_ROOM_FOR_ENTRIES, used, top
    if cause == ACCEPTED:
        cause, at = _judge(data, record, cells, label_at, rules, context.labels)
    if ACCEPTED < cause < NO_ROOM and at >= 0:
        if top + _NOTE_ROOM > len(data):
            return NO_ROOM, used, top
        top = _blame(data, top, record, cells[at], context.names)
    return cause, used, top


@inline
def _take_conditions(data: Bytes, record: np.record, cells: Table, context: Context) -> tuple[int, int]:
    """First, so that a record that is left out is no reject. Returns a verdict, and a cell to blame."""
    rules = context.rules[0]
    outcome = outcome_of(data, record, cells, context.bindings, context.conditions, rules)
    if rules.filters and not outcome.is_kept:
        return FILTERED, -1
    if rules.makes_label:
        record.label, record.lacks_label = outcome.is_positive, outcome.lacks_label
    return (UNKNOWN_LABEL, outcome.cell) if rules.makes_label and outcome.is_unreadable else (ACCEPTED, -1)


@inline
def _read_cells(data: Bytes, cells: Table, context: Context, out: Output, top: int) -> tuple[int, int, int, int, int]:
    """Returns the verdict, the cell that it stopped at, the label's cell, the end of the entries, and the new top."""
    record, rules = out.records[out.row], context.rules[0]
    at, stop, label_at, used = record.first, record.stop, -1, out.first
    while True:
        last = min(stop, at + out.limit - used)
        at, used = put_usual(data, cells, at, last, context.bindings, rules.point, out, used)
        if at == stop or used == out.limit:
            return ACCEPTED, -1, label_at, used, top
        cell, cause = item(cells, at), ACCEPTED
        binding = item(context.bindings, name_to_read(cell, context))
        if cell.type == VOID or (binding.use > LOOSE and cell.type == NAMED):
            pass
        elif binding.use == LABEL:
            label_at = at
        elif binding.use == WEIGHT:
            cause = _take_weight(data, record, cell, rules)
        elif binding.use == NEW and (
            is_stale(binding, context.fields) or (rules.learning and has_value(data, cell, binding))
        ):
            cause = _NEW_NAME
        elif binding.use != IGNORED and binding.field != NO_FIELD:
            cause, used, top = put_value(data, cell, binding, context, out, used, top)
        if cause != ACCEPTED:
            return cause, at, label_at, used, top
        at += 1


@inline
def _take_weight(data: Bytes, record: np.record, cell: np.record, rules: np.record) -> int:
    weight, cause = number_of(data, cell, rules)
    record.weight = 1.0 if np.isnan(weight) else weight
    is_sound = cause == ACCEPTED and 0 <= record.weight <= MAX_WEIGHT
    return ACCEPTED if is_sound or not (rules.learning or rules.needs_label) else BAD_WEIGHT


@inline
def _judge(
    data: Bytes, record: np.record, cells: Table, label_at: int, rules: np.record, labels: Integers
) -> tuple[int, int]:
    """The verdict on a record whose features are sound, and the cell to blame, or -1."""
    label = UNLABELLED
    if label_at >= 0:
        cell = cells[label_at]
        label = UNKNOWN if cell.listed else class_of(data, cell, rules.point, labels)
        if label == UNKNOWN:
            return UNKNOWN_LABEL, label_at
    elif rules.needs_label and not rules.makes_label:
        return NO_LABEL, -1
    if rules.carried & IS_JOINED_ON and not (record.id_length and record.time >= 0):
        record.noted_length *= record.id_length != 0
        return BAD_TIME if record.id_length else NO_ID, -1
    if rules.learning and record.weight == 0:
        return ZERO_WEIGHT, -1
    if label_at >= 0:
        record.label, record.noted_start, record.noted_length = label, cells[label_at].start, cells[label_at].length
    return OPEN_LABEL if label == OPEN else ACCEPTED, -1


@rare
def _carry(data: Bytes, top: int, record: np.record, cells: Table, bindings: Table, rules: np.record) -> int:
    """Keep a record's id and its time. Returns the new top."""
    id_at, time_at, carried = -1, -1, rules.carried
    for at in range(record.first, record.stop):
        cell = item(cells, at)
        roles = item(bindings, cell.name).roles & carried
        if roles and cell.type < NAMED:
            time_at, id_at = at if roles & IS_TIME else time_at, at if roles & (IS_JOINED_ON | IS_COPIED) else id_at
    if time_at >= 0:
        cell = cells[time_at]
        record.time, record.noted_start, record.noted_length = milliseconds_of(data, cell), cell.start, cell.length
    elif carried & IS_TIME:
        record.time = -1
    if id_at >= 0:
        start, end = as_word(cells[id_at].start), as_word(cells[id_at].start + cells[id_at].length)
        if rules.spelling != VERBATIM and (rules.carried & IS_JOINED_ON or cells[id_at].type == NUMERAL):
            start, end, top = spell(data, top, cells[id_at], EXACT)
        record.id_start, record.id_length = start, end - start
    return top


@rare
def _blame(data: Bytes, top: int, record: np.record, cell: np.record, names: NameArrays) -> int:
    """Keep the value and the name that a message would show. Returns the new top."""
    row = names.rows[cell.name]
    record.noted_start, record.noted_length = cell.start, cell.length
    record.blamed_start, record.blamed_length = top, min(row.length, _LONGEST_BLAMED)
    return copy_bytes(names.text, row.start, record.blamed_length, data, top)
