"""A Parquet file as Chunks of Arrow columns."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stream_logreg.errors import Refusal
from stream_logreg.formats.arrow.format import SAVED_INDEX, ArrowColumns, rows_at_once
from stream_logreg.formats.format import Chunk
from stream_logreg.sources.files.pointers import Approach, Extent
from stream_logreg.sources.files.rows import RowFile
from stream_logreg.sources.files.small import DISTINCTIVE_ROWS
from stream_logreg.sources.files.stretches import END
from stream_logreg.sources.source import Needs
from stream_logreg.stores.reader import ObjectView, Span

_DICTIONARY_BYTES, _BUFFER_BYTES = 768 << 10, 32 << 20
_LEAST_GAP = 1 << 14  # bytes that are worth a request to leave out


class ParquetFile(RowFile):
    kind = "Parquet"
    _edges: list[int]  # the row that each row group starts at, and the number of rows

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        file, cursor = self._open(), self.cursor
        columns, unread = _in_use(file.schema_arrow, self._needs)
        format, categoricals = ArrowColumns(file.schema_arrow, unread), _categoricals(file.schema_arrow, columns)
        leaves, rows = _leaves(file.schema_arrow, columns), self._edges[-1]
        while cursor.place.offset < rows:
            number = bisect_right(self._edges, cursor.place.offset) - 1
            if self._pointers and self._is_for_others(number):
                groups = takewhile(self._is_for_others, range(number, file.num_row_groups))
                yield self._pointers.to(Extent(Approach.BY_ROW, rows, edges=[self._edges[at + 1] for at in groups]))
                continue
            for table in self._tables(file, number, cursor.place.offset - self._edges[number], leaves):
                for column in categoricals:
                    table = table.set_column(column, table.schema.names[column], table[column].dictionary_encode())
                self.bytes_read = self.content.size * (cursor.place.offset + len(table)) // rows
                yield self._placed(format.chunk(table, self.content.name, cursor.place.offset), rows > len(table))
                if self._is_for_others(number):  # stretches grow, so the rest may now fit
                    break
            else:
                if cursor.place.offset != self._edges[number + 1]:
                    raise Refusal(f"{self.content.name} is damaged: a row group has other rows than it says.")

    def _is_for_others(self, group: int) -> bool:
        return bool(self._pointers and self._pointers.can_cut(self._edges[group + 1] - self._edges[group]))

    def _row_count(self) -> int:
        self._open()
        return self._edges[-1]

    def _length(self) -> float:
        return self._edges[-1]

    def _open(self) -> pq.ParquetFile:
        content = self.content
        self._check_is_a_file()
        content.expect([])
        try:
            source = content.file if isinstance(content.file, str) else pa.PythonFile(ObjectView(content.raw), "r")
            metadata = pq.read_metadata(source)
            self._edges = [0, *accumulate(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))]
            self._identify(metadata.num_rows >= DISTINCTIVE_ROWS)
            room = int(_BUFFER_BYTES * content.share) // max(metadata.num_columns, 1)  # for each column
            options = {"read_dictionary": _coded_columns(metadata), "buffer_size": min(max(room, 1 << 12), 1 << 20)}
            return pq.ParquetFile(source, metadata=metadata, pre_buffer=False, **options)
        except (pa.ArrowException, OSError) as error:
            raise _unreadable(content.name, error) from error

    def _tables(self, file: pq.ParquetFile, number: int, skip: int, leaves: list[int]) -> Iterator[pa.RecordBatch]:
        """Of one row group."""
        group = file.metadata.row_group(number)
        has_next = self._edges[number + 1] < min(self._stretch.stop if self._stretch else END, self._edges[-1])
        soon = map(file.metadata.row_group, range(number, number + 1 + has_next))
        try:
            self.content.expect([span for each in soon for span in _spans(each, leaves)])
            parts = list(map(group.column, leaves))
            values, size = sum(part.num_values for part in parts), sum(part.total_uncompressed_size for part in parts)
            rows = rows_at_once(values // group.num_rows, size / group.num_rows)
            for table in file.reader.iter_batches(rows, [number], leaves, use_threads=False):
                if skip < len(table):
                    yield table.slice(skip)
                skip = max(skip - len(table), 0)
        except (pa.ArrowException, OSError) as error:
            raise _unreadable(self.content.name, error) from error


def _in_use(schema: pa.Schema, needs: Needs) -> tuple[list[int], list[str]]:
    """The numbers of the columns to read, and the names of the others. Repeated names are told apart by their order."""
    are_nested = [pa.types.is_nested(column.type) for column in schema]
    are_used = (
        needs.columns(schema.names, are_nested) if len(set(schema.names)) == len(schema) else [True] * len(schema)
    )
    are_used[:1] = [are_used[0] or not any(are_used)] if are_used else []  # to count the rows by
    unread = [name for name, is_used in zip(schema.names, are_used, strict=True) if not is_used]
    return np.flatnonzero(are_used).tolist(), [name for name in unread if not SAVED_INDEX.fullmatch(name)]


def _leaves(schema: pa.Schema, columns: list[int]) -> list[int]:
    ends = np.cumsum([0, *map(_leaf_count, schema.types)]).tolist()
    return [leaf for column in columns for leaf in range(ends[column], ends[column + 1])]


def _leaf_count(kind: pa.DataType) -> int:
    """How many of Parquet's columns one of Arrow's takes."""
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _spans(group: pq.RowGroupMetaData, leaves: list[int]) -> list[Span]:
    """The bytes of these columns, with neighbours as one."""
    spans: list[Span] = []
    for part in map(group.column, leaves):
        start = min(part.dictionary_page_offset or part.data_page_offset, part.data_page_offset)
        is_next = spans and 0 <= start - spans[-1][1] < _LEAST_GAP
        spans.append((spans.pop()[0] if is_next else start, start + part.total_compressed_size))
    return spans


def _categoricals(schema: pa.Schema, columns: list[int]) -> list[int]:
    """The columns that pandas saved as categorical. If they hold numbers, Arrow reads them back as plain ones."""
    saved = (schema.pandas_metadata or {}).get("columns", [])
    names = {column.get("field_name") for column in saved if column.get("pandas_type") == "categorical"}
    read = map(schema.field, columns)
    return [at for at, column in enumerate(read) if column.name in names and pa.types.is_primitive(column.type)]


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


def _unreadable(origin: str, error: Exception) -> Exception:
    if isinstance(error, MemoryError):
        return MemoryError(f"reading {origin}")
    return Refusal(f"{origin} is not a whole Parquet file: {str(error).splitlines()[0]}")
