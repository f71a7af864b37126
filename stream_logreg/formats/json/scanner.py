"""One JSON object a record. The scanner accepts just what JSON allows, and `NaN`."""

from typing import NamedTuple

import numpy as np

from stream_logreg.formats.breaks import mark_breaks, new_breaks
from stream_logreg.formats.format import Framer, TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.json.members import Record, read_numbers, scan_usual_members
from stream_logreg.formats.json.paths import item_path, key_path
from stream_logreg.formats.json.scalars import scan_scalar
from stream_logreg.formats.pending import new_pending
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word
from stream_logreg.native.numbers import COMMA, MINUS, NINE
from stream_logreg.native.spans import QUOTE, SPACE, peek, skip_spaces
from stream_logreg.records.causes import (
    ACCEPTED,
    BROKEN,
    MAX_DEPTH,
    MAX_NAME_BYTES,
    MAX_RECORD_FEATURES,
    NO_ROOM,
    NO_ROOM_FOR_NAMES,
    TOO_DEEP,
    TOO_MANY_FEATURES,
)
from stream_logreg.records.cells import VOID, close_record, open_record
from stream_logreg.records.names import ROOT, NameArrays, NameTable

_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_IN_OBJECT = -1  # in place of a list's index
_NAME_ROOM = 3 * MAX_NAME_BYTES


class Level(NamedTuple):
    """An open object or list."""

    name: int
    place: int  # of its next item, or _IN_OBJECT
    previous: int  # the last name met in it


class Scratch(NamedTuple):
    stack: Integers  # the Levels outside the present one
    breaks: Bytes
    pending: Table


def new_scratch(size: int, cells: int) -> Scratch:
    return Scratch(np.empty((MAX_DEPTH, len(Level._fields)), np.int64), new_breaks(size), new_pending(cells))


class JsonLines(TextFormat):
    frame: Framer = Lines()
    shows_cuts = True

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        return scan_json(data, size, records, cells, names.arrays, new_scratch(size, len(cells)))


@kernel
def scan_json(data: Bytes, top: int, records: Table, cells: Table, names: NameArrays, scratch: Scratch) -> int:
    stack, breaks, pending = scratch
    mark_breaks(data, top, COMMA, _CLOSE_OBJECT, _CLOSE_OBJECT, breaks)
    used, counters = 0, names.counters[0]
    for row in range(len(records)):
        start, end, cause = open_record(records, row)
        stop, new_top = used, top
        if cause == ACCEPTED:
            # Numbering cells across all scans lets `met_at` tell a repeated key with no clearing between records.
            record = Record(breaks, pending, end, used, counters.cells_seen - used)
            cause, stop, held, new_top, repeats = _scan_record(data, record, start, top, cells, names, stack)
            counters.cells_seen, records[row].repeats = record.base + stop + 1, repeats
            cause = read_numbers(data, pending, held, cells) or cause  # any fault of theirs came first
        if cause >= NO_ROOM:
            return -cause
        used = close_record(records, row, cause, used, stop)
        top = new_top if cause == ACCEPTED else top
    return top


