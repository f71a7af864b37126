"""Text to words: lower-cased runs of letters, digits and underscores, in any script."""

from functools import cache

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once, put_entry
from stream_logreg.native.jit import rare
from stream_logreg.native.machine import as_word
from stream_logreg.native.spans import hash_bytes
from stream_logreg.native.utf8 import read_character, write_character
from stream_logreg.records.batch import INDICATOR, WORD
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.limits import MAX_NAME_BYTES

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
    word_end, repeats = top, False
    while at <= end and used < limit:
        point, at = read_character(data, at, end) if at < end else (0, at + 1)
        letter = as_word(letters[point]) if point < _TABLED else point if point <= _LAST_IDEOGRAPH else 0
        if letter:
            word_end = write_character(data, word_end, letter) if word_end - top < MAX_NAME_BYTES else word_end
        elif word_end > top:
            key = hash_bytes(data, top, word_end - top, field_key + WORD)
            put_entry(entries, used, key, 1.0, INDICATOR, WORD, cell.field, top, word_end - top)
            kept = keep_once(entries, used, keys)
            repeats |= kept == used
            top = word_end = word_end if kept > used else top
            used = kept
    return used, top, repeats
