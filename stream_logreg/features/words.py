"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

from functools import cache

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once, put_entry
from stream_logreg.native.blocks import below_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, byte_at, item, trailing_zeros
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
    """For each code point, its lower case if it is part of a word, and otherwise 0."""
    characters = np.arange(_TABLED, dtype=np.uint32).view("U1")
    letters = np.zeros(_TABLED, np.uint32)
    in_words = np.strings.isalnum(characters) | (characters == "_")
    letters[in_words] = np.flatnonzero(in_words)
    cased = np.strings.isupper(characters) | np.strings.istitle(characters)
    letters[in_words & cased] = np.strings.lower(characters[in_words & cased]).astype("U1").view(np.uint32)
    return letters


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
    """The span of the word at `at`, which may be empty, and where to go on. Lower-case ASCII is used where it lies."""
    stop = min(at + trailing_zeros(below_mask(data, at, _A) | ~below_mask(data, at, _Z + 1)), end)
    if stop == end or (byte_at(data, stop) < 0x80 and not item(letters, byte_at(data, stop))):
        return at, stop, stop + 1
    written = top
    while at < end:
        point, at = read_character(data, at, end)
        letter = as_word(letters[point]) if point < _TABLED else point if point <= _LAST_IDEOGRAPH else 0
        if not letter:
            break
        if written - top < MAX_NAME_BYTES:
            written = write_character(data, written, letter)
    return top, written, at
