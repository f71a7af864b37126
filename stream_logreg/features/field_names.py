"""What a field is called, and what that says of its values."""

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, low_bytes, word_at
from stream_logreg.native.spans import LOWER_CASE, is_digit, is_letter, peek, word_of
from stream_logreg.records.names import NameArrays

_I, _D, _S = b"ids"
_OPEN, _CLOSE, _DOT = b"[]."
_TIME_WORDS = tuple(map(word_of, b"ts at dt on utc day when created updated modified".split()))
_TIME_PARTS = tuple(map(word_of, b"time date stam epoc".split()))


@rare
def write_field_name(names: NameArrays, name: int, drops_places: bool, text: Bytes) -> int:
    """`items[2].sku` may become `items[].sku`. Returns its length."""
    start = as_word(names.rows[name].start)
    at, end, length = start, start + names.rows[name].length, 0
    while at < end:
        text[length], after = names.text[at], at + 1
        while drops_places and text[length] == _OPEN and is_digit(peek(names.text, after, end)):
            after += 1
        is_place = peek(names.text, after, end) == _CLOSE and peek(names.text, after + 1, end) == _DOT
        at, length = after if is_place else at + 1, length + 1
    return length


@inline
def names_id(text: Bytes, end: int) -> bool:
    """Whether a name ends in the word `id` or `ids`, as `user_id` and `userId` do and `paid` does not."""
    at = end - 2 - (end > 0 and text[end - 1] | 0x20 == _S)
    if at < 0 or text[at] | 0x20 != _I or text[at + 1] | 0x20 != _D:
        return False
    before = as_word(text[at - 1]) if at else 0
    return text[at] != _I if is_digit(before) or _is_lower(before) else not (is_letter(before) or before >= 0x80)


@rare
def names_time(text: Bytes, end: int) -> bool:
    """As `ts_ms`, `createdAt` and `eventtime` do. It is only believed of a number whose size agrees."""
    start = 0
    for at in range(end + 1):
        if at + 4 <= end and low_bytes(word_at(text, at) | LOWER_CASE, 4) in _TIME_PARTS:
            return True
        byte = peek(text, at, end)
        if not is_letter(byte) or (at and _is_lower(text[at - 1]) and not _is_lower(byte)):
            if at - start <= 8 and low_bytes(word_at(text, start) | LOWER_CASE, at - start) in _TIME_WORDS:
                return True
            start = at + (not is_letter(byte))
    return False


@inline
def _is_lower(byte: int) -> bool:
    return 97 <= byte <= 122
