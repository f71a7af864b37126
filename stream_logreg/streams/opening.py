"""Choosing the format for a text file, and fitting a table's columns to the schema."""

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.formats.by_name import LINE_FORMATS
from stream_logreg.formats.format import Format
from stream_logreg.formats.tables.layout import find_layout
from stream_logreg.formats.tables.sample import SAMPLE_ROWS, Sample
from stream_logreg.formats.tables.scanner import scan_table
from stream_logreg.records.fields import UNDECIDED_ID
from stream_logreg.sources.content import Content
from stream_logreg.streams.decoder import Decoder


def open_format(name: str, content: Content, decoder: Decoder, whole: bool) -> Format | None:
    """None for a table that has no rows yet."""
    return LINE_FORMATS[name]() if name in LINE_FORMATS else _open_table(content, decoder, whole)


def _open_table(content: Content, decoder: Decoder, whole: bool) -> Format | None:
    settings, schema = decoder.settings, decoder.schema
    head, is_all = content.head(SAMPLE_ROWS + 100)
    layout = find_layout(head, is_all and whole, not settings.no_header, settings.label, content.name)
    if layout is None:
        return None
    sample = Sample(head, is_all and whole, layout, content.name)
    if not len(sample) and not whole:
        return None
    marks = sample.marks(settings.decimal)
    names = _numbered(len(layout.names), decoder, content.name) if settings.no_header else layout.names
    columns = np.array(schema.add(names))
    decoder.report.check_columns([name for name in names if name], content.name, decoder.labelled)
    undecided = np.flatnonzero(schema.fields.rows["use"][columns] <= UNDECIDED_ID)
    for column, is_numeric in zip(undecided, sample.are_numeric(undecided, marks), strict=True):
        if is_numeric is not None:
            schema.decide(columns[column], is_numeric)
    return Format(
        layout.lines,
        lambda data, top, records, cells, fields: scan_table(data, top, records, cells, fields[0], columns, marks),
        head[: layout.header_bytes],
        layout.header_lines,
    )


def _numbered(width: int, decoder: Decoder, origin: str) -> list[str | None]:
    """Names for columns without a header. Rows to be scored may leave the label's column out."""
    names: list[str | None] = [name for name in decoder.schema.names if name.isdecimal()]
    label = decoder.settings.label
    if width == len(names) - 1 and label in names and not decoder.labelled:
        return [name for name in names if name != label]
    if names and width != len(names):
        raise Refusal(
            f"{origin} has {width} columns and no header, but the model's tables had {len(names)}. "
            "Name another checkpoint or, if it does have a header, pass --header."
        )
    return [str(number) for number in range(1, width + 1)]
