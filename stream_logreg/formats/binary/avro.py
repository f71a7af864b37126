"""Avro's binary encoding to cells."""

import numpy as np

from stream_logreg.formats.binary import values as v
from stream_logreg.formats.binary.plan import PlanArrays, name_of
from stream_logreg.formats.binary.values import NAMED, Writer, fail, may_go_on
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.calendar import DAY_SECONDS
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at, float_from_bits, item, narrow_float_from_bits, word_at
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.native.varints import read_short, read_signed, read_span
from stream_logreg.records.causes import BROKEN, MAX_DEPTH, NO_ROOM, TOO_DEEP
from stream_logreg.records.cells import NUMERAL, close_record, open_record, put_cell
from stream_logreg.records.cells import STRING as TEXT
from stream_logreg.records.names import ROOT

STRING, INTEGER, DOUBLE, NULL, FLOAT, BOOLEAN, ENUM, DATE, MOMENT, TIME_OF_DAY = range(10)
BYTES, DECIMAL, UUID, UNION, ARRAY, MAP, RECORD = range(10, 17)
NOT_FIXED = -1  # as the size of bytes

_LEVEL = np.dtype([(name, "i8") for name in ("node", "named", "index", "left", "serial")])


def new_stack() -> Table:
    return np.empty(MAX_DEPTH, _LEVEL)


@kernel
def scan_avro(out: Writer, plan: PlanArrays, stack: Table, records: Table, roots: Integers, skips: Integers) -> int:
    """The records whose root is not negative, each after so many bytes. Returns 0, or what there is no room for."""
    state = out.state[0]
    for row in range(len(records)):
        if roots[row] >= 0:
            start, end, cause = open_record(records, row)
            v.begin_record(out, cause)
            if not cause and _walk(out, plan, stack, roots[row], start + skips[row], end) != end:
                fail(out, BROKEN)
            if state.cause >= NO_ROOM:
                return state.cause
            state.used = close_record(records, row, state.cause, state.first, state.used)
    return 0


@kernel
def find_ends(out: Writer, plan: PlanArrays, stack: Table, root: int, ends: Integers) -> int:
    """Of records that follow one another up to the top. Only reading one shows where it ends. Returns a verdict."""
    state, at = out.state[0], 0
    size = state.top
    for row in range(len(ends)):
        state.used, state.top = 0, size
        v.begin_record(out, 0)
        at = ends[row] = _walk(out, plan, stack, root, at, size)
        if state.cause or at > size:
            return state.cause or BROKEN
    return BROKEN * (at != size)


@inline
def _walk(out: Writer, plan: PlanArrays, stack: Table, number: int, at: int, end: int) -> int:
    """Returns where the record ends, which is past `end` if it is not whole."""
    name, place, depth = ROOT, NAMED, 0
    while at <= end and may_go_on(out):
        node = item(plan.nodes, number)
        if node.kind == UNION:
            branch, at = read_signed(out.data, at, end)
            if not 0 <= branch < node.members:
                return end + 1
            number = item(plan.members, node.first + branch).node
            continue
        if node.kind < MAP and not depth:
            return end + 1  # it is no record
        if node.kind < ARRAY:
            at = _scalar(out, plan, node, name, place, at, end)
        elif depth == MAX_DEPTH:
            fail(out, TOO_DEEP)
        else:
            level = item(stack, depth)
            level.node, level.named, level.index, level.left = number, v.own_name(out, name, place), 0, 0
            depth += 1
        while True:  # to the next value, past all that closes
            if not depth:
                return at
            level = item(stack, depth - 1)
            node = item(plan.nodes, level.node)
            if node.kind == RECORD:
                at = _usual_fields(out, plan, node, level, at, end)
            if node.kind == RECORD and level.index < node.members:
                member = item(plan.members, node.first + level.index)
                number, name, place = member.node, name_of(out, plan, member, level.named), NAMED
                break
            if node.kind != RECORD:
                name, place, at = _next_item(out, level, node.kind == MAP, at, end)
                if name >= 0:
                    number = node.detail
                    break
            depth -= 1
        level.index += 1
    return end + 1


