"""Reading four short numbers, such as `-12.75`, in one vector. One alone takes over half as long as all four."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import joined_digits
from stream_logreg.native.jit import inline
from stream_logreg.native.lanes import WIDE_LANES, Lanes, each
from stream_logreg.native.machine import as_word, word_at
from stream_logreg.native.numbers import MINUS, ZERO
from stream_logreg.native.operation import I8, I32, I64, operation, splat
from stream_logreg.native.spans import ONES

_WORDS, _BYTES, _FLOATS = ir.VectorType(I64, 4), ir.VectorType(I8, 32), ir.VectorType(ir.DoubleType(), 4)


@inline
def four_numbers(data: Bytes, spans: tuple[Any, Any, Any, Any], point: int) -> tuple[Lanes, bool]:
    """The values of four rows that have a `start` and a `length`, and whether all were read.

    They are if each has up to eight bytes, and is written as JSON allows, without an exponent.
    """
    a, b, c, d = spans
    lengths = as_word(a.length), as_word(b.length), as_word(c.length), as_word(d.length)
    if (lengths[0] - 1 | lengths[1] - 1 | lengths[2] - 1 | lengths[3] - 1) & ~7:
        return each(0.0), False
    words = word_at(data, a.start), word_at(data, b.start), word_at(data, c.start), word_at(data, d.start)
    return _read(words, lengths, point)


@operation(types.Tuple((WIDE_LANES, types.boolean)))
def _read(b: Any, words: Any, lengths: Any, point: Any) -> Any:
    text, lengths = b.xor(_vector(b, words), _WORDS(ZERO * ONES)), _vector(b, lengths)  # each digit is now its value
    point = b.xor(splat(b, point, 4), _WORDS(ZERO))
    is_negative = b.icmp_signed("==", b.and_(text, _WORDS(0xFF)), _WORDS(MINUS ^ ZERO))
    starts_well = _starts_well(b, text, lengths, is_negative, point)

    # The last digit goes to the last byte, and the sign and the point become zeros.
    text = b.select(is_negative, b.and_(text, _WORDS(~0xFF)), text)
    text = b.bitcast(b.shl(text, b.sub(_WORDS(64), b.shl(lengths, _WORDS(3)))), _BYTES)
    is_point = b.icmp_signed("==", text, splat(b, b.trunc(b.extract_element(point, I32(0)), I8), 32))
    digits, points = b.select(is_point, _BYTES(0), text), b.bitcast(b.zext(is_point, _BYTES), _WORDS)

    others = b.bitcast(b.sext(b.icmp_unsigned(">", digits, _BYTES(9)), _BYTES), _WORDS)
    stray_points = b.and_(points, b.or_(b.sub(points, _WORDS(1)), _WORDS(1 << 56)))  # a second, or one at the end
    is_sound = b.and_(starts_well, b.icmp_signed("==", b.or_(others, stray_points), _WORDS(0)))

    value = _quotient(b, b.bitcast(digits, _WORDS), points)
    are_sound = b.icmp_signed("==", b.bitcast(is_sound, ir.IntType(4)), ir.IntType(4)(15))
    return cgutils.make_anonymous_struct(b, [b.select(is_negative, b.fneg(value), value), are_sound])


def _starts_well(b: Any, text: Any, lengths: Any, is_negative: Any, point: Any) -> Any:
    """With a digit, after any sign, that is no idle zero."""
    text, lengths = b.select(is_negative, b.lshr(text, _WORDS(8)), text), b.add(lengths, b.sext(is_negative, _WORDS))
    first, second = b.and_(text, _WORDS(0xFF)), b.and_(b.lshr(text, _WORDS(8)), _WORDS(0xFF))
    may_be_zero = b.or_(b.icmp_signed("==", lengths, _WORDS(1)), b.icmp_signed("==", second, point))
    is_digit = b.and_(b.icmp_signed("<", first, _WORDS(10)), b.icmp_signed(">", lengths, _WORDS(0)))
    return b.and_(is_digit, b.or_(may_be_zero, b.icmp_signed(">", first, _WORDS(0))))


def _quotient(b: Any, digits: Any, points: Any) -> Any:
    """The digits, closed up, over a power of ten: which is what a 1 in the point's place spells. Both are exact."""
    is_whole = b.icmp_signed("==", points, _WORDS(0))
    before = b.and_(digits, b.select(is_whole, _WORDS(0), b.sub(points, _WORDS(1))))
    closed = b.or_(b.xor(digits, before), b.shl(before, _WORDS(8)))
    return b.fdiv(_spelled(b, closed), _spelled(b, b.select(is_whole, _WORDS(1 << 56), points)))


def _spelled(b: Any, digits: Any) -> Any:
    """Join them in pairs, then fours, then eights."""
    fours = b.bitcast(joined_digits(b, b.bitcast(digits, _BYTES), (1, 2)), _WORDS)
    eights = b.add(b.mul(b.and_(fours, _WORDS(0xFFFFFFFF)), _WORDS(10_000)), b.lshr(fours, _WORDS(32)))
    return b.fsub(b.bitcast(b.or_(eights, b.bitcast(_FLOATS(2.0**52), _WORDS)), _FLOATS), _FLOATS(2.0**52))


def _vector(b: Any, words: Any) -> Any:
    vector = _WORDS(ir.Undefined)
    for place in range(4):
        vector = b.insert_element(vector, b.extract_value(words, place), I32(place))
    return vector
