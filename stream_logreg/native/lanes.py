"""Four numbers in one vector register, with `+`, `-`, `*` and `/`, so that four learners cost about one.

Every operation is correctly rounded by IEEE 754 and none is fused, so each run gives the same bits.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from stream_logreg.native.machine import call, operation, splat

Lanes = Any  # for annotations: the values exist only inside kernels

_WIDE = ir.VectorType(ir.DoubleType(), 4)
_NARROW = ir.VectorType(ir.FloatType(), 4)
_I32 = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_wide, _narrow = _LanesType("float64x4"), _LanesType("float32x4")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WIDE if kind == _wide else _NARROW)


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


@operation(_wide)
def lanes(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    vector = _WIDE(ir.Undefined)
    for index, number in enumerate((a, b, c, d)):
        vector = builder.insert_element(vector, number, _I32(index))
    return vector


@operation(_wide)
def each(builder: Any, number: Any) -> Any:
    """The same number in all four lanes."""
    return splat(builder, number, 4)


@operation(types.float64)
def lane(builder: Any, vector: Any, index: Any) -> Any:
    return builder.extract_element(vector, index)


@operation(types.float64)
def total(builder: Any, vector: Any) -> Any:
    a, b, c, d = (builder.extract_element(vector, _I32(index)) for index in range(4))
    return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))


@operation(_narrow)
def narrow(builder: Any, vector: Any) -> Any:
    return builder.fptrunc(vector, _NARROW)


@operation(_wide)
def widen(builder: Any, vector: Any) -> Any:
    return builder.fpext(vector, _WIDE)


@operation(_narrow)
def root(builder: Any, vector: Any) -> Any:
    return call(builder, "llvm.sqrt.v4f32", _NARROW, vector)


@operation(_wide)
def exp(builder: Any, vector: Any) -> Any:
    """The C library's `exp` of each lane."""
    return call(builder, "llvm.exp.v4f64", _WIDE, vector)


@operation(_wide)
def clip(builder: Any, vector: Any, low: Any, high: Any) -> Any:
    raised = builder.select(builder.fcmp_ordered("<", vector, low), low, vector)
    return builder.select(builder.fcmp_ordered(">", raised, high), high, raised)


@operation(_wide)
def load_wide(builder: Any, array: Any, index: Any) -> Any:
    """The four float64 that an item starts with."""
    return builder.load(array.pointer(index, _WIDE), align=8)


@operation(types.void)
def store_wide(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, array.pointer(index, _WIDE), align=8)


@operation(_narrow)
def load_narrow(builder: Any, array: Any, index: Any) -> Any:
    """The four float32 that follow an item's four float64."""
    return builder.load(array.pointer(index, _NARROW, offset=32), align=4)


@operation(types.void)
def store_narrow(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, array.pointer(index, _NARROW, offset=32), align=4)
