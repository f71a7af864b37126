"""One round after another: deal the shares, take in what the workers have merged, and move the positions."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.exchange import Exchange, Outcome
from stream_logreg.cluster.messages import FileShare, Report, TopicShare
from stream_logreg.cluster.pieces import Cut, Cutter
from stream_logreg.cluster.results import BatchResult, Result, Sums
from stream_logreg.errors import Refusal
from stream_logreg.features.reader import LEARNING, FieldReader
from stream_logreg.model.state import ModelState
from stream_logreg.pipeline.gate import FLOOD, TRICKLE, debts_after
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.batch import FieldNames
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.positions import Positions, move, positions_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.source import Health, pooled_health

if TYPE_CHECKING:
    from stream_logreg.cluster.pool import WorkerPool

_YOUNG = 100_000  # records that a model has learned
MOST_SHARE_RECORDS, MOST_SENT_BYTES = 500_000, 128 << 20
# A round costs a worker a few updates' time for each slot of the model, and Ray's calls as much as so many more slots.
UPDATES_PER_SLOT, _SLOTS_PER_CALL = 30, 50_000  # a share is worthwhile if it has this many updates for each
_SHORTEST_IDLE_ROUND = 0.5  # seconds


class Rounds:
    """Each generator yields a round's outcome once the checkpoint holds that round. A Refusal drops the round."""

    def __init__(self, checkpoint: Checkpoint, pool: WorkerPool, most_records: int, guarded: bool) -> None:
        self._checkpoint, self._pool, self._most_records = checkpoint, pool, most_records
        self._debt, self._guarded = 0, guarded
        self._joined = 0  # workers
        self.fields = _field_names(checkpoint)
        self.unmet_options: Collection[str] = checkpoint.settings.named_fields()
        self.unmerged = 0  # records that were dealt, at most
        self.fraction: float | None = None
        self.health: dict[str, Health] = {}

    def over_files(self, files: FileSource, needs: DecoderNeeds, shared: bool) -> Iterator[Outcome]:
        cutter, exchange = Cutter(files, needs, self._pool.put, shared), self._exchange()
        with closing(cutter.cuts()) as cuts:
            shares, dealt = self._deal(cutter, cuts)
            while dealt:
                exchange.begin(shares)
                learning, fraction = dealt, cutter.files.fraction()
                shares, dealt = self._deal(cutter, cuts)  # while the workers learn
                outcome = exchange.finish(shares, lambda _: shares if dealt else None)  # noqa: B023
                self._take_in(outcome, _settled(learning, outcome))
                self.unmerged, self.fraction = self.unmerged - sum(cut.records for cut in learning), fraction
                yield outcome
                if not dealt:
                    shares, dealt = self._deal(cutter, cuts)

    def over_topic(self, url: str, run: RunOptions) -> Iterator[Outcome]:
        size, run, exchange, self.fraction = self._pool.size, replace(run, group=None), self._exchange(), None

        def deal() -> list[TopicShare]:
            self.unmerged = size * (records := self._share_records(size))
            return [TopicShare(url, run, worker, size, records) for worker in range(size)]

        reports: list[Report] = []
        while True:
            began = time.monotonic()
            exchange.begin(shares := deal())
            ahead = shares if _has_backlog(reports) else []
            outcome = exchange.finish(ahead, lambda latest: deal() if _has_backlog(latest) else None)
            reports = outcome.reports
            self._take_in(outcome, _pooled_positions(shares, reports))
            self.health = {url: pooled_health([report.health for report in reports if report.health])}
            yield outcome
            if all(report.ended for report in reports):
                return
            if not self.health[url].lag:
                time.sleep(max(began + _SHORTEST_IDLE_ROUND - time.monotonic(), 0))

    def _exchange(self) -> Exchange:
        """A new one for each source, so that workers get the positions."""
        return Exchange(self._checkpoint, self._pool, self._guarded)

    def _share_records(self, workers: int, ahead: int = 0) -> int:
        """A round may double the records learned, but several workers drift apart faster while the model is young."""
        learned = self._checkpoint.model.learned + ahead
        records = min(learned // 2 if workers > 1 and learned < _YOUNG else learned, self._most_records)
        return min(max(records // workers, 1), MOST_SHARE_RECORDS)

    def _workers_for(self, records: int) -> int:
        """Those that have joined, and as many more as would have a worthwhile share."""
        if self._joined == self._pool.size:
            return self._joined
        wanted = math.ceil(records / _worthwhile_share(self._checkpoint.model))
        return min(max(wanted, self._joined), self._pool.size)

    def _deal(self, cutter: Cutter, cuts: Iterator[Cut | None]) -> tuple[list[FileShare], list[Cut]]:
        """The next round's shares, and its cuts in their turns."""
        wanted = self._checkpoint.model.learned + self.unmerged
        # All take part in the first round, so as to load their code together, and in one that can grow no longer.
        is_for_all = not self._joined or wanted >= self._most_records
        workers = self._pool.size if is_for_all else self._workers_for(wanted)
        dealt, records, size, most = list[Cut](), 0, 0, self._share_records(workers, self.unmerged)
        cutter.aim_for(most)
        while records < workers * most and size < workers * MOST_SENT_BYTES:
            if (cut := next(cuts, None)) is None:
                workers = workers if is_for_all else self._workers_for(records)
                break
            dealt.append(cut)
            records, size = records + cut.records, size + cut.sent_bytes
        self._joined, self.unmerged = workers if self._joined else 1, self.unmerged + records
        return _shared_out(dealt, workers), dealt

    def _take_in(self, outcome: Outcome, positions: Positions) -> None:
        checkpoint = self._checkpoint
        self._check_rejects(outcome.results)
        outcome.apply(checkpoint.model)
        if outcome.description != checkpoint.description:
            checkpoint.description = outcome.description
            self.fields = _field_names(checkpoint)
        self.unmet_options = set.intersection(*(set(report.unmet_options) for report in outcome.reports))
        checkpoint.positions.update(positions)

    def _check_rejects(self, results: list[Result]) -> None:
        """Keep the gate's count, and leave any round to it that it might stop in."""
        for result in results:
            if isinstance(result, Sums):
                self._debt = max(self._debt - result.counts.records + result.counts.filtered, 0)
            elif self._debt or (result.records["cause"] > ACCEPTED).any():
                debts = debts_after(result.outcomes["cause"], self._debt)
                self._debt = int(debts[-1])
                if debts.max() >= FLOOD:
                    raise Refusal("Many records in a row are rejected.")
        if self._debt >= TRICKLE:
            raise Refusal("Many records in a row are rejected.")


def _worthwhile_share(model: ModelState) -> float:
    """In records. It is small if each record has many features, and large if the model has."""
    updates = 1 + model.slots["count"][: model.size].sum() / model.learned  # for each record
    return float(min(1 + UPDATES_PER_SLOT * (model.size + _SLOTS_PER_CALL) / updates, MOST_SHARE_RECORDS))


def _shared_out(cuts: list[Cut], workers: int) -> list[FileShare]:
    shares = [FileShare() for _ in range(min(workers, len(cuts)))]
    for turn, cut in enumerate(cuts):
        share = min(shares, key=lambda each: each.records)
        share.cuts.append((turn, cut.work))
        share.records += cut.records
    return shares


def _settled(cuts: list[Cut], outcome: Outcome) -> Positions:
    """The positions after a round. Lines that were counted from a stretch's start get their numbers in the file."""
    reached, lines = {turn: place for report in outcome.reports for turn, place in report.reached.items()}, []
    positions: Positions = {}
    for turn, cut in enumerate(cuts):
        moves, before = cut.settle(reached.get(turn))
        move(positions, moves)
        lines.append(before)
    for result in outcome.results:
        if isinstance(result, BatchResult) and lines[result.turn] and (result.records["cause"] > ACCEPTED).any():
            result.records = result.records.copy()
            result.records["place"] += lines[result.turn]
    return positions


def _has_backlog(reports: list[Report]) -> bool:
    return any(report.health and report.health.lag and not report.ended for report in reports)


def _pooled_positions(shares: list[TopicShare], reports: list[Report]) -> Positions:
    ((key, position),) = positions_of(TopicPosition, reports[0].positions).items()
    for share, report in zip(shares, reports, strict=True):
        theirs = positions_of(TopicPosition, report.positions)[key].partitions
        position = position.moved({number: each for number, each in theirs.items() if share.includes(number)})
    return {key: position}


def _field_names(checkpoint: Checkpoint) -> FieldNames:
    return FieldReader(checkpoint.settings, checkpoint.description, LEARNING).fields.names
