"""A flat dict's cells, read off the dict itself. Writing it as JSON and scanning that takes longer than scoring it."""

import numpy as np

from stream_logreg.api.one_record.objects import (
    DICT,
    FALSE,
    FLOAT,
    INT,
    NONE,
    NUMPY_FLOAT,
    STR,
    TRUE,
    byte_in_memory,
    float_of,
    integer_of,
    next_item,
    text_of,
    type_of,
)
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.spans import write_integer
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.chunk import Bytes, Integers, Table
from stream_logreg.records.fields import IGNORED, NUMBER, UNKNOWN_FIELD, FieldArrays, find_field

NOT_FLAT = -1
CURSOR_WORDS = 4  # the dict's position, key and value, and one for a length or an overflow

_TRUE, _FALSE = (np.frombuffer(word, np.uint8).copy() for word in (b"true", b"false"))


@inline
def scan_flat(
    record: int, known: Integers, cursor: Integers, fields: FieldArrays, data: Bytes, most_bytes: int, cells: Table
) -> tuple[int, int]:
    """How many cells the JSON scanner would give, and their text's end. NOT_FLAT leaves the record to that scanner.

    `cells` still has the last record's, whose fields are the guess for this one's.
    """
    if type_of(record) != known[DICT]:
        return NOT_FLAT, 0
    used = top = cursor[0] = 0
    spare = cursor[3:]
    while next_item(record, cursor):
        key, value = cursor[1], cursor[2]
        if type_of(key) != known[STR] or used == len(cells) or top > most_bytes:
            return NOT_FLAT, 0
        name = text_of(key, spare)
        if not name or top + spare[0] > most_bytes:
            return NOT_FLAT, 0
        field = cells[used].field
        if not _is_named(fields, field, name, spare[0]):
            field = _look_up(fields, name, spare[0], data, top)
        if field < 0:
            return NOT_FLAT, 0

        use = fields[0][field].use
        needs_text = use != NUMBER and use != IGNORED and use != UNKNOWN_FIELD
        cell_type, number, end = _read_value(value, needs_text, known, spare, data, top, most_bytes)
        if cell_type == NOT_FLAT:
            return NOT_FLAT, 0
        if cell_type == NUMERAL or end > top:
            used, top = put_cell(cells, used, field, cell_type, top, end, number), end
    return (used, top) if top <= most_bytes else (NOT_FLAT, 0)


@inline
def _read_value(
    value: int, needs_text: bool, known: Integers, spare: Integers, data: Bytes, top: int, most_bytes: int
) -> tuple[int, float, int]:
    """Its type of cell or NOT_FLAT, its number, and the end of its text. An empty string stands for no value."""
    kind = type_of(value)
    if kind == known[FLOAT] or kind == known[NUMPY_FLOAT]:
        number = float_of(value)
        return STRING if np.isnan(number) else NOT_FLAT if needs_text or np.isinf(number) else NUMERAL, number, top
    if kind == known[INT]:
        spare[0] = 0
        whole = integer_of(value, spare)
        if not spare[0] and not (needs_text and whole < 0):
            return NUMERAL, float(whole), write_integer(data, top, whole) if needs_text else top
    elif kind == known[STR]:
        text = text_of(value, spare)
        if text and top + spare[0] <= most_bytes:
            return STRING, 1.0, copy_text(text, spare[0], data, top)
    elif value == known[TRUE] or value == known[FALSE]:
        return STRING, 1.0, _spell(value == known[TRUE], data, top)
    return STRING if value == known[NONE] else NOT_FLAT, 1.0, top


@inline
def _is_named(fields: FieldArrays, field: int, name: int, length: int) -> bool:
    row = fields[0][field]
    if row.name_length != length or not length:
        return False
    for at in range(length):  # noqa: SIM110
        if fields[1][row.name_start + at] != byte_in_memory(name + at):
            return False
    return True


@rare
def _look_up(fields: FieldArrays, name: int, length: int, data: Bytes, top: int) -> int:
    """-1 for a new field."""
    copy_text(name, length, data, top)
    return find_field(fields, data, top, length, 0, 0)


@inline
def copy_text(text: int, length: int, data: Bytes, top: int) -> int:
    for at in range(length):
        data[top + at] = byte_in_memory(text + at)
    return top + length


@rare
def _spell(truth: bool, data: Bytes, top: int) -> int:
    for byte in _TRUE if truth else _FALSE:
        data[top], top = byte, top + 1
    return top
