"""Send a file's records to a topic, as messages that `learn` reads as it would the file."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.reader import FieldReader, Purpose
from stream_logreg.formats.format import Chunk, Scanned
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.formats.json.writer import AS_NUMBER, AS_TEXT, LEFT_OUT, json_objects
from stream_logreg.formats.numbers import numbers_in
from stream_logreg.native.arrays import Texts, texts_of
from stream_logreg.native.threads import in_background
from stream_logreg.records.causes import ACCEPTED, NAMES
from stream_logreg.records.cells import NUMERAL
from stream_logreg.records.names import UNNAMED
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sinks.topic import send_messages
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.memory.dicts import encode
from stream_logreg.sources.source import Source

log = logging.getLogger("stream_logreg")

_HAS_KEYS = re.compile(rb'\{\s*"')


def publish(name: str, url: str, options: dict[str, Any], rate: float | None, run: RunOptions) -> int:
    """Returns how many messages were sent."""
    settings = Settings().updated(options, resumed=False)
    source = FileSource.of([name], settings, None, run.checkpoint)
    return send_messages(url, in_background(messages_of(source, settings)), rate=rate, config=run.kafka_config)


def messages_of(source: Source, settings: Settings) -> Iterator[Texts]:
    """Rows become JSON objects. Other formats' lines go as they are."""
    decoder = Decoder(replace(settings, label=""), Description(), Purpose(learning=True))
    for chunk in filter(len, source.read()):
        given = {name: value for name, value in chunk.partition if value}
        if chunk.table:
            from stream_logreg.formats.arrow.format import rows_of  # pyarrow is slow to import

            yield texts_of(
                [encode(row | {k: v for k, v in given.items() if row.get(k) is None}) for row in rows_of(chunk)]
            )
        elif chunk.format.sample:
            yield from (_objects(scanned, decoder.reader) for scanned in decoder.scanner.scan(chunk))
        elif not hasattr(chunk.format, "frame"):
            raise Refusal(
                f"{chunk.origin} is Avro, whose records can't be sent without their schema. `learn` reads it."
            )
        else:
            yield _with_fields(chunk, given) if given else Texts(chunk.data, chunk.starts, chunk.ends)


def _with_fields(chunk: Chunk, fields: dict[str, str]) -> Texts:
    """They go first, so a record's own value for a key is its last, which counts."""
    if not isinstance(chunk.format, JsonLines):
        raise Refusal(f"{chunk.origin} is in a partition, whose fields its lines can't be given. `learn` reads it.")
    text, opening = chunk.data[: chunk.size].tobytes(), encode(fields).rstrip().removesuffix(b"}") + b","
    lines = (text[start:end].lstrip() for start, end in zip(chunk.starts.tolist(), chunk.ends.tolist(), strict=True))
    return texts_of([opening + line[1:] if _HAS_KEYS.match(line) else line for line in lines])


def _objects(scanned: Scanned, reader: FieldReader) -> Texts:
    """Numbers go as numbers, since a table has its own marks for them. Ids and long whole numbers keep their digits."""
    for cause, line in scanned.records[["cause", "place"]][scanned.records["cause"] != ACCEPTED].tolist():
        log.warning("Not sent: %s line %d: %s", scanned.chunk.origin, line, NAMES[cause])
    cells = numbers_in(scanned.data, scanned.cells, scanned.chunk.format.marks)
    is_id = reader.bindings_of([scanned.names.name(row) for row in range(scanned.name_count)])["is_id"] != 0
    size = abs(cells["number"])
    is_exact = (size < 2**53) | (np.isfinite(size) & (abs(cells["length"] - np.log10(size + 1) - 1) > 1))
    is_number = (cells["type"] == NUMERAL) & is_exact & ~is_id[cells["name"]]
    ways = np.where(is_number, AS_NUMBER, AS_TEXT)
    ways[cells["name"] == UNNAMED] = LEFT_OUT
    return json_objects(replace(scanned, cells=cells), ways)
