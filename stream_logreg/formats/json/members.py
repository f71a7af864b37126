"""The JSON scanner's short cut: a run of members whose keys are known and whose values are plain."""

from stream_logreg.formats.breaks import next_break
from stream_logreg.formats.json.paths import first_guess, has_lead, hinted_name
from stream_logreg.formats.json.strings import plain_end
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import as_word, byte_at, item
from stream_logreg.native.numbers import COMMA, POINT, plain_number
from stream_logreg.native.spans import QUOTE, SPACE
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.names import NameArrays


@inline
def scan_usual_members(
    data: Bytes,
    breaks: Bytes,
    at: int,
    end: int,
    cells: Table,
    first: int,
    used: int,
    names: NameArrays,
    parent: int,
    previous: int,
    base: int,
) -> tuple[int, int, int, bool]:
    """Take members until the object closes, or one is anything but ordinary.

    Returns where that brace or member is, the end of the cells, the last name taken, and whether it is the brace.
    """
    rows, guess = names.rows, first_guess(names, parent, previous)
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
        if byte_at(data, start) == QUOTE:
            if not (start + 2 < stop == plain_end(data, start + 1, end) + 1 and byte_at(data, stop - 1) == QUOTE):
                break
            put_cell(cells, used, name, STRING, start + 1, stop - 1, 1.0)
        else:
            number, _, is_plain = plain_number(data, start, stop, POINT)
            if not is_plain:
                break
            put_cell(cells, used, name, NUMERAL, start, stop, number)
        row.met_at, row.cells = base + used, 1
        at, used, previous, guess = stop + 1, used + 1, name, as_word(row.next)
        if byte_at(data, stop) != COMMA:
            return stop, used, previous, True
    return at, used, previous, False
