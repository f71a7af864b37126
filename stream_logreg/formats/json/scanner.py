"""One JSON object a record. The scanner accepts just what JSON allows, and `NaN`."""

import numpy as np

from stream_logreg.formats.breaks import mark_breaks, new_breaks
from stream_logreg.formats.format import Format
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.json.members import scan_usual_members
from stream_logreg.formats.json.paths import Path, item_path, key_path
from stream_logreg.formats.json.scalars import scan_scalar
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.numbers import COMMA, MINUS, NINE
from stream_logreg.native.spans import QUOTE, SPACE, peek, skip_spaces
from stream_logreg.records.causes import (
    ACCEPTED,
    BROKEN,
    LONG_NAME,
    NO_ROOM,
    TOO_DEEP,
    TOO_MANY_FEATURES,
)
from stream_logreg.records.cells import VOID, close_record, open_record
from stream_logreg.records.chunk import Bytes, Integers, Table
from stream_logreg.records.fields import CELLS_SEEN, ROOT, FieldArrays
from stream_logreg.records.limits import MAX_DEPTH, MAX_NAME_BYTES, MAX_RECORD_FEATURES

_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_IN_OBJECT = -1  # in place of a list's index
_NAME_ROOM = 3 * MAX_NAME_BYTES
_TEXT_PER_BYTE = 32  # loose names each repeat their parent's, which could otherwise take any amount of memory

# An open object or list: its path, its next index or _IN_OBJECT, and the last field met in it.
Level = tuple[Path, int, int]


def new_stack() -> Integers:
    """For the Levels outside the present one."""
    return np.empty((MAX_DEPTH, 5), np.int64)


def json_lines() -> Format:
    stack = new_stack()

    def scan(data: Bytes, top: int, records: Table, cells: Table, fields: FieldArrays) -> int:
        return scan_json(data, top, records, cells, fields, stack, new_breaks(top))

    return Format(Lines(), scan)


@kernel
def scan_json(
    data: Bytes, top: int, records: Table, cells: Table, fields: FieldArrays, stack: Integers, breaks: Bytes
) -> int:
    mark_breaks(data, top, COMMA, _CLOSE_OBJECT, _CLOSE_OBJECT, breaks)
    used = 0
    for row in range(len(records)):
        start, end, cause = open_record(records, row)
        stop, new_top = used, top
        if cause == ACCEPTED:
            # Numbering cells across all scans lets `met_at` tell a repeated key with no clearing between records.
            base = fields[3][CELLS_SEEN] - used
            cause, stop, new_top, repeats = _scan_record(
                data, breaks, start, end, top, cells, used, fields, stack, base
            )
            fields[3][CELLS_SEEN] = base + stop + 1
            records[row].repeats = repeats
        if cause == NO_ROOM:
            return NO_ROOM
        used = close_record(records, row, cause, used, stop)
        top = new_top if cause == ACCEPTED else top
    return top


