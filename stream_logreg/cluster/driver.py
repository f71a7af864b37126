"""The driver's loop. Workers learn in rounds; what depends on strict order, it learns alone, as `learn` would."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.cluster.exchange import Outcome
from stream_logreg.cluster.messages import Stopped
from stream_logreg.cluster.results import Result, Sums
from stream_logreg.cluster.rounds import Rounds
from stream_logreg.cluster.stream import ClusterStream
from stream_logreg.errors import Refusal
from stream_logreg.model.state import LEARNED
from stream_logreg.model.tally import add_sums, tally
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.gate import FLOOD
from stream_logreg.pipeline.learner import Learner
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.pipeline.saver import Interval, Saver
from stream_logreg.records.batch import Batch, FieldNames
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.files.stretches import NotShared

if TYPE_CHECKING:
    from stream_logreg.cluster.pool import WorkerPool

log = logging.getLogger("stream_logreg")

FIRST_RECORDS = 2000  # they settle how fields are read, the negative label and the scales


class Driver:
    def __init__(
        self,
        checkpoint: Checkpoint,
        writer: CheckpointWriter | None,
        stream: ClusterStream,
        monitors: Sequence[Monitor],
        every: Interval,
        stop: threading.Event,
        has_changed: bool = False,
    ) -> None:
        self._checkpoint, self._stream, self._stop = checkpoint, stream, stop
        self._saver = Saver(checkpoint, writer, stream, monitors, every, has_changed)
        self._files_are_shared = True

    def run(self, start_pool: Callable[[], WorkerPool]) -> None:
        alone = max(FIRST_RECORDS - self._checkpoint.model.learned, 0)
        while not (alone and self._learn_alone(alone)) and not self._stop.is_set():
            alone = self._learn_in_rounds(start_pool())
            if not alone:
                return

    def _learn_alone(self, records: int) -> bool:
        """True if the input ended."""
        quota, stream = _Quota(records, self._stop), self._stream
        stream.reopen(records)
        every = replace(self._saver.every, records=min(self._saver.every.records, records))
        saver = replace(self._saver, monitors=[*self._saver.monitors, quota], every=every)
        ended = Learner(saver, stream.decoder).run(quota.reached)
        self._checkpoint.description = stream.decoder.description()
        stream.note_options_met(stream.decoder.reader.unmet_options())
        return ended

    def _learn_in_rounds(self, pool: WorkerPool) -> int:
        """Returns how many records must be learned alone before rounds can go on, or 0 if the run is over."""
        stream, alone, learned = self._stream, 0, self._checkpoint.model.learned
        stream.reopen()
        stream.rounds = rounds = Rounds(
            self._checkpoint, pool, self._saver.every.records, guarded=not stream.replayable
        )
        steps = self._steps(rounds)
        while not self._stop.is_set():
            try:
                outcome = next(steps)
            except StopIteration as end:
                if not (alone := end.value):
                    if self._checkpoint.model.learned > learned:
                        stream.check_options_met()
                    self._saver.end(_nothing_to_prepare)
                    return 0
                break
            except Stopped:
                break
            except NotShared:
                log.info(
                    "Not every worker has these files, or their rows span lines, so records will be sent from here."
                )
                self._files_are_shared, alone = False, 1
                break
            except Refusal as refusal:
                # One learner either gets past it, or stops at the very record and says what to do.
                log.warning("%s Learning this stretch without the workers.", str(refusal).partition("\n")[0])
                alone = rounds.unmerged + 2 * FLOOD
                break
            except OSError:
                self._saver.save(_nothing_to_prepare)  # the trouble is with the next round, so those merged are kept
                raise
            stream.note_options_met(rounds.unmet_options)
            began = time.thread_time()
            self._account_for(outcome.results, rounds.fields)
            outcome.seconds["counting"] = time.thread_time() - began
            log.debug("Merged a round.", extra={"round": outcome})
            self._saver.save_if_due(_nothing_to_prepare)
        self._saver.save(_nothing_to_prepare)
        return alone

    def _steps(self, rounds: Rounds) -> Generator[Outcome, None, int]:
        for source in self._stream.sources:
            if isinstance(source, FileSource):
                yield from rounds.over_files(source, DecoderNeeds(self._stream.decoder), self._files_are_shared)
            elif source.knows():
                yield from rounds.over_topic(source.name, self._stream.run)
            else:
                return 1  # one reader turns --from into offsets for all
        return 0

    def _account_for(self, results: list[Result], fields: FieldNames) -> None:
        """Go through a merged round batch by batch, as if it were being learned here."""
        counters = self._checkpoint.model.counters
        counters[LEARNED] -= sum(result.learned for result in results)
        for result in results:
            counters[LEARNED] += result.learned
            if isinstance(result, Sums):
                add_sums(self._checkpoint.model.tallies, result.tally, result.histogram)
                self._saver.note_summed(result.counts, result.origin)
            else:
                batch, log_odds = result.batch(fields)
                if not batch.pass_number:
                    tally(batch.records, log_odds, self._checkpoint.model.tallies)
                self._saver.note(batch, log_odds)
        if not results:
            self._saver.note(Batch.empty(), np.empty(0))


def _nothing_to_prepare() -> None:
    """A checkpoint is whole between rounds, and workers have checked the weights that they sent."""


class _Quota(Monitor):
    """Stops a Learner after so many records, or when the user asks."""

    def __init__(self, records: int, stop: threading.Event) -> None:
        self._left, self._stop, self.reached = records, stop, threading.Event()

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        self._left -= len(batch)
        if self._left <= 0 or self._stop.is_set():
            self.reached.set()
