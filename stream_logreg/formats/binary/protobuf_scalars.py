"""A Protobuf value that is not a message, as a cell."""

import numpy as np

from stream_logreg.formats.binary import values as v
from stream_logreg.formats.binary.plan import PlanArrays
from stream_logreg.formats.binary.protobuf_wire import (
    BOOL,
    BYTES,
    DOUBLE,
    ENUM,
    FIXED32,
    FIXED64,
    FLOAT,
    INT32,
    NULL,
    SFIXED32,
    SINT32,
    STRING,
    SYMBOLS,
    UINT32,
    UINT64,
    VARINT,
    WIRES,
)
from stream_logreg.formats.binary.values import Writer
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import float_from_bits, item, narrow_float_from_bits, shift_right, word_at
from stream_logreg.native.varints import read_varint, unzigzag


@rare
def put_scalar(out: Writer, plan: PlanArrays, field: np.record, name: int, place: int, start: int, end: int) -> None:
    kind = field.kind
    if kind == STRING:
        return v.put_string(out, name, place, start, end)
    if kind == BYTES:
        return v.put_base64(out, name, place, start, end)
    bits = _bits(out.data, kind, start, end)
    if kind <= FLOAT:
        return v.put_float(out, name, place, float_from_bits(bits) if kind == DOUBLE else narrow_float_from_bits(bits))
    if kind == BOOL:
        return v.put_boolean(out, name, place, bits != 0)
    if kind == ENUM and _put_symbol(out, plan, plan.nodes[field.node], name, place, bits << 32 >> 32):
        return None
    return v.put_integer(out, name, place, _integer(kind, bits), kind in (UINT64, FIXED64))


@inline
def _bits(data: Bytes, kind: int, start: int, end: int) -> int:
    if WIRES[kind] == VARINT:
        return read_varint(data, start, end)[0]
    return word_at(data, start) if end > start else 0


@inline
def _integer(kind: int, bits: int) -> int:
    if kind in (INT32, SFIXED32, ENUM):
        return bits << 32 >> 32
    low = shift_right(bits << 32, 32) if kind in (UINT32, FIXED32, SINT32) else bits
    return unzigzag(low) if kind >= SINT32 else low


@rare
def _put_symbol(out: Writer, plan: PlanArrays, node: np.record, name: int, place: int, number: int) -> bool:
    """False for a number that the enum lacks."""
    for index in range(node.members if node.kind == SYMBOLS else 0):
        symbol = item(plan.members, node.first + index)
        if symbol.number == number:
            v.put_symbol(out, name, place, plan.text, symbol.start, symbol.end)
            return True
    return node.kind == NULL
