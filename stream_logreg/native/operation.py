"""Defining a function for kernels by the LLVM instructions that it stands for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I32, I64 = (ir.IntType(bits) for bits in (8, 32, 64))


def operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)` into a function for kernels. Integers and flags arrive as int64.

    A `result` of None is of the first argument's type.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            kinds = tuple(types.int64 if isinstance(kind, types.Integer | types.Boolean) else kind for kind in kinds)

            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                pairs = zip(kinds, values, strict=True)
                arguments = [Memory(context, builder, k, v) if isinstance(k, types.Array) else v for k, v in pairs]
                return emit(builder, *arguments) or context.get_dummy_value()

            return (result or kinds[0])(*kinds), generate

        # numba reads the number of arguments off the typing function.
        by_arity = (
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
            lambda _, a, b, c, d, e: typed(a, b, c, d, e),
        )
        return intrinsic(by_arity[emit.__code__.co_argcount - 2])

    return define


class Memory:
    """An array argument of an operation."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(kind)(context, builder, value)

    def address(self, index: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.array.data, [index]), I8.as_pointer())

    def pointer(self, index: Any, kind: Any, items: int = 1) -> Any:
        return self.builder.bitcast(self.span(index, I64(items)), kind.as_pointer())

    def span(self, index: Any, items: Any) -> Any:
        """The address of so many items, which are checked like any other access when NUMBA_BOUNDSCHECK is set."""
        builder = self.builder
        if numba.config.BOUNDSCHECK:  # type: ignore[attr-defined]
            with builder.if_then(builder.icmp_signed(">", items, I64(0))):
                for edge in (index, builder.add(index, builder.sub(items, I64(1)))):
                    cgutils.do_boundscheck(self.context, builder, edge, self.array.nitems)
        return self.address(index)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def splat(builder: Any, value: Any, count: int) -> Any:
    vector = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(vector, value, I32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(I32, count)([0] * count))
