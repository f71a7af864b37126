"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

from functools import cache

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once, put_entry
from stream_logreg.native.blocks import BLOCK, below_mask, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, byte_at, item, low_bytes, trailing_zeros, word_at
from stream_logreg.native.spans import hash_bytes
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.batch import INDICATOR, WORD
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.limits import MAX_NAME_BYTES

_A, _Z = b"az"
_TABLED = 0x20000
_LAST_IDEOGRAPH = 0x323AF  # all that lies between the two is ideographs


@cache
def letter_table() -> Table:
    """For each code point, its lower case if it is part of a word, and otherwise 0.

    Then, for each pair of bytes, whether every character that starts with them is in words and is its own lower case.
    """
    characters = np.arange(_TABLED, dtype=np.uint32).view("U1")
    letters = np.zeros(_TABLED, np.uint32)
    in_words = np.strings.isalnum(characters) | (characters == "_")
    letters[in_words] = np.flatnonzero(in_words)
    cased = np.strings.isupper(characters) | np.strings.istitle(characters)
    letters[in_words & cased] = np.strings.lower(characters[in_words & cased]).astype("U1").view(np.uint32)
    return np.concatenate([letters, _settled_pairs(letters == np.arange(_TABLED))])


def _settled_pairs(settled: Table) -> Table:
    pairs = np.zeros((256, 256), np.uint32)  # by the second byte, then the first
    pairs[:, 1:0x80] = settled[1:0x80]
    pairs[0x80:0xC0, 0xC2:0xE0] = settled[0x80:0x800].reshape(-1, 64).T
    pairs[0x80:0xC0, 0xE0:0xF0] = settled[:0x10000].reshape(16, 64, 64).all(axis=2).T
    pairs[0x80:0xA0, 0xE0] = 0  # not UTF-8
    return pairs.ravel()


@rare
def put_words(
    data: Bytes,
    top: int,
    cell: np.record,
    field_key: int,
    letters: Table,
    entries: Table,
    used: int,
    limit: int,
    keys: KeySet,
) -> tuple[int, int, bool]:
    """Add a cell's words, up to `limit` entries. Returns their end, the new top, and whether any came twice."""
    at, end = as_word(cell.start), as_word(cell.start + cell.length)
    repeats = False
    while at < end and used < limit:
        start, stop, at = _next_word(data, at, end, top, letters)
        if stop > start:
            key = hash_bytes(data, start, stop - start, field_key + WORD)
            put_entry(entries, used, key, 1.0, INDICATOR, WORD, cell.field, start, stop - start)
            kept = keep_once(entries, used, keys)
            used, top, repeats = kept, max(top, stop), repeats | (kept == used)
    return used, top, repeats


@inline
def _next_word(data: Bytes, at: int, end: int, top: int, letters: Table) -> tuple[int, int, int]:
    """The span of the word at `at`, which may be empty, and where to go on. Lower case is used where it lies."""
    stop = at + trailing_zeros(outside_mask(data, at, _A, _Z) | 1 << BLOCK)
    if stop < end and item(letters, _TABLED + low_bytes(word_at(data, stop), 2)):
        stop = _end_of_settled(data, stop, letters)
    if stop >= end:
        return at, end, end
    if byte_at(data, stop) < 0x80 and not item(letters, byte_at(data, stop)):
        return at, stop, stop + 1
    return _lower_word(data, at, end, top, letters)


@inline
def _end_of_settled(data: Bytes, at: int, letters: Table) -> int:
    """Where the characters that need no change end or, if they fill the block, `at`."""
    starts = below_mask(data, at, 0xC0) ^ (1 << BLOCK) - 1
    while starts:
        start = at + trailing_zeros(starts)
        if not item(letters, _TABLED + low_bytes(word_at(data, start), 2)):
            return start
        starts &= starts - 1
    return at


@rare
def _lower_word(data: Bytes, at: int, end: int, top: int, letters: Table) -> tuple[int, int, int]:
    written = top
    while at < end:
        point, at = read_character(data, at, end)
        letter = as_word(letters[point]) if point < _TABLED else point if point <= _LAST_IDEOGRAPH else 0
        if not letter:
            break
        if written - top < MAX_NAME_BYTES:
            written = write_character(data, written, letter)
    return top, written, at
