"""A copy of the model that learns one share of each round, with the usual sources, Decoder and Engine."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.cluster.changes import Changes, apply, in_shards
from stream_logreg.cluster.merge import Shard
from stream_logreg.cluster.messages import FileShare, Lost, Order, Report, Start, TopicShare
from stream_logreg.cluster.read_ahead import ReadAhead
from stream_logreg.cluster.reading import FileReader
from stream_logreg.cluster.results import BatchResult, Result, shortened
from stream_logreg.cluster.revision import Revision
from stream_logreg.cluster.topic_reading import TopicReader
from stream_logreg.features.checks import FamiliarityCheck, OptionCheck
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import FEATURES, INTERCEPT, LEARNED, ModelState
from stream_logreg.native.arrays import Integers
from stream_logreg.records.batch import Batch

_NO_EVICTION = 2**31 - 2  # within a round, since slot numbers must stay the same everywhere


class Worker:
    """In each round it is asked to `learn`, and then perhaps to `read_ahead`, to `merge` a shard and to `revise`."""

    def __init__(self, fetch: Callable[[Any], Any]) -> None:
        self._fetch, self._seconds = fetch, defaultdict[str, float](float)
        self._round: int | None = None  # the last that it learned
        self._ahead: ReadAhead | None = None
        self._topic: TopicReader | None = None

    def is_ready(self) -> bool:
        return True

    def learn(self, order: Order, *news: Any) -> tuple[Report | list[Result] | Changes, ...]:
        """`news` is a Start, or the last round's outcome. Returns a report, the results, and each shard's changes."""
        if order.follows is None:
            self._start(*news)
        else:
            self._expect(order.follows)
            self._catch_up(news)
        self._round, model = None, self._engine.model
        with self._timed("learning"):
            self._before, counts = model.counters.copy(), model.slots["count"][: model.size].copy()
            self._shard = None if order.shard is None else Shard.of(model, order.shard, order.shards)
            results = list(self._learn_share(order.share))
            touched = np.ones(model.size, bool)
            touched[INTERCEPT + 1 : len(counts)] = (model.slots["count"][: len(counts)] != counts)[INTERCEPT + 1 :]
            shards = in_shards(model, np.flatnonzero(touched), len(counts), order.shards)
            short = shortened(results)
        self._round = order.round
        return self._report(results, shards), short, *shards

    def read_ahead(self, number: int, share: FileShare) -> None:
        """The share that the next order will have."""
        self._expect(number)
        self._reached = dict[int, Any]()
        self._ahead = ReadAhead(self._files.batches(share.cuts, self._reached), share.records)

    def merge(self, number: int, fields: list[Integers | None], *shares: Changes) -> Changes:
        self._expect(number)
        shard, self._shard = self._shard, None
        assert shard
        with self._timed("merging"):
            return shard.merge(list(shares), fields, self._settings)

    def revise(self, number: int, is_reviewed: bool, *merged: Changes) -> Revision:
        """This worker needs no more news of the round."""
        self._expect(number)
        self._catch_up(merged)
        with self._timed("revising"):
            revision = Revision.make(self._engine.model, self._settings, is_reviewed)
            (self._engine.reindex if revision.kept else self._engine.index_groups)()
        return revision

    def _expect(self, number: int) -> None:
        if number != self._round:
            raise Lost  # it was restarted

    def _start(self, start: Start) -> None:
        if reading := self._topic or self._ahead:
            reading.close()
        self._settings = settings = start.settings
        self._guarded = start.guarded
        model = ModelState.new(settings.alpha is None, settings.init, l1=False)
        apply([start.model], model, model.counters.copy())
        self._engine = Engine(model, replace(settings, max_features=_NO_EVICTION), reviews=False)
        self._decoder = Decoder(settings, start.description, LEARNING)
        self._decoder.checks = [OptionCheck(self._decoder, settings.named_fields()), FamiliarityCheck(self._decoder)]
        self._files, self._positions = FileReader(self._decoder, self._fetch), start.positions
        self._topic = self._ahead = None

    def _catch_up(self, news: tuple[Any, ...]) -> None:
        model, revision = self._engine.model, news[-1] if news and isinstance(news[-1], Revision) else None
        with self._timed("catching up"):
            if merged := news[:-1] if revision else news:
                apply(merged, model, self._before)
            if revision:
                revision.repeat(model)
            if revision and revision.kept:
                self._engine.reindex()
            elif news:
                self._engine.index_from(self._before[FEATURES])

    def _learn_share(self, share: FileShare | TopicShare) -> Iterator[BatchResult]:
        for turn, batch in self._batches(share):
            if len(batch):
                yield BatchResult.of(batch, self._engine.learn(batch), turn, self._guarded)

    def _batches(self, share: FileShare | TopicShare) -> Iterator[tuple[int, Batch]]:
        ahead, self._ahead = self._ahead, None
        if ahead:
            return ahead.batches()
        self._reached = {}
        if isinstance(share, FileShare):
            return self._files.batches(share.cuts, self._reached)
        self._topic = self._topic or TopicReader(share, self._decoder, self._positions)
        return self._topic.batches(share.records)

    def _report(self, results: list[BatchResult], shards: list[Changes]) -> Report:
        seconds, self._seconds = self._seconds, defaultdict(float)
        return Report(
            description=self._decoder.description(),
            unmet_options=self._decoder.reader.unmet_options(),
            learned=self._engine.model.learned - int(self._before[LEARNED]),
            is_first_pass=not any(result.pass_number for result in results),
            new_features=sum(len(shard.keys) for shard in shards),
            new_name_bytes=sum(len(shard.names) for shard in shards),
            reached=self._reached,
            positions=self._topic.positions() if self._topic else {},
            health=self._topic.health() if self._topic else None,
            ended=bool(self._topic and self._topic.has_ended),
            bytes_out=sum(shard.nbytes for shard in shards),
            seconds=dict(seconds),
        )

    @contextmanager
    def _timed(self, task: str) -> Iterator[None]:
        began = time.thread_time()
        yield
        self._seconds[task] += time.thread_time() - began
