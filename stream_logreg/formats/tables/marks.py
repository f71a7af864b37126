"""What a table's leading rows say of how it writes numbers."""

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Scanned
from stream_logreg.formats.numbers import MARKS_BY_DECIMAL, NO_MARK, Marks, numbers_in
from stream_logreg.formats.tables.layout import not_utf8
from stream_logreg.formats.tables.scanner import DelimitedText
from stream_logreg.native.arrays import Table
from stream_logreg.native.numbers import COMMA, POINT
from stream_logreg.records.causes import NOT_UTF8
from stream_logreg.records.cells import NUMERAL
from stream_logreg.records.names import NameTable

_SEMICOLON = ord(";")
_ROWS, _GLANCE_ROWS = 1000, 50


def find_marks(table: DelimitedText, delimiter: int, decimal: str | None) -> Marks:
    """The marks that read the most cells as numbers. Refuses where both would do, with different values."""
    sample = _scanned_sample(table)
    if decimal:
        return MARKS_BY_DECIMAL[decimal]
    with_point, with_comma = MARKS_BY_DECIMAL.values()
    cells, stops = sample.cells, sample.records["stop"]
    by_point = numbers_in(sample.data, cells, with_point)
    glance = numbers_in(sample.data, cells[: stops[:_GLANCE_ROWS].max(initial=0)], with_comma)
    if _misread(by_point) < _misread(glance):  # a wide table is slow to misread
        return with_point
    by_comma = numbers_in(sample.data, cells, with_comma)
    if _misread(by_point) != _misread(by_comma):
        return with_point if _misread(by_point) < _misread(by_comma) else with_comma
    # Semicolons make a comma the likely decimal mark, and other delimiters a point: the other is in doubt.
    likely, other = (by_comma, by_point) if delimiter == _SEMICOLON else (by_point, by_comma)
    unsure = (likely["type"] == NUMERAL) & (other["type"] == NUMERAL) & (abs(likely["number"]) > abs(other["number"]))
    if unsure.any():
        name, start, length = cells[unsure][["name", "start", "length"]][0].item()
        raise Refusal(
            f"{sample.data[start : start + length].tobytes().decode()!r} in column {sample.names.name(name)!r} "
            f"of {sample.chunk.origin} may have decimals or thousands. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
    # No sign of separators, so a later cell must show its own marks.
    return Marks(COMMA if delimiter == _SEMICOLON else POINT, NO_MARK)


def _scanned_sample(table: DelimitedText) -> Scanned:
    assert table.sample is not None
    chunk = table.sample.part(0, _ROWS)
    (sample,) = table.scan(chunk, NameTable.of(table.columns or ())[0], lambda _: []) or ()
    if len(rows := np.flatnonzero(sample.records["cause"] == NOT_UTF8)):
        raise not_utf8(f"{chunk.origin} line {table.header_lines + chunk.places[rows[0]] + 1}")
    return sample


def _misread(cells: Table) -> int:
    return int(np.count_nonzero(cells["type"] != NUMERAL))
