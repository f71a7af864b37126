"""Decimal text to the nearest float64, exactly as Python's `float` gives it."""

import numpy as np

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, DIGITS_AT_ONCE, digits_as_float, digits_before, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import (
    as_word,
    byte_at,
    c_strtod,
    float_from_bits,
    high_product,
    item,
    leading_zeros,
    low_bytes,
    low_product,
    shift_right,
    stack_bytes,
    trailing_zeros,
    word_at,
    wrapping_sum,
)
from stream_logreg.native.spans import LOWER_CASE, ONES, is_digit, peek, word_of, write_integer

PLUS, COMMA, MINUS, POINT, ZERO, NINE = b"+,-.09"
LETTER_E = ord("e")
_NAN, _INF, _INFINITY = word_of(b"nan"), word_of(b"inf"), word_of(b"infinity")
_EXACT_DIGITS = 15  # that a float holds. Powers of ten up to 22 are exact too, so one division gives the nearest
_MOST_DIGITS = 19  # that an unsigned word always holds
_REACH = 280  # powers of ten within which no result overflows or is subnormal


def _top_bits(power: int) -> tuple[int, int]:
    """10**power as a 64-bit mantissa, rounded down, and a binary exponent."""
    scaled = (10 ** (power + _REACH) << 1024) // 10**_REACH
    excess = scaled.bit_length() - 64
    return (scaled >> excess) - (1 << 64), excess - 1024


_MANTISSAS, _EXPONENTS = np.array([_top_bits(power) for power in range(-_REACH, _REACH + 1)]).T.copy()
_SIGNED_TENS = np.array([sign * float(10**power) for power in range(23) for sign in (1, -1)])
_TENS = 10 ** np.arange(9)


@inline
def plain_number(data: Bytes, start: int, end: int, point: int) -> tuple[float, bool, bool]:
    """A whole span's value, whether it could be read as one block, and whether JSON allows it.

    It calls nothing, so a loop round it can keep its own values in registers.
    """
    negative = as_word(byte_at(data, start) == MINUS)
    first = start + negative
    if not 0 < end - first < BLOCK < end:
        return 0.0, False, False
    digits, decimals, whole, after = end - first, 0, end - first, end + 1
    others = outside_mask(data, first, ZERO, NINE) & (1 << digits) - 1
    if others:
        whole, digits, after = trailing_zeros(others), digits - 1, end
        decimals = digits - whole
        if others & others - 1 != 0 or byte_at(data, first + whole) != point or not 0 < whole < digits:
            return 0.0, False, False
    is_strict = (whole == 1) | (byte_at(data, first) != ZERO)
    if digits <= _EXACT_DIGITS:
        return (
            digits_as_float(data, after, digits, decimals) / item(_SIGNED_TENS, 2 * decimals + negative),
            True,
            is_strict,
        )
    high = digits_before(data, after - DIGITS_AT_ONCE, digits - DIGITS_AT_ONCE, decimals - DIGITS_AT_ONCE)
    mantissa = wrapping_sum(low_product(high, 10**DIGITS_AT_ONCE), digits_before(data, after, digits, decimals))
    number, is_sure = _round_by_product(data, first, end, digits, mantissa, -decimals)
    return number * item(_SIGNED_TENS, negative), is_sure, is_sure & is_strict


@rare
def read_number(data: Bytes, start: int, end: int, point: int) -> tuple[float, int, bool]:
    """The number that starts at `start`, where it ends (`start` if there is none), and whether JSON allows it."""
    sign = peek(data, start, end)
    first = start + ((sign == MINUS) | (sign == PLUS))
    mantissa, at = _read_digits(data, first, end, 0)
    whole = at - first
    strict = (sign != PLUS) & (whole > 0) & ((whole == 1) | (byte_at(data, first) != ZERO))
    decimals = 0
    if peek(data, at, end) == point:
        mantissa, at = _read_digits(data, at + 1, end, mantissa)
        decimals = at - first - whole - 1
        strict &= decimals > 0
    if whole + decimals == 0:
        return 0.0, start, False
    last, power = at, -decimals
    if peek(data, at, end) | 0x20 == LETTER_E:
        exponent, at = read_exponent(data, at, end)
        power += exponent
    if whole + decimals <= _EXACT_DIGITS and -22 <= power <= 0:
        number = mantissa / _SIGNED_TENS[-2 * power]
    else:
        number, is_sure = _round_by_product(data, first, last, whole + decimals, mantissa, power)
        number = number if is_sure else _ask_libc(data, first, last, power)
    return number * (1 - 2 * (sign == MINUS)), at, strict


