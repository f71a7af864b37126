"""Searching, comparing, copying and hashing spans of bytes."""

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, equal_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import (
    byte_at,
    folded_product,
    low_bytes,
    low_product,
    move_bytes,
    put_word,
    trailing_zeros,
    word_at,
    wrapping_sum,
)

TAB, NEWLINE, RETURN, SPACE, QUOTE = b'\t\n\r "'
ONES = 0x0101010101010101
LOWER_CASE = 0x20 * ONES  # or-ed into a word, it lowers its ASCII letters

# Changing either changes every feature key, and so the checkpoint format.
_ODD_A = 0x2D358DCCAA6C78A5
_ODD_B = 0x4B33A62ED433D4A3


def word_of(text: bytes) -> int:
    """What `word_at` reads from up to eight bytes of ASCII."""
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
    move_bytes(source, start, max(length, 0), target, at)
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
    return write_digits(target, at, number, end - at)


@rare
def write_digits(target: Bytes, at: int, number: int, count: int) -> int:
    """Write a number's last digits, with leading zeros. Returns their end."""
    end = at + count
    for index in range(end - 1, at - 1, -1):
        target[index] = 48 + number % 10
        number //= 10
    return end


@inline
def mix(key: int, word: int) -> int:
    """Fold a word into a hash. Two wide products let every input bit reach every output bit."""
    return folded_product(folded_product(key ^ word ^ _ODD_B, _ODD_A), _ODD_B)


@inline
def hash_bytes(data: Bytes, at: int, length: int, seed: int) -> int:
    return hash_ascii(data, at, length, seed, 0)[0]


@inline
def hash_ascii(data: Bytes, at: int, length: int, seed: int, case: int) -> tuple[int, bool]:
    """The hash of some text, in lower case if `case` is LOWER_CASE and not 0, and whether it is all ASCII."""
    key, seen = seed ^ low_product(length, _ODD_A), 0
    while length > 8:
        word = word_at(data, at)
        key, seen = mix(key, word | _capitals(word) & case), seen | word
        at, length = at + 8, length - 8
    word = low_bytes(word_at(data, at), length)
    return mix(key, word | _capitals(word) & case), (seen | word) & ~(0x7F * ONES) == 0


@inline
def _capitals(word: int) -> int:
    """Has the case bit set in each byte of ASCII that is from A to Z."""
    return (wrapping_sum(word, (0x80 - 65) * ONES) ^ wrapping_sum(word, (0x7F - 90) * ONES)) >> 2


@inline
def is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@inline
def is_letter(byte: int) -> bool:
    """Of ASCII."""
    return 97 <= byte | 0x20 <= 122