@inline
def _scan_record(
    data: Bytes, record: Record, at: int, top: int, cells: Table, names: NameArrays, stack: Integers
) -> tuple[int, int, int, int, bool]:
    """Returns the verdict, the ends of its cells and its pending numbers, the new top, and whether a key came twice."""
    end, first, base = record.end, record.first, record.base
    used, held, depth, repeats = first, as_word(0), 0, False
    level = Level(as_word(ROOT), as_word(_IN_OBJECT), as_word(0))
    top_limit = len(data) - (end - at) - _NAME_ROOM
    byte, at = _token(data, at, end)
    if byte != _OPEN_OBJECT:
        return BROKEN, used, held, top, repeats
    byte, at = _token(data, at + 1, end)
    closes = byte == _CLOSE_OBJECT
    while True:
        parent, place, previous = level
        if not closes and place == _IN_OBJECT:
            at, used, held, previous, closes = scan_usual_members(
                data, record, at, cells, used, held, names, parent, previous
            )
        if not closes:
            if top > top_limit or used == len(cells):
                return NO_ROOM, used, held, top, repeats
            if used - first > MAX_RECORD_FEATURES:
                return TOO_MANY_FEATURES, used, held, top, repeats
            name, byte, at = _next_name(data, at, end, top, names, Level(parent, place, previous))
            if at < 0:
                return -at, used, held, top, repeats
            if name != parent:
                previous, repeats = name, repeats | _meet(names.rows[name], cells, base, first, used)
            if byte | 0x20 == _OPEN_OBJECT:  # a brace or a bracket
                if depth + 1 == MAX_DEPTH:
                    return TOO_DEEP, used, held, top, repeats
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = parent, place, previous
                depth, level = depth + 1, Level(name, _IN_OBJECT if byte == _OPEN_OBJECT else 0, as_word(0))
                following, at = _token(data, at + 1, end)
                closes = following == byte + 2
                continue
            at, stop, top = scan_scalar(data, at, end, top, cells, used, name)
            if at < 0:
                return -at, used, held, top, repeats
            if stop > used:
                cells[used].listed, names.rows[name].cells, used = place != _IN_OBJECT, 1, stop
        level = Level(parent, place, previous)
        at, depth, level = _to_next_value(data, at, end, names.rows, stack, depth, level, base + used)
        if depth < 0:
            return ACCEPTED if at == end else BROKEN, used, held, top, repeats
        closes = False


@inline
def _next_name(data: Bytes, at: int, end: int, top: int, names: NameArrays, level: Level) -> tuple[int, int, int]:
    """The next value's name, its first byte, and where that is or else minus a cause."""
    byte, at = _token(data, at, end)
    if level.place != _IN_OBJECT:
        # A list's strings and booleans have the list's own name.
        has_place = byte | 0x20 == _OPEN_OBJECT or MINUS <= byte <= NINE
        name = item_path(data, level.place, top, names, level.name, level.previous) if has_place else level.name
        return name, byte, at if name >= 0 else -NO_ROOM_FOR_NAMES
    if byte != QUOTE:
        return level.name, byte, -BROKEN
    name, at = key_path(data, at, end, top, names, level.name, level.previous)
    if at >= 0:
        byte, at = _token(data, at, end)
    return name, byte, at


@inline
def _meet(row: np.record, cells: Table, base: int, first: int, used: int) -> bool:
    """Whether the record had this key already. As in Python's `json`, the last value wins."""
    repeats = row.met_at >= base + first
    if repeats:
        for at in range(row.met_at - base, min(row.met_at - base + row.cells, used)):
            cells[at].type = VOID
    row.met_at, row.cells = base + used, 0
    return repeats


@inline
def _to_next_value(
    data: Bytes, at: int, end: int, rows: Table, stack: Integers, depth: int, level: Level, cells_seen: int
) -> tuple[int, int, Level]:
    """Pass what closes after a value, and the comma. Depth -1 is the end of the record or, at -1, a fault."""
    parent, place, previous = level
    byte, at = _token(data, at, end)
    while byte != COMMA:
        if byte != (_CLOSE_OBJECT if place == _IN_OBJECT else _CLOSE_LIST):
            return -1, -1, level
        byte, at = _token(data, at + 1, end)
        depth -= 1
        if depth < 0:
            return at, depth, level
        rows[parent].cells = cells_seen - rows[parent].met_at
        parent, place, previous = stack[depth, 0], stack[depth, 1], stack[depth, 2]
    return at + 1, depth, Level(parent, place + (place != _IN_OBJECT), previous)


@inline
def _token(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The next byte that is not a space, or -1 at the end, and where it is."""
    byte = peek(data, at, end)
    if byte > SPACE:
        return byte, at
    at = skip_spaces(data, at, end)
    return peek(data, at, end), at