@inline
def _usual_fields(out: Writer, plan: PlanArrays, node: np.record, level: np.record, at: int, end: int) -> int:
    """The short cut: a run of strings, small counts and doubles, or of unions of one with null."""
    data, cells, state, index, parent = out.data, out.cells, item(out.state, 0), level.index, level.named
    used, top, first, stop = state.used, state.top, node.first, min(node.members, index + v.room_for_plain(out))
    while index < stop and at < end:
        member, start = item(plan.members, first + index), at
        kind, name = member.kind, member.named
        if member.parent != parent:
            break
        if member.mode:  # its `number` is the byte that says null
            branch, start = byte_at(data, at), at + 1
            kind = NULL if branch == member.number else kind if branch == member.number ^ 2 else UNION
        code, after = read_short(data, start)
        if (
            kind == STRING
            and code & 1 == 0
            and after + (code >> 1) <= end
            and is_utf8(data, after, after + (code >> 1))
        ):
            at = after + (code >> 1)
            used = put_cell(cells, used, name, TEXT, after, at, 1.0) - (code == 0)
        elif kind == INTEGER and code & 1 == 0:
            (used, top), at = v.put_small(data, cells, used, top, name, code >> 1), after
        elif kind == DOUBLE:
            number, at = float_from_bits(word_at(data, start)), start + 8
            used = put_cell(cells, used, name, NUMERAL, 0, 0, number) - np.isnan(number)
            item(out.names.rows, name).lacks_text = True
        elif kind == NULL:
            at = start
        else:
            break
        index += 1
    state.used, state.top, state.steps, level.index = used, top, state.steps + index - level.index, index
    return at


@rare
def _next_item(out: Writer, level: np.record, is_map: bool, at: int, end: int) -> tuple[int, int, int]:
    """Its name, or -1 if there are no more; its place; and where it starts. Items come in counted blocks."""
    if not level.left:
        level.left, at = read_signed(out.data, at, end)
        if level.left < 0:  # the block's size follows
            level.left, at = -max(level.left, -(1 << 62)), read_signed(out.data, at, end)[1]
    if not level.left or at > end:
        return -1, NAMED, at
    level.left -= 1
    if not is_map:
        return level.named, level.index, at
    level.serial = level.serial if level.index else v.new_serial(out)
    start, at = read_span(out.data, at, end)
    return v.key_name(out, level.named, start, at, level.serial) if at <= end else -1, NAMED, at


@inline
def _scalar(out: Writer, plan: PlanArrays, node: np.record, name: int, place: int, at: int, end: int) -> int:
    if node.kind == STRING:
        start, at = read_span(out.data, at, end)
        if at <= end:
            v.put_string(out, name, place, start, at)
    elif node.kind == INTEGER:
        value, at = read_signed(out.data, at, end)
        v.put_integer(out, name, place, value, False)
    elif node.kind == DOUBLE:
        v.put_float(out, name, place, float_from_bits(word_at(out.data, at)))
        at += 8
    elif node.kind == FLOAT:
        v.put_float(out, name, place, narrow_float_from_bits(word_at(out.data, at)))
        at += 4
    elif node.kind == BOOLEAN:
        v.put_boolean(out, name, place, byte_at(out.data, at) != 0)
        at += 1
    elif node.kind >= BYTES:
        at = _bytes(out, node, name, place, at, end)
    elif node.kind != NULL:
        at = _coded(out, plan, node, name, place, at, end)
    return at


@rare
def _coded(out: Writer, plan: PlanArrays, node: np.record, name: int, place: int, at: int, end: int) -> int:
    """A value that is written as a whole number."""
    value, at = read_signed(out.data, at, end)
    if node.kind == ENUM:
        if not 0 <= value < node.members:
            return end + 1
        symbol = plan.members[node.first + value]
        v.put_symbol(out, name, place, plan.text, symbol.start, symbol.end)
    elif node.kind == DATE:
        v.put_moment(out, name, place, min(max(value, -(1 << 32)), 1 << 32) * DAY_SECONDS, 0)
    elif node.kind == MOMENT:
        v.put_moment(out, name, place, value // node.detail, value % node.detail * (10**9 // node.detail))
    else:
        v.put_time_of_day(out, name, place, value // node.detail, value % node.detail * (10**9 // node.detail))
    return at


@rare
def _bytes(out: Writer, node: np.record, name: int, place: int, at: int, end: int) -> int:
    start, at = read_span(out.data, at, end) if node.size_of == NOT_FIXED else (at, at + node.size_of)
    if at > end:
        return at
    if node.kind == DECIMAL:
        v.put_decimal(out, name, place, start, at, node.detail)
    elif node.kind == UUID:
        v.put_uuid(out, name, place, start)
    elif is_utf8(out.data, start, at):
        v.put_text(out, name, place, start, at)
    else:
        v.put_base64(out, name, place, start, at)
    return at