@inline
def _scan_record(
    data: Bytes,
    breaks: Bytes,
    at: int,
    end: int,
    top: int,
    cells: Table,
    first: int,
    fields: FieldArrays,
    stack: Integers,
    base: int,
) -> tuple[int, int, int, bool]:
    """Returns the verdict, the end of the record's cells, the new top, and whether a key came twice."""
    used, depth, repeats, level = first, 0, False, ((ROOT, 0, 0), _IN_OBJECT, 0)
    text_budget = top + _TEXT_PER_BYTE * (end - at)
    top_limit = min(text_budget, len(data) - (end - at) - _NAME_ROOM)
    byte, at = _token(data, at, end)
    if byte != _OPEN_OBJECT:
        return BROKEN, used, top, repeats
    byte, at = _token(data, at + 1, end)
    closes = byte == _CLOSE_OBJECT
    while True:
        parent, index, previous = level
        if not closes and index == _IN_OBJECT and not parent[2]:
            at, used, previous, closes = scan_usual_members(
                data, breaks, at, end, cells, first, used, fields, parent[0], previous, base
            )
        if not closes:
            if top > top_limit or used == len(cells):
                return LONG_NAME if top > text_budget else NO_ROOM, used, top, repeats
            if used - first > MAX_RECORD_FEATURES:
                return TOO_MANY_FEATURES, used, top, repeats
            path, byte, at = _next_path(data, at, end, top, fields, (parent, index, previous))
            if at < 0:
                return -at, used, top, repeats
            if path[2]:
                top = max(top, path[1] + path[2])
            elif path[0] != parent[0]:
                previous, repeats = path[0], repeats | _meet(fields[0][path[0]], cells, base, first, used)
            if byte | 0x20 == _OPEN_OBJECT:  # a brace or a bracket
                if depth + 1 == MAX_DEPTH:
                    return TOO_DEEP, used, top, repeats
                _push(stack, depth, (parent, index, previous))
                depth, level = depth + 1, (path, _IN_OBJECT if byte == _OPEN_OBJECT else 0, 0)
                following, at = _token(data, at + 1, end)
                closes = following == byte + 2
                continue
            at, stop, top = scan_scalar(data, at, end, top, cells, used, path)
            if at < 0:
                return -at, used, top, repeats
            if stop > used:
                cells[used].listed, fields[0][path[0]].cells, used = index != _IN_OBJECT, 1, stop
        at, depth, level = _to_next_value(
            data, at, end, fields[0], stack, depth, (parent, index, previous), base + used
        )
        if depth < 0:
            return ACCEPTED if at == end else BROKEN, used, top, repeats
        closes = False


@inline
def _next_path(data: Bytes, at: int, end: int, top: int, fields: FieldArrays, level: Level) -> tuple[Path, int, int]:
    """The next value's path, its first byte, and where that is or else minus a cause."""
    parent, index, previous = level
    byte, at = _token(data, at, end)
    if index != _IN_OBJECT:
        # A list's strings and booleans belong to the list's own field.
        has_place = byte | 0x20 == _OPEN_OBJECT or MINUS <= byte <= NINE
        return item_path(data, index, top, fields, parent, previous) if has_place else parent, byte, at
    if byte != QUOTE:
        return parent, byte, -BROKEN
    path, at = key_path(data, at, end, top, fields, parent, previous)
    if at >= 0:
        byte, at = _token(data, at, end)
    return path, byte, at


@inline
def _meet(field: np.record, cells: Table, base: int, first: int, used: int) -> bool:
    """Whether the record had this key already. As in Python's `json`, the last value wins."""
    repeats = field.met_at >= base + first
    if repeats:
        for at in range(field.met_at - base, min(field.met_at - base + field.cells, used)):
            cells[at].type = VOID
    field.met_at, field.cells = base + used, 0
    return repeats


@inline
def _push(stack: Integers, depth: int, level: Level) -> None:
    (stack[depth, 0], stack[depth, 1], stack[depth, 2]), stack[depth, 3], stack[depth, 4] = level


@inline
def _to_next_value(
    data: Bytes, at: int, end: int, rows: Table, stack: Integers, depth: int, level: Level, cells_seen: int
) -> tuple[int, int, Level]:
    """Pass what closes after a value, and the comma. Depth -1 is the end of the record or, at -1, a fault."""
    parent, index, previous = level
    byte, at = _token(data, at, end)
    while byte != COMMA:
        if byte != (_CLOSE_OBJECT if index == _IN_OBJECT else _CLOSE_LIST):
            return -1, -1, level
        byte, at = _token(data, at + 1, end)
        depth -= 1
        if depth < 0:
            return at, depth, level
        rows[parent[0]].cells = cells_seen - rows[parent[0]].met_at
        parent, index, previous = (stack[depth, 0], stack[depth, 1], stack[depth, 2]), stack[depth, 3], stack[depth, 4]
    return at + 1, depth, (parent, index + (index != _IN_OBJECT), previous)


@inline
def _token(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The next byte that is not a space, or -1 at the end, and where it is."""
    byte = peek(data, at, end)
    if byte > SPACE:
        return byte, at
    at = skip_spaces(data, at, end)
    return peek(data, at, end), at
