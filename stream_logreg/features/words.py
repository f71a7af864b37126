"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

import numpy as np

from stream_logreg.features.entries import Output, keep_once, put_entry
from stream_logreg.features.fields import VERBATIM
from stream_logreg.features.unicode import IN_WORDS, INTRICATE, MARK, SETTLED, entry_of, folded_key, lower_case
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.blocks import BLOCK, below_mask, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, item, low_bytes, trailing_zeros, word_at
from stream_logreg.native.spans import hash_bytes
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.batch import INDICATOR, WORD
from stream_logreg.records.causes import MAX_NAME_BYTES

_A, _Z = b"az"


@rare
def put_words(
    data: Bytes, at: int, end: int, binding: np.record, unicode: Table, out: Output, used: int, top: int
) -> tuple[int, int]:
    """Add the words of a span, until the record is full. Returns the end of the entries, and the new top."""
    seed, folds = binding.key + WORD, binding.spelling != VERBATIM
    while at < end and used < out.limit:
        start, stop = at, _end_of_plain_word(data, at, end, unicode)
        if stop == end or (byte_at(data, stop) < 0x80 and not item(unicode, byte_at(data, stop)) & IN_WORDS):
            key, at = hash_bytes(data, start, stop - start, seed), stop + 1
        else:
            start, (key, stop, at) = top, _lower_word(data, at, end, top, seed, folds, unicode)
        if stop > start:
            put_entry(out.entries, used, key, 1.0, INDICATOR, WORD, binding.field, start, stop - start)
            used, top = keep_once(out, used), max(top, stop)
    return used, top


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
            written, flags = write_character(data, written, lower_case(entry)), flags | entry
            kept = at if at - start <= MAX_NAME_BYTES else kept
    if folds and flags & INTRICATE:
        return folded_key(data, start, kept, seed, unicode), written, at
    return hash_bytes(data, top, written - top, seed), written, at
