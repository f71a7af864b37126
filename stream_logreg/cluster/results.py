"""What a worker tells the driver of its records, so that metrics and monitors have them all in one place."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.model.state import TALLY
from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import ENTRY, RECORD, Batch, Envelopes, FieldNames
from stream_logreg.records.counts import Counts, counts_of
from stream_logreg.records.packing import joined, with_sampled_entries

# What is kept of a record that is not a reject.
OUTCOME = np.dtype(
    [("log_odds", "f4"), ("weight", "f4"), ("cause", "i2"), ("label", "i1"), ("repeats", "i1")], align=True
)

_NO_ENTRIES = np.empty(0, ENTRY)


@dataclass
class BatchResult:
    outcomes: Table
    rows: Integers  # of the records that are sent in full: the rejects, or all if the guard is to see a sample
    records: Table
    entries: Table
    text: Bytes  # of the rejects
    origin: str
    envelopes: Envelopes | None
    pass_number: int
    turn: int  # its order in the round
    origins: Table | None

    @classmethod
    def of(cls, batch: Batch, log_odds: Floats, turn: int, is_guarded: bool) -> BatchResult:
        """The batch is used up."""
        outcomes, rejects = np.empty(len(batch), OUTCOME), batch.rejected()
        _shorten(batch.records, log_odds, outcomes)
        size = sum(int(batch.records[f"{span}_length"][rejects].sum()) for span in ("text", "noted", "blamed"))
        text = np.zeros(size + PADDING, np.uint8)
        _keep_text(batch.records, rejects, batch.data, text)
        rows = np.arange(len(batch)) if is_guarded else rejects
        records, entries = with_sampled_entries(batch) if is_guarded else (batch.records[rows], _NO_ENTRIES)
        origins = batch.origins if len(rejects) else None
        return cls(
            outcomes, rows, records, entries, text, batch.origin, batch.envelopes, batch.pass_number, turn, origins
        )

    @property
    def learned(self) -> int:
        return len(self.outcomes) - int(np.count_nonzero(self.outcomes["cause"]))

    def batch(self, fields: FieldNames) -> tuple[Batch, Floats]:
        records, log_odds = np.zeros(len(self.outcomes), RECORD), np.empty(len(self.outcomes))
        as_blocks(records).put(self.rows, as_blocks(self.records))
        _lengthen(self.outcomes.view(OUTCOME), records, log_odds)
        rest = {"envelopes": self.envelopes, "pass_number": self.pass_number, "origins": self.origins}
        return Batch(records, self.entries, self.text, fields, self.origin, is_whole=False, **rest), log_odds  # type: ignore[arg-type]


@dataclass
class Sums:
    """Stands for a long run of records without a reject."""

    counts: Counts
    tally: Table
    histogram: Floats
    origin: str
    turn: int

    @classmethod
    def of(cls, run: list[BatchResult], tallies: list[tuple[Table, Floats]]) -> Sums:
        """`tallies` are the sums and the histogram of each part of it."""
        sums, histograms = zip(*tallies, strict=True)
        tally = np.sum([each.view(np.float64) for each in sums], axis=0).view(TALLY)
        counts = counts_of(joined([each.outcomes for each in run]))
        return cls(counts, tally, np.sum(histograms, axis=0), run[0].origin, run[0].turn)

    @property
    def learned(self) -> int:
        return self.counts.accepted


Result = BatchResult | Sums


def renumbered(results: list[Result], fields: Integers | None) -> list[Result]:
    """With the agreed number of each of the worker's fields."""
    for result in results:
        if fields is not None and isinstance(result, BatchResult):
            result.entries = result.entries.copy()
            result.entries["field"] = fields[result.entries["field"]]
    return results


@kernel
def _shorten(records: Table, log_odds: Floats, outcomes: Table) -> None:
    for row in range(len(records)):
        old, new = records[row], outcomes[row]
        new.log_odds, new.weight = log_odds[row], old.weight
        new.cause, new.label, new.repeats = old.cause, old.label, old.repeats


@kernel
def _lengthen(outcomes: Table, records: Table, log_odds: Floats) -> None:
    for row in range(len(records)):
        old, new = outcomes[row], records[row]
        log_odds[row], new.weight = old.log_odds, old.weight
        new.cause, new.label, new.repeats = old.cause, old.label, old.repeats


@kernel
def _keep_text(records: Table, rows: Integers, data: Bytes, text: Bytes) -> None:
    end = 0
    for row in rows:
        record = records[row]
        record.text_start, end = end, copy_bytes(data, record.text_start, record.text_length, text, end)
        record.noted_start, end = end, copy_bytes(data, record.noted_start, record.noted_length, text, end)
        record.blamed_start, end = end, copy_bytes(data, record.blamed_start, record.blamed_length, text, end)
