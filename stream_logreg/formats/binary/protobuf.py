"""Protobuf's wire format to cells, in the order of each message's declaration.

A message is first indexed, since its fields may come in any order, repeat, or be left out.
"""

from typing import NamedTuple

import numpy as np

from stream_logreg.formats.binary import values as v
from stream_logreg.formats.binary.plan import PlanArrays, name_of
from stream_logreg.formats.binary.values import NAMED, Writer, fail, may_go_on
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import float_from_bits, item, narrow_float_from_bits, shift_right, word_at
from stream_logreg.native.spans import copy_bytes
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.native.varints import read_short, read_signed, read_varint, unzigzag
from stream_logreg.records.causes import BROKEN, MAX_DEPTH, MAX_NAME_BYTES, NO_ROOM, NO_SCHEMA, TOO_DEEP
from stream_logreg.records.cells import STRING as TEXT
from stream_logreg.records.cells import close_record, open_record, put_cell
from stream_logreg.records.names import ROOT

# Kinds of field, as descriptors number them.
DOUBLE, FLOAT, INT64, UINT64, INT32, FIXED64, FIXED32, BOOL, STRING, GROUP, MESSAGE = range(1, 12)
BYTES, UINT32, ENUM, SFIXED32, SFIXED64, SINT32, SINT64 = range(12, 19)
# Kinds of node. A WRAPPER's fields have its own name, and a NULL is an enum that stands for no value.
OBJECT, WRAPPER, MAP_ENTRY, TIMESTAMP, DURATION, DECIMAL, SYMBOLS, NULL = range(8)
# Whether a field that is left out has its default, or no value.
IMPLICIT, OPTIONAL, REPEATED, MAPPED = range(4)

_VARINT, _EIGHT, _SIZED, _OPEN, _CLOSE, _FOUR = range(6)
_WIRES = np.array([0, 1, 5, 0, 0, 0, 1, 5, 0, 2, 3, 2, 2, 0, 0, 5, 1, 0, 0])  # by kind of field
_ABSENT = -1
_MOST_LEVELS = 3 * MAX_DEPTH + 3  # a Struct takes three for each of JSON's

_LEVEL = np.dtype(
    [(name, "i8") for name in ("node", "end", "named", "place", "depth", "slots", "index", "items", "serial")]
)
# Where a field's first and last tags are, and the end of the packed values that are being read.
_SLOT = np.dtype([(name, "i8") for name in ("first", "last", "packed_end")])


class Work(NamedTuple):
    levels: Table
    slots: Table


def usual_tag(number: int, kind: int) -> int:
    """The bytes before a single value, as a word, or 0 if the short cut does not take such a field."""
    tag = number << 3 | int(_WIRES[kind])
    return 0 if kind in (MESSAGE, GROUP) or tag >> 14 else tag if tag < 0x80 else tag & 0x7F | 0x80 | tag >> 7 << 8


def new_work(plan: PlanArrays) -> Work:
    return Work(np.empty(_MOST_LEVELS + 1, _LEVEL), np.empty((_MOST_LEVELS + 1) * plan.nodes["members"].max(), _SLOT))


@kernel
def scan_protobuf(out: Writer, plan: PlanArrays, work: Work, records: Table, roots: Integers, skips: Integers) -> int:
    """As `scan_avro`. Where bytes are skipped, the root is a file, and a path to one of its messages comes next."""
    state = out.state[0]
    for row in range(len(records)):
        if roots[row] >= 0:
            at, end, cause = open_record(records, row)
            v.begin_record(out, cause)
            node, at = _indexed(out, plan, roots[row], at + skips[row], end) if skips[row] else (roots[row], at)
            if not state.cause:
                _walk(out, plan, work, node, at, end)
            if state.cause >= NO_ROOM:
                return state.cause
            state.used = close_record(records, row, state.cause, state.first, state.used)
    return 0


@inline
def _indexed(out: Writer, plan: PlanArrays, node: int, at: int, end: int) -> tuple[int, int]:
    count, at = read_signed(out.data, at, end)
    for _ in range(min(max(count, 1), MAX_DEPTH)):
        index, at = read_signed(out.data, at, end) if count else (0, at)
        nested = item(plan.nodes, item(plan.nodes, node).nested)
        if at > end or count < 0 or not 0 <= index < nested.members:
            fail(out, BROKEN if at > end else NO_SCHEMA)
            break
        node = item(plan.members, nested.first + index).node
    return node, at


