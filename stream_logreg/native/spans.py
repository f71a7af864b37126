"""Searching, comparing, copying and hashing spans of bytes."""

from stream_logreg.native.blocks import BLOCK, equal_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import (
    byte_at,
    high_product,
    low_bytes,
    low_product,
    put_word,
    trailing_zeros,
    word_at,
)
from stream_logreg.records.chunk import Bytes

TAB, NEWLINE, RETURN, SPACE, QUOTE = b'\t\n\r "'
LOWER_CASE = 0x2020202020202020  # or-ed into a word, it lowers its ASCII letters

# Changing either changes every feature key, and so the checkpoint format.
_ODD_A = 0x2D358DCCAA6C78A5
_ODD_B = 0x4B33A62ED433D4A3


def word_of(text: bytes) -> int:
    """What `word_at` reads from up to seven bytes of text."""
    return int.from_bytes(text, "little")


@inline
def peek(data: Bytes, at: int, end: int) -> int:
    """The byte at `at`, or -1 at the end."""
    return byte_at(data, at) if at < end else -1


@inline
def find(data: Bytes, at: int, end: int, byte: int) -> int:
    """Where `byte` is next, or `end`."""
    return find_any(data, at, end, byte, byte, byte)


@inline
def find_any(data: Bytes, at: int, end: int, a: int, b: int, c: int) -> int:
    """Where any of three bytes is next, or `end`. One that is named twice costs nothing more."""
    while True:
        hits = equal_mask(data, at, a) | equal_mask(data, at, b) | equal_mask(data, at, c)
        if hits:
            return min(at + trailing_zeros(hits), end)
        at += BLOCK
        if at >= end:
            return end


@inline
def is_space(byte: int) -> bool:
    return byte <= SPACE and (byte == SPACE or byte == TAB or byte == RETURN or byte == NEWLINE)  # noqa: SIM109


@inline
def skip_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and is_space(byte_at(data, at)):
        at += 1
    return at


@inline
def trim_end(data: Bytes, start: int, end: int) -> int:
    while end > start and is_space(byte_at(data, end - 1)):
        end -= 1
    return end


@inline
def copy_bytes(source: Bytes, start: int, length: int, target: Bytes, at: int) -> int:
    """Returns the end of the copy."""
    for index in range(length):
        target[at + index] = byte_at(source, start + index)
    return at + length


@inline
def copy_words(source: Bytes, start: int, length: int, target: Bytes, at: int) -> int:
    """As `copy_bytes` but quicker, where up to seven bytes after the copy may be overwritten."""
    for offset in range(0, length, 8):
        put_word(target, at + offset, word_at(source, start + offset))
    return at + length


@rare
def write_integer(target: Bytes, at: int, number: int) -> int:
    """Write a number that is not negative. Returns the end of its digits."""
    end, rest = at + 1, number
    while rest >= 10:
        end, rest = end + 1, rest // 10
    for index in range(end - 1, at - 1, -1):
        target[index] = 48 + number % 10
        number //= 10
    return end


@inline
def mix(key: int, word: int) -> int:
    """Fold a word into a hash. Two wide products let every input bit reach every output bit."""
    folded = low_product(key ^ word ^ _ODD_B, _ODD_A) ^ high_product(key ^ word ^ _ODD_B, _ODD_A)
    return low_product(folded, _ODD_B) ^ high_product(folded, _ODD_B)


@inline
def hash_bytes(data: Bytes, at: int, length: int, seed: int) -> int:
    key = seed ^ low_product(length, _ODD_A)
    while length > 8:
        key = mix(key, word_at(data, at))
        at, length = at + 8, length - 8
    return mix(key, low_bytes(word_at(data, at), length))
