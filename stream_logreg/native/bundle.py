"""Handing a kernel many arrays as one table of addresses. numba takes about 0.1 µs to unpack each array argument."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_logreg.native.arrays import Table

_COLUMNS = 3  # the address, and the first and last lengths


class Bundle:
    """A named tuple of arrays, or of more such tuples. It keeps them alive, so an address is never left dangling."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self._arrays = list(_flattened(arrays))
        assert all(array.flags.c_contiguous for array in self._arrays)
        self.table = np.array([(array.ctypes.data, len(array), array.shape[-1]) for array in self._arrays], np.int64)


def unbundler(example: Callable[[], tuple[Any, ...]]) -> Any:
    """A function for kernels, from a Bundle's table to its tuple. `example` is called for its types, on compiling."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, rows = context.make_array(signature.args[0])(context, builder, values[0]).data, count()

        def build(kind: Any) -> Any:
            if not isinstance(kind, types.Array):
                return context.make_tuple(builder, kind, [build(part) for part in kind])
            first = next(rows) * _COLUMNS
            address, *shape = (builder.load(cgutils.gep(builder, table, first + n)) for n in range(_COLUMNS))
            item = context.get_data_type(kind.dtype)
            size = context.get_constant(types.intp, context.get_abi_sizeof(item))
            strides = [builder.mul(shape[1], size), size][-kind.ndim :]
            array, data = context.make_array(kind)(context, builder), builder.inttoptr(address, item.as_pointer())
            context.populate_array(
                array, data=data, shape=shape[: kind.ndim], strides=strides, itemsize=size, meminfo=None
            )
            return array._getvalue()

        return build(signature.return_type)

    return intrinsic(lambda _, table: (numba.typeof(example())(table), generate))


def _flattened(arrays: tuple[Any, ...]) -> Iterator[Table]:
    for part in arrays:
        yield from _flattened(part) if isinstance(part, tuple) else [part]
