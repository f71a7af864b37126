"""The driver's loop. Workers learn in rounds; what depends on strict order, it learns alone, as `learn` would."""

import logging
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.cluster.messages import Stopped
from stream_logreg.cluster.pieces import NotShared
from stream_logreg.cluster.plan import Plan
from stream_logreg.cluster.receipts import Receipt
from stream_logreg.cluster.rounds import Rounds
from stream_logreg.errors import Refusal
from stream_logreg.learner import Learner
from stream_logreg.model.state import LEARNED
from stream_logreg.model.tally import tally
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats
from stream_logreg.records.fields import FieldTable
from stream_logreg.saver import Interval, Saver
from stream_logreg.sources.paths import data_files
from stream_logreg.streams.gate import FLOOD

if TYPE_CHECKING:
    from stream_logreg.cluster.crew import Crew

log = logging.getLogger("stream_logreg")

FIRST_RECORDS = 2000  # they settle the fields' kinds, the negative label and the scales


class Driver:
    def __init__(
        self,
        checkpoint: Checkpoint,
        store: Store | None,
        plan: Plan,
        monitors: Sequence[Monitor],
        every: Interval,
        stop: threading.Event,
    ) -> None:
        self._checkpoint, self._plan, self._stop = checkpoint, plan, stop
        self._saver = Saver(checkpoint, store, plan, monitors, every)
        self._files_are_shared = True

    def run(self, hire: Callable[[], "Crew"]) -> None:
        alone = max(FIRST_RECORDS - self._checkpoint.model.learned, 0)
        while not (alone and self._learn_alone(alone)) and not self._stop.is_set():
            alone = self._learn_in_rounds(hire())
            if not alone:
                return

    def _learn_alone(self, records: int) -> bool:
        """True if the input ended."""
        quota, plan = Quota(records, self._stop), self._plan
        plan.reopen(records)
        every = replace(self._saver.every, records=min(self._saver.every.records, records))
        saver = replace(self._saver, monitors=[*self._saver.monitors, quota], every=every)
        ended = Learner(saver, plan.decoder).run(quota.reached)
        plan.decoder.remember(self._checkpoint)
        return ended

    def _learn_in_rounds(self, crew: "Crew") -> int:
        """Returns how many records must be learned alone before rounds can go on, or 0 if the run is over."""
        plan, alone = self._plan, 0
        plan.reopen()
        plan.rounds = rounds = Rounds(self._checkpoint, crew, self._saver.every.records, guarded=not plan.replayable)
        steps = self._steps(rounds)
        while not self._stop.is_set():
            try:
                receipts = next(steps)
            except StopIteration as end:
                if not (alone := end.value):
                    self._saver.end(rounds.merger.check_finite)
                    return 0
                break
            except Stopped:
                break
            except NotShared:
                log.info("Not every worker has these files, so their records will be sent from here.")
                self._files_are_shared, alone = False, 1
                break
            except Refusal as doubt:
                # One learner either gets past it, or stops at the very record and says what to do.
                log.warning("%s Learning this stretch without the workers.", str(doubt).partition("\n")[0])
                alone = rounds.unmerged + 2 * FLOOD
                break
            self._account_for(receipts, rounds.schema.fields)
            self._saver.save_if_due(rounds.merger.check_finite)
        self._saver.save(rounds.merger.check_finite)
        return alone

    def _steps(self, rounds: Rounds) -> Generator[list[Receipt], None, int]:
        plan = self._plan
        if plan.files:
            yield from rounds.over_files(data_files(plan.files, plan.reach.checkpoint), self._files_are_shared)
            plan.files = []
        if plan.topic:
            from stream_logreg.sources.kafka.address import parse_address

            key = parse_address(plan.topic).key
            if key not in self._checkpoint.positions:
                return 1  # one reader turns --from into offsets for all
            yield from rounds.over_topic(plan.topic, key, plan.reach)
        return 0

    def _account_for(self, receipts: list[Receipt], fields: FieldTable) -> None:
        """Go through a merged round batch by batch, as if it were being learned here."""
        model = self._checkpoint.model
        batches = [(receipt.batch(fields), receipt.log_odds) for receipt in receipts] or [(Batch.empty(), np.empty(0))]
        accepted = [len(batch) - len(batch.rejected()) for batch, _ in batches]
        model.counters[LEARNED] -= sum(accepted)
        for (batch, log_odds), count in zip(batches, accepted, strict=True):
            model.counters[LEARNED] += count
            tally(batch.records, log_odds, model.lifetime, model.recent, model.histogram)
            self._saver.note(batch, log_odds)


class Quota(Monitor):
    """Stops a Learner after so many records, or when the user asks."""

    def __init__(self, records: int, stop: threading.Event) -> None:
        self._left, self._stop, self.reached = records, stop, threading.Event()

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        self._left -= len(batch)
        if self._left <= 0 or self._stop.is_set():
            self.reached.set()
