"""Send a file's records to a topic, as messages that `learn` reads as it would the file."""

import logging
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import orjson

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.features.schema import Schema
from stream_logreg.records.causes import NAMES
from stream_logreg.records.cells import MISSING_MARKERS, NUMERAL
from stream_logreg.records.chunk import Chunk, Table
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
            yield (
                Chunk.of(_rows(decoder.scan(chunk, reader.format.scan), decoder.schema, path), path)
                if is_table
                else chunk
            )


def _rows(scanned: Scanned, schema: Schema, origin: str) -> list[bytes]:
    records = scanned.records
    for cause, line in records[records["cause"] != 0][["cause", "place"]].tolist():
        logging.getLogger("stream_logreg").warning("Not sent: %s line %d: %s", origin, line, NAMES[cause])
    cells = scanned.cells[: records["stop"][-1]]
    values = _values(cells, schema.fields.rows["use"][cells["field"]], scanned.data[: scanned.top].tobytes())
    kept = np.flatnonzero((values != None) & (cells["field"] != OWN_IGNORED))  # noqa: E711
    members = zip(np.array(schema.names, object)[cells["field"][kept]].tolist(), values[kept].tolist(), strict=True)
    counts = np.diff(kept.searchsorted(records["stop"][records["cause"] == 0]), prepend=0)
    return [orjson.dumps(dict(islice(members, count))) for count in counts.tolist()]


def _values(cells: Table, uses: Table, text: bytes) -> Table:
    """Each cell's JSON value, or None. A category goes as text, since in JSON the first value decides the kind."""
    numbers, values = cells["number"], np.empty(len(cells), object)
    is_number = (
        (cells["type"] == NUMERAL) & (uses != CATEGORY) & (abs(numbers) < np.where(uses == NUMBER, 1e308, 2**53))
    )
    is_whole = is_number & (numbers == np.floor(numbers)) & (abs(numbers) < 2**53)
    values[is_whole], values[is_number & ~is_whole] = numbers[is_whole].astype(np.int64), numbers[is_number & ~is_whole]
    starts = cells["start"][~is_number]
    spans = zip(starts.tolist(), (starts + cells["length"][~is_number]).tolist(), strict=True)
    values[~is_number] = np.fromiter((text[start:end].decode() for start, end in spans), object, len(starts))
    for at in np.flatnonzero(~is_number & (uses == NUMBER)).tolist():
        if values[at].encode().lower() in MISSING_MARKERS:
            values[at] = None
    return values


def _plain(value: Any) -> Any:
    """Parquet's values that JSON has no type for."""
    try:
        return value.decode() if isinstance(value, bytes) else float(value)
    except (TypeError, ValueError):
        raise Refusal(f"A value of type {type(value).__name__} can't be sent as JSON.") from None
