"""The JSON scanner's short cut: a run of members whose keys are known and whose values are plain."""

from typing import NamedTuple

from stream_logreg.formats.breaks import next_break
from stream_logreg.formats.json.paths import first_guess, has_lead, hinted_name
from stream_logreg.formats.json.scalars import scan_scalar
from stream_logreg.formats.json.strings import plain_end
from stream_logreg.formats.pending import put_pending, read_pending
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, byte_at, item
from stream_logreg.native.numbers import COMMA, MINUS, NINE
from stream_logreg.native.spans import QUOTE, SPACE, skip_spaces
from stream_logreg.records.causes import ACCEPTED, BROKEN
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.names import NameArrays


class Record(NamedTuple):
    """What stays the same while one record is scanned."""

    breaks: Bytes
    pending: Table
    end: int
    first: int  # cell
    base: int  # the number of cell 0, among all that were ever scanned


@inline
def scan_usual_members(
    data: Bytes,
    record: Record,
    at: int,
    cells: Table,
    used: int,
    held: int,
    names: NameArrays,
    parent: int,
    previous: int,
) -> tuple[int, int, int, int, bool]:
    """Take members until the object closes, or one is anything but ordinary. Numbers are left pending.

    Returns where that brace or member is, the ends of the cells and of the pending numbers, the last name taken, and
    whether it is the brace.
    """
    (breaks, pending, end, first, base), rows, guess = record, names.rows, first_guess(names, parent, previous)
    while used < len(cells):
        # Finding each member's end first lets the processor start on the next before this one is checked.
        stop = next_break(breaks, at, end)
        opening = at + (byte_at(data, at) == SPACE)
        name, row = guess, item(rows, guess)
        if not has_lead(data, opening, row, parent):
            name = hinted_name(data, opening, stop, names, parent)
            row = item(rows, name)
            if not has_lead(data, opening, row, parent):
                break
        start = opening + row.lead_length
        if not start < stop < end or row.met_at >= base + first:
            break
        if MINUS <= byte_at(data, start) <= NINE:
            held = put_pending(pending, held, used, start, stop)
            put_cell(cells, used, name, NUMERAL, start, stop, 1.0)
        elif _is_plain_string(data, start, stop, end):
            put_cell(cells, used, name, STRING, start + 1, stop - 1, 1.0)
        else:
            break
        row.met_at, row.cells = base + used, 1
        at, used, previous, guess = stop + 1, used + 1, name, as_word(row.next)
        if byte_at(data, stop) != COMMA:
            return stop, used, held, previous, True
    return at, used, held, previous, False


@inline
def _is_plain_string(data: Bytes, start: int, stop: int, end: int) -> bool:
    is_quoted = byte_at(data, start) == QUOTE and byte_at(data, stop - 1) == QUOTE
    return is_quoted and start + 2 < stop == plain_end(data, start + 1, end) + 1


@inline
def read_numbers(data: Bytes, pending: Table, held: int, cells: Table) -> int:
    """Those that were left pending. Returns the verdict on them."""
    at = 0
    while True:
        at = read_pending(data, pending, at, held, cells)
        cause = ACCEPTED if at == held else _read_unusual(data, cells, pending[at].cell)
        if at == held or cause != ACCEPTED:
            return cause
        at += 1


@rare
def _read_unusual(data: Bytes, cells: Table, at: int) -> int:
    """It has an exponent, many digits or spaces after it, or else it is no number."""
    cell = cells[at]
    end, cell_type = cell.start + cell.length, cell.type
    after = scan_scalar(data, cell.start, end, 0, cells, at, cell.name)[0]
    cell.type = cell_type  # a later value for its key may have made it void
    return -after if after < 0 else ACCEPTED if skip_spaces(data, after, end) == end else BROKEN
