"""A worker's reading of its partitions of a topic, which goes on from one round to the next."""

import time
from collections.abc import Generator

from stream_logreg.checkpoint.notes import LabelGaps
from stream_logreg.cluster.messages import TopicShare
from stream_logreg.features.decoder import Decoder
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.label_gate import while_labelled
from stream_logreg.pipeline.stream import decoded
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Positions, move
from stream_logreg.sources.source import Health

LONGEST_ROUND = 2.0  # seconds


class TopicReader:
    def __init__(self, share: TopicShare, decoder: Decoder, positions: Positions, label_gaps: LabelGaps) -> None:
        from stream_logreg.sources.kafka.messages import topic_format  # kafka-python is slow to import
        from stream_logreg.sources.kafka.source import TopicSource

        self._positions, format = dict(positions), topic_format(decoder.settings, share.run)
        self._topic = TopicSource(share.url, self._positions, share.run, format, share.includes)
        batches = while_labelled(decoded(self._topic, decoder), decoder.settings, label_gaps, shuffles=False)
        self._batches = in_background(batches, idle=lambda: Batch.empty(caught_up=True))
        self._left_over: Batch | None = None
        self.has_ended = False

    def batches(self, records: int) -> Generator[tuple[int, Batch]]:
        """Each with its turn, until there are so many records, the time is up, or there is nothing more for now."""
        room, deadline = records, time.monotonic() + LONGEST_ROUND
        while room and time.monotonic() < deadline:
            batch, self._left_over = self._left_over or next(self._batches, None), None
            if batch is None:
                self.has_ended = True
                return
            if len(batch) > room:
                batch, self._left_over = batch.part(0, room), batch.part(room, len(batch))
            move(self._positions, batch.position(len(batch)))
            yield records - room, batch
            room -= len(batch)
            if batch.caught_up:
                return

    def positions(self) -> Positions:
        return {self._topic.key: self._positions[self._topic.key]}

    def health(self) -> Health:
        return self._topic.health(self._positions)

    def close(self) -> None:
        self._topic.close()
        self._batches.close()
