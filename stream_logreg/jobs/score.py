"""Score a source's records with a checkpoint."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.watch import Watcher, read_to_score
from stream_logreg.model.contributions import strongest
from stream_logreg.model.engine import Engine
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats, Integers
from stream_logreg.sources.paths import data_files
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileStream
from stream_logreg.streams.reach import Reach, is_topic


@dataclass
class Scored:
    batch: Batch
    decoder: Decoder
    engine: Engine

    def __post_init__(self) -> None:
        self._terms = self.engine.find(self.batch)
        self.log_odds = self.engine.score_terms(self.batch.records, self._terms)
        self.log_odds[self.batch.rejected()] = np.nan

    def strongest(self, count: int) -> tuple[Integers, Floats]:
        return strongest(self.engine.model, self.batch.records, self._terms, count)


def score_source(
    path: Path, source: str, options: dict[str, Any], reach: Reach, labelled: bool, id_field: str | None = None
) -> Iterator[Scored]:
    """Every record, rejects included. A topic that is followed is scored by each new checkpoint as it lands."""

    def prepare(checkpoint: Checkpoint) -> tuple[Decoder, Engine]:
        checkpoint.take_options(options)
        if not checkpoint.settings.positive:
            checkpoint.first_negative = None  # 0 or -1, whichever this source has
        decoder = Decoder(checkpoint, learning=False, labelled=labelled, id_field=id_field)
        return decoder, Engine(checkpoint.model, checkpoint.settings)

    if not is_topic(source):
        decoder, engine = prepare(read_to_score(path))
        batches = FileStream(data_files([source], reach.checkpoint), decoder, None).batches()
        yield from in_background(Scored(batch, decoder, engine) for batch in in_background(batches))
        return

    from stream_logreg.sources.kafka.topic import Topic  # kafka-python is slow to import
    from stream_logreg.streams.topic import message_scanner

    watcher = Watcher(path)
    scan = message_scanner(options.get("format") or watcher.checkpoint.settings.format)
    topic = Topic(source, {}, start=reach.start, until_end=reach.until_end, config=reach.kafka_config)

    def decoded(decoder: Decoder, engine: Engine) -> Iterator[tuple[Batch, Decoder, Engine]]:
        with closing(topic.chunks()) as chunks:
            for chunk in chunks:
                if not reach.until_end and watcher.refresh():
                    decoder, engine = prepare(watcher.checkpoint)
                yield from ((batch, decoder, engine) for batch in decoder.decode(chunk, scan))

    yield from (Scored(*parts) for parts in in_background(decoded(*prepare(watcher.checkpoint))))
