"""LIBSVM and Vowpal Wabbit text, in which a record lists `name:value` for its features that are not zero."""

from typing import NamedTuple

import numpy as np

from stream_logreg.formats.breaks import breaks_from, mark_breaks, new_breaks, next_break, take_break
from stream_logreg.formats.format import TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.pending import new_pending, put_pending, read_pending
from stream_logreg.native.arrays import PADDING, Bytes, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import as_word, byte_at, low_bytes, word_at
from stream_logreg.native.numbers import POINT, parse_number
from stream_logreg.native.spans import SPACE, TAB, find, find_any, skip_spaces, word_of, write_integer
from stream_logreg.records.causes import ACCEPTED, BROKEN, LONG_NAME, MAX_NAME_BYTES, NO_ROOM, NO_ROOM_FOR_NAMES
from stream_logreg.records.cells import NAMED, STRING, close_record, open_text_record, put_cell
from stream_logreg.records.names import OWN_LABEL, OWN_TAG, OWN_WEIGHT, ROOT, NameArrays, NameTable, meet_name

_COLON, _BAR, _HASH, _APOSTROPHE = b":|#'"
_LARGEST_BASE = 1e6
_QID = word_of(b"qid:")


class _SparseText(TextFormat):
    is_vw: bool

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        scratch = new_breaks(size), new_pending(len(cells))
        return _scan_lines(self.is_vw, data, *scratch, size, records, cells, names.arrays)


class Libsvm(_SparseText):
    frame, is_vw = Lines(comment=_HASH), False


class VowpalWabbit(_SparseText):
    frame, is_vw = Lines(), True


class _Line(NamedTuple):
    data: Bytes
    breaks: Bytes
    pending: Table
    end: int


@kernel
def _scan_lines(
    is_vw: bool, data: Bytes, breaks: Bytes, pending: Table, top: int, records: Table, cells: Table, names: NameArrays
) -> int:
    mark_breaks(data, top, SPACE, TAB, _BAR if is_vw else TAB, breaks)
    used = 0
    for row in range(len(records)):
        start, end, cause = open_text_record(data, records, row)
        stop = used
        if cause == ACCEPTED:
            if used + (end - start) // 2 + 3 > len(cells):
                return -NO_ROOM
            line = _Line(data, breaks, pending, end if is_vw else find(data, start, end, _HASH))
            if is_vw:
                cause, stop, held, top = _scan_vw(line, start, top, records[row], cells, used, names)
            else:
                cause, stop, held = _scan_libsvm(line, start, cells, used)
            if not _read_values(data, pending, held, cells) and not is_vw:
                cause = BROKEN
        if cause >= NO_ROOM:
            return -cause
        used = close_record(records, row, cause, used, stop)
    return top


@inline
def _scan_libsvm(line: _Line, at: int, cells: Table, used: int) -> tuple[int, int, int]:
    """Returns the verdict, and the ends of the cells and of the pending values."""
    (data, _, pending, end), held = line, as_word(0)
    first = at = skip_spaces(data, at, end)
    while at < end:
        name_end, stop = _find_feature(line, at)
        if name_end == stop and at == first:
            used = put_cell(cells, used, OWN_LABEL, STRING, at, stop, 0.0)
        elif name_end == stop or name_end == at:  # noqa: SIM109
            return BROKEN, used, held
        elif low_bytes(word_at(data, at), 4) != _QID:
            held = put_pending(pending, held, used, name_end + 1, stop)
            used = put_cell(cells, used, ROOT, NAMED, at, name_end, 1.0)
        elif not _value_of(data, name_end, stop)[1]:
            return BROKEN, used, held
        at = _next_feature(data, stop, end)
    return ACCEPTED, used, held


@inline
def _scan_vw(
    line: _Line, start: int, top: int, record: np.record, cells: Table, used: int, names: NameArrays
) -> tuple[int, int, int, int]:
    """As `_scan_libsvm`, with the new top."""
    data, end, held = line.data, line.end, as_word(0)
    at = find(data, start, end, _BAR)
    cause, used = _scan_vw_head(data, start, at, record, cells, used) if at < end else (BROKEN, used)
    namespace, scale, unnamed = ROOT, 1.0, 0
    while at < end and cause == ACCEPTED:
        if byte_at(data, at) not in (_BAR, _COLON):
            at, used, held = _scan_named(line, at, cells, used, held, namespace, scale)
            continue
        is_bar = byte_at(data, at) == _BAR  # which opens a namespace
        name_end, stop = _find_feature(line, at + is_bar)
        value, has_value = _value_of(data, name_end, stop)
        if is_bar:
            if name_end - at > MAX_NAME_BYTES:
                return LONG_NAME, used, held, top
            namespace = meet_name(names, data, at + 1, name_end - at - 1) if name_end > at + 1 else ROOT
            scale, unnamed = value, 0
            cause = NO_ROOM_FOR_NAMES if namespace < 0 else BROKEN if name_end < stop and not has_value else ACCEPTED
        elif has_value:  # without a name, so it is named by its place in the namespace
            if top + PADDING > len(data):
                return NO_ROOM, used, held, top
            name_end = write_integer(data, top, unnamed)
            used = put_cell(cells, used, namespace, NAMED, top, name_end, value * scale)
            top, unnamed = name_end, unnamed + 1
        else:
            used = put_cell(cells, used, namespace, NAMED, at, stop, scale)
        at = _next_feature(data, stop, end)
    return cause, used, held, top


@inline
def _scan_named(
    line: _Line, at: int, cells: Table, used: int, held: int, namespace: int, scale: float
) -> tuple[int, int, int]:
    """A run of features that have names. Returns its end, and those of the cells and of the pending values."""
    (data, breaks, pending, end), (base, hits) = line, breaks_from(line.breaks, at)
    while at < end:
        stop, base, hits = take_break(breaks, base, hits, end)
        name_end = find(data, at, stop, _COLON)
        if name_end == at:
            break
        if name_end < stop:
            held = put_pending(pending, held, used, name_end + 1, stop)
        used = put_cell(cells, used, namespace, NAMED, at, name_end, scale)
        if byte_at(data, stop) != SPACE or byte_at(data, stop + 1) <= SPACE:
            return skip_spaces(data, stop, end), used, held
        at = stop + 1
    return at, used, held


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
def _find_feature(line: _Line, start: int) -> tuple[int, int]:
    """Where its name ends, and where it all ends."""
    stop = next_break(line.breaks, start, line.end)
    return find(line.data, start, stop, _COLON), stop


@inline
def _next_feature(data: Bytes, stop: int, end: int) -> int:
    if byte_at(data, stop) == SPACE and byte_at(data, stop + 1) > SPACE and stop < end:
        return stop + 1
    return skip_spaces(data, stop, end)


@inline
def _read_values(data: Bytes, pending: Table, held: int, cells: Table) -> bool:
    """Returns whether all are numbers. One that is not becomes part of its feature's name."""
    at, are_numbers = 0, True
    while True:
        at = read_pending(data, pending, at, held, cells)
        if at == held:
            return are_numbers
        row, cell = pending[at], cells[pending[at].cell]
        value, is_number = _value_of(data, row.start - 1, row.start + row.length)
        cell.number, cell.length = cell.number * value, cell.length if is_number else cell.length + 1 + row.length
        at, are_numbers = at + 1, are_numbers and is_number


@rare
def _value_of(data: Bytes, name_end: int, stop: int) -> tuple[float, bool]:
    """And whether a number gave it."""
    if name_end == stop:
        return 1.0, False
    value, is_number = parse_number(data, name_end + 1, stop, POINT)
    return value if is_number else 1.0, is_number
