"""Parquet files and Arrow tables to Batches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stream_logreg.errors import Refusal
from stream_logreg.formats.arrow.scanner import columns_scanner
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Chunk, Positions, no_position
from stream_logreg.records.fields import CATEGORY, IGNORED, NUMBER, UNDECIDED, UNDECIDED_ID, UNKNOWN_FIELD
from stream_logreg.sources.content import Content
from stream_logreg.sources.ledger import Cursor, Place, digests_at
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder, Scanned

_CELLS_AT_ONCE, _BYTES_AT_ONCE = 300_000, 32 << 20
_DICTIONARY_BYTES = 768 << 10
_SAVED_INDEX = re.compile(r"__index_level_\d+__")


def table_batches(
    table: pa.RecordBatch,
    decoder: Decoder,
    origin: str,
    first: int = 0,
    position: Callable[[int], Positions] = no_position,
) -> Iterator[Batch]:
    """`first` is how many rows came before, and `position` is given a count of this table's."""
    return decoder.finish(*_scan_table(table, decoder, origin, first, position))


def _scan_table(
    table: pa.RecordBatch, decoder: Decoder, origin: str, first: int, position: Callable[[int], Positions]
) -> tuple[Chunk, Scanned]:
    schema = decoder.schema
    uses, carried, parents = (schema.fields.rows[name] for name in ("use", "carries", "parent"))

    def field_of(name: str, within: str | None) -> tuple[int | None, bool]:
        parent, field = schema.add([within, None if _SAVED_INDEX.fullmatch(name) else name])
        if within not in (None, name):
            parents[field] = parent
        use, carries = uses.item(field), carried.item(field)
        if carries or (uses.item(parent) in (CATEGORY, UNDECIDED_ID) and use != IGNORED):
            return field, True
        return None if use in (IGNORED, UNKNOWN_FIELD) else field, use not in (NUMBER, UNDECIDED)

    data, size, scan = columns_scanner(table, field_of)
    nowhere = np.zeros(len(table), np.int64)
    chunk = Chunk(data, size, nowhere, nowhere, np.arange(len(table)) + first + 1, origin, position)
    return chunk, decoder.scan(chunk, scan)


def rows_at_once(columns: int, row_bytes: float) -> int:
    """Enough to spread the cost of each column's Python calls."""
    return int(max(min(max(_CELLS_AT_ONCE // max(columns, 1), 4096), _BYTES_AT_ONCE / max(row_bytes, 1)), 1))


def parquet_batches(content: Content, cursor: Cursor, decoder: Decoder) -> Iterator[tuple[Batch, float]]:
    """Each batch after the cursor, and the share of the file that it ends."""
    file = open_parquet(content, cursor)
    decoder.schema.add(name for name in file.schema_arrow.names if not _SAVED_INDEX.fullmatch(name))
    nested = [column.path for column in file.schema]
    decoder.report.check_columns(list(dict.fromkeys(file.schema_arrow.names + nested)), content.name, decoder.labelled)

    def position(start: Place, count: int) -> Positions:
        return cursor.position(replace(start, offset=start.offset + count))

    def scanned() -> Iterator[tuple[Chunk, Scanned]]:
        for table in in_background(parquet_tables(file, cursor.place.offset, content.name)):
            start = cursor.place
            cursor.move(replace(start, offset=start.offset + len(table)))
            yield _scan_table(table, decoder, content.name, start.offset, partial(position, start))

    for chunk, cells in in_background(scanned()):
        for batch in decoder.finish(chunk, cells):
            yield batch, cursor.place.offset / file.metadata.num_rows


def open_parquet(content: Content, cursor: Cursor) -> pq.ParquetFile:
    """A Parquet file can't be appended to, so it is known by the whole of its content."""
    if not content.resumable:
        raise Refusal(f"Parquet is read from its end, so {content.name} won't do. Name the file.")
    if cursor.key and cursor.is_new:
        length, digest = max(digests_at(content, {0, content.size}).items())
        cursor.place = cursor.knowing(cursor.place, length, digest)
    try:
        metadata = pq.read_metadata(content.name)
        options = {"read_dictionary": _coded_columns(metadata), "pre_buffer": False, "buffer_size": 1 << 20}
        return pq.ParquetFile(content.name, metadata=metadata, **options)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(content.name, error) from error


def _coded_columns(metadata: pq.FileMetaData) -> list[str]:
    """Columns of text that are stored as codes into a small dictionary. Reading them so is over twice as quick."""
    if not metadata.num_row_groups:
        return []
    group = metadata.row_group(0)
    return [
        part.path_in_schema
        for part, column in zip(map(group.column, range(group.num_columns)), metadata.schema, strict=True)
        if column.logical_type.type == "STRING"
        and column.name == column.path
        and part.has_dictionary_page
        and 0 < part.data_page_offset - part.dictionary_page_offset < _DICTIONARY_BYTES
        and part.total_uncompressed_size < _DICTIONARY_BYTES + 3 * part.num_values
    ]


def parquet_tables(file: pq.ParquetFile, skip: int, origin: str) -> Iterator[pa.RecordBatch]:
    try:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            size = rows_at_once(group.num_columns, group.total_byte_size / max(group.num_rows, 1))
            if skip >= group.num_rows:
                skip -= group.num_rows
                continue
            for table in file.iter_batches(size, [number], use_threads=False):
                if skip < len(table):
                    yield table.slice(skip)
                skip = max(skip - len(table), 0)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(origin, error) from error


def _unreadable(origin: str, error: Exception) -> Refusal:
    return Refusal(f"{origin} is not a whole Parquet file: {str(error).splitlines()[0]}")
