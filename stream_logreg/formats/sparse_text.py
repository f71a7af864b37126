"""LIBSVM and Vowpal Wabbit text, in which a record lists `name:value` for its features that are not zero."""

import numpy as np

from stream_logreg.formats.breaks import mark_breaks, new_breaks, next_break
from stream_logreg.formats.format import TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.native.arrays import PADDING, Bytes, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import POINT, parse_number, plain_number
from stream_logreg.native.spans import SPACE, TAB, find, find_any, skip_spaces, word_of, write_integer
from stream_logreg.records.causes import ACCEPTED, BROKEN, LONG_NAME, MAX_NAME_BYTES, NO_ROOM, NO_ROOM_FOR_NAMES
from stream_logreg.records.cells import NAMED, STRING, close_record, open_text_record, put_cell
from stream_logreg.records.names import OWN_LABEL, OWN_TAG, OWN_WEIGHT, ROOT, NameArrays, NameTable, meet_name

_COLON, _BAR, _HASH, _APOSTROPHE = b":|#'"
_LARGEST_BASE = 1e6
_QID = word_of(b"qid:")


class Libsvm(TextFormat):
    frame = Lines(comment=_HASH)

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        return _scan_lines(False, data, new_breaks(size), size, records, cells, names.arrays)


class VowpalWabbit(TextFormat):
    frame = Lines()

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        return _scan_lines(True, data, new_breaks(size), size, records, cells, names.arrays)


@kernel
def _scan_lines(
    is_vw: bool, data: Bytes, breaks: Bytes, top: int, records: Table, cells: Table, names: NameArrays
) -> int:
    mark_breaks(data, top, SPACE, TAB, _BAR if is_vw else TAB, breaks)
    used = 0
    for row in range(len(records)):
        start, end, cause = open_text_record(data, records, row)
        stop = used
        if cause == ACCEPTED:
            if used + (end - start) // 2 + 3 > len(cells):
                return -NO_ROOM
            if is_vw:
                cause, stop, top = _scan_vw(data, breaks, start, end, top, records[row], cells, used, names)
            else:
                cause, stop = _scan_libsvm(data, breaks, start, find(data, start, end, _HASH), cells, used)
        if cause >= NO_ROOM:
            return -cause
        used = close_record(records, row, cause, used, stop)
    return top


@inline
def _scan_libsvm(data: Bytes, breaks: Bytes, at: int, end: int, cells: Table, used: int) -> tuple[int, int]:
    first = at = skip_spaces(data, at, end)
    while at < end:
        name_end, stop, value, has_value = _read_feature(data, breaks, at, end)
        if name_end == stop and at == first:
            used = put_cell(cells, used, OWN_LABEL, STRING, at, stop, 0.0)
        elif not has_value or name_end == at:
            return BROKEN, used
        elif low_bytes(word_at(data, at), 4) != _QID:
            used = put_cell(cells, used, ROOT, NAMED, at, name_end, value)
        at = skip_spaces(data, stop, end)
    return ACCEPTED, used


@inline
def _scan_vw(
    data: Bytes,
    breaks: Bytes,
    start: int,
    end: int,
    top: int,
    record: np.record,
    cells: Table,
    used: int,
    names: NameArrays,
) -> tuple[int, int, int]:
    at = find(data, start, end, _BAR)
    cause, used = _scan_vw_head(data, start, at, record, cells, used) if at < end else (BROKEN, used)
    namespace, scale, unnamed = ROOT, 1.0, 0
    while at < end and cause == ACCEPTED:
        name_end, stop, value, has_value = _read_feature(data, breaks, at, end)
        if stop == at:  # a bar, which opens a namespace
            name_end, stop, value, has_value = _read_feature(data, breaks, at + 1, end)
            if name_end - at > MAX_NAME_BYTES:
                return LONG_NAME, used, top
            namespace = meet_name(names, data, at + 1, name_end - at - 1) if name_end > at + 1 else ROOT
            scale, unnamed = value, 0
            cause = NO_ROOM_FOR_NAMES if namespace < 0 else BROKEN if name_end < stop and not has_value else ACCEPTED
        elif name_end == at and has_value:
            # A value without a name is named by its place in the namespace.
            if top + PADDING > len(data):
                return NO_ROOM, used, top
            name_end = write_integer(data, top, unnamed)
            used = put_cell(cells, used, namespace, NAMED, top, name_end, value * scale)
            top, unnamed = name_end, unnamed + 1
        else:
            used = put_cell(cells, used, namespace, NAMED, at, name_end if has_value else stop, value * scale)
        at = skip_spaces(data, stop, end)
    return cause, used, top


@inline
def _scan_vw_head(data: Bytes, at: int, bar: int, record: np.record, cells: Table, used: int) -> tuple[int, int]:
    """`label importance base tag`, each optional. A tag starts with an apostrophe or touches the bar."""
    field = OWN_LABEL
    at = skip_spaces(data, at, bar)
    while at < bar:
        stop = find_any(data, at, bar, SPACE, TAB, TAB)
        marked = byte_at(data, at) == _APOSTROPHE
        if marked or stop == bar:
            used = put_cell(cells, used, OWN_TAG, STRING, at + marked, stop, 0.0)
        elif field <= OWN_WEIGHT:
            used, field = put_cell(cells, used, field, STRING, at, stop, 0.0), field + 1
        else:
            base, is_number = parse_number(data, at, stop, POINT)
            if not (is_number and abs(base) <= _LARGEST_BASE and field == OWN_WEIGHT + 1):
                return BROKEN, used
            record.initial, field = base, field + 1
        at = skip_spaces(data, stop, bar)
    return ACCEPTED, used


@inline
def _read_feature(data: Bytes, breaks: Bytes, start: int, end: int) -> tuple[int, int, float, bool]:
    """Where a feature's name ends, where it all ends, its value, and whether a number gave that value."""
    stop = next_break(breaks, start, end)
    name_end = find(data, start, stop, _COLON)
    if name_end == stop:
        return stop, stop, 1.0, False
    value, is_number, _ = plain_number(data, name_end + 1, stop, POINT)
    if not is_number:
        value, is_number = parse_number(data, name_end + 1, stop, POINT)
    return name_end, stop, value if is_number else 1.0, is_number
