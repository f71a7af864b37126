"""Where a text's values may end, as a bit for each byte.

Each value starts where the last one ended, so a scanner is only as quick as it finds that end. Searching the text
takes the processor over twice as long as looking here.
"""

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes
from stream_logreg.native.blocks import BLOCK, equal_mask
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import prefetch, put_word, shift_right, trailing_zeros, word_at

_BITS_AT_ONCE = 56  # that a word has, whichever bit of its first byte is wanted
_LOOK_AHEAD = 2048  # bytes


def new_breaks(size: int) -> Bytes:
    return np.empty(size // 8 + PADDING, np.uint8)


@inline
def mark_breaks(data: Bytes, size: int, a: int, b: int, c: int, breaks: Bytes) -> None:
    """Mark any of three bytes. One that is named twice costs nothing more."""
    for at in range(0, size, BLOCK):
        prefetch(data, at + _LOOK_AHEAD)
        put_word(breaks, at >> 3, equal_mask(data, at, a) | equal_mask(data, at, b) | equal_mask(data, at, c))


@inline
def next_break(breaks: Bytes, at: int, end: int) -> int:
    """The first from `at` on, or `end`."""
    while True:
        hits = shift_right(word_at(breaks, at >> 3), at & 7)
        if hits:
            return min(at + trailing_zeros(hits), end)
        at += _BITS_AT_ONCE
        if at >= end:
            return end


@inline
def breaks_from(breaks: Bytes, at: int) -> tuple[int, int]:
    """For `take_break`: where a word of them starts, and those in it that are from `at` on."""
    return at & ~63, word_at(breaks, at >> 6 << 3) & -1 << (at & 63)


@inline
def take_break(breaks: Bytes, base: int, hits: int, end: int) -> tuple[int, int, int]:
    """The next one, or `end`, and what is left. In a run of short values it is quicker than `next_break`."""
    while not hits and base + 64 < end:
        base, hits = base + 64, word_at(breaks, (base >> 3) + 8)
    return min(base + trailing_zeros(hits), end), base, hits & hits - 1
