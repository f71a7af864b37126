"""One JSON object a record. The scanner accepts just what JSON allows, and `NaN`."""

import numpy as np

from stream_logreg.formats.breaks import mark_breaks, new_breaks
from stream_logreg.formats.format import Format
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.json_members import scan_usual_members
from stream_logreg.formats.json_paths import Path, item_path, key_path
from stream_logreg.formats.json_strings import read_string
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import COMMA, MINUS, NINE, POINT, read_number
from stream_logreg.native.spans import QUOTE, SPACE, copy_bytes, peek, skip_spaces, word_of
from stream_logreg.records.causes import (
    ACCEPTED,
    BROKEN,
    INFINITE,
    LONG_NAME,
    NO_ROOM,
    TOO_DEEP,
    TOO_MANY_FEATURES,
)
from stream_logreg.records.cells import LOOSE, NUMERAL, STRING, VOID, close_record, open_record, put_cell
from stream_logreg.records.chunk import Bytes, Integers, Table
from stream_logreg.records.fields import CELLS_SEEN, ROOT, FieldArrays
from stream_logreg.records.limits import MAX_DEPTH, MAX_NAME_BYTES, MAX_RECORD_FEATURES

_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST, _EQUALS = b"{}[]="
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = map(word_of, (b"true", b"false", b"null", b"NaN", b"Infinity"))
_IN_OBJECT = -1  # in place of a list's index
_NAME_ROOM = 3 * MAX_NAME_BYTES
_TEXT_PER_BYTE = 32  # loose names each repeat their parent's, which could otherwise take any amount of memory


def new_stack() -> Integers:
    """For each open object or list: its parent's path, and the index and previous field there."""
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
    rows = fields[0]
    used, depth, repeats = first, 0, False
    parent, index, previous = (ROOT, 0, 0), _IN_OBJECT, 0
    text_budget = top + _TEXT_PER_BYTE * (end - at)
    top_limit = min(text_budget, len(data) - (end - at) - _NAME_ROOM)
    byte, at = _token(data, at, end)
    if byte != _OPEN_OBJECT:
        return BROKEN, used, top, repeats
    byte, at = _token(data, at + 1, end)
    empty = byte == _CLOSE_OBJECT
    while True:
        if not empty and index == _IN_OBJECT and not parent[2]:
            at, used, previous, empty = scan_usual_members(
                data, breaks, at, end, cells, first, used, fields, parent[0], previous, base
            )
            byte, at = _token(data, at, end)
        if not empty:
            if top > top_limit or used == len(cells):
                return LONG_NAME if top > text_budget else NO_ROOM, used, top, repeats
            if used - first > MAX_RECORD_FEATURES:
                return TOO_MANY_FEATURES, used, top, repeats

            # 1. The path of the next value. A list's strings and booleans belong to the list's own field.
            path = parent
            if index == _IN_OBJECT:
                if byte != QUOTE:
                    return BROKEN, used, top, repeats
                path, at = key_path(data, at, end, top, fields, parent, previous)
                if at < 0:
                    return -at, used, top, repeats
                byte, at = _token(data, at, end)
            elif byte | 0x20 == _OPEN_OBJECT or MINUS <= byte <= NINE:
                path = item_path(data, index, top, fields, parent, previous)
            if path[2]:
                top = max(top, path[1] + path[2])
            elif path[0] != parent[0]:
                previous = path[0]
                if rows[previous].met_at >= base + first:
                    repeats = _void(cells, rows[previous].met_at - base, rows[previous].cells, used)
                rows[previous].met_at, rows[previous].cells = base + used, 0

            # 2. The value.
            if byte | 0x20 == _OPEN_OBJECT:  # a brace or a bracket
                if depth + 1 == MAX_DEPTH:
                    return TOO_DEEP, used, top, repeats
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = parent
                stack[depth, 3], stack[depth, 4] = index, previous
                depth, parent, previous = depth + 1, path, 0
                index, closer = _IN_OBJECT if byte == _OPEN_OBJECT else 0, byte + 2
                byte, at = _token(data, at + 1, end)
                empty = byte == closer
                continue
            at, stop, top = _scan_scalar(data, at, end, top, cells, used, path)
            if at < 0:
                return -at, used, top, repeats
            if stop > used:
                cells[used].listed, rows[path[0]].cells = index != _IN_OBJECT, 1
            used = stop
            byte, at = _token(data, at, end)

        # 3. What closes after it.
        while byte != COMMA:
            if byte != (_CLOSE_OBJECT if index == _IN_OBJECT else _CLOSE_LIST):
                return BROKEN, used, top, repeats
            byte, at = _token(data, at + 1, end)
            if depth == 0:
                return ACCEPTED if at == end else BROKEN, used, top, repeats
            rows[parent[0]].cells = base + used - rows[parent[0]].met_at
            depth -= 1
            parent = (stack[depth, 0], stack[depth, 1], stack[depth, 2])
            index, previous = stack[depth, 3], stack[depth, 4]
        index += index != _IN_OBJECT
        byte, at = _token(data, at + 1, end)
        empty = False


