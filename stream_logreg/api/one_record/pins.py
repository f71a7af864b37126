"""Handing a kernel many arrays as one table of addresses. numba takes about 0.1 µs to unpack each array argument."""

from collections import namedtuple
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_logreg.records.chunk import Table

_COLUMNS = 3  # the address, and two lengths

# Each array's name, with its item type and number of dimensions.
Layout = dict[str, tuple[Any, int]]
Pinned = Any  # for annotations: the named tuple exists only inside kernels


class Pins:
    """The table. It keeps the arrays alive, so an address is never left dangling."""

    def __init__(self, layout: Layout, arrays: dict[str, Table]) -> None:
        self._arrays = [arrays[name] for name in layout]
        for (name, (item, dimensions)), array in zip(layout.items(), self._arrays, strict=True):
            if array.dtype != item or array.ndim != dimensions or not array.flags.c_contiguous:
                raise TypeError(f"The array {name!r} does not fit its layout.")
        self.table = np.array([(array.ctypes.data, len(array), array.shape[-1]) for array in self._arrays], np.int64)


def unpinner(layout: Layout) -> Any:
    """A function for kernels, from a table to a named tuple of its arrays."""
    kinds = [types.Array(numba.from_dtype(np.dtype(item)), dimensions, "C") for item, dimensions in layout.values()]
    result = types.NamedTuple(kinds, namedtuple("Pinned", layout))  # type: ignore[misc]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, values[0]).data
        arrays = []
        for row, kind in enumerate(kinds):
            address, *shape = (builder.load(cgutils.gep(builder, table, row * _COLUMNS + n)) for n in range(_COLUMNS))
            item = context.get_data_type(kind.dtype)
            size = context.get_constant(types.intp, context.get_abi_sizeof(item))
            strides = [builder.mul(shape[1], size), size][-kind.ndim :]
            array, data = context.make_array(kind)(context, builder), builder.inttoptr(address, item.as_pointer())
            context.populate_array(
                array, data=data, shape=shape[: kind.ndim], strides=strides, itemsize=size, meminfo=None
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, result, arrays)

    return intrinsic(lambda _, table: (result(table), generate))