@inline
def _walk(out: Writer, plan: PlanArrays, work: Work, root: int, start: int, end: int) -> None:
    top = work.levels[0]
    top.node, top.slots, top.depth = root, 0, 0
    count = _enter(out, plan, work, 0, ROOT, NAMED, start, end)
    while count and may_go_on(out):
        level = item(work.levels, count - 1)
        node = item(plan.nodes, level.node)
        if level.index == node.members:
            count -= 1
            continue
        field, slot = item(plan.members, node.first + level.index), item(work.slots, level.slots + level.index)
        if field.mode >= REPEATED:
            start, end = _next_item(out, field, slot, level.end)
        else:
            start, end = _only_value(out, field, slot, level.end)
        if start == _ABSENT:
            level.index, level.items = level.index + 1, 0
            continue
        name, place = level.named, level.place
        if node.kind == OBJECT:
            name, place = name_of(out, plan, field, name), NAMED
        if field.mode >= REPEATED:
            name, place = v.own_name(out, name, place), level.items if field.mode == REPEATED else NAMED
            level.serial = level.serial if level.items or field.mode == REPEATED else v.new_serial(out)
            level.items += 1
            if level.depth == MAX_DEPTH:
                fail(out, TOO_DEEP)
        else:
            level.index += 1
        if field.kind in (MESSAGE, GROUP):
            inner = item(work.levels, count)
            inner.node, inner.slots = field.node, level.slots + node.members
            inner.depth = level.depth + (field.mode >= REPEATED)
            count = _enter(out, plan, work, count, name, place, start, end)
        else:
            _scalar(out, plan, field, name, place, start, end)
    may_go_on(out)  # for the limit on features


@rare
def _enter(out: Writer, plan: PlanArrays, work: Work, count: int, name: int, place: int, start: int, end: int) -> int:
    """Begin the message whose node is in the next level. Returns how many levels are open."""
    level = work.levels[count]
    node, slots = plan.nodes[level.node], work.slots[level.slots :]
    level.end, level.named, level.place, level.index, level.items = end, name, place, 0, 0
    level.depth += node.kind == OBJECT
    if level.depth > MAX_DEPTH or count == _MOST_LEVELS:
        fail(out, TOO_DEEP)
    used, rest = out.state[0].used, start
    if node.kind == OBJECT:
        level.named = v.own_name(out, name, place)
        rest = _usual_fields(out, plan, node, level, start, end)
    if level.index == node.members and rest == end:
        return count
    if _index(out, plan, node, slots, rest, end) < level.index:  # one of them comes again, or out of order
        out.state[0].used, level.index = used, 0
        _index(out, plan, node, slots, start, end)
    if out.state[0].cause:
        return 0
    if node.kind == MAP_ENTRY and count:
        level.named, level.index = _key_name(out, plan, node, slots[0], level, work.levels[count - 1].serial), 1
    elif node.kind > WRAPPER:
        _well_known(out, plan, node, slots, level)
        return count
    return count + 1


@inline
def _usual_fields(out: Writer, plan: PlanArrays, node: np.record, level: np.record, at: int, end: int) -> int:
    """The short cut: the leading single values, taken to come in order and once each. Returns where the rest start."""
    data, cells, state, index, parent = out.data, out.cells, item(out.state, 0), 0, level.named
    used, top, first, stop = state.used, state.top, node.first, min(node.members, v.room_for_plain(out))
    while index < stop:
        field = item(plan.members, first + index)
        kind, name, tag = field.kind, field.named, field.tag
        if field.parent != parent or not tag:
            break
        width = 1 + (tag > 0xFF)
        is_there = (at < end) & (word_at(data, at) & (1 << 8 * width) - 1 == tag)
        code, after = read_short(data, at + width)
        code, after = code * is_there, after if is_there else at
        if not is_there and field.mode == OPTIONAL:
            pass
        elif kind == STRING and code >= 0 and after + code <= end and is_utf8(data, after, after + code):
            used, at = put_cell(cells, used, name, TEXT, after, after + code, 1.0) - (code == 0), after + code
        elif INT64 <= kind <= INT32 and code >= 0 and after <= end:
            (used, top), at = v.put_small(data, cells, used, top, name, code), after
        else:
            start, after = _value_span(data, tag & 7, at + width, end) if is_there else (at, at)
            state.used, state.top = used, top
            if after > end or not may_go_on(out) or kind == STRING:
                break
            _scalar(out, plan, field, name, NAMED, start, after)
            used, top, at, stop = state.used, state.top, after, min(stop, index + 1 + v.room_for_plain(out))
        index += 1
    state.used, state.top, state.steps, level.index = used, top, state.steps + index, index
    return at


@inline
def _index(out: Writer, plan: PlanArrays, node: np.record, slots: Table, at: int, end: int) -> int:
    """Returns the first field that has a value there, or their count."""
    for index in range(node.members):
        item(slots, index).first, item(slots, index).packed_end = _ABSENT, 0
    index, least = 0, node.members
    while at < end:
        tag, _, _, after = _read_field(out.data, at, end)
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
    slot.first, slot.last = at if slot.first == _ABSENT else slot.first, at
    for other in range(node.members if oneof else 0):
        if other != index and item(plan.members, node.first + other).oneof == oneof:
            item(slots, other).first = _ABSENT


@inline
def _fits(field: np.record, tag: int) -> bool:
    """A field that comes as another type is taken for an unknown one."""
    is_packed = tag & 7 == _SIZED and field.mode == REPEATED and field.kind != GROUP
    return tag >> 3 == field.number and (tag & 7 == _WIRES[field.kind] or is_packed)


