"""Send a file's records to a topic, as messages that `learn` reads as it would the file."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from stream_logreg.features.bindings import NEW
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.fields import CATEGORY, NUMBER
from stream_logreg.features.missing import are_missing
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import Format, Scanned
from stream_logreg.formats.json.writer import AS_NUMBER, AS_TEXT, LEFT_OUT, json_objects
from stream_logreg.formats.numbers import numbers_in
from stream_logreg.native.arrays import Texts, texts_of
from stream_logreg.native.threads import in_background
from stream_logreg.records.causes import ACCEPTED, NAMES
from stream_logreg.records.cells import NUMERAL
from stream_logreg.records.names import UNNAMED
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sinks.topic import send_messages
from stream_logreg.sources.files.paths import data_files
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.memory.dicts import encode
from stream_logreg.sources.source import Source

log = logging.getLogger("stream_logreg")


def publish(name: str, url: str, options: dict[str, Any], rate: float | None, run: RunOptions) -> int:
    """Returns how many messages were sent."""
    settings = Settings().updated(options, resumed=False)
    source = FileSource(data_files([name], run.checkpoint), settings, None)
    return send_messages(url, in_background(messages_of(source, settings)), rate=rate, config=run.kafka_config)


def messages_of(source: Source, settings: Settings) -> Iterator[Texts]:
    """Rows become JSON objects. Other formats' lines go as they are."""
    decoder = Decoder(replace(settings, label=""), Description(), Purpose(learning=True))

    @lru_cache(maxsize=1)
    def kinds_in(table: Format) -> dict[str, int]:
        kinds = decoder.sampled_kinds(table)
        is_id = decoder.reader.bindings_of(list(kinds))["is_id"]
        return {
            name: kind for (name, kind), is_id in zip(kinds.items(), is_id, strict=True) if kind != NUMBER or not is_id
        }

    for chunk in filter(len, source.read()):
        if chunk.table:
            from stream_logreg.formats.arrow.format import rows_of  # pyarrow is slow to import

            yield texts_of(list(map(encode, rows_of(chunk))))
        elif chunk.format.sample:
            yield from (_objects(scanned, kinds_in(chunk.format)) for scanned in decoder.scanner.scan(chunk))
        else:
            yield Texts(chunk.data, chunk.starts, chunk.ends)


def _objects(scanned: Scanned, kinds: dict[str, int]) -> Texts:
    """A category goes as text, since in JSON a field's first value decides its kind."""
    for cause, line in scanned.records[["cause", "place"]][scanned.records["cause"] != ACCEPTED].tolist():
        log.warning("Not sent: %s line %d: %s", scanned.chunk.origin, line, NAMES[cause])
    cells = numbers_in(scanned.data, scanned.cells, scanned.chunk.format.marks)
    kind = np.array([kinds.get(scanned.names.name(row), NEW) for row in range(scanned.name_count)])[cells["name"]]
    is_exact = abs(cells["number"]) < np.where(kind == NUMBER, 1e308, 2**53)
    ways = np.where((cells["type"] == NUMERAL) & (kind != CATEGORY) & is_exact, AS_NUMBER, AS_TEXT)
    doubts = np.flatnonzero((ways == AS_TEXT) & (kind == NUMBER))
    ways[doubts[are_missing(scanned.data, cells[doubts])]] = LEFT_OUT
    ways[cells["name"] == UNNAMED] = LEFT_OUT
    return json_objects(replace(scanned, cells=cells), ways)
