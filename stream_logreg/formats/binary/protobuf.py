"""Protobuf's wire format to cells, in the order of each message's declaration."""

from typing import NamedTuple

import numpy as np

from stream_logreg.formats.binary import values as v
from stream_logreg.formats.binary.plan import PlanArrays, name_of
from stream_logreg.formats.binary.protobuf_index import ABSENT, SLOT, index_fields, next_item, only_value
from stream_logreg.formats.binary.protobuf_scalars import put_scalar
from stream_logreg.formats.binary.protobuf_wire import (
    DECIMAL,
    DURATION,
    GROUP,
    INT32,
    INT64,
    MAP_ENTRY,
    MESSAGE,
    OBJECT,
    OPTIONAL,
    REPEATED,
    STRING,
    TIMESTAMP,
    WRAPPER,
    value_span,
)
from stream_logreg.formats.binary.values import NAMED, Writer, fail, may_go_on
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import item, word_at
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.native.varints import read_short, read_signed, read_varint
from stream_logreg.records.causes import BROKEN, MAX_DEPTH, NO_ROOM, NO_SCHEMA, TOO_DEEP
from stream_logreg.records.cells import STRING as TEXT
from stream_logreg.records.cells import close_record, open_record, put_cell
from stream_logreg.records.names import ROOT

_MOST_LEVELS = 3 * MAX_DEPTH + 3  # a Struct takes three for each of JSON's

_LEVEL = np.dtype(
    [(name, "i8") for name in ("node", "end", "named", "place", "depth", "slots", "index", "items", "serial")]
)


class Work(NamedTuple):
    levels: Table
    slots: Table


def new_work(plan: PlanArrays) -> Work:
    return Work(np.empty(_MOST_LEVELS + 1, _LEVEL), np.empty((_MOST_LEVELS + 1) * plan.nodes["members"].max(), SLOT))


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
            start, end = next_item(out, field, slot, level.end)
        else:
            start, end = only_value(out, field, slot, level.end)
        if start == ABSENT:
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
            put_scalar(out, plan, field, name, place, start, end)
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
    if index_fields(out, plan, node, slots, rest, end) < level.index:  # one of them comes again, or out of order
        out.state[0].used, level.index = used, 0
        index_fields(out, plan, node, slots, start, end)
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
            start, after = value_span(data, tag & 7, at + width, end) if is_there else (at, at)
            state.used, state.top = used, top
            if after > end or not may_go_on(out) or kind == STRING:
                break
            put_scalar(out, plan, field, name, NAMED, start, after)
            used, top, at, stop = state.used, state.top, after, min(stop, index + 1 + v.room_for_plain(out))
        index += 1
    state.used, state.top, state.steps, level.index = used, top, state.steps + index, index
    return at


@rare
def _key_name(out: Writer, plan: PlanArrays, node: np.record, slot: np.record, level: np.record, serial: int) -> int:
    """A key of any type is written as a value would be, and that cell is taken back."""
    field, state = plan.members[node.first], out.state[0]
    (start, end), used = only_value(out, field, slot, level.end), state.used
    put_scalar(out, plan, field, ROOT, NAMED, start, end)
    start, length = out.cells[used].start * (state.used > used), out.cells[used].length * (state.used > used)
    state.used = used
    return v.key_name(out, level.named, start, start + length, serial)


@rare
def _well_known(out: Writer, plan: PlanArrays, node: np.record, slots: Table, level: np.record) -> None:
    first, last = plan.members[node.first], plan.members[node.first + node.members - 1]
    start, end = only_value(out, first, slots[0], level.end)
    last_start, last_end = only_value(out, last, slots[node.members - 1], level.end)
    whole, part = read_varint(out.data, start, end)[0], read_varint(out.data, last_start, last_end)[0] << 32 >> 32
    if node.kind == TIMESTAMP:
        v.put_moment(out, level.named, level.place, whole, part)
    elif node.kind == DECIMAL:
        v.put_decimal(out, level.named, level.place, start, end, part)
    elif node.kind == DURATION:
        v.put_float(out, level.named, level.place, (whole * 1e9 + part) / 1e9)
