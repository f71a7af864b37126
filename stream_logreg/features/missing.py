"""The words that stand for no value, in any letter case."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item, low_bytes, low_product, shift_right, word_at
from stream_logreg.native.spans import LOWER_CASE, skip_spaces, trim_end, word_of

ORDINARY, BOOLEAN, NO_NUMBER, SELDOM_A_VALUE, NO_VALUE = range(5)

# None is longer than eight bytes. pandas reads the last two classes as missing; the others may well be categories.
_WORDS = {
    BOOLEAN: b"true,false",
    NO_NUMBER: b"nil,missing,?,-,--,.,\\n,#div/0!,#value!,#num!",
    SELDOM_A_VALUE: b"na,n/a,null,none",
    NO_VALUE: b"#n/a,#n/a n/a,#na,<na>,nan,-nan,1.#ind,-1.#ind,1.#qnan,-1.#qnan",
}
_SLOT_BITS = 8
_NO_BREAK_SPACE = word_of("\N{NO-BREAK SPACE}".encode())


def _table() -> tuple[int, Integers]:
    """A multiplier that gives each word a slot of its own, and the word and class in each slot."""
    classes = {
        word_of(bytes(b | 0x20 for b in word)): kind for kind, text in _WORDS.items() for word in text.split(b",")
    }
    multipliers = (0x61C8864680B583EB * odd % 2**63 for odd in range(1, 1000, 2))
    for multiplier in multipliers:
        slots = {word * multiplier % 2**64 >> 64 - _SLOT_BITS: (word, kind) for word, kind in classes.items()}
        if len(slots) == len(classes):
            break
    return multiplier, np.array([slots.get(slot, (0, ORDINARY)) for slot in range(1 << _SLOT_BITS)]).ravel()


_MULTIPLIER, _SLOTS = _table()


def is_missing_word(text: str) -> bool:
    """For Python, of text that has no spaces round it."""
    words = _WORDS[SELDOM_A_VALUE].split(b",") + _WORDS[NO_VALUE].split(b",")
    return not text or text.lower().encode(errors="replace") in words


@inline
def class_of_word(data: Bytes, start: int, length: int) -> int:
    word = low_bytes(word_at(data, start) | LOWER_CASE, min(length, 8))
    slot = 2 * shift_right(low_product(word, _MULTIPLIER), 64 - _SLOT_BITS)
    return item(_SLOTS, slot + 1) * ((item(_SLOTS, slot) == word) & (length <= 8))


@rare
def is_missing(data: Bytes, start: int, end: int) -> bool:
    """Where a number may be meant."""
    start, end = trimmed(data, start, end, True)
    return start == end or class_of_word(data, start, end - start) >= NO_NUMBER


@rare
def trimmed(data: Bytes, start: int, end: int, even_no_break: bool) -> tuple[int, int]:
    """Without the spaces round it."""
    while True:
        start = skip_spaces(data, start, end)
        end = trim_end(data, start, end)
        if not even_no_break or end - start < 2:
            return start, end
        before, after = (
            (low_bytes(word_at(data, start), 2) == _NO_BREAK_SPACE),
            (low_bytes(word_at(data, end - 2), 2) == _NO_BREAK_SPACE),
        )
        if not (before or after):
            return start, end
        start, end = (start + 2, end) if before else (start, end - 2)
