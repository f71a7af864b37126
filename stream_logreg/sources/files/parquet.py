"""A Parquet file as Chunks of Arrow columns."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.arrow.format import ArrowColumns, rows_at_once
from stream_logreg.formats.format import Chunk
from stream_logreg.records.positions import Moves
from stream_logreg.sources.files.known import digests_at
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.small import DISTINCTIVE_ROWS

_DICTIONARY_BYTES, _BUFFER_BYTES = 768 << 10, 32 << 20


class ParquetFile(OpenFile):
    unit = "row"

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        file, cursor = self._open(), self.cursor
        format, categoricals = ArrowColumns(file.schema_arrow), _categoricals(file.schema_arrow)
        for table in _tables(file, cursor.place.offset, self.content.name):
            for column in categoricals:
                table = table.set_column(column, table.schema.names[column], table[column].dictionary_encode())
            start = cursor.place
            cursor.move(replace(start, offset=start.offset + len(table)))
            self.bytes_read = self.content.size * cursor.place.offset // file.metadata.num_rows
            chunk = format.chunk(table, self.content.name, start.offset)
            chunk.position = partial(self._position_after, start)
            yield self.marked(chunk, file.metadata.num_rows > len(table))

    def position_before(self, number: int) -> FilePosition:
        rows = self._open().metadata.num_rows
        return replace(self.cursor.place, offset=min(max(number - 1, 0), rows))

    def count_before(self, position: FilePosition) -> int:
        return position.offset

    def _position_after(self, start: FilePosition, count: int) -> Moves:
        return self.cursor.position(replace(start, offset=start.offset + count))

    def _open(self) -> pq.ParquetFile:
        """A Parquet file can't be appended to, so it is known by the whole of its content."""
        content, cursor = self.content, self.cursor
        if not content.resumable:
            raise Refusal(f"Parquet is read from its end, so {content.name} won't do. Name the file.")
        if cursor.key and cursor.is_new:
            length, digest = max(digests_at(content, {0, content.size}).items())
            cursor.place = cursor.knowing(cursor.place, length, digest)
        try:
            metadata = pq.read_metadata(content.name)
            cursor.place = replace(cursor.place, is_distinctive=metadata.num_rows >= DISTINCTIVE_ROWS)
            buffer = min(max(_BUFFER_BYTES // max(metadata.num_columns, 1), 1 << 12), 1 << 20)  # for each column
            options = {"read_dictionary": _coded_columns(metadata), "pre_buffer": False, "buffer_size": buffer}
            return pq.ParquetFile(content.name, metadata=metadata, **options)
        except (pa.ArrowException, OSError) as error:
            raise _unreadable(content.name, error) from error


def _categoricals(schema: pa.Schema) -> list[int]:
    """The columns that pandas saved as categorical. If they hold numbers, Arrow reads them back as plain ones."""
    saved = (schema.pandas_metadata or {}).get("columns", [])
    names = {column.get("field_name") for column in saved if column.get("pandas_type") == "categorical"}
    return [at for at, column in enumerate(schema) if column.name in names and pa.types.is_primitive(column.type)]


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


def _tables(file: pq.ParquetFile, skip: int, origin: str) -> Iterator[pa.RecordBatch]:
    try:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if skip >= group.num_rows:
                skip -= group.num_rows
                continue
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            size = rows_at_once(values // group.num_rows, group.total_byte_size / group.num_rows)
            for table in file.iter_batches(size, [number], use_threads=False):
                if skip < len(table):
                    yield table.slice(skip)
                skip = max(skip - len(table), 0)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(origin, error) from error


def _unreadable(origin: str, error: Exception) -> Exception:
    if isinstance(error, MemoryError):
        return MemoryError(f"reading {origin}")
    return Refusal(f"{origin} is not a whole Parquet file: {str(error).splitlines()[0]}")
