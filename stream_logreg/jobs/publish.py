"""Send a file's records to a topic, as messages that `learn` reads as it would the file."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import orjson

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.records.causes import NAMES
from stream_logreg.records.cells import MISSING_MARKERS, NUMERAL
from stream_logreg.records.chunk import Chunk
from stream_logreg.records.fields import CATEGORY, NUMBER
from stream_logreg.sources.content import Content
from stream_logreg.sources.kafka.publish import publish as send
from stream_logreg.sources.ledger import Cursor
from stream_logreg.sources.paths import data_files
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileReader
from stream_logreg.streams.reach import Reach


def publish(source: str, url: str, options: dict[str, Any], rate: float | None, reach: Reach) -> int:
    """Returns how many messages were sent."""
    decoder, paths = Decoder(Checkpoint.new(options), labelled=False), data_files([source], reach.checkpoint)
    messages = (message for path in paths for message in _messages(path, decoder))
    return send(url, messages, rate=rate, config=reach.kafka_config)


def _messages(path: str, decoder: Decoder) -> Iterator[bytes]:
    """A table's rows become JSON objects. Other formats' lines go as they are."""
    with closing(Content(path, decoder.settings.encoding)) as content:
        reader = FileReader(content, Cursor.untracked(content), decoder)
        name = reader.format_name()
        if name == "parquet":
            from stream_logreg.streams.columns import open_parquet  # pyarrow is slow to import

            tables = open_parquet(content, reader.cursor).iter_batches(4096)
            yield from (orjson.dumps(row, default=_plain) for table in tables for row in table.to_pylist())
            return
        for chunk in reader.chunks(whole=True):
            spans = zip(chunk.starts.tolist(), chunk.ends.tolist(), strict=True)
            yield from _rows(chunk, reader, decoder) if name == "csv" else (chunk.data[a:b].tobytes() for a, b in spans)


def _rows(chunk: Chunk, reader: FileReader, decoder: Decoder) -> Iterator[bytes]:
    assert reader.format
    data, records, cells, _ = decoder.scan(chunk, reader.format.scan)
    names, uses = decoder.schema.names, decoder.schema.fields.rows["use"].tolist()
    for first, stop, cause, line in records[["first", "stop", "cause", "place"]].tolist():
        if cause:
            logging.getLogger("stream_logreg").warning("Not sent: %s line %d: %s", chunk.origin, line, NAMES[cause])
            continue
        row: dict[str, Any] = {}
        for number, field, start, length, cell_type, _ in cells[first:stop].tolist():
            text = data[start : start + length].tobytes()
            # A category goes as text, since in JSON a field's first value decides its kind.
            is_number = cell_type == NUMERAL and uses[field] != CATEGORY
            if is_number and abs(number) < (1e308 if uses[field] == NUMBER else 2**53):
                row[names[field]] = int(number) if number.is_integer() and abs(number) < 2**53 else number
            elif uses[field] != NUMBER or text.lower() not in MISSING_MARKERS:
                row[names[field]] = text.decode()
        row.pop("", None)
        yield orjson.dumps(row)


def _plain(value: Any) -> Any:
    """Parquet's values that JSON has no type for."""
    try:
        return value.decode() if isinstance(value, bytes) else float(value)
    except (TypeError, ValueError):
        raise Refusal(f"A value of type {type(value).__name__} can't be sent as JSON.") from None
