"""Where each field of a message has its values, since they may come in any order, repeat, or be left out."""

import numpy as np

from stream_logreg.formats.binary.plan import PlanArrays
from stream_logreg.formats.binary.protobuf_wire import (
    GROUP,
    MESSAGE,
    OPTIONAL,
    REPEATED,
    SIZED,
    WIRES,
    read_field,
    value_span,
)
from stream_logreg.formats.binary.values import Writer, fail
from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.causes import BROKEN, MAX_NAME_BYTES, NO_ROOM

ABSENT = -1
# Where a field's first and last tags are, and the end of the packed values that are being read.
SLOT = np.dtype([(name, "i8") for name in ("first", "last", "packed_end")])


@inline
def index_fields(out: Writer, plan: PlanArrays, node: np.record, slots: Table, at: int, end: int) -> int:
    """Returns the first field that has a value there, or their count."""
    for index in range(node.members):
        item(slots, index).first, item(slots, index).packed_end = ABSENT, 0
    index, least = 0, node.members
    while at < end:
        tag, _, _, after = read_field(out.data, at, end)
        for _ in range(node.members):  # from the last one found, since most come in order
            field = item(plan.members, node.first + index)
            if field.number == tag >> 3:
                if _fits(field, tag):
                    _note(plan, node, slots, index, at)
                    least = min(least, index)
                break
            index = index + 1 if index + 1 < node.members else 0
        at = after
    if at > end:
        fail(out, BROKEN)
    return least


@inline
def _note(plan: PlanArrays, node: np.record, slots: Table, index: int, at: int) -> None:
    slot, oneof = item(slots, index), item(plan.members, node.first + index).oneof
    slot.first, slot.last = at if slot.first == ABSENT else slot.first, at
    for other in range(node.members if oneof else 0):
        if other != index and item(plan.members, node.first + other).oneof == oneof:
            item(slots, other).first = ABSENT


@inline
def _fits(field: np.record, tag: int) -> bool:
    """A field that comes as another type is taken for an unknown one."""
    is_packed = tag & 7 == SIZED and field.mode == REPEATED and field.kind != GROUP
    return tag >> 3 == field.number and (tag & 7 == WIRES[field.kind] or is_packed)


@inline
def only_value(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """Its span, which is empty for a default. The last value wins, but messages are merged."""
    if slot.first == ABSENT:
        return ABSENT if field.mode == OPTIONAL else 0, 0
    if slot.first < slot.last and field.kind in (MESSAGE, GROUP):
        return _merged(out, field, slot, end)
    _, start, stop, _ = read_field(out.data, slot.last, end)
    return start, stop


@rare
def _merged(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """To merge messages is to join their bytes."""
    state = out.state[0]
    first = state.top
    if first + end - slot.first + 4 * MAX_NAME_BYTES > len(out.data):
        fail(out, NO_ROOM)
        return ABSENT, 0
    while slot.first != ABSENT:
        start, stop = next_item(out, field, slot, end)
        state.top = copy_bytes(out.data, start, stop - start if start != ABSENT else 0, out.data, state.top)
    return first, state.top


@rare
def next_item(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """The slot's `first` moves on."""
    wire = WIRES[field.kind]
    while slot.first != ABSENT and (slot.first <= slot.last or slot.first < slot.packed_end):
        if slot.first < slot.packed_end:
            start, slot.first = value_span(out.data, wire, slot.first, slot.packed_end)
            if slot.first > slot.packed_end:
                fail(out, BROKEN)
                break
            return start, slot.first
        tag, start, stop, slot.first = read_field(out.data, slot.first, end)
        out.state[0].steps += 1
        if _fits(field, tag) and tag & 7 == wire:
            return start, stop
        if _fits(field, tag):
            slot.first, slot.packed_end = start, stop
    slot.first = ABSENT
    return ABSENT, 0
