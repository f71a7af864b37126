"""The driver's side of a round. It passes references to changes between workers, and takes in only the merged ones."""

import itertools
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes, apply
from stream_logreg.cluster.messages import FileShare, Lost, Order, Report, Start, TopicShare
from stream_logreg.cluster.reports import agreed
from stream_logreg.cluster.results import Result, renumbered
from stream_logreg.cluster.revision import Revision, is_crowded
from stream_logreg.features.description import Description
from stream_logreg.model.state import NEXT_REVIEW, ModelState

if TYPE_CHECKING:
    from stream_logreg.cluster.pool import WorkerPool

log = logging.getLogger("stream_logreg")

SHARD_SIZE = 1_000_000  # records or slots, for which it is worth having one more worker merge
_MOST_TRIES = 5
_FIRST = 0  # the worker that revises the model, and copies it for those that join
_WORTH_GOING_ON = 100_000  # records in a share. For fewer, a rebase costs more than the wait
_ROUNDS = itertools.count(1)  # never the same twice, so a worker that has missed one knows it

Shares = Sequence[FileShare | TopicShare]


@dataclass
class Outcome:
    reports: list[Report]
    description: Description
    results: list[Result]
    merged: list[Changes]
    revision: Revision | None
    seconds: dict[str, float] = field(default_factory=dict)  # of the driver's CPU time, by task

    def apply(self, model: ModelState) -> None:
        began = time.thread_time()
        apply(self.merged, model, model.counters.copy())
        if self.revision:
            self.revision.repeat(model)
        self.seconds["taking in"] = time.thread_time() - began


@dataclass
class _Round:
    number: int
    shares: Shares
    answers: list[list[Any]]  # each worker's references: to its report, its results, and its changes to each shard


@dataclass
class _News:
    """References to a round's outcome."""

    number: int
    workers: int  # that learned in it
    merged: list[Any]
    revision: list[Any]  # one or none


class Exchange:
    """The checkpoint must take in each Outcome before the next is asked for."""

    def __init__(self, checkpoint: Checkpoint, pool: WorkerPool, guarded: bool) -> None:
        self._checkpoint, self._pool, self._guarded = checkpoint, pool, guarded
        self._round: _Round | None = None
        self._news: _News | None = None
        self._is_first_pass = True  # as of the last round

    def begin(self, shares: Shares) -> None:
        """Unless `finish` already has. The shares are for the first so many workers."""
        if not self._round:
            self._round = self._order(shares, self._news)

    def finish(self, ahead: Shares, following: Callable[[list[Report]], Shares | None]) -> Outcome:
        """The round that was begun. The `following` one, if any, begins as soon as this one is merged.

        `ahead` are the next round's shares, if they are known. Workers may go on to them meanwhile.
        """
        assert self._round
        running = self._round
        for tries in range(_MOST_TRIES):
            try:
                if tries:
                    self._pool.wait_for_restarts()
                    running = self._order(running.shares, None)
                return self._finish(running, self._go_on(running, ahead), following)
            except Lost:
                log.warning("A worker was lost. The round is being learned again.")
        raise ConnectionError(f"workers were lost {_MOST_TRIES} times in one round")

    def _go_on(self, running: _Round, ahead: Shares) -> bool:
        """Returns whether any worker does. A review changes what weights mean, so none may if one is overdue."""
        model = self._checkpoint.model
        if self._is_first_pass and model.learned >= model.counters[NEXT_REVIEW]:
            return False
        workers = [n for n, share in enumerate(ahead[: len(running.shares)]) if share.records >= _WORTH_GOING_ON]
        for worker in workers:
            self._pool.call(worker, "go_on", running.number, ahead[worker])
        return bool(workers)

    def _finish(self, running: _Round, goes_on: bool, following: Callable[[list[Report]], Shares | None]) -> Outcome:
        checkpoint, pool = self._checkpoint, self._pool
        of_reports, of_results, *shards = zip(*running.answers, strict=True)
        description, fields = agreed(checkpoint.description, reports := pool.get(of_reports))
        self._is_first_pass = all(report.is_first_pass for report in reports)
        merged = [pool.call(worker, "merge", running.number, fields, *shard) for worker, shard in enumerate(shards)]
        revision = self._revise(running.number, reports, merged, may_review=self._is_first_pass and not goes_on)
        news = _News(running.number, len(reports), merged, revision)
        self._round, self._news = None, news if description == checkpoint.description else None  # or all must be told
        if self._news and (shares := following(reports)):
            self._round = self._order(shares, news)
        results = sorted(
            itertools.chain(*map(renumbered, pool.get(of_results), fields, strict=True)), key=lambda each: each.turn
        )
        return Outcome(reports, description, results, pool.get(merged), next(iter(pool.get(revision)), None))

    def _order(self, shares: Shares, news: _News | None) -> _Round:
        pool, size, number = self._pool, self._checkpoint.model.size, next(_ROUNDS)
        work = max(sum(share.records for share in shares), size)
        shards = min(-(-work // SHARD_SIZE), len(shares))
        told = self._news_for(len(shares), news)
        answers = []
        for worker, share in enumerate(shares):
            follows = news.number if news and worker < news.workers else None
            order = Order(number, follows, share, shards, worker if worker < shards else None)
            answers.append(pool.call(worker, "learn", order, *told[worker], answers=2 + shards))
        return _Round(number, shares, answers)

    def _news_for(self, workers: int, news: _News | None) -> list[list[Any]]:
        """What each needs, to have the merged model. One that had no part in the last round needs all of it."""
        pool, start = self._pool, Start.of(self._checkpoint, self._guarded)
        if not news:
            return [[pool.put(start), pool.put(Changes.whole(self._checkpoint.model))]] * workers
        told = [news.merged + news.revision] * news.workers
        if news.revision:
            told[_FIRST] = []
        if workers > news.workers:
            model = pool.call(_FIRST, "whole_model", news.number, *told[_FIRST])
            told += [[pool.put(start), model]] * (workers - news.workers)
            told[_FIRST] = []
        return told

    def _revise(self, number: int, reports: list[Report], merged: list[Any], may_review: bool) -> list[Any]:
        model = self._checkpoint.model
        is_due = model.learned + sum(report.learned for report in reports) >= model.counters[NEXT_REVIEW]
        is_reviewed = may_review and bool(is_due)
        new = sum(report.new_features for report in reports), sum(report.new_name_bytes for report in reports)
        if is_reviewed or is_crowded(model, self._checkpoint.settings, *new):
            return [self._pool.call(_FIRST, "revise", number, is_reviewed, *merged)]
        return []
