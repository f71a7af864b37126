"""Machine operations that numba lacks: word loads, bit counts, wide products and prefetching.

Words are int64 throughout, since numba turns a mix of signed and unsigned into a float.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_logreg.native.operation import I8, I32, I64, Memory, call, operation

STACK_BYTES = 1024

_I128 = ir.IntType(128)


@operation(types.int64)
def as_word(builder: Any, integer: Any) -> Any:
    return integer


@operation(types.int64)
def byte_at(builder: Any, data: Any, at: Any) -> Any:
    return builder.zext(builder.load(data.pointer(at, I8)), I64)


@operation(types.int64)
def word_at(builder: Any, data: Any, at: Any) -> Any:
    """Eight bytes, the first in the lowest bits."""
    return builder.load(data.pointer(at, I64, 8), align=1)


@operation(types.void)
def put_word(builder: Any, data: Any, at: Any, word: Any) -> None:
    builder.store(word, data.pointer(at, I64, 8), align=1)


@operation(types.void)
def move_bytes(builder: Any, source: Any, start: Any, length: Any, target: Any, at: Any) -> None:
    """The two spans may overlap."""
    cgutils.raw_memmove(builder, target.span(at, length), source.span(start, length), length, 1)


@operation(types.int64)
def trailing_zeros(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@operation(types.int64)
def leading_zeros(builder: Any, word: Any) -> Any:
    return builder.ctlz(word, ir.IntType(1)(0))


@operation(types.int64)
def shift_right(builder: Any, word: Any, bits: Any) -> Any:
    """Shift in zeros, whatever the sign."""
    return builder.lshr(word, bits)


@operation(types.int64)
def low_bytes(builder: Any, word: Any, count: Any) -> Any:
    """The first `count` bytes of a word, from none to all eight."""
    half = builder.mul(count, I64(4))
    return builder.and_(word, builder.not_(builder.shl(builder.shl(I64(-1), half), half)))


@operation(types.int64)
def low_product(builder: Any, a: Any, b: Any) -> Any:
    """A product that may wrap round, which numba's own is not allowed to."""
    return builder.mul(a, b)


@operation(types.int64)
def wrapping_sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b)


@operation(types.int64)
def high_product(builder: Any, a: Any, b: Any) -> Any:
    """The upper half of the unsigned 128-bit product."""
    return _halves_of_product(builder, a, b)[1]


@operation(types.int64)
def folded_product(builder: Any, a: Any, b: Any) -> Any:
    """Its two halves, xor-ed."""
    return builder.xor(*_halves_of_product(builder, a, b))


def _halves_of_product(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    product = builder.mul(builder.zext(a, _I128), builder.zext(b, _I128))
    return builder.trunc(product, I64), builder.trunc(builder.lshr(product, _I128(64)), I64)


@operation(types.float64)
def float_from_bits(builder: Any, word: Any) -> Any:
    return builder.bitcast(word, ir.DoubleType())


@operation(types.float64)
def narrow_float_from_bits(builder: Any, word: Any) -> Any:
    """The float32 in a word's lower half."""
    return builder.fpext(builder.bitcast(builder.trunc(word, ir.IntType(32)), ir.FloatType()), ir.DoubleType())


@operation(types.int64)
def bits_of_float(builder: Any, number: Any) -> Any:
    return builder.bitcast(number, I64)


@operation(types.void)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading an item. Any index is safe."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), array.address(index), I32(0), I32(3), I32(1))


@operation(types.float64)
def c_strtod(builder: Any, text: Any) -> Any:
    """The C library's exact reading of a zero-terminated number."""
    return call(builder, "strtod", ir.DoubleType(), text.address(I64(0)), I8.as_pointer()(None))


def _item(typing_context: Any, array: Any, index: Any) -> Any:
    """`array[index]` for an index that is never negative. In a hot loop, allowing for one costs as much as the load."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = Memory(context, builder, array, values[0]).pointer(values[1], context.get_data_type(array.dtype))
        return context.unpack_value(builder, array.dtype, pointer)

    return array.dtype(array, types.int64), generate


def _put(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`, likewise."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], Memory(context, builder, array, values[0]).pointer(values[1], values[2].type))
        return context.get_dummy_value()

    return types.void(array, types.int64, array.dtype), generate


def stack_array(item_type: Any, length: int) -> Any:
    """A function for kernels, which gives an array that lasts until its caller returns."""
    kind = types.Array(numba.from_dtype(np.dtype(item_type)), 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), length)
        array, size = context.make_array(kind)(context, builder), I64(np.dtype(item_type).itemsize)
        context.populate_array(array, data=memory, shape=[I64(length)], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda _: (kind(), generate))


item: Any = intrinsic(_item)
put: Any = intrinsic(_put)
stack_bytes = stack_array(np.uint8, STACK_BYTES)
