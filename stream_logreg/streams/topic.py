"""A Kafka topic as a stream."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.formats.by_name import LINE_FORMATS
from stream_logreg.formats.format import Scanner
from stream_logreg.formats.json.scanner import json_lines
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.sources.kafka.position import lag, tombstones
from stream_logreg.sources.kafka.topic import Topic
from stream_logreg.sources.ledger import PREFIX
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.reach import Reach
from stream_logreg.streams.stream import Stream

log = logging.getLogger("stream_logreg")


def message_scanner(format_name: str | None) -> Scanner:
    """Messages are JSON, unless a sparse format was asked for. A table's format can only have meant earlier files."""
    return LINE_FORMATS.get(format_name or "", json_lines)().scan


class TopicStream(Stream):
    def __init__(
        self, url: str, decoder: Decoder, positions: Positions, reach: Reach, after_files: bool = False, **scope: Any
    ) -> None:
        options = {
            "start": reach.start,
            "until_end": reach.until_end,
            "group": reach.group,
            "config": reach.kafka_config,
        }
        open_topic = partial(Topic, url, positions, **options, **scope)  # type: ignore[arg-type]
        self.topic = open_topic()
        self._url, self._decoder, self.live = url, decoder, not reach.until_end
        self._is_new = self.topic.key not in positions
        if self._is_new and not reach.start and (after_files or any(key.startswith(PREFIX) for key in positions)):
            raise Refusal(
                f"This model has learned files, which may hold the same records as {url}.\n"
                "Say where the topic takes over: --from earliest, --from latest or --from TIME."
            )
        if self._is_new and after_files:
            # Fix the start now, or "latest" would pass over all that arrives while the files are learned.
            with closing(self.topic.chunks()) as chunks:
                positions.update(next(chunks).position(0))
            self.topic = open_topic()
        elif reach.start and not self._is_new:
            log.info("Resuming %s from the checkpoint: --from is for a new topic, and `seek` moves this one.", url)
        if self._is_new and not after_files and (decoder.settings.passes > 1 or decoder.settings.shuffle):
            log.warning("A topic is read once and in order. --passes and --shuffle apply to files only.")
        self._has_named_binary = False

    def batches(self) -> Iterator[Batch]:
        scan, must_save = message_scanner(self._decoder.settings.format), self._is_new
        with closing(self.topic.chunks()) as chunks:
            for chunk in chunks:
                for batch in self._decoder.decode(chunk, scan):
                    # A start at "latest" has to be on disk as numbers before anything can arrive after it.
                    batch.save_now, must_save = must_save, False
                    batch.caught_up = self.live and self._is_caught_up(batch)
                    self._name_binary(batch)
                    yield batch

    def health(self, positions: Positions) -> dict[str, Any]:
        health, entry = self.topic.health(), positions.get(self.topic.key)
        known = {"lag": lag(entry, health), "tombstones": tombstones(entry)} if entry else {"lag": None}
        return {self._url: known | {"answered_at": health["answered_at"], "note": health["problem"]}}

    def verify(self) -> None:
        self.topic.verify()

    def saved(self, positions: Positions) -> None:
        self.topic.saved(positions)

    def _name_binary(self, batch: Batch) -> None:
        """Such a message is rejected as broken, which would not tell the user what is wrong."""
        if self._has_named_binary:
            return
        rows = batch.rejected()
        records = batch.records[rows]
        binary = rows[(records["text_length"] > 0) & (batch.data[records["text_start"]] == 0)]
        if len(binary):
            self._has_named_binary = True
            log.warning(
                "%s has a Schema Registry prefix with no JSON after it. Avro and Protobuf are not read.",
                batch.where(binary[0]),
            )

    def _is_caught_up(self, batch: Batch) -> bool:
        return not len(batch) or not lag(batch.position(len(batch))[self.topic.key], self.topic.health())
