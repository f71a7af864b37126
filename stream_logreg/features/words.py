"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

import numpy as np

from stream_logreg.features.bindings import Context
from stream_logreg.features.entries import Output, keep_once, put_entry
from stream_logreg.features.fields import VERBATIM
from stream_logreg.features.unicode import (
    IN_WORDS,
    INTRICATE,
    IS_SETTLED,
    IS_SETTLED_AND_SPACED,
    IS_UNSPACED,
    MARK,
    UNSPACED,
    entry_of,
    folded_key,
    lower_case,
    traits_at,
)
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.blocks import BLOCK, below_mask, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, item, trailing_zeros
from stream_logreg.native.spans import SPACE, hash_bytes, mix
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.records.readings import PAIR, WORD

_A, _Z = b"az"
_DOTTED_I = 0x130  # as `i` it would have another word's name
_LONGEST_PAIR = 200  # bytes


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
    wanted = IS_SETTLED_AND_SPACED if derives else IS_SETTLED
    last_key = last_at = piece_end = -1
    while at < end and used < out.limit:
        first = start = at
        stop = min(at + trailing_zeros(outside_mask(data, at, _A, _Z) | 1 << BLOCK), end)
        if stop == end or byte_at(data, stop) == SPACE:  # as most words of English do
            at = min(stop + 1, end)
        elif derives and traits_at(data, at, unicode) & IS_UNSPACED:
            stop, at = _plain_character(data, at, end, unicode)
        else:
            stop, at = _plain_word(data, at, stop, end, wanted, unicode)
        if at > first:
            key = hash_bytes(data, start, stop - start, seed)
        else:
            if at >= piece_end:
                has_pieces = derives and count_unspaced(data, at, end, 1)
                piece_end = _end_of_piece(data, at, end, unicode) if has_pieces else end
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
    for first, last in UNSPACED:
        found |= first <= point <= last
    return found


# A plain word needs no change, and so is used where it lies. These two give its end, and where to go on, which is `at`
# if it is not plain.


@inline
def _plain_word(data: Bytes, at: int, stop: int, end: int, wanted: int, unicode: Table) -> tuple[int, int]:
    """It is known to be plain as far as `stop`."""
    if traits_at(data, stop, unicode) & wanted:
        stop = _end_of_run(data, stop, wanted, unicode)
    if stop >= end:
        return end, end
    if byte_at(data, stop) < 0x80:
        return stop, at if item(unicode, byte_at(data, stop)) & IN_WORDS else stop + 1
    is_before_character = wanted != IS_SETTLED and traits_at(data, stop, unicode) & IS_UNSPACED
    return stop, stop if is_before_character and not _is_mark(data, stop, end, unicode) else at


@inline
def _plain_character(data: Bytes, at: int, end: int, unicode: Table) -> tuple[int, int]:
    """Of a script without spaces."""
    point, stop = read_character(data, at, end)
    is_plain = entry_of(unicode, point) == point | IN_WORDS and not _is_mark(data, stop, end, unicode)
    return stop, stop if is_plain else at


@inline
def _is_mark(data: Bytes, at: int, end: int, unicode: Table) -> bool:
    if (at >= end) | (byte_at(data, at) < 0x80) | (traits_at(data, at, unicode) & IS_SETTLED != 0):
        return False
    return entry_of(unicode, read_character(data, at, end)[0]) & MARK != 0


@inline
def _end_of_run(data: Bytes, at: int, wanted: int, unicode: Table) -> int:
    """Where the characters with that trait end or, if they fill the block, `at`."""
    starts = below_mask(data, at, 0xC0) ^ (1 << BLOCK) - 1
    while starts:
        start = at + trailing_zeros(starts)
        if not traits_at(data, start, unicode) & wanted:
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
