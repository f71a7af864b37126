"""Writing out an entry's name, which is needed only the first time that its key is seen."""

from functools import cache
from typing import NamedTuple

import numpy as np

from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at
from stream_logreg.native.spans import SPACE, copy_bytes, is_digit, is_letter, write_integer
from stream_logreg.records.batch import FieldNames
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.records.readings import (
    BARE,
    BIN,
    CROSS,
    GAP,
    HALF_OCTAVES,
    HOST,
    HOUR,
    MONTH,
    NAMESPACED,
    PAIR,
    READING_NAMES,
    VALUE,
    WEEKDAY,
    WORD,
    bin_name,
)


class NameParts(NamedTuple):
    data: Bytes  # the batch's
    fields: FieldNames
    bins: Bytes


LONGEST_NAME = 5 * MAX_NAME_BYTES
MARKS = {VALUE: "=", WORD: "~", NAMESPACED: "^", PAIR: "~", GAP: " - "} | {
    reading: f"@{READING_NAMES[reading]}=" for reading in (HOUR, WEEKDAY, MONTH, *range(HOST, len(READING_NAMES)))
}
_JOINERS = np.array([MARKS.get(reading, "") for reading in range(len(READING_NAMES))], "S16")[:, None].view(np.uint8)
_WEEKDAYS = np.frombuffer(b"MonTueWedThuFriSatSun", np.uint8).copy()
_MONTHS = np.frombuffer(b"JanFebMarAprMayJunJulAugSepOctNovDec", np.uint8).copy()
_AND = np.frombuffer(b" & ", np.uint8).copy()
_UNDERSCORE = ord("_")
_NO_BINS = np.zeros((0, 0), np.uint8)


@cache
def bin_names_if(bins: bool) -> Bytes:
    """As rows of zero-padded bytes, which take a while to make."""
    return (
        np.array([bin_name(code) for code in range(2 * HALF_OCTAVES)], "S32")[:, None].view(np.uint8)
        if bins
        else _NO_BINS
    )


@inline
def write_name(entries: Table, first: int, index: int, parts: NameParts, names: Bytes, at: int) -> int:
    """Name entry `index` of the record whose entries start at `first`. Returns the name's end."""
    entry = entries[index]
    if entry.reading != BIN and entry.reading != CROSS:  # noqa: SIM109
        return _write_plain(entry, parts, names, at)
    at = _write_plain(entries[first + entry.start], parts, names, at)
    if entry.reading == CROSS:
        return _write_plain(entries[first + entry.length], parts, names, copy_bytes(_AND, 0, len(_AND), names, at))
    return _write_row(parts.bins, entry.length, names, at)


@rare
def _write_plain(entry: np.record, parts: NameParts, names: Bytes, at: int) -> int:
    if entry.reading != BARE:
        at = _write_row(_JOINERS, entry.reading, names, _write_field(parts.fields, entry.field, names, at))
    if entry.reading == GAP:  # its range is added when it is shown
        return _write_field(parts.fields, entry.start, names, at)
    if entry.reading == HOUR:
        return write_integer(names, at, entry.length)
    if entry.reading == WEEKDAY:
        return copy_bytes(_WEEKDAYS, 3 * entry.length, 3, names, at)
    if entry.reading == MONTH:
        return copy_bytes(_MONTHS, 3 * entry.length, 3, names, at)
    if entry.reading == PAIR:
        return _write_pair(parts.data, entry.start, entry.start + entry.length, names, at)
    return copy_bytes(parts.data, entry.start, entry.length, names, at)


@inline
def _write_field(fields: FieldNames, field: int, names: Bytes, at: int) -> int:
    return copy_bytes(fields.text, fields.rows[field].start, fields.rows[field].length, names, at)


@inline
def _write_row(rows: Bytes, row: int, names: Bytes, at: int) -> int:
    for column in range(rows.shape[1]):
        names[at] = rows[row, column]
        at += names[at] != 0
    return at


@inline
def _write_pair(data: Bytes, start: int, end: int, names: Bytes, at: int) -> int:
    """With ASCII's letters in lower case, and one space for what parts the words."""
    for place in range(start, end):
        byte = byte_at(data, place)
        is_in_word = byte >= 0x80 or is_letter(byte) or is_digit(byte) or byte == _UNDERSCORE
        names[at] = byte | 0x20 * is_letter(byte) if is_in_word else SPACE
        at += is_in_word or names[at - 1] != SPACE
    return at - (names[at - 1] == SPACE)
