"""A Parquet file as Chunks of Arrow columns."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from stream_logreg.errors import Refusal
from stream_logreg.formats.arrow.format import ArrowColumns, rows_at_once
from stream_logreg.formats.format import Chunk
from stream_logreg.sources.files.rows import RowFile
from stream_logreg.sources.files.small import DISTINCTIVE_ROWS

_DICTIONARY_BYTES, _BUFFER_BYTES = 768 << 10, 32 << 20


class ParquetFile(RowFile):
    kind = "Parquet"

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        file, cursor = self._open(), self.cursor
        format, categoricals = ArrowColumns(file.schema_arrow), _categoricals(file.schema_arrow)
        for table in _tables(file, cursor.place.offset, self.content.name):
            for column in categoricals:
                table = table.set_column(column, table.schema.names[column], table[column].dictionary_encode())
            self.bytes_read = self.content.size * (cursor.place.offset + len(table)) // file.metadata.num_rows
            chunk = format.chunk(table, self.content.name, cursor.place.offset)
            yield self._placed(chunk, file.metadata.num_rows > len(table))

    def _row_count(self) -> int:
        return self._open().metadata.num_rows

    def _open(self) -> pq.ParquetFile:
        content = self.content
        self._check_is_a_file()
        try:
            metadata = pq.read_metadata(content.name)
            self._identify(metadata.num_rows >= DISTINCTIVE_ROWS)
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
