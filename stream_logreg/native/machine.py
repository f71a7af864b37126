"""Machine operations that numba lacks: word and vector loads, bit counts, wide products and prefetching.

Words are int64 throughout, since numba turns a mix of signed and unsigned into a float.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 32  # bytes that one mask covers
STACK_BYTES = 1024

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BLOCK = ir.VectorType(_I8, BLOCK)


def operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)` into a function for kernels. Integers and flags arrive as int64."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            kinds = tuple(types.int64 if isinstance(kind, types.Integer | types.Boolean) else kind for kind in kinds)

            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                pairs = zip(kinds, values, strict=True)
                arguments = [_Memory(context, builder, k, v) if isinstance(k, types.Array) else v for k, v in pairs]
                return emit(builder, *arguments) or context.get_dummy_value()

            return result(*kinds), generate

        # numba reads the number of arguments off the typing function.
        by_arity = (
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
        )
        return intrinsic(by_arity[emit.__code__.co_argcount - 2])

    return define


class _Memory:
    """An array argument of an operation."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(kind)(context, builder, value)

    def address(self, index: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.array.data, [index]), _I8.as_pointer())

    def pointer(self, index: Any, kind: Any, items: int = 1, offset: int = 0) -> Any:
        """A pointer to `items` items, checked like any other access when NUMBA_BOUNDSCHECK is set."""
        if numba.config.BOUNDSCHECK:  # type: ignore[attr-defined]
            for edge in (index, self.builder.add(index, _I64(items - 1))):
                cgutils.do_boundscheck(self.context, self.builder, edge, self.array.nitems)
        return self.builder.bitcast(self.builder.gep(self.address(index), [_I64(offset)]), kind.as_pointer())


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def splat(builder: Any, value: Any, count: int) -> Any:
    vector = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(vector, value, _I32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_I32, count)([0] * count))


def _mask(builder: Any, comparison: str, data: Any, at: Any, byte: Any) -> Any:
    block = builder.load(data.pointer(at, _BLOCK, BLOCK), align=1)
    hits = builder.icmp_signed(comparison, block, splat(builder, builder.trunc(byte, _I8), BLOCK))
    return builder.zext(builder.bitcast(hits, ir.IntType(BLOCK)), _I64)


@operation(types.int64)
def as_word(builder: Any, integer: Any) -> Any:
    return integer


@operation(types.int64)
def byte_at(builder: Any, data: Any, at: Any) -> Any:
    return builder.zext(builder.load(data.pointer(at, _I8)), _I64)


@operation(types.int64)
def word_at(builder: Any, data: Any, at: Any) -> Any:
    """Eight bytes, the first in the lowest bits."""
    return builder.load(data.pointer(at, _I64, 8), align=1)


@operation(types.void)
def put_word(builder: Any, data: Any, at: Any, word: Any) -> None:
    builder.store(word, data.pointer(at, _I64, 8), align=1)


@operation(types.int64)
def equal_mask(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    """One bit for each byte of a block that equals `byte`."""
    return _mask(builder, "==", data, at, byte)


@operation(types.int64)
def below_mask(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    """One bit for each byte of a block that is below `byte` or is not ASCII."""
    return _mask(builder, "<", data, at, byte)


@operation(types.int64)
def shared_start(builder: Any, a: Any, a_at: Any, b: Any, b_at: Any) -> Any:
    """How many bytes two blocks have in common before they differ."""
    blocks = (builder.load(data.pointer(at, _BLOCK, BLOCK), align=1) for data, at in ((a, a_at), (b, b_at)))
    differences = builder.bitcast(builder.icmp_signed("!=", *blocks), ir.IntType(BLOCK))
    return builder.zext(builder.cttz(differences, ir.IntType(1)(0)), _I64)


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
    half = builder.mul(count, _I64(4))
    return builder.and_(word, builder.not_(builder.shl(builder.shl(_I64(-1), half), half)))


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
    product = builder.mul(builder.zext(a, _I128), builder.zext(b, _I128))
    return builder.trunc(builder.lshr(product, _I128(64)), _I64)


@operation(types.float64)
def float_from_bits(builder: Any, word: Any) -> Any:
    return builder.bitcast(word, ir.DoubleType())


@operation(types.int64)
def bits_of_float(builder: Any, number: Any) -> Any:
    return builder.bitcast(number, _I64)


@operation(types.void)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading an item. Any index is safe."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), array.address(index), _I32(0), _I32(3), _I32(1))


@operation(types.float64)
def c_strtod(builder: Any, text: Any) -> Any:
    """The C library's exact reading of a zero-terminated number."""
    return call(builder, "strtod", ir.DoubleType(), text.address(_I64(0)), _I8.as_pointer()(None))


def _item(typing_context: Any, array: Any, index: Any) -> Any:
    """`array[index]` for an index that is never negative. In a hot loop, allowing for one costs as much as the load."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _Memory(context, builder, array, values[0]).pointer(values[1], context.get_data_type(array.dtype))
        return context.unpack_value(builder, array.dtype, pointer)

    return array.dtype(array, types.int64), generate


def _put(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`, likewise."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _Memory(context, builder, array, values[0]).pointer(values[1], values[2].type))
        return context.get_dummy_value()

    return types.void(array, types.int64, array.dtype), generate


def _stack_bytes(typing_context: Any) -> Any:
    """A small array that lasts until the calling function returns."""
    kind = types.Array(types.uint8, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, memory = context.make_array(kind)(context, builder), cgutils.alloca_once(builder, _I8, STACK_BYTES)
        context.populate_array(
            array, data=memory, shape=[_I64(STACK_BYTES)], strides=[_I64(1)], itemsize=_I64(1), meminfo=None
        )
        return array._getvalue()

    return kind(), generate


item: Any = intrinsic(_item)
put: Any = intrinsic(_put)
stack_bytes: Any = intrinsic(_stack_bytes)
