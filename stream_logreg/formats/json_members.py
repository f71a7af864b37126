"""The JSON scanner's short cut: a run of members whose keys are known and whose values are plain."""

from stream_logreg.formats.json_paths import known_key
from stream_logreg.formats.json_strings import plain_end
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import byte_at, item
from stream_logreg.native.numbers import COMMA, POINT, number_in
from stream_logreg.native.spans import QUOTE, SPACE, find
from stream_logreg.records.cells import NUMERAL, STRING, put_cell
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.fields import FieldArrays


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
        field = known_key(data, opening, comma, fields, parent, previous)
        row = item(rows, field)
        if comma == end or not field or row.met_at >= base + first:
            break
        start, stop = opening + row.lead_length, comma
        if byte_at(data, start) == QUOTE:
            cell_type, number, start, stop = STRING, 1.0, start + 1, comma - 1
            is_plain = plain_end(data, start, end) == stop and byte_at(data, stop) == QUOTE and stop > start
        else:
            cell_type, (number, _, is_plain) = NUMERAL, number_in(data, start, comma, POINT)
        if not is_plain:
            break
        row.met_at, row.cells = base + used, 1
        used, previous, at = put_cell(cells, used, field, cell_type, start, stop, number), field, comma + 1
    return at, used, previous
