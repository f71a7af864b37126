"""From a JSON key or list index to its name, such as `user.plan` or `v[2]`.

Records mostly repeat one key order, so each name remembers which came next, and the guess costs one comparison.
Keys in another order are found by a hint, which is checked in the same way.
"""

import numpy as np

from stream_logreg.formats.json.strings import read_string
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, shared_start
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, item, low_bytes, low_product, shift_right, word_at
from stream_logreg.native.spans import QUOTE, copy_bytes, find, peek, skip_spaces, write_integer
from stream_logreg.records.causes import BROKEN, LONG_NAME, MAX_NAME_BYTES, NO_ROOM_FOR_NAMES
from stream_logreg.records.names import HINT_BITS, LONGEST_LEAD, ROOT, NameArrays, meet_name

_DOT, _OPEN, _CLOSE, _COLON = b".[]:"
_SPREAD = 0x61C8864680B583EB  # from the golden ratio


@inline
def key_path(
    data: Bytes, opening: int, end: int, top: int, names: NameArrays, parent: int, previous: int
) -> tuple[int, int]:
    """The name of the key at `opening`, and what follows its colon, or minus a cause."""
    name = first_guess(names, parent, previous)
    if not has_lead(data, opening, item(names.rows, name), parent):
        name = hinted_name(data, opening, end, names, parent)
    row = item(names.rows, name)
    if has_lead(data, opening, row, parent) and opening + row.lead_length < end:
        return name, opening + row.lead_length
    return _look_up_key(data, opening, end, top, names, parent, previous)


@inline
def first_guess(names: NameArrays, parent: int, previous: int) -> int:
    return as_word(item(names.rows, previous).next if previous else item(names.rows, parent).first_child)


@inline
def hinted_name(data: Bytes, opening: int, end: int, names: NameArrays, parent: int) -> int:
    return as_word(item(names.slots, _hint_slot(data, opening, end, parent)))


@inline
def has_lead(data: Bytes, opening: int, row: np.record, parent: int) -> bool:
    """Whether a name's key and colon were last written just as they are at `opening`."""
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
    return shift_right(low_product(head, _SPREAD), 64 - HINT_BITS)


@inline
def item_path(data: Bytes, index: int, top: int, names: NameArrays, parent: int, previous: int) -> int:
    """The name of a place in a list, or -1 if there is no room for it."""
    guess = first_guess(names, parent, previous)
    if guess and names.rows[guess].parent == parent and names.rows[guess].lead_length == -1 - index:
        return guess
    return _look_up_item(data, index, top, names, parent, previous)


@rare
def _look_up_key(
    data: Bytes, opening: int, end: int, top: int, names: NameArrays, parent: int, previous: int
) -> tuple[int, int]:
    leaf = copy_bytes(names.text, names.rows[parent].start, names.rows[parent].length, data, top)
    if parent != ROOT:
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
    name = _enter(data, top, name_end, names, parent, previous, length)
    if name < 0:
        return parent, -NO_ROOM_FOR_NAMES
    copy_bytes(data, opening, length, names.rows[name].lead, 0)
    names.slots[_hint_slot(data, opening, end, parent)] = name
    return name, after


@rare
def _look_up_item(data: Bytes, index: int, top: int, names: NameArrays, parent: int, previous: int) -> int:
    at = copy_bytes(names.text, names.rows[parent].start, names.rows[parent].length, data, top)
    data[at] = _OPEN
    at = write_integer(data, at + 1, index)
    data[at] = _CLOSE
    return _enter(data, top, at + 1, names, parent, previous, -1 - index)


@rare
def _enter(data: Bytes, start: int, end: int, names: NameArrays, parent: int, previous: int, lead: int) -> int:
    name, rows = meet_name(names, data, start, end - start), names.rows
    if name >= 0:
        rows[name].parent, rows[name].lead_length = parent, lead
        if previous:
            rows[previous].next = name
        else:
            rows[parent].first_child = name
    return name
