"""From a JSON key or list index to its field, such as `user.plan` or `v[2]`.

Records mostly repeat one key order, so each field remembers which came next, and the guess costs one comparison.
Keys in another order are found by a hint, which is checked in the same way.
A Path is a field and, for a name that found no room in the field table, that name's span in the data; its field is
then the nearest ancestor that has a row.
"""

import numpy as np

from stream_logreg.formats.json.strings import read_string
from stream_logreg.native.blocks import BLOCK, shared_start
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, item, low_bytes, low_product, shift_right, word_at
from stream_logreg.native.spans import QUOTE, copy_bytes, find, peek, skip_spaces, write_integer
from stream_logreg.records.causes import BROKEN, LONG_NAME
from stream_logreg.records.chunk import Bytes
from stream_logreg.records.fields import HINT_BITS, HINTS_START, LONGEST_LEAD, ROOT, FieldArrays, meet_field
from stream_logreg.records.limits import MAX_NAME_BYTES

Path = tuple[int, int, int]  # field, loose start, loose length

_DOT, _OPEN, _CLOSE, _COLON = b".[]:"
_SPREAD = 0x61C8864680B583EB  # from the golden ratio


@inline
def key_path(
    data: Bytes, opening: int, end: int, top: int, fields: FieldArrays, parent: Path, previous: int
) -> tuple[Path, int]:
    """The path of the key at `opening`, and what follows its colon, or minus a cause."""
    for field in (first_guess(fields, parent[0], previous), hinted_field(data, opening, end, fields, parent[0])):
        row = item(fields[0], field)
        if not parent[2] and has_lead(data, opening, row, parent[0]) and opening + row.lead_length < end:
            return (field, 0, 0), opening + row.lead_length
    return _look_up_key(data, opening, end, top, fields, parent, previous)


@inline
def first_guess(fields: FieldArrays, parent: int, previous: int) -> int:
    return as_word(item(fields[0], previous).next if previous else item(fields[0], parent).first_child)


@inline
def hinted_field(data: Bytes, opening: int, end: int, fields: FieldArrays, parent: int) -> int:
    return as_word(item(fields[2], _hint_slot(data, opening, end, parent)))


@inline
def has_lead(data: Bytes, opening: int, row: np.record, parent: int) -> bool:
    """Whether a field's key and colon were last written just as they are at `opening`."""
    shared = shared_start(data, opening, row.lead, 0)
    if row.lead_length > shared:
        return (
            shared == BLOCK
            and row.lead_length <= BLOCK + shared_start(data, opening + BLOCK, row.lead, BLOCK)
            and row.parent == parent
        )
    return row.lead_length > 0 and row.parent == parent


@inline
def _hint_slot(data: Bytes, opening: int, end: int, parent: int) -> int:
    """By the key's first and last eight bytes. Keys that share a hint are still found, only more slowly."""
    length = max(find(data, opening + 1, end, QUOTE) - opening, 0)
    head = low_bytes(word_at(data, opening), min(length, 8)) ^ parent
    if length > 8:
        head = low_product(head, _SPREAD) ^ word_at(data, opening + length - 8)
    return HINTS_START + shift_right(low_product(head, _SPREAD), 64 - HINT_BITS)


@inline
def item_path(data: Bytes, index: int, top: int, fields: FieldArrays, parent: Path, previous: int) -> Path:
    guess = 0 if parent[2] else first_guess(fields, parent[0], previous)
    if guess and fields[0][guess].parent == parent[0] and fields[0][guess].lead_length == -1 - index:
        return guess, 0, 0
    return _look_up_item(data, index, top, fields, parent, previous)


@rare
def _look_up_key(
    data: Bytes, opening: int, end: int, top: int, fields: FieldArrays, parent: Path, previous: int
) -> tuple[Path, int]:
    leaf = _write_name(data, top, fields, parent)
    if parent[0] != ROOT or parent[2]:
        data[leaf] = _DOT
        leaf += 1
    start, stop, after = read_string(data, opening, end, leaf)
    if after < 0 or leaf - top + stop - start > MAX_NAME_BYTES:
        return parent, after if after < 0 else -LONG_NAME
    name_end = copy_bytes(data, start, stop - start, data, leaf)
    colon = skip_spaces(data, after, end)
    if peek(data, colon, end) != _COLON:
        return parent, -BROKEN
    after = skip_spaces(data, colon + 1, end)
    length = after - opening if after - opening <= LONGEST_LEAD else 0
    path = _enter(data, top, name_end, fields, parent, previous, length)
    if not parent[2] and not path[2]:
        copy_bytes(data, opening, length, fields[0][path[0]].lead, 0)
        fields[2][_hint_slot(data, opening, end, parent[0])] = path[0]
    return path, after


@rare
def _look_up_item(data: Bytes, index: int, top: int, fields: FieldArrays, parent: Path, previous: int) -> Path:
    at = _write_name(data, top, fields, parent)
    data[at] = _OPEN
    at = write_integer(data, at + 1, index)
    data[at] = _CLOSE
    return _enter(data, top, at + 1, fields, parent, previous, -1 - index)


@rare
def _write_name(data: Bytes, top: int, fields: FieldArrays, path: Path) -> int:
    if path[2]:
        return copy_bytes(data, path[1], path[2], data, top)
    row = fields[0][path[0]]
    return copy_bytes(fields[1], row.name_start, row.name_length, data, top)


@rare
def _enter(data: Bytes, start: int, end: int, fields: FieldArrays, parent: Path, previous: int, lead: int) -> Path:
    field = meet_field(fields, data, start, end - start)
    if field < 0:
        return parent[0], start, max(end - start, 1)
    rows = fields[0]
    if not parent[2]:
        rows[field].parent, rows[field].lead_length = parent[0], lead
        if previous:
            rows[previous].next = field
        else:
            rows[parent[0]].first_child = field
    return field, 0, 0
