"""Reading Python objects from a kernel, through CPython's C API. An object is its `id`, and the GIL must be held."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from stream_logreg.native.jit import Function, kernel
from stream_logreg.native.operation import call, operation

_I8, _I32, _I64 = (ir.IntType(bits) for bits in (8, 32, 64))
_TYPE_OFFSET = object.__basicsize__ - 8  # the type is the last word of an object's header

# Addresses differ from run to run, so kernels are given this table and are not compiled with it.
KNOWN = np.array([id(each) for each in (dict, float, np.float64, int, str, True, False, None)])
DICT, FLOAT, NUMPY_FLOAT, INT, STR, TRUE, FALSE, NONE = range(len(KNOWN))


def kernel_with_gil(function: Function) -> Function:
    compiled = kernel(function)
    compiled.targetoptions["nogil"] = False  # type: ignore[attr-defined]
    return compiled


def _pointer(builder: Any, address: Any, item: Any = _I8) -> Any:
    return builder.inttoptr(address, item.as_pointer())


@operation(types.int64)
def type_of(builder: Any, thing: Any) -> Any:
    return builder.load(_pointer(builder, builder.add(thing, _I64(_TYPE_OFFSET)), _I64))


@operation(types.int64)
def byte_in_memory(builder: Any, address: Any) -> Any:
    return builder.zext(builder.load(_pointer(builder, address)), _I64)


@operation(types.int64)
def next_item(builder: Any, mapping: Any, cursor: Any) -> Any:
    """Put a dict's next key and value in `cursor[1]` and `cursor[2]`, or return 0. `cursor[0]` starts at 0."""
    places = (cursor.address(_I64(place)) for place in range(3))
    return builder.zext(call(builder, "PyDict_Next", _I32, _pointer(builder, mapping), *places), _I64)


@operation(types.float64)
def float_of(builder: Any, number: Any) -> Any:
    return call(builder, "PyFloat_AsDouble", ir.DoubleType(), _pointer(builder, number))


@operation(types.int64)
def integer_of(builder: Any, number: Any, overflow: Any) -> Any:
    """`overflow[0]`, which starts at 0, stays so if the number fits."""
    return call(builder, "PyLong_AsLongLongAndOverflow", _I64, _pointer(builder, number), overflow.address(_I64(0)))


@operation(types.int64)
def text_of(builder: Any, string: Any, length: Any) -> Any:
    """The address of a string's UTF-8, with its length in `length[0]`. It is 0 for a string that has none."""
    text = call(
        builder, "PyUnicode_AsUTF8AndSize", _I8.as_pointer(), _pointer(builder, string), length.address(_I64(0))
    )
    address = builder.ptrtoint(text, _I64)
    with builder.if_then(builder.icmp_signed("==", address, _I64(0)), likely=False):
        call(builder, "PyErr_Clear", ir.VoidType())
    return address
