"""A copy of the model that learns one share of each round, with the usual sources, Decoder and Engine."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from stream_logreg.cluster.changes import Changes, apply, in_shards, touched_since
from stream_logreg.cluster.merge import Shard
from stream_logreg.cluster.messages import FileShare, Lost, Order, Report, Start, TopicShare, size_of
from stream_logreg.cluster.reading import FileReader
from stream_logreg.cluster.rebase import OwnChanges, snapshot
from stream_logreg.cluster.results import Result
from stream_logreg.cluster.revision import Revision
from stream_logreg.cluster.share import OpenShare
from stream_logreg.cluster.topic_reading import TopicReader
from stream_logreg.features.checks import FamiliarityCheck, OptionCheck, UnclearValueCheck
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import FEATURES, LEARNED, ModelState, Parameters
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.settings import Settings

# Of a share, which is learned before the last round's merge is taken in. An exchange takes less, and more costs loss.
HEAD_START = 0.25
_NO_EVICTION = 2**31 - 2  # within a round, since slot numbers must stay the same everywhere


class Worker:
    """In each round it is asked to `learn`, and then perhaps to `go_on`, to `merge` a shard and to `revise`."""

    _settings: Settings
    _model: ModelState
    _before: Integers  # the model's counters when the round began

    def __init__(self, fetch: Callable[[Any], Any]) -> None:
        self._fetch, self._seconds = fetch, defaultdict[str, float](float)
        self._round: int | None = None  # the last that it learned
        self._thread = ThreadPoolExecutor(1, "head start")
        self._head_start: Future[Parameters] | None = None  # which gives the model as it was before
        self._own: OwnChanges | None = None  # what the head start changed, while the merge is taken in
        self._kept: Table | None = None  # whether each slot outlasted the last round, unless all did
        self._shard: Shard | None = None
        self._share: OpenShare | None = None
        self._topic: TopicReader | None = None

    def is_ready(self) -> bool:
        return True

    def learn(self, order: Order, *news: Any) -> tuple[Report | list[Result] | Changes, ...]:
        """`news` is the last round's outcome, or a Start and a model. Returns a report, results and changes."""
        with self._timed("catching up"):
            if order.follows is None:
                self._start(news[0])
            else:
                self._expect(order.follows)
            self._round, model = None, self._model
            self._catch_up(news)
            counts = self._begin_round(order)
        with self._timed("learning"):
            share, self._share = self._share or self._open(order.share), None
            share.learn()
            self._engine.check_finite()
            shards = in_shards(model, touched_since(model, counts), len(counts), order.shards)
            results = share.results()
        self._round = order.round
        return self._report(share, shards), results, *shards

    def go_on(self, number: int, share: FileShare | TopicShare) -> None:
        """Begin the next round's share while this round is merged. It takes a thread, since there may be a shard."""
        self._expect(number)
        # A topic's share may never fill, so it is taken to be like the last.
        records = share.records if isinstance(share, FileShare) else self._learned_in_round()
        self._share = self._open(share)
        self._head_start = self._thread.submit(self._learn_head, self._share, int(HEAD_START * records))

    def merge(self, number: int, fields: list[Integers | None], *shares: Changes) -> Changes:
        self._expect(number)
        shard, self._shard = self._shard, None
        assert shard
        with self._timed("merging"):
            return shard.merge(list(shares), fields, self._settings)

    def revise(self, number: int, is_reviewed: bool, *merged: Changes) -> Revision:
        """This worker needs no more news of the round."""
        self._expect(number)
        with self._timed("catching up"):
            self._catch_up(merged)
        with self._timed("revising"):
            revision = Revision.make(self._model, self._settings, is_reviewed, self._learned_in_round())
        self._kept = revision.kept
        return revision

    def whole_model(self, number: int, *news: Any) -> Changes:
        """For workers that join after this round. This one needs no more news of it."""
        self._expect(number)
        with self._timed("catching up"):
            self._catch_up(news)
            return Changes.whole(self._model)

    def _expect(self, number: int) -> None:
        if number != self._round:
            raise Lost  # it was restarted

    def _start(self, start: Start) -> None:
        """Anything that it has learned since the driver's model is dropped."""
        wait([self._head_start] if self._head_start else [])
        for reading in (self._share, self._topic):
            if reading:
                reading.close()
        self._head_start = self._share = self._topic = self._own = self._kept = None
        self._settings = settings = start.settings
        self._guarded = start.guarded
        self._model = model = ModelState.new(settings.alpha is None, settings.init, l1=False)
        self._engine = Engine(model, replace(settings, max_features=_NO_EVICTION), reviews=False)
        self._before = model.counters.copy()
        self._decoder = Decoder(settings, start.description, LEARNING)
        self._decoder.checks = [OptionCheck(self._decoder, settings.named_fields()), FamiliarityCheck(self._decoder)]
        self._decoder.checks.append(UnclearValueCheck())
        self._positions, self._label_gaps = start.positions, copy(start.label_gaps)
        self._files = FileReader(self._decoder, self._label_gaps, self._fetch)

    def _catch_up(self, news: tuple[Any, ...]) -> None:
        """Make the model the same as every other copy."""
        if self._head_start:
            cut, self._head_start = self._head_start.result(), None
            self._own = OwnChanges.set_aside(self._model, cut, int(self._before[FEATURES]), self._settings.init)
        if merged := [each for each in news if isinstance(each, Changes)]:
            apply(merged, self._model, self._before)
        if news and isinstance(revision := news[-1], Revision):
            revision.repeat(self._model)
            self._kept = revision.kept

    def _begin_round(self, order: Order) -> Table:
        """Note the model that the round's changes are measured from, and return its counts."""
        model, first_new = self._model, int(self._before[FEATURES])
        self._before, counts = model.counters.copy(), model.slots["count"][: model.size].copy()
        self._shard = None if order.shard is None else Shard.of(model, order.shard, order.shards)
        if self._own:
            self._own.put_back(model, self._kept, self._settings)
        if order.follows is None or self._kept is not None:
            self._engine.reindex()
        else:
            self._engine.index_from(first_new)
        self._own = self._kept = None
        return counts

    def _open(self, share: FileShare | TopicShare) -> OpenShare:
        self._reached = dict[int, Any]()
        if isinstance(share, FileShare):
            return OpenShare(self._files.batches(share.cuts, self._reached), self._engine, self._guarded)
        self._topic = self._topic or TopicReader(share, self._decoder, self._positions, self._label_gaps)
        return OpenShare(self._topic.batches(share.records), self._engine, self._guarded)

    def _learn_head(self, share: OpenShare, records: int) -> Parameters:
        with self._timed("catching up"):
            cut = snapshot(self._model)
        with self._timed("head start"):
            share.learn(records)
        return cut

    def _learned_in_round(self) -> int:
        return self._model.learned - int(self._before[LEARNED])

    def _report(self, share: OpenShare, shards: list[Changes]) -> Report:
        seconds, self._seconds = self._seconds, defaultdict(float)
        return Report(
            description=self._decoder.description(),
            unmet_options=self._decoder.reader.unmet_options(),
            learned=self._learned_in_round(),
            is_first_pass=share.is_first_pass,
            new_features=sum(len(shard.keys) for shard in shards),
            new_name_bytes=sum(len(shard.names) for shard in shards),
            reached=self._reached,
            positions=self._topic.positions() if self._topic else {},
            health=self._topic.health() if self._topic else None,
            ended=bool(self._topic and self._topic.has_ended),
            bytes_out=sum(map(size_of, shards)),
            seconds=dict(seconds),
        )

    @contextmanager
    def _timed(self, task: str) -> Iterator[None]:
        began = time.thread_time()
        yield
        self._seconds[task] += time.thread_time() - began
