"""Four numbers in one vector register, with `+`, `-`, `*` and `/`, so that four learners cost about one.

Every operation is correctly rounded by IEEE 754 and none is fused, so each run gives the same bits.
"""

import math
import operator
from itertools import zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from stream_logreg.native.operation import I32, I64, call, operation, splat

Lanes = Any  # for annotations: the values exist only inside kernels

_WIDE = ir.VectorType(ir.DoubleType(), 4)
_NARROW = ir.VectorType(ir.FloatType(), 4)
_PAIR = ir.VectorType(ir.FloatType(), 8)
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in a float's lowest bits
_LOG_TWO = 0.693145751953125, 1.4286068203094173e-06  # the first part is short, so that its multiples are exact


class _LanesType(types.Type):
    def __init__(self, vector: ir.VectorType) -> None:
        super().__init__(str(vector))
        self.vector = vector


WIDE_LANES, _NARROW_LANES, _PAIR_LANES = map(_LanesType, (_WIDE, _NARROW, _PAIR))


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def _define_arithmetic(function: Any, instruction: str) -> None:
    @type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, _LanesType) and a == b else None

    @lower_builtin(function, _LanesType, _LanesType)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


@operation(WIDE_LANES)
def lanes(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    vector = _WIDE(ir.Undefined)
    for index, number in enumerate((a, b, c, d)):
        vector = builder.insert_element(vector, number, I32(index))
    return vector


@operation(WIDE_LANES)
def each(builder: Any, number: Any) -> Any:
    """The same number in all four lanes."""
    return splat(builder, number, 4)


@operation(_NARROW_LANES)
def each_narrow(builder: Any, number: Any) -> Any:
    return splat(builder, number if number.type == ir.FloatType() else builder.fptrunc(number, ir.FloatType()), 4)


@operation(types.float64)
def lane(builder: Any, vector: Any, index: Any) -> Any:
    return builder.extract_element(vector, index)


@operation(types.float64)
def total(builder: Any, vector: Any) -> Any:
    a, b, c, d = (builder.extract_element(vector, I32(index)) for index in range(4))
    return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))


@operation(_NARROW_LANES)
def narrow(builder: Any, vector: Any) -> Any:
    return builder.fptrunc(vector, _NARROW)


@operation(WIDE_LANES)
def widen(builder: Any, vector: Any) -> Any:
    return builder.fpext(vector, _WIDE)


@operation(_PAIR_LANES)
def pair(builder: Any, first: Any, second: Any) -> Any:
    """Two sets of narrow lanes in one register."""
    return builder.shuffle_vector(first, second, ir.VectorType(I32, 8)(list(range(8))))


@operation(_NARROW_LANES)
def first_of(builder: Any, both: Any) -> Any:
    return builder.shuffle_vector(both, both, ir.VectorType(I32, 4)([0, 1, 2, 3]))


@operation(_NARROW_LANES)
def second_of(builder: Any, both: Any) -> Any:
    return builder.shuffle_vector(both, both, ir.VectorType(I32, 4)([4, 5, 6, 7]))


@operation(None)
def root(builder: Any, vector: Any) -> Any:
    """Of narrow lanes, or of a pair."""
    return call(builder, f"llvm.sqrt.v{vector.type.count}f32", vector.type, vector)


@operation(WIDE_LANES)
def exp(builder: Any, vector: Any) -> Any:
    """Within two units of the last place, for powers from -708 to 710, which gives infinity.

    The C library's takes a call for each lane, and its last digit differs between machines.
    """
    words = ir.VectorType(I64, 4)
    rounded = builder.fadd(builder.fmul(vector, _WIDE(1 / math.log(2))), _WIDE(_ROUNDER))
    twos, rest = builder.fsub(rounded, _WIDE(_ROUNDER)), vector
    for part in _LOG_TWO:
        rest = builder.fsub(rest, builder.fmul(twos, _WIDE(part)))
    power_of_two = builder.shl(builder.add(builder.bitcast(rounded, words), words(1023)), words(52))
    series = _polynomial(builder, [1 / math.factorial(power) for power in range(14)], rest)
    return builder.fmul(series, builder.bitcast(power_of_two, _WIDE))


@operation(WIDE_LANES)
def log_of_one_plus(builder: Any, vector: Any) -> Any:
    """For numbers from 0 to 1, as twice the inverse hyperbolic tangent of x / (2 + x)."""
    ratio = builder.fdiv(vector, builder.fadd(vector, _WIDE(2.0)))
    series = _polynomial(builder, [2 / (2 * power + 1) for power in range(16)], builder.fmul(ratio, ratio))
    return builder.fmul(ratio, series)


def _polynomial(builder: Any, coefficients: list[float], x: Any) -> Any:
    """Summed in pairs, so that the sums don't wait for each other."""
    terms = list(map(_WIDE, coefficients))
    while len(terms) > 1:
        pairs = zip_longest(terms[::2], terms[1::2])
        terms = [builder.fadd(low, builder.fmul(high, x)) if high else low for low, high in pairs]
        x = builder.fmul(x, x)
    return terms[0]


@operation(WIDE_LANES)
def clip(builder: Any, vector: Any, low: Any, high: Any) -> Any:
    raised = builder.select(builder.fcmp_ordered("<", vector, low), low, vector)
    return builder.select(builder.fcmp_ordered(">", raised, high), high, raised)


@operation(WIDE_LANES)
def load_wide(builder: Any, array: Any, index: Any) -> Any:
    """The four float64 that an item starts with."""
    return builder.load(array.pointer(index, _WIDE), align=8)


@operation(types.void)
def store_wide(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, array.pointer(index, _WIDE), align=8)


@operation(_NARROW_LANES)
def load_narrow(builder: Any, array: Any, index: Any, place: Any) -> Any:
    """An item's first four float32 or, at `place` 1, its next four."""
    return builder.load(builder.gep(array.pointer(index, _NARROW), [place]), align=4)


@operation(types.void)
def store_narrow(builder: Any, array: Any, index: Any, place: Any, vector: Any) -> None:
    builder.store(vector, builder.gep(array.pointer(index, _NARROW), [place]), align=4)
