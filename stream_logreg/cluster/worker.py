"""A copy of the model that learns one share of each round, with the usual sources, Decoder and Engine."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.messages import FileShare, Report, Start, TopicShare
from stream_logreg.cluster.reading import FileReader
from stream_logreg.cluster.results import BatchResult
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import FamiliarityCheck, OptionCheck
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import INTERCEPT, ModelState
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.stream import decoded
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import move
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import NotShared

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
        model, self._reached = self._engine.model, dict[int, FilePosition]()
        first_new, counts = model.size, model.slots["count"][: model.size].copy()
        batches = (
            self._files.batches(share.cuts, self._reached) if isinstance(share, FileShare) else self._from_topic(share)
        )
        try:
            results = [
                BatchResult.of(batch, self._engine.learn(batch), turn, self._guarded)
                for turn, batch in batches
                if len(batch)
            ]
        except (Refusal, NotShared) as trouble:
            return trouble
        touched = np.ones(model.size, bool)
        touched[INTERCEPT + 1 : first_new] = (model.slots["count"][:first_new] != counts)[INTERCEPT + 1 :]
        changes = Changes.of(model, np.flatnonzero(touched), first_new)
        decoder, self._next_round = self._decoder, number + 1
        return Report(
            changes=changes,
            results=results,
            description=decoder.description(),
            unmet_options=decoder.reader.unmet_options(),
            seconds=time.process_time() - began,
            reached=self._reached,
            positions={self._topic.key: self._positions[self._topic.key]} if self._messages else {},
            health=self._topic.health(self._positions) if self._messages else None,
            ended=self._ended,
        )

    def _start(self, start: Start) -> None:
        if self._messages:
            self._messages.close()
        settings, self._guarded = start.settings, start.guarded
        model = ModelState.new(settings.alpha is None, settings.init, l1=False)
        self._engine = Engine(model, replace(settings, max_features=_NO_EVICTION), reviews=False)
        start.model.apply(self._engine)
        self._decoder = Decoder(settings, start.description, LEARNING)
        self._decoder.checks = [OptionCheck(self._decoder, settings.named_fields()), FamiliarityCheck(self._decoder)]
        self._positions, self._messages, self._ended = dict(start.positions), None, False
        self._left_over: Batch | None = None
        self._files = FileReader(self._decoder, self._fetch)

    def _from_topic(self, share: TopicShare) -> Iterator[tuple[int, Batch]]:
        """Until the share is full, the time is up, or there is nothing more for now."""
        if not self._messages:
            from stream_logreg.sources.kafka.messages import topic_format  # kafka-python is slow to import
            from stream_logreg.sources.kafka.source import TopicSource

            format = topic_format(self._decoder.settings, share.run)
            self._topic = TopicSource(share.url, self._positions, share.run, format, share.includes)
            self._messages = in_background(
                decoded(self._topic, self._decoder), idle=lambda: Batch.empty(caught_up=True)
            )
        room, deadline = share.records, time.monotonic() + LONGEST_ROUND
        while room and time.monotonic() < deadline:
            batch, self._left_over = self._left_over or next(self._messages, None), None
            if batch is None:
                self._ended = True
                return
            if len(batch) > room:
                batch, self._left_over = batch.part(0, room), batch.part(room, len(batch))
            move(self._positions, batch.position(len(batch)))
            yield share.records - room, batch
            room -= len(batch)
            if batch.caught_up:
                return
