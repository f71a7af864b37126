"""What a table's leading rows say of how it writes numbers, and of which columns hold them."""

import re

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.formats.framing import NONE
from stream_logreg.formats.tables.layout import Layout, not_utf8
from stream_logreg.formats.tables.scanner import Marks, scan_table
from stream_logreg.native.numbers import COMMA, POINT
from stream_logreg.records.batch import new_records
from stream_logreg.records.causes import NOT_UTF8
from stream_logreg.records.cells import CELL, MISSING_MARKERS, NUMERAL
from stream_logreg.records.chunk import Chunk, Integers, Table, buffer_of
from stream_logreg.records.fields import FIELD_ROW

SAMPLE_ROWS = 1000

_SEMICOLON = ord(";")
_FEW_VALUES, _GLANCE_ROWS = 20, 50
_PADDED_CODE = re.compile(rb"0\d+")


class Sample:
    def __init__(self, head: bytes, final: bool, layout: Layout, origin: str) -> None:
        body = head[layout.header_bytes :]
        data = buffer_of(body)
        frames = layout.lines(data, len(body), final)
        starts, ends, lines = (column[:SAMPLE_ROWS] for column in frames[:3])
        self._chunk = Chunk(data, len(body), starts, ends, lines, origin)
        self._layout = layout
        self._scans: dict[tuple[Marks, int], Table] = {}

    def __len__(self) -> int:
        return len(self._chunk)

    def marks(self, decimal: str | None) -> Marks:
        """The marks that read the most cells as numbers. Refuses where both would do, with different values."""
        delimiter = self._layout.lines.delimiter
        with_point, with_comma = (delimiter, POINT, COMMA), (delimiter, COMMA, POINT)
        if decimal:
            return with_point if decimal == "." else with_comma
        by_point = self._cells(with_point)
        if _misread(by_point) < _misread(self._cells(with_comma, _GLANCE_ROWS)):  # a wide table is slow to misread
            return with_point
        by_comma = self._cells(with_comma)
        point_reads, comma_reads = by_point["type"] == NUMERAL, by_comma["type"] == NUMERAL
        if point_reads.sum() != comma_reads.sum():
            return with_point if point_reads.sum() > comma_reads.sum() else with_comma
        # Semicolons make a comma the likely decimal mark, and other delimiters a point: the other is in doubt.
        likely, other = (by_comma, by_point) if delimiter == _SEMICOLON else (by_point, by_comma)
        unsure = point_reads & comma_reads & (abs(likely["number"]) > abs(other["number"]))
        if unsure.any():
            cell = by_point[unsure][0]
            raise Refusal(
                f"{self._text(cell).decode()!r} in column {self._layout.names[cell['field']]!r} "
                f"of {self._chunk.origin} may have decimals or thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
        # No sign of separators, so a later cell that has one is rejected, not guessed at.
        return delimiter, COMMA if delimiter == _SEMICOLON else POINT, NONE

    def are_numeric(self, columns: Integers, marks: Marks) -> list[bool | None]:
        """For each of these columns, whether it holds numbers; None if it holds nothing so far."""
        cells = self._cells(marks)
        width, fields, numbers = len(self._layout.names), cells["field"].astype(np.uint16), cells["number"]
        padded = (self._chunk.data[cells["start"]] == ord("0")) & (cells["length"] > 1) & (numbers == np.floor(numbers))
        in_doubt = np.bincount(fields, minlength=width) == 0
        in_doubt[fields[(cells["type"] != NUMERAL) | np.isnan(numbers) | padded]] = True
        chosen = np.flatnonzero(in_doubt[fields])
        cells = cells.take(chosen[np.argsort(fields[chosen], kind="stable")])
        edges = np.searchsorted(cells["field"], np.arange(width + 1))
        return [self._is_numeric(cells[edges[at] : edges[at + 1]]) if in_doubt[at] else True for at in columns]

    def _is_numeric(self, cells: Table) -> bool | None:
        is_number = cells["type"] == NUMERAL
        numbers, others = cells[is_number], cells[~is_number]
        words = (cell for cell in others if self._text(cell).lower() not in MISSING_MARKERS)
        if np.isnan(numbers["number"]).all():
            return False if next(words, None) is not None else None
        # Leading zeros mark codes, such as postcodes.
        whole = (numbers["number"] == np.floor(numbers["number"])).all()
        padded = numbers[(self._chunk.data[numbers["start"]] == ord("0")) & (numbers["length"] > 1)]
        if whole and any(_PADDED_CODE.fullmatch(self._text(cell)) for cell in padded):
            return False
        # A few stray words are bad cells. More, or any among a few levels (0, 1, 2, 3+), make a category.
        share = 0.01 if len(others) and len(set(numbers["number"].tolist())) <= _FEW_VALUES else 0.1
        return sum(1 for _ in words) <= max(share * len(cells), len(numbers) >= 4)

    def _cells(self, marks: Marks, rows: int = SAMPLE_ROWS) -> Table:
        if (marks, rows) not in self._scans:
            width, records = len(self._layout.names), new_records(self._chunk)[:rows]
            cells = np.empty(min(width * len(records), self._chunk.size) + width, CELL)
            data, size = self._chunk.data, self._chunk.size
            scan_table(data, size, records, cells, np.zeros(width, FIELD_ROW), np.arange(width), marks)
            if (records["cause"] == NOT_UTF8).any():
                row = np.argmax(records["cause"] == NOT_UTF8)
                line = self._layout.header_lines + self._chunk.places[row] + 1
                raise not_utf8(f"{self._chunk.origin} line {line}")
            self._scans[marks, rows] = cells[: records["stop"].max(initial=0)]
        return self._scans[marks, rows]

    def _text(self, cell: np.void) -> bytes:
        return self._chunk.data[cell["start"] : cell["start"] + cell["length"]].tobytes()


def _misread(cells: Table) -> int:
    return int(np.count_nonzero(cells["type"] != NUMERAL))
