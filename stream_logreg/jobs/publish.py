"""Send a file's records to a topic, as messages that `learn` reads as it would the file."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import orjson

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.features.schema import Schema
from stream_logreg.formats.json.writer import AS_NUMBER, AS_TEXT, LEFT_OUT, json_objects
from stream_logreg.records.causes import NAMES
from stream_logreg.records.cells import MISSING_MARKERS, NUMERAL
from stream_logreg.records.chunk import Bytes, Chunk, Table
from stream_logreg.records.fields import CATEGORY, NUMBER, OWN_IGNORED
from stream_logreg.sources.content import Content
from stream_logreg.sources.kafka.publish import publish as send
from stream_logreg.sources.ledger import Cursor
from stream_logreg.sources.paths import data_files
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder, Scanned
from stream_logreg.streams.files import FileReader
from stream_logreg.streams.reach import Reach


def publish(source: str, url: str, options: dict[str, Any], rate: float | None, reach: Reach) -> int:
    """Returns how many messages were sent."""
    decoder, paths = Decoder(Checkpoint.new(options), labelled=False), data_files([source], reach.checkpoint)
    chunks = (chunk for path in paths for chunk in _messages(path, decoder))
    return send(url, in_background(chunks), rate=rate, config=reach.kafka_config)


def _messages(path: str, decoder: Decoder) -> Iterator[Chunk]:
    """A table's rows become JSON objects. Other formats' lines go as they are."""
    with closing(Content(path, decoder.settings.encoding)) as content:
        reader = FileReader(content, Cursor.untracked(content), decoder)
        name = reader.format_name()
        if name == "parquet":
            from stream_logreg.streams.columns import open_parquet  # pyarrow is slow to import

            for table in open_parquet(content, reader.cursor).iter_batches(4096):
                yield Chunk.of([orjson.dumps(row, default=_plain) for row in table.to_pylist()], path)
            return
        for chunk in reader.chunks(whole=True):
            assert reader.format
            is_table = name == "csv" and len(chunk)
            yield _rows(decoder.scan(chunk, reader.format.scan), decoder.schema, path) if is_table else chunk


def _rows(scanned: Scanned, schema: Schema, origin: str) -> Chunk:
    data, records, cells, _ = scanned
    for cause, line in records[["cause", "place"]][records["cause"] != 0].tolist():
        logging.getLogger("stream_logreg").warning("Not sent: %s line %d: %s", origin, line, NAMES[cause])
    cells = cells[: records["stop"][-1]]
    ways = _ways(data, cells, schema.fields.rows["use"][cells["field"]])
    return json_objects(data, records.take(np.flatnonzero(records["cause"] == 0)), cells, ways, schema.names, origin)


def _ways(data: Bytes, cells: Table, uses: Table) -> Table:
    """A category goes as text, since in JSON a field's first value decides its kind."""
    is_exact = abs(cells["number"]) < np.where(uses == NUMBER, 1e308, 2**53)
    ways = np.where((cells["type"] == NUMERAL) & (uses != CATEGORY) & is_exact, AS_NUMBER, AS_TEXT)
    doubts = np.flatnonzero((ways == AS_TEXT) & (uses == NUMBER))
    for at, (start, length) in zip(doubts.tolist(), cells[["start", "length"]][doubts].tolist(), strict=True):
        if data[start : start + length].tobytes().lower() in MISSING_MARKERS:
            ways[at] = LEFT_OUT
    ways[cells["field"] == OWN_IGNORED] = LEFT_OUT
    return ways


def _plain(value: Any) -> Any:
    """Parquet's values that JSON has no type for."""
    try:
        return value.decode() if isinstance(value, bytes) else float(value)
    except (TypeError, ValueError):
        raise Refusal(f"A value of type {type(value).__name__} can't be sent as JSON.") from None
