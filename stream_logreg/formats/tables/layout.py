"""A table's delimiter, header and first row, worked out from its leading bytes."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Frames, told_apart
from stream_logreg.formats.framing import Lines
from stream_logreg.native.arrays import buffer_of
from stream_logreg.native.spans import NEWLINE, RETURN
from stream_logreg.records.causes import MAX_NAME_BYTES

# Where two fit as well, the earlier is less likely to be part of a value.
_DELIMITERS = "\t;,|"
MAX_COLUMNS = 60_000
_ROWS_COMPARED = 60
_INDEX_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")


@dataclass
class TableLayout:
    lines: Lines
    names: list[str | None]  # None for a column without a name, such as a saved index
    header_bytes: int
    header_lines: int


class _Row(NamedTuple):
    cells: list[str]
    start: int
    end: int
    line: int


def find_layout(head: bytes, final: bool, has_header: bool, label: str, origin: str) -> TableLayout | None:
    """None if there are no rows."""
    newline = RETURN if b"\n" not in head and b"\r" in head else NEWLINE
    candidates = [Lines(ord(delimiter), newline=newline) for delimiter in _DELIMITERS]
    data = buffer_of(head)
    readings = [(lines, _leading_rows(head, lines(data, len(head), final), lines)) for lines in candidates]
    lines, rows = max(readings, key=lambda reading: _fit(reading[1], label if has_header else None))
    if not rows:
        return None
    width = _usual_width(rows)
    if width > MAX_COLUMNS:
        raise Refusal(
            f"{origin} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. LIBSVM text has no such limit."
        )
    if not has_header:
        first = next((row for row in rows if _filled(row) > 1), rows[0])
        return TableLayout(lines, [str(number) for number in range(1, width + 1)], first.start, first.line)
    header = _find_header(rows, width, label)
    names = [None if _INDEX_NAME.fullmatch(name) else name for name in header.cells]
    if len(names) == width - 1 and len(rows) > 2:
        # The extra cell is a trailing delimiter or, as R saves it, the row's name.
        names = [None, *names] if any(row.cells[-1] for row in rows if len(row.cells) == width) else names
    while len(names) > width and names[-1] is None:
        names.pop()
    _check_names([name for name in names if name], head[header.start : header.end], origin)
    _check_repeats(names, rows[rows.index(header) + 1 :], label, origin)
    return TableLayout(lines, told_apart(names), header.end, head.count(newline, 0, header.end))


def _leading_rows(head: bytes, frames: Frames, lines: Lines) -> list[_Row]:
    rows = []
    for start, end, line in zip(*(column[:_ROWS_COMPARED].tolist() for column in frames[:3]), strict=True):
        text = head[start:end].decode(errors="replace").replace("\r", " ").replace("\n", " ")
        try:
            cells = next(csv.reader([text], delimiter=chr(lines.delimiter), skipinitialspace=True))
        except csv.Error:  # a cell longer than the module allows
            cells = text.split(chr(lines.delimiter))
        rows.append(_Row([cell.strip() for cell in cells], start, end, line))
    return rows


def _usual_width(rows: list[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (width > 1, counts[width]))


def _fit(rows: list[_Row], label: str | None) -> tuple[bool, int]:
    """Whether a delimiter sets the label's name apart, and how many rows it cuts to one width."""
    if not rows:
        return False, -1
    width = _usual_width(rows)
    names_label = label is not None and any(_names(row, label) for row in rows)
    return names_label, sum(len(row.cells) == width > 1 for row in rows)


def _names(row: _Row, label: str) -> bool:
    return len(row.cells) > 1 and label.casefold() in map(str.casefold, row.cells)


def _filled(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _find_header(rows: list[_Row], width: int, label: str) -> _Row:
    """Titles above the header are narrower than the table, or mostly empty."""
    wide = [row for row in rows if len(row.cells) >= width - 1]
    most = max(map(_filled, wide))
    full = [row for row in wide if _filled(row) >= min(2, most) and _filled(row) > most / 2]
    named = (row for row in wide[: wide.index(full[0]) + 3] if _names(row, label) and _filled(row) > 1)
    return next(named, full[0])


def _check_names(names: list[str], raw: bytes, origin: str) -> None:
    if not raw.isascii() and "\N{REPLACEMENT CHARACTER}" in "".join(names):
        raise not_utf8(origin)
    if (
        any(map(_FRACTION.fullmatch, names))
        and sum(name[-1].isdigit() for name in names) == len(names)
        and any(name.startswith(("-", "0.", "0,")) for name in names)
    ):
        raise Refusal(f"The first row of {origin} holds numbers, not names. If it has no header, pass --no-header.")
    if any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        raise Refusal(f"{origin} has a column name of over {MAX_NAME_BYTES} bytes. If it is no table, pass --format.")


def _check_repeats(names: list[str | None], rows: list[_Row], label: str, origin: str) -> None:
    for name in (name for name, count in Counter(names).items() if name and count > 1):
        if name.casefold() == label.casefold():
            raise Refusal(f"{origin} has two columns named {name!r}, and either may be the label. Rename one.")
        place = names.index(name)
        if name.isdecimal() or any(row.cells[place : place + 1] == [name] and row.cells != names for row in rows):
            raise Refusal(f"The first row of {origin} has {name!r} twice. If it has no header, pass --no-header.")


def not_utf8(origin: str) -> Refusal:
    return Refusal(f"{origin} is not UTF-8 text. Name its encoding with --encoding, such as cp1252 or utf-16.")