@rare
def parse_number(data: Bytes, start: int, end: int, point: int) -> tuple[float, bool]:
    """The value of a whole span, `nan` and `inf` included, and whether it is a number at all."""
    number, at, _ = read_number(data, start, end, point)
    if at > start:
        return number, at == end
    sign = peek(data, start, end)
    start += (sign == MINUS) | (sign == PLUS)
    word = low_bytes(word_at(data, start) | LOWER_CASE, end - start) if 0 < end - start <= 8 else 0
    if word == _INF or word == _INFINITY:  # noqa: SIM109
        return -np.inf if sign == MINUS else np.inf, True
    return np.nan, word == _NAN


@inline
def _read_digits(data: Bytes, at: int, end: int, number: int) -> tuple[int, int]:
    """Append digits to `number`, up to eight at a time, with no branch on how many there are."""
    while True:
        word = word_at(data, at) ^ 0x30 * ONES
        others = ((word & 0x0F * ONES) + 6 * ONES | word) & ~(0x0F * ONES)
        count = min(trailing_zeros(others) >> 3, end - at)
        number = low_product(number, item(_TENS, count)) + _digits_value(word << 32 - 4 * count << 32 - 4 * count)
        at += count
        if count < 8:
            return number, at


@inline
def _digits_value(word: int) -> int:
    """Eight digits, one to a byte: join them in pairs, then fours, then all."""
    word = shift_right(low_product(word, 10 << 8 | 1), 8) & 0x00FF00FF00FF00FF
    word = shift_right(low_product(word, 100 << 16 | 1), 16) & 0x0000FFFF0000FFFF
    return shift_right(low_product(word, 10000 << 32 | 1), 32)


@rare
def read_exponent(data: Bytes, mark: int, end: int) -> tuple[int, int]:
    """The exponent after the `e` at `mark`, and where it ends, which is `mark` if there is none."""
    sign = peek(data, mark + 1, end)
    at = first = mark + 1 + ((sign == MINUS) | (sign == PLUS))
    exponent = 0
    while is_digit(peek(data, at, end)):
        exponent = min(exponent * 10 + byte_at(data, at) - ZERO, 1 << 40)
        at += 1
    return -exponent if sign == MINUS else exponent, at if at > first else mark


@inline
def _round_by_product(data: Bytes, first: int, last: int, digits: int, mantissa: int, power: int) -> tuple[float, bool]:
    """And whether that is sure, which it is unless the 64-bit product is too near halfway between two floats."""
    at = first
    while digits > _MOST_DIGITS and at < last and byte_at(data, at) <= ZERO:
        digits -= byte_at(data, at) == ZERO
        at += 1
    if digits > _MOST_DIGITS or abs(power) > _REACH or mantissa == 0:
        return 0.0, digits <= _MOST_DIGITS and mantissa == 0
    shift = leading_zeros(mantissa)
    product = high_product(mantissa << shift, item(_MANTISSAS, power + _REACH))
    spare = 11 - leading_zeros(product)
    dropped, half = product & (1 << spare) - 1, 1 << spare - 1
    exponent = item(_EXPONENTS, power + _REACH) + 64 - shift + spare + 52
    number = float_from_bits((exponent + 1022 << 52) + shift_right(product, spare) + (dropped > half))
    return number, not half - 2 <= dropped <= half  # the true product is less than two above ours


@rare
def _ask_libc(data: Bytes, first: int, last: int, power: int) -> float:
    """The digits go without their point, so that the locale has no say. 800 of them settle any rounding."""
    text = stack_bytes()
    length = 0
    for at in range(first, last):
        digit = byte_at(data, at)
        if digit < ZERO or (digit == ZERO and length == 0):
            continue
        if length < 800:
            text[length] = digit
            length += 1
        else:
            text[799] = max(text[799], min(digit, ZERO + 1))
            power += 1
    text[length], text[length + 1] = LETTER_E, MINUS if power < 0 else PLUS
    text[write_integer(text, length + 2, abs(power))] = 0
    return c_strtod(text)
