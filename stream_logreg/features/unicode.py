"""Letter case, accents and words by one fixed version of Unicode, since Python's own changes between releases."""

from functools import cache
from pathlib import Path

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, item, low_bytes, stack_array, word_at
from stream_logreg.native.spans import hash_bytes, skip_spaces, trim_end
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.causes import MAX_NAME_BYTES

TABLES_FILE = Path(__file__).with_suffix(".npz")  # from scripts/unicode_tables.py

# Each character's entry is its lower case, these flags, and its place in the order of accents.
_POINT_BITS = (1 << 21) - 1
IN_WORDS, MARK, INTRICATE = 1 << 21, 1 << 22, 1 << 23  # to fold an intricate one takes more than its lower case
ORDER_SHIFT = 24
LONGEST_EXPANSION = 4

# From Thai to Burmese; Khmer; Japanese kana; and Chinese characters.
UNSPACED = (
    (0xE00, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x323AF),
)

# Traits of all the characters that start with some two bytes. A settled one is in words, and needs no change.
IS_SETTLED, IS_SETTLED_AND_SPACED, IS_UNSPACED = 1, 2, 4

# One array has the characters' entries, and then these parts. Rows are in order, and unused ones are all ones.
TABLED = 0x32400
_TRAITS = TABLED  # for each two bytes
_EXPANSIONS, _EXPANSION_ROWS = _TRAITS + (1 << 16), 1 << 12
_PAIRS, _PAIR_ROWS = _EXPANSIONS + _EXPANSION_ROWS * (1 + LONGEST_EXPANSION), 1 << 10

_MOST_ACCENTS = 30  # that are put in order, so that the work is not quadratic
_SYLLABLES, _SYLLABLE_COUNT, _LEADS, _VOWELS, _TAILS = 0xAC00, 11172, 0x1100, 0x1161, 0x11A7  # of Korean

# Folding makes text three times as long at most. A list's places make a name a little longer than a key can be.
_LONGEST = MAX_NAME_BYTES + 1024
room_to_fold = stack_array(np.uint8, 3 * _LONGEST + PADDING)
_room_for_points = stack_array(np.int32, 2 * _LONGEST)


@cache
def unicode_table() -> Table:
    table = np.full(_PAIRS + 3 * _PAIR_ROWS, 0xFFFFFFFF, np.uint32)
    with np.load(TABLES_FILE) as parts:
        points = np.arange(TABLED, dtype=np.uint32)
        table[:TABLED] = np.repeat(parts["offsets"], np.diff(parts["runs"], append=TABLED)) + points
        for start, rows in ((_EXPANSIONS, parts["expansions"]), (_PAIRS, parts["pairs"])):
            table[start : start + rows.size] = rows.ravel()
    is_settled = table[:0x10000] == points[:0x10000] | IN_WORDS
    is_unspaced = np.zeros_like(is_settled)
    for first, last in UNSPACED:
        is_unspaced[first : last + 1] = True
    traits = {IS_SETTLED: is_settled, IS_SETTLED_AND_SPACED: is_settled & ~is_unspaced, IS_UNSPACED: is_unspaced}
    table[_TRAITS:_EXPANSIONS] = sum(trait * _by_first_bytes(holds) for trait, holds in traits.items())
    return table


def _by_first_bytes(holds: Table) -> Table:
    pairs = np.zeros((256, 256), np.uint32)  # by the second byte, then the first
    pairs[:, 1:0x80] = holds[1:0x80]
    pairs[0x80:0xC0, 0xC2:0xE0] = holds[0x80:0x800].reshape(-1, 64).T
    pairs[0x80:0xC0, 0xE0:0xF0] = holds.reshape(16, 64, 64).all(axis=2).T
    pairs[0x80:0xA0, 0xE0] = 0  # not UTF-8
    return pairs.ravel()


@inline
def entry_of(unicode: Table, point: int) -> int:
    return as_word(item(unicode, point)) if 0 <= point < TABLED else max(point, 0)


