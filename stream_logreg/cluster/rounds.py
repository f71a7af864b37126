"""One round after another: deal the shares, check what comes back, merge it, and move the positions."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.merge import Merger
from stream_logreg.cluster.messages import FileShare, Report, Start, TopicShare
from stream_logreg.cluster.pieces import Cut, Cutter
from stream_logreg.cluster.receipts import Receipt
from stream_logreg.cluster.reports import agreed, pooled_health, report_new_fields
from stream_logreg.errors import Refusal
from stream_logreg.records.chunk import Positions
from stream_logreg.records.fields import FIRST_NAMED
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.gate import FLOOD, TRICKLE, debts_after
from stream_logreg.streams.reach import Reach

if TYPE_CHECKING:
    from stream_logreg.cluster.crew import Crew

log = logging.getLogger("stream_logreg")

GROWTH = 0.5  # a round's records, as a share of all those before it
MOST_SHARE_RECORDS, MOST_SHARE_BYTES = 500_000, 128 << 20
_UNSENT_DISCOUNT = 4  # bytes that workers read for themselves take time, but no memory
_SHORTEST_IDLE_ROUND = 0.5  # seconds


class Rounds:
    """Each generator yields a round's receipts once the checkpoint holds that round. A Refusal drops the round."""

    def __init__(self, checkpoint: Checkpoint, crew: "Crew", most_records: int, guarded: bool) -> None:
        self._checkpoint, self._crew, self._most_records = checkpoint, crew, most_records
        self.merger = Merger(checkpoint.model, checkpoint.settings)
        self._changes: Changes | None = None
        self._debt, self._guarded = 0, guarded
        self.schema = Decoder(checkpoint).schema
        self.unmerged = 0  # records that were dealt, at most
        self.fraction: float | None = None
        self.health: dict[str, Any] = {}

    def over_files(self, paths: list[str], shared: bool) -> Iterator[list[Receipt]]:
        cutter = Cutter(paths, self._checkpoint, self._crew.put, shared)
        with closing(cutter.cuts()) as cuts:
            dealt = self._deal(cutter, cuts)
            while any(share.pieces for share in dealt[0]):
                (shares, positions, records), fraction = dealt, cutter.files.fraction()
                wait = self._crew.begin(self._changes, self._start, shares)
                dealt = self._deal(cutter, cuts)  # while the workers learn
                receipts = self._merge(wait(), positions)
                self.unmerged, self.fraction = self.unmerged - records, fraction
                yield receipts

    def over_topic(self, url: str, key: str, reach: Reach) -> Iterator[list[Receipt]]:
        size, reach, self.fraction = self._crew.size, replace(reach, group=None), None
        self._changes = None  # so that workers get the positions
        while True:
            began, records = time.monotonic(), self._share_records()
            shares = [TopicShare(url, reach, worker, size, records) for worker in range(size)]
            self.unmerged = size * records
            reports = self._crew.begin(self._changes, self._start, shares)()
            entry = self._checkpoint.positions[key]
            partitions = dict(entry["partitions"])
            for share, report in zip(shares, reports, strict=True):
                theirs = report.positions[key]["partitions"]
                partitions |= {number: place for number, place in theirs.items() if share.includes(int(number))}
            receipts = self._merge(reports, {key: entry | {"partitions": partitions}})
            self.health = {url: pooled_health([report.health[url] for report in reports])}
            yield receipts
            if all(report.ended for report in reports):
                return
            if not self.health[url]["lag"]:
                time.sleep(max(began + _SHORTEST_IDLE_ROUND - time.monotonic(), 0))

    def _start(self) -> Start:
        return Start.of(self._checkpoint, self._guarded)

    def _share_records(self, ahead: int = 0) -> int:
        """Workers drift apart while the model is young, so rounds are short at first."""
        records = min(int(GROWTH * (self._checkpoint.model.learned + ahead)), self._most_records)
        return min(max(records // self._crew.size, 1), MOST_SHARE_RECORDS)

    def _deal(self, cutter: Cutter, cuts: Iterator[Cut]) -> tuple[list[FileShare], Positions, int]:
        """The next stretch of the files, the position after it, and its records."""
        shares = [FileShare() for _ in range(self._crew.size)]
        loads, size, turn = [0] * len(shares), 0, 0
        positions: Positions = {}
        cutter.most = self._share_records(self.unmerged)
        while sum(loads) < len(shares) * cutter.most and size < len(shares) * MOST_SHARE_BYTES:
            if (cut := next(cuts, None)) is None:
                break
            worker = loads.index(min(loads))
            shares[worker].pieces.append((turn, cut.piece if cut.piece.extent else self._crew.put(cut.piece)))
            loads[worker] += cut.records
            self.unmerged += cut.records
            size += cut.size // _UNSENT_DISCOUNT if cut.piece.extent else cut.size
            turn += 1
            positions |= cut.end()
        return shares, positions, sum(loads)

    def _merge(self, reports: list[Report], positions: Positions) -> list[Receipt]:
        checkpoint = self._checkpoint
        receipts = sorted((receipt for report in reports for receipt in report.receipts), key=lambda r: r.turn)
        self._check_rejects(receipts)
        settled = agreed(checkpoint, reports)
        began = time.process_time()
        self._changes = self.merger.merge([report.changes for report in reports])
        costs = {
            "records": sum(len(receipt.records) for receipt in receipts),
            "worker_seconds": sum(report.seconds for report in reports),
            "merge_seconds": time.process_time() - began,
            "bytes_up": sum(report.changes.nbytes for report in reports),
            "bytes_down": self._changes.nbytes if self._changes else 0,
        }
        log.debug("Merged a round: %s", costs, extra={"round": costs})
        if settled != (checkpoint.kinds, checkpoint.first_negative):
            report_new_fields(checkpoint.kinds, settled[0])
            checkpoint.kinds, checkpoint.first_negative = settled
            self.schema = Decoder(checkpoint).schema
            self._changes = None  # so that every worker is told
        for report in reports:
            self._renumber_fields(report)
        checkpoint.positions.update(positions)
        return receipts

    def _renumber_fields(self, report: Report) -> None:
        """Workers number new fields in the order that each met them."""
        if report.field_names != self.schema.names[: len(report.field_names)]:
            named = [max(self.schema.fields.add(name), 0) for name in report.field_names[FIRST_NAMED:]]
            numbers = np.array([*range(FIRST_NAMED), *named], np.int32)
            for receipt in report.receipts:
                receipt.renumber(numbers)

    def _check_rejects(self, receipts: list[Receipt]) -> None:
        """Keep the gate's count, and leave any round to it that it might stop in."""
        for receipt in receipts:
            rejected = receipt.records["cause"] != 0
            if self._debt or rejected.any():
                debts = debts_after(rejected, self._debt)
                self._debt = int(debts[-1])
                if debts.max() >= FLOOD:
                    raise Refusal("Many records in a row are rejected.")
        if self._debt >= TRICKLE:
            raise Refusal("Many records in a row are rejected.")
