"""One round after another: deal the shares, check what comes back, merge it, and move the positions."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.merge import Merger
from stream_logreg.cluster.messages import FileShare, Report, Start, TopicShare
from stream_logreg.cluster.pieces import Cut, Cutter
from stream_logreg.cluster.reports import agreed
from stream_logreg.cluster.results import BatchResult
from stream_logreg.errors import Refusal
from stream_logreg.features.reader import LEARNING, FieldReader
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

log = logging.getLogger("stream_logreg")

GROWTH = 0.5  # a round's records, as a share of all those before it
MOST_SHARE_RECORDS, MOST_SENT_BYTES = 500_000, 128 << 20
_SHORTEST_IDLE_ROUND = 0.5  # seconds


class Rounds:
    """Each generator yields a round's results once the checkpoint holds that round. A Refusal drops the round."""

    def __init__(self, checkpoint: Checkpoint, pool: "WorkerPool", most_records: int, guarded: bool) -> None:
        self._checkpoint, self._pool, self._most_records = checkpoint, pool, most_records
        self.merger = Merger(checkpoint.model, checkpoint.settings)
        self._changes: Changes | None = None
        self._debt, self._guarded = 0, guarded
        self.fields = _field_names(checkpoint)
        self.unmet_options: Collection[str] = checkpoint.settings.named_fields()
        self.unmerged = 0  # records that were dealt, at most
        self.fraction: float | None = None
        self.health: dict[str, Health] = {}

    def over_files(self, files: FileSource, needs: DecoderNeeds, shared: bool) -> Iterator[list[BatchResult]]:
        cutter = Cutter(files, needs, self._pool.put, shared)
        with closing(cutter.cuts()) as cuts:
            shares, dealt = self._deal(cutter, cuts)
            while dealt:
                wait, learning = self._pool.begin(self._changes, self._start, shares), dealt
                fraction = cutter.files.fraction()
                shares, dealt = self._deal(cutter, cuts)  # while the workers learn
                reports = wait()
                results = self._merge(reports, _settled(learning, reports))
                self.unmerged, self.fraction = self.unmerged - sum(cut.records for cut in learning), fraction
                yield results
                if not dealt:
                    shares, dealt = self._deal(cutter, cuts)

    def over_topic(self, url: str, run: RunOptions) -> Iterator[list[BatchResult]]:
        size, run, self.fraction = self._pool.size, replace(run, group=None), None
        self._changes = None  # so that workers get the positions
        while True:
            began, records = time.monotonic(), self._share_records()
            shares = [TopicShare(url, run, worker, size, records) for worker in range(size)]
            self.unmerged = size * records
            reports = self._pool.begin(self._changes, self._start, shares)()
            ((key, position),) = positions_of(TopicPosition, reports[0].positions).items()
            for share, report in zip(shares, reports, strict=True):
                theirs = positions_of(TopicPosition, report.positions)[key].partitions
                position = position.moved({number: each for number, each in theirs.items() if share.includes(number)})
            results = self._merge(reports, {key: position})
            self.health = {url: pooled_health([report.health for report in reports if report.health])}
            yield results
            if all(report.ended for report in reports):
                return
            if not self.health[url].lag:
                time.sleep(max(began + _SHORTEST_IDLE_ROUND - time.monotonic(), 0))

    def _start(self) -> Start:
        return Start.of(self._checkpoint, self._guarded)

    def _share_records(self, ahead: int = 0) -> int:
        """Workers drift apart while the model is young, so rounds are short at first."""
        records = min(int(GROWTH * (self._checkpoint.model.learned + ahead)), self._most_records)
        return min(max(records // self._pool.size, 1), MOST_SHARE_RECORDS)

    def _deal(self, cutter: Cutter, cuts: Iterator[Cut | None]) -> tuple[list[FileShare], list[Cut]]:
        """The next round's shares, and its cuts in their turns."""
        shares, dealt = [FileShare() for _ in range(self._pool.size)], list[Cut]()
        loads, size, most = [0] * len(shares), 0, self._share_records(self.unmerged)
        cutter.aim_for(most)
        while sum(loads) < len(shares) * most and size < len(shares) * MOST_SENT_BYTES:
            if (cut := next(cuts, None)) is None:
                break
            worker = loads.index(min(loads))
            shares[worker].cuts.append((len(dealt), cut.work))
            dealt.append(cut)
            loads[worker], size = loads[worker] + cut.records, size + cut.sent_bytes
            self.unmerged += cut.records
        return shares, dealt

    def _merge(self, reports: list[Report], positions: Positions) -> list[BatchResult]:
        checkpoint = self._checkpoint
        results = sorted((result for report in reports for result in report.results), key=lambda r: r.turn)
        self._check_rejects(results)
        description = agreed(checkpoint.description, reports)
        began, is_first_pass = time.process_time(), not any(result.pass_number for result in results)
        self._changes = self.merger.merge([report.changes for report in reports], is_first_pass)
        if log.isEnabledFor(logging.DEBUG):
            costs = {
                "records": sum(len(result.records) for result in results),
                "worker_seconds": sum(report.seconds for report in reports),
                "merge_seconds": time.process_time() - began,
                "bytes_up": sum(report.changes.nbytes for report in reports)
                + sum(result.records.nbytes + result.log_odds.nbytes for result in results),
                "bytes_down": (self._changes or Changes.whole(checkpoint.model)).nbytes,
            }
            log.debug("Merged a round: %s", costs, extra={"round": costs})
        if description != checkpoint.description:
            checkpoint.description, self._changes = description, None  # so that every worker is told
            self.fields = _field_names(checkpoint)
        self.unmet_options = set.intersection(*(set(report.unmet_options) for report in reports))
        checkpoint.positions.update(positions)
        return results

    def _check_rejects(self, results: list[BatchResult]) -> None:
        """Keep the gate's count, and leave any round to it that it might stop in."""
        for result in results:
            rejected = result.records["cause"] > ACCEPTED
            if self._debt or rejected.any():
                debts = debts_after(result.records["cause"], self._debt)
                self._debt = int(debts[-1])
                if debts.max() >= FLOOD:
                    raise Refusal("Many records in a row are rejected.")
        if self._debt >= TRICKLE:
            raise Refusal("Many records in a row are rejected.")


def _settled(cuts: list[Cut], reports: list[Report]) -> Positions:
    """The positions after a round. Lines that were counted from a stretch's start get their numbers in the file."""
    reached, lines = {turn: place for report in reports for turn, place in report.reached.items()}, []
    positions: Positions = {}
    for turn, cut in enumerate(cuts):
        moves, before = cut.settle(reached.get(turn))
        move(positions, moves)
        lines.append(before)
    for result in (result for report in reports for result in report.results):
        if lines[result.turn] and (result.records["cause"] > ACCEPTED).any():
            result.records = result.records.copy()
            result.records["place"] += lines[result.turn]
    return positions


def _field_names(checkpoint: Checkpoint) -> FieldNames:
    return FieldReader(checkpoint.settings, checkpoint.description, LEARNING).fields.names
