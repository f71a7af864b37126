"""Stopping before a flood of rejects, so that the position never moves past records that could still be read.

A reject adds one to a debt and an accepted record takes one off. Records are held back while there is any debt.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed, no_such_field
from stream_logreg.features.decoder import Decoder
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records import causes
from stream_logreg.records.batch import Batch

FLOOD = 1000
FLOOD_AT_END = 100  # when the input ends, or nothing more has arrived
TRICKLE = 10  # a quiet live source is held back only by this much debt, and only until a good record comes
MOST_HELD = 100_000
RERUN_OR_SKIP = "Run again with corrected options, or skip them with `stream-logreg seek CHECKPOINT SOURCE --to WHERE`."


def gated(batches: Iterator[Batch], decoder: Decoder, has_learned: bool) -> Iterator[Batch]:
    gate = Gate(decoder, has_learned)
    for batch in batches:
        yield from gate.let_through(batch)
    yield from gate.end()


class Gate:
    def __init__(self, decoder: Decoder, has_learned: bool) -> None:
        self._decoder, self._has_learned = decoder, has_learned
        self.held: list[Batch] = []
        self._debt = self._held_records = 0
        self._accepts = self._ends_well = False

    def let_through(self, batch: Batch) -> Iterator[Batch]:
        counts = batch.counts
        if counts.records > counts.filtered:
            self._accepts = self._accepts or counts.accepted + counts.zero_weight > 0
            self._ends_well = not counts.rejected or _ends_well(batch)
        if not self._debt and not counts.rejected:
            yield batch
            return
        debts = debts_after(batch.records["cause"], self._debt)
        stop = int(np.argmax(debts >= FLOOD)) + 1 if (debts >= FLOOD).any() else len(batch)
        debt = self._debt = int(debts[stop - 1]) if stop else self._debt
        if len(clear := np.flatnonzero(debts[:stop] == 0)):
            yield from self._release()
            yield batch.part(0, clear[-1] + 1)
            batch = batch.part(clear[-1] + 1, len(batch))
        if self.held and not len(batch) and not len(self.held[-1]) and not batch.save_now and batch.caught_up:
            self.held.pop()  # an idle source repeats itself
        self.held.append(batch)
        self._held_records += len(batch)
        if debt >= (FLOOD_AT_END if batch.caught_up else FLOOD):
            raise _flood(self.held, self._decoder)
        harmless = self._ends_well or (debt < TRICKLE and (self._accepts or self._has_learned))
        if not debt or (batch.caught_up and harmless) or self._held_records > MOST_HELD:
            yield from self._release()

    def end(self) -> list[Batch]:
        if self.held and self._debt >= (FLOOD_AT_END if self._accepts else TRICKLE if self._has_learned else 1):
            raise _flood(self.held, self._decoder)
        return self._release()

    def _release(self) -> list[Batch]:
        held, self.held, self._held_records = self.held, [], 0
        return held


def _ends_well(batch: Batch) -> bool:
    verdicts = batch.records["cause"]
    return bool(verdicts[verdicts != causes.FILTERED][-1] <= causes.ACCEPTED)


def debts_after(verdicts: Table, debt: int) -> Integers:
    """The debt after each record, given what it was before them."""
    walk = debt + np.cumsum(np.where(verdicts > causes.ACCEPTED, 1, -1) * (verdicts != causes.FILTERED))
    return walk - np.minimum(np.minimum.accumulate(walk), 0)


def describe_flood(batches: list[Batch], decoder: Decoder) -> str:
    """The commonest cause of these batches' rejects, with examples, and the options that would have them read."""
    rejects = [(batch, row) for batch in batches for row in batch.rejected()[:FLOOD]][:FLOOD]
    cause = Counter(int(batch.records["cause"][row]) for batch, row in rejects).most_common(1)[0][0]
    rejects = [(batch, row) for batch, row in rejects if batch.records["cause"][row] == cause]
    where, label = rejects[0][0].where(rejects[0][1]), decoder.settings.label
    if cause == causes.NO_LABEL and label in decoder.reader.unmet_options():
        return no_such_field(label, decoder.scanner.names.all(), where, "label").replace("\n", " ")
    examples = list(dict.fromkeys(batch.why(row) for batch, row in rejects))
    return f"From {where} on, most records are rejected: {listed(examples, 4, 160)}.{remedy_for(cause)}"


def remedy_for(cause: int) -> str:
    """A sentence to add to a message, or nothing."""
    return f" See {causes.REMEDIES[cause]}." if cause in causes.REMEDIES else ""


def _flood(held: list[Batch], decoder: Decoder) -> Refusal:
    return Refusal(f"{describe_flood(held, decoder)}\nStopped before them. {RERUN_OR_SKIP}")
