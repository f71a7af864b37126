"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

import numpy as np

from stream_logreg.features.bindings import Context
from stream_logreg.features.entries import Output, keep_once, put_entry
from stream_logreg.features.fields import VERBATIM
from stream_logreg.features.unicode import IN_WORDS, INTRICATE, MARK, SETTLED, entry_of, folded_key, lower_case
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.blocks import BLOCK, below_mask, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, item, low_bytes, trailing_zeros, word_at
from stream_logreg.native.spans import hash_bytes, mix
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.records.readings import PAIR, WORD

_A, _Z = b"az"
_DOTTED_I = 0x130  # as `i` it would have another word's name
_LONGEST_PAIR = 200  # bytes
# From Thai to Burmese; Khmer; Japanese kana; and Chinese characters.
_UNSPACED = (
    (0xE00, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x323AF),
)


@rare
def put_words(
    data: Bytes, at: int, end: int, binding: np.record, context: Context, out: Output, used: int, top: int
) -> tuple[int, int]:
    """Add the words of a span, until the record is full. Returns the end of the entries, and the new top.

    Unless the model is plain, neighbours also make pairs, and in a script without spaces each character is a word.
    """
    seed, folds, unicode, derives = (
        binding.key + WORD if binding.spelling == VERBATIM else mix(binding.key, WORD),  # far from a category's seed
        binding.spelling != VERBATIM,
        context.unicode,
        context.rules[0].derives,
    )
    piece_end = at if derives and count_unspaced(data, at, end, 1) else end
    last_key = last_at = -1
    while at < end and used < out.limit:
        if at >= piece_end:
            piece_end = _end_of_piece(data, at, end, unicode)
        first = start = at
        stop = _end_of_plain_word(data, at, piece_end, unicode)
        if stop == piece_end or (byte_at(data, stop) < 0x80 and not item(unicode, byte_at(data, stop)) & IN_WORDS):
            key, at = hash_bytes(data, start, stop - start, seed), min(stop + 1, piece_end)
        else:
            start, (key, stop, at) = top, _lower_word(data, at, piece_end, top, seed, folds, unicode)
        if stop > start:
            put_entry(out.entries, used, key, 1.0, INDICATOR, WORD, binding.field, start, stop - start)
            used, top = keep_once(out, used), max(top, stop)
            if derives and last_at >= 0 and at - last_at <= _LONGEST_PAIR and used < out.limit:
                pair = mix(mix(last_key, PAIR), key)
                put_entry(out.entries, used, pair, 1.0, INDICATOR, PAIR, binding.field, last_at, at - last_at)
                used = keep_once(out, used)
            last_key, last_at = key, first
    return used, top


@rare
def count_unspaced(data: Bytes, at: int, end: int, most: int) -> int:
    """The characters of scripts that have no spaces, up to `most`."""
    count = 0
    while at < end and count < most:
        skipped = trailing_zeros(outside_mask(data, at, 0, 0xDF) | 1 << BLOCK)
        if skipped:
            at += skipped
        else:
            point, at = read_character(data, at, end)
            count += _is_unspaced(point)
    return count


@rare
def _end_of_piece(data: Bytes, start: int, end: int, unicode: Table) -> int:
    """A piece is one such character with its marks, or all that comes before the next."""
    point, at = read_character(data, start, end)
    is_single = _is_unspaced(point)
    while at < end:
        point, after = read_character(data, at, end)
        if not entry_of(unicode, point) & MARK and (is_single or _is_unspaced(point)):
            break
        at = after
    return at


@inline
def _is_unspaced(point: int) -> bool:
    found = False
    for first, last in _UNSPACED:
        found |= first <= point <= last
    return found


@inline
def _end_of_plain_word(data: Bytes, at: int, end: int, unicode: Table) -> int:
    """Where the letters that need no change end. Those are used where they lie."""
    stop = at + trailing_zeros(outside_mask(data, at, _A, _Z) | 1 << BLOCK)
    if stop < end and item(unicode, SETTLED + low_bytes(word_at(data, stop), 2)):
        stop = _end_of_settled(data, stop, unicode)
    return min(stop, end)


@inline
def _end_of_settled(data: Bytes, at: int, unicode: Table) -> int:
    """Where the characters that need no change end or, if they fill the block, `at`."""
    starts = below_mask(data, at, 0xC0) ^ (1 << BLOCK) - 1
    while starts:
        start = at + trailing_zeros(starts)
        if not item(unicode, SETTLED + low_bytes(word_at(data, start), 2)):
            return start
        starts &= starts - 1
    return at


@rare
def _lower_word(
    data: Bytes, start: int, end: int, top: int, seed: int, folds: bool, unicode: Table
) -> tuple[int, int, int]:
    """Write the word at `start`, which may be empty, at `top`. Returns its key, where it ends, and where to go on."""
    at, kept, written, flags = start, start, top, 0
    while at < end:
        point, at = read_character(data, at, end)
        entry = entry_of(unicode, point)
        if not entry & (IN_WORDS | MARK * (folds and written > top)):
            break
        if written - top < MAX_NAME_BYTES:
            written, flags = (
                write_character(data, written, point if folds and point == _DOTTED_I else lower_case(entry)),
                flags | entry,
            )
            kept = at if at - start <= MAX_NAME_BYTES else kept
    if folds and flags & INTRICATE:
        return folded_key(data, start, kept, seed, unicode), written, at
    return hash_bytes(data, top, written - top, seed), written, at