@inline
def traits_at(data: Bytes, at: int, unicode: Table) -> int:
    return as_word(item(unicode, _TRAITS + low_bytes(word_at(data, at), 2)))


@inline
def lower_case(entry: int) -> int:
    return entry & _POINT_BITS


@rare
def folded_key(data: Bytes, start: int, end: int, seed: int, unicode: Table) -> int:
    folded = room_to_fold()
    first, stop = fold(data, start, end, unicode, folded)
    return hash_bytes(folded, first, stop - first, seed)


@rare
def fold(data: Bytes, start: int, end: int, unicode: Table, folded: Bytes) -> tuple[int, int]:
    """Write text without case, with its accents composed, and with plain spaces and none round it. Returns its span."""
    at, written = start, 0
    while at < end:
        point, at = read_character(data, at, end)
        entry = entry_of(unicode, point)
        if entry & INTRICATE:
            written = _fold_fully(data, start, end, unicode, folded)
            break
        written = write_character(folded, written, lower_case(entry))
    first = skip_spaces(folded, 0, written)
    return first, trim_end(folded, first, written)


@rare
def _fold_fully(data: Bytes, at: int, end: int, unicode: Table, folded: Bytes) -> int:
    points, count, written = _room_for_points(), 0, 0
    while at < end:
        point, at = read_character(data, at, end)
        row = _find(unicode, _EXPANSIONS, _EXPANSION_ROWS, 1 + LONGEST_EXPANSION, point, -1)
        for place in range(1, 1 + LONGEST_EXPANSION if row else 2):
            part = as_word(unicode[row + place]) if row else lower_case(entry_of(unicode, point))
            if part or not row:
                count = _add_in_order(points, count, part, unicode)
    for place in range(_compose(points, count, unicode)):
        written = write_character(folded, written, points[place])
    return written


@inline
def _add_in_order(points: Table, count: int, point: int, unicode: Table) -> int:
    at, order = count, entry_of(unicode, point) >> ORDER_SHIFT
    while at > max(count - _MOST_ACCENTS, 0) and 0 < order < entry_of(unicode, points[at - 1]) >> ORDER_SHIFT:
        points[at], at = points[at - 1], at - 1
    points[at] = point
    return count + 1


@inline
def _compose(points: Table, count: int, unicode: Table) -> int:
    """Join each accent to its letter, unless another of its order comes between. Returns how many points are left."""
    kept, letter, last_order = 0, -1, 0
    for at in range(count):
        point = as_word(points[at])
        order, both = entry_of(unicode, point) >> ORDER_SHIFT, 0
        if letter >= 0 and (letter == kept - 1 or last_order < order):
            both = _composed(points[letter], point, unicode)
        if both:
            points[letter] = both
        else:
            points[kept], kept, letter, last_order = point, kept + 1, letter if order else kept, order
    return kept


@inline
def _composed(first: int, second: int, unicode: Table) -> int:
    """0 if they make no one character."""
    if 0 <= first - _LEADS < 19 and 0 <= second - _VOWELS < 21:
        return _SYLLABLES + ((first - _LEADS) * 21 + second - _VOWELS) * 28
    if 0 <= first - _SYLLABLES < _SYLLABLE_COUNT and (first - _SYLLABLES) % 28 == 0 and 0 < second - _TAILS < 28:
        return first + second - _TAILS
    row = _find(unicode, _PAIRS, _PAIR_ROWS, 3, first, second) if entry_of(unicode, second) & INTRICATE else 0
    return as_word(unicode[row + 2]) if row else 0


@rare
def _find(unicode: Table, start: int, rows: int, width: int, first: int, second: int) -> int:
    """Where the row is that starts with `first` and, unless it is negative, `second`. 0 if there is none."""
    low, high = 0, rows
    while low < high:
        middle = (low + high) // 2
        at = start + middle * width
        gap = as_word(unicode[at]) - first or (as_word(unicode[at + 1]) - second) * (second >= 0)
        if not gap:
            return at
        low, high = (middle + 1, high) if gap < 0 else (low, middle)
    return 0