@inline
def _read_field(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Its tag, its value's start and end, and its own end, which is past `end` if it is not whole."""
    tag, start = read_varint(data, at, end)
    if tag & 7 == _OPEN:
        stop, after = _group_end(data, start, end, tag)
        return tag, start, stop, after
    start, stop = _value_span(data, tag & 7, start, end)
    return tag, start, stop, stop if 8 <= tag < 1 << 32 else end + 1


@inline
def _value_span(data: Bytes, wire: int, at: int, end: int) -> tuple[int, int]:
    if wire == _SIZED:
        length, at = read_varint(data, at, end)
        return at, at + length if 0 <= length <= end - at else end + 1
    if wire == _VARINT:
        return at, read_varint(data, at, end)[1]
    return at, at + 8 if wire == _EIGHT else at + 4 if wire == _FOUR else end + 1


@rare
def _group_end(data: Bytes, at: int, end: int, opening: int) -> tuple[int, int]:
    depth = 1
    while at < end and 8 <= opening < 1 << 32:
        tag, after = read_varint(data, at, end)
        depth += (tag & 7 == _OPEN) - (tag & 7 == _CLOSE)
        if not depth:
            return at, after if tag == opening + 1 else end + 1
        at = after if tag & 7 in (_OPEN, _CLOSE) else _value_span(data, tag & 7, after, end)[1]
    return end, end + 1


@inline
def _only_value(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """Its span, which is empty for a default. The last value wins, but messages are merged."""
    if slot.first == _ABSENT:
        return _ABSENT if field.mode == OPTIONAL else 0, 0
    if slot.first < slot.last and field.kind in (MESSAGE, GROUP):
        return _merged(out, field, slot, end)
    _, start, stop, _ = _read_field(out.data, slot.last, end)
    return start, stop


@rare
def _merged(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """To merge messages is to join their bytes."""
    state = out.state[0]
    first = state.top
    if first + end - slot.first + 4 * MAX_NAME_BYTES > len(out.data):
        fail(out, NO_ROOM)
        return _ABSENT, 0
    while slot.first != _ABSENT:
        start, stop = _next_item(out, field, slot, end)
        state.top = copy_bytes(out.data, start, stop - start if start != _ABSENT else 0, out.data, state.top)
    return first, state.top


@rare
def _next_item(out: Writer, field: np.record, slot: np.record, end: int) -> tuple[int, int]:
    """The slot's `first` moves on."""
    wire = _WIRES[field.kind]
    while slot.first != _ABSENT and (slot.first <= slot.last or slot.first < slot.packed_end):
        if slot.first < slot.packed_end:
            start, slot.first = _value_span(out.data, wire, slot.first, slot.packed_end)
            if slot.first > slot.packed_end:
                fail(out, BROKEN)
                break
            return start, slot.first
        tag, start, stop, slot.first = _read_field(out.data, slot.first, end)
        out.state[0].steps += 1
        if _fits(field, tag) and tag & 7 == wire:
            return start, stop
        if _fits(field, tag):
            slot.first, slot.packed_end = start, stop
    slot.first = _ABSENT
    return _ABSENT, 0


@inline
def _bits(data: Bytes, kind: int, start: int, end: int) -> int:
    if _WIRES[kind] == _VARINT:
        return read_varint(data, start, end)[0]
    return word_at(data, start) if end > start else 0


@rare
def _scalar(out: Writer, plan: PlanArrays, field: np.record, name: int, place: int, start: int, end: int) -> None:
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


@rare
def _key_name(out: Writer, plan: PlanArrays, node: np.record, slot: np.record, level: np.record, serial: int) -> int:
    """A key of any type is written as a value would be, and that cell is taken back."""
    field, state = plan.members[node.first], out.state[0]
    (start, end), used = _only_value(out, field, slot, level.end), state.used
    _scalar(out, plan, field, ROOT, NAMED, start, end)
    start, length = out.cells[used].start * (state.used > used), out.cells[used].length * (state.used > used)
    state.used = used
    return v.key_name(out, level.named, start, start + length, serial)


@rare
def _well_known(out: Writer, plan: PlanArrays, node: np.record, slots: Table, level: np.record) -> None:
    first, last = plan.members[node.first], plan.members[node.first + node.members - 1]
    start, end = _only_value(out, first, slots[0], level.end)
    last_start, last_end = _only_value(out, last, slots[node.members - 1], level.end)
    whole, part = read_varint(out.data, start, end)[0], read_varint(out.data, last_start, last_end)[0] << 32 >> 32
    if node.kind == TIMESTAMP:
        v.put_moment(out, level.named, level.place, whole, part)
    elif node.kind == DECIMAL:
        v.put_decimal(out, level.named, level.place, start, end, part)
    elif node.kind == DURATION:
        v.put_float(out, level.named, level.place, (whole * 1e9 + part) / 1e9)
