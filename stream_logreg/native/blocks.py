"""Looking at many bytes at once. A mask has a bit for each byte of a block, the first byte's lowest."""

from typing import Any

from llvmlite import ir
from numba import types

from stream_logreg.native.operation import I8, I32, I64, operation, splat

BLOCK = 32  # bytes
DIGITS_AT_ONCE = 16


def _load(builder: Any, data: Any, at: Any, count: int = BLOCK) -> Any:
    return builder.load(data.pointer(at, ir.VectorType(I8, count), count), align=1)


def _each_byte(builder: Any, byte: Any, count: int = BLOCK) -> Any:
    return splat(builder, builder.trunc(byte, I8), count)


def _bits(builder: Any, hits: Any) -> Any:
    return builder.zext(builder.bitcast(hits, ir.IntType(BLOCK)), I64)


@operation(types.int64)
def equal_mask(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    """The bytes that equal `byte`."""
    return _bits(builder, builder.icmp_signed("==", _load(builder, data, at), _each_byte(builder, byte)))


@operation(types.int64)
def below_mask(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    """The bytes that are below `byte` or are not ASCII."""
    return _bits(builder, builder.icmp_signed("<", _load(builder, data, at), _each_byte(builder, byte)))


@operation(types.int64)
def outside_mask(builder: Any, data: Any, at: Any, least: Any, greatest: Any) -> Any:
    """The bytes that are not from `least` to `greatest`."""
    above = builder.sub(_load(builder, data, at), _each_byte(builder, least))
    return _bits(builder, builder.icmp_unsigned(">", above, _each_byte(builder, builder.sub(greatest, least))))


@operation(types.int64)
def shared_start(builder: Any, a: Any, a_at: Any, b: Any, b_at: Any) -> Any:
    """How many bytes two blocks have in common before they differ."""
    differences = builder.icmp_signed("!=", _load(builder, a, a_at), _load(builder, b, b_at))
    return builder.zext(builder.cttz(builder.bitcast(differences, ir.IntType(BLOCK)), ir.IntType(1)(0)), I64)


@operation(types.int64)
def digits_before(builder: Any, data: Any, end: Any, digits: Any, decimals: Any) -> Any:
    """The whole number spelled by the last DIGITS_AT_ONCE of the `digits` that end at `end`.

    A point, which is passed over, comes before the last `decimals` of them. One byte more than that is read.
    """
    eights = builder.zext(_eights(builder, data, end, digits, decimals), ir.VectorType(I64, 2))
    return builder.add(*_both(builder, builder.mul(eights, eights.type([10**8, 1]))))


@operation(types.float64)
def digits_as_float(builder: Any, data: Any, end: Any, digits: Any, decimals: Any) -> Any:
    """The same, without a slow trip through the integer registers."""
    eights = builder.sitofp(_eights(builder, data, end, digits, decimals), ir.VectorType(ir.DoubleType(), 2))
    return builder.fadd(*_both(builder, builder.fmul(eights, eights.type([1e8, 1.0]))))


def _eights(builder: Any, data: Any, end: Any, digits: Any, decimals: Any) -> Any:
    """Gather the digits, and join them in pairs, then fours, then eights."""
    places = ir.VectorType(I8, DIGITS_AT_ONCE)(list(reversed(range(DIGITS_AT_ONCE))))
    vector = places.type(None)
    for count, back in ((digits, DIGITS_AT_ONCE + 1), (decimals, DIGITS_AT_ONCE)):
        among = builder.icmp_signed("<", places, _each_byte(builder, count, DIGITS_AT_ONCE))
        vector = builder.select(among, _load(builder, data, builder.sub(end, I64(back)), DIGITS_AT_ONCE), vector)
    eights = joined_digits(builder, builder.and_(vector, places.type(0x0F)), (1, 2, 4))
    return builder.trunc(eights, ir.VectorType(I32, 2))


def joined_digits(builder: Any, digits: Any, groups: tuple[int, ...]) -> Any:
    """For an operation: a vector of digits, with neighbouring groups of each of these sizes joined in turn."""
    vector = digits
    for group in groups:
        kind = ir.VectorType(ir.IntType(16 * group), digits.type.count // 2 // group)
        product = builder.mul(builder.bitcast(vector, kind), kind(10**group << 8 * group | 1))
        vector = builder.lshr(product, kind(8 * group))
    return vector


def _both(builder: Any, pair: Any) -> list[Any]:
    return [builder.extract_element(pair, I32(index)) for index in range(2)]
