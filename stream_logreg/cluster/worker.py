"""A copy of the model that learns one share of each round, with the usual sources, Decoder and Engine."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.messages import FileShare, Report, Start, TopicShare
from stream_logreg.cluster.pieces import NotShared, Piece
from stream_logreg.cluster.receipts import Receipt
from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Format
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import INTERCEPT, Model
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import new_buffer
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.opening import open_format

LONGEST_ROUND = 2.0  # seconds, on a topic
_NO_EVICTION = 2**31 - 2  # the driver evicts, since slot numbers must stay the same everywhere


class Worker:
    def __init__(self, fetch: Callable[[Any], Any]) -> None:
        self._fetch = fetch
        self._next_round: int | None = None
        self._messages: Generator[Batch, None, None] | None = None

    def learn(self, number: int, news: Start | Changes, share: FileShare | TopicShare) -> Report | Exception | None:
        """None asks for a Start: this worker was restarted, or is asked for a round again."""
        began, expected, self._next_round = time.process_time(), self._next_round, None
        if isinstance(news, Start):
            self._start(news)
        elif number == expected:
            news.apply(self._engine)
        else:
            return None
        model = self._engine.model
        first_new, counts = model.size, model.slots["count"][: model.size].copy()
        batches = self._from_files(share) if isinstance(share, FileShare) else self._from_topic(share)
        try:
            receipts = [
                Receipt.of(batch, self._engine.learn(batch), turn, self._guarded)
                for turn, batch in batches
                if len(batch)
            ]
        except (Refusal, NotShared) as trouble:
            return trouble
        touched = np.ones(model.size, bool)
        touched[INTERCEPT + 1 : first_new] = (model.slots["count"][:first_new] != counts)[INTERCEPT + 1 :]
        changes = Changes.of(model, np.flatnonzero(touched), first_new)
        schema = self._decoder.schema
        settled = list(schema.names), schema.kinds(), self._decoder.labels.first_negative
        health = self._topic.health(self._positions) if self._messages else {}
        self._next_round = number + 1
        positions = self._positions if self._messages else {}
        return Report(changes, receipts, *settled, time.process_time() - began, positions, health, self._ended)

    def _start(self, start: Start) -> None:
        if self._messages:
            self._messages.close()
        settings, self._guarded = start.settings, start.guarded
        model = Model.new(settings.alpha is None, settings.init, l1=False)
        self._engine = Engine(model, replace(settings, max_features=_NO_EVICTION))
        start.model.apply(self._engine)
        self._decoder = Decoder(Checkpoint(settings, model, start.kinds, start.first_negative))
        self._positions, self._messages, self._ended = dict(start.positions), None, False
        self._left_over: Batch | None = None
        self._opened: Any = None
        self._format: Format | None = None

    def _from_files(self, share: FileShare) -> Iterator[tuple[int, Batch]]:
        for turn, reference in share.pieces:
            piece = reference if isinstance(reference, Piece) else self._fetch(reference)
            if piece.opening != self._opened:
                self._opened, self._opening, self._format = piece.opening, self._fetch(piece.opening), None
                if self._opening.is_new:
                    self._decoder.report.expect_familiar()
            for batch in self._decode_table(piece) if self._opening.format == "parquet" else self._decode_text(piece):
                batch.pass_number = self._opening.pass_number
                yield turn, batch

    def _decode_table(self, piece: Piece) -> Iterator[Batch]:
        from stream_logreg.streams.columns import table_batches  # pyarrow is slow to import

        return table_batches(piece.rows, self._decoder, self._opening.name, piece.first_row)

    def _decode_text(self, piece: Piece) -> Iterator[Batch]:
        self._format = self._format or open_format(self._opening.format, self._opening, self._decoder, whole=True)
        assert self._format
        chunk = replace(piece.rows, data=new_buffer(piece.rows.size))
        if piece.extent:
            piece.extent.read_into(chunk.data[: chunk.size])
        else:
            chunk.data[: chunk.size] = piece.rows.data
        for batch in self._decoder.decode(chunk, self._format.scan):
            if batch.open_reject_length(chunk.size):
                raise Refusal(f"The last line of {chunk.origin} may be half written.")
            yield batch

    def _from_topic(self, share: TopicShare) -> Iterator[tuple[int, Batch]]:
        """Until the share is full, the time is up, or there is nothing more for now."""
        if not self._messages:
            from stream_logreg.streams.topic import TopicStream  # kafka-python is slow to import

            self._topic = TopicStream(share.url, self._decoder, self._positions, share.reach, partitions=share.includes)
            self._messages = in_background(self._topic.batches(), idle=lambda: Batch.empty(caught_up=True))
        room, deadline = share.records, time.monotonic() + LONGEST_ROUND
        while room and time.monotonic() < deadline:
            batch, self._left_over = self._left_over or next(self._messages, None), None
            if batch is None:
                self._ended = True
                return
            if len(batch) > room:
                batch, self._left_over = batch.part(0, room), batch.part(room, len(batch))
            self._positions.update(batch.position(len(batch)))
            yield share.records - room, batch
            room -= len(batch)
            if batch.caught_up:
                return