@inline
def _token(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The next byte that is not a space, or -1 at the end, and where it is."""
    byte = peek(data, at, end)
    if byte > SPACE:
        return byte, at
    at = skip_spaces(data, at, end)
    return peek(data, at, end), at


@inline
def _scan_scalar(data: Bytes, at: int, end: int, top: int, cells: Table, used: int, path: Path) -> tuple[int, int, int]:
    """Returns what follows the value, or minus a cause, then the new ends of the cells and the text."""
    cell_type, number = STRING, 1.0
    if peek(data, at, end) == QUOTE:
        start, stop, after = read_string(data, at, end, top)
        top = max(top, stop)
    else:
        cell_type, start = NUMERAL, at
        number, stop, strict = read_number(data, at, end, POINT)
        after = stop
        if not strict:
            after, is_boolean = _scan_literal(data, at, end)
            cell_type, number, stop = STRING, 1.0, after if is_boolean else start
    if after < 0 or start == stop:
        return after, used, top
    if path[2]:
        cell_type, start, stop = _name_loose(data, top, path, cell_type, start, stop)
        if stop - start > MAX_NAME_BYTES:
            return -LONG_NAME, used, top
        top = max(top, stop)
    return after, put_cell(cells, used, path[0], cell_type, start, stop, number), top


@rare
def _scan_literal(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """What follows `true`, `false`, `null` or `NaN`, or minus a cause, and whether it was a boolean."""
    word = low_bytes(word_at(data, at), min(end - at, 8))
    if low_bytes(word, 4) == _TRUE:
        return at + 4, True
    if low_bytes(word, 5) == _FALSE:
        return at + 5, True
    if low_bytes(word, 4) == _NULL:
        return at + 4, False
    if low_bytes(word, 3) == _NAN:
        return at + 3, False
    return -INFINITE if word_at(data, at + (byte_at(data, at) == MINUS)) == _INFINITY else -BROKEN, False


@rare
def _name_loose(data: Bytes, top: int, path: Path, cell_type: int, start: int, stop: int) -> tuple[int, int, int]:
    """A loose number is named by its path, and any other value by `path=value`."""
    if cell_type == NUMERAL:
        return LOOSE, path[1], path[1] + path[2]
    at = copy_bytes(data, path[1], path[2], data, top)
    data[at] = _EQUALS
    return LOOSE, top, copy_bytes(data, start, min(stop - start, MAX_NAME_BYTES), data, at + 1)


@rare
def _void(cells: Table, first: int, count: int, used: int) -> bool:
    """Drop the cells of a key's earlier value: as in Python's `json`, the last one wins."""
    for at in range(first, min(first + count, used)):
        cells[at].type = VOID
    return True
