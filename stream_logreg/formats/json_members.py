"""The JSON scanner's short cut: a run of members whose keys come as guessed and whose values are plain."""

from stream_logreg.formats.json_paths import past_key
from stream_logreg.formats.json_strings import plain_end
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import byte_at, item
from stream_logreg.native.numbers import COMMA, POINT, read_number
from stream_logreg.native.spans import QUOTE, SPACE, find
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.fields import FieldArrays

COLON = ord(":")


@inline
def scan_usual_members(
    data: Bytes,
    at: int,
    end: int,
    cells: Table,
    first: int,
    used: int,
    fields: FieldArrays,
    parent: int,
    previous: int,
    base: int,
) -> tuple[int, int, int]:
    """Take members that end in a comma, until one is anything but ordinary.

    Returns where that one starts, the end of the cells, and the last field taken.
    """
    rows = fields[0]
    while used < len(cells):
        # Finding each member's end first lets the processor start on the next before this one is checked.
        comma = find(data, at, end, COMMA)
        opening = at + (byte_at(data, at) == SPACE)
        guess = item(rows, previous).next if previous else item(rows, parent).first_child
        row, colon = item(rows, guess), past_key(data, opening, comma, fields, guess, parent)
        if comma == end or not 0 < colon < comma - 1 or row.met_at >= base + first:
            break
        start = colon + 1 + (byte_at(data, colon + 1) == SPACE)
        if byte_at(data, start) == QUOTE:
            cell_type, number, start, stop = STRING, 1.0, start + 1, comma - 1
            is_plain = plain_end(data, start, end) == stop and byte_at(data, stop) == QUOTE and stop > start
        else:
            number, after, is_strict = read_number(data, start, comma, POINT)
            cell_type, stop, is_plain = NUMERAL, comma, is_strict and after == comma
        if not is_plain or byte_at(data, opening) != QUOTE or byte_at(data, colon) != COLON:
            break
        row.met_at, row.cells = base + used, 1
        used, previous, at = put_cell(cells, used, guess, cell_type, start, stop, number), guess, comma + 1
    return at, used, previous
