"""Where each item of a JSON list starts and ends. Whether an item is a good record is for the JSON scanner to say."""

from stream_logreg.formats.format import Frames
from stream_logreg.formats.framing import count_of, framed
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import Bytes, Integers
from stream_logreg.native.blocks import BLOCK, equal_mask
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import byte_at, trailing_zeros
from stream_logreg.native.spans import NEWLINE, QUOTE, is_space, skip_spaces

NOT_A_LIST, TOO_MANY = -1, -2

_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST, _COMMA, _BACKSLASH = b"{}[],\\"


def _frame(data: Bytes, size: int, final: bool) -> Frames:
    return framed(lambda found: _frame_items(data, size, found), size)


class JsonItems(JsonLines):
    """A file that is a list of records, or records that each take several lines."""

    frame = staticmethod(_frame)
    between_records = b" \t\r\n,[]"


@kernel
def _frame_items(data: Bytes, size: int, found: Integers) -> tuple[int, int, int]:
    """The closing bracket is left unread, so a list that is written again with more items is just a longer file."""
    count = at = used = line = 0
    while at < size and count < found.shape[1]:
        byte = byte_at(data, at)
        if is_space(byte) or byte in (_COMMA, _OPEN_LIST, _CLOSE_LIST):
            at += 1
            continue
        end = _item_end(data, at, size, byte == _OPEN_OBJECT)
        if end >= size:
            break
        line += count_of(data, used, at, NEWLINE)
        used = max(end + (byte == _OPEN_OBJECT), at + 1)
        found[0, count], found[1, count], found[2, count] = at, used, line
        count, line, at = count + 1, line + count_of(data, at, used, NEWLINE), used
    return count, used, line


@kernel
def split_list(data: Bytes, opening: int, end: int, starts: Integers, ends: Integers) -> int:
    """Fill in the items of the list whose bracket is at `opening`. Returns their count, NOT_A_LIST or TOO_MANY."""
    count, at = 0, skip_spaces(data, opening + 1, end)
    if at < end and byte_at(data, at) != _CLOSE_LIST:
        while True:
            if count == len(starts):
                return TOO_MANY
            starts[count] = at
            at = ends[count] = _item_end(data, at, end, False)
            count += 1
            if at == end or byte_at(data, at) != _COMMA:
                break
            at += 1
    closed = at < end and byte_at(data, at) == _CLOSE_LIST
    return count if closed and skip_spaces(data, at + 1, end) == end else NOT_A_LIST


@inline
def _item_end(data: Bytes, at: int, end: int, is_object: bool) -> int:
    """The comma or bracket that follows an item or, if it `is_object`, its closing brace. Or else `end`."""
    depth, in_string = 0, False
    while at < end:
        if depth:
            # Commas don't matter here, so leap to the next bracket or escape, counting the quotes on the way.
            leap = trailing_zeros(_brackets_and_escapes(data, at) | 1 << BLOCK)
            in_string ^= _has_odd_bits(equal_mask(data, at, QUOTE) & (1 << leap) - 1)
            at += leap
            if leap == BLOCK or at >= end:
                continue
        byte = byte_at(data, at)
        if byte == QUOTE:
            in_string = not in_string
        elif in_string:
            at += byte == _BACKSLASH
        elif byte | 0x20 == _OPEN_OBJECT:  # a brace or a bracket
            depth += 1
        elif byte | 0x20 == _CLOSE_OBJECT and depth > is_object:
            depth -= 1
        elif byte | 0x20 == _CLOSE_OBJECT or byte == _COMMA:
            return at
        at += 1
    return end


@inline
def _brackets_and_escapes(data: Bytes, at: int) -> int:
    braces = equal_mask(data, at, _OPEN_OBJECT) | equal_mask(data, at, _CLOSE_OBJECT)
    brackets = equal_mask(data, at, _OPEN_LIST) | equal_mask(data, at, _CLOSE_LIST)
    return braces | brackets | equal_mask(data, at, _BACKSLASH)


@inline
def _has_odd_bits(mask: int) -> bool:
    for shift in (16, 8, 4, 2, 1):
        mask ^= mask >> shift
    return mask & 1 == 1
