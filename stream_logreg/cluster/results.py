"""What a worker tells the driver of each record, so that metrics and monitors see them all in one place."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import ENTRY, RECORD, Batch, Envelopes, FieldNames
from stream_logreg.records.packing import with_sampled_entries

# All that is sent of an ordinary record.
OUTCOME = np.dtype(
    [("log_odds", "f4"), ("weight", "f4"), ("cause", "i2"), ("label", "i1"), ("repeats", "i1")], align=True
)

_NO_ENTRIES = np.empty(0, ENTRY)
_MOST_JOINED = 1 << 14  # records, which then still fit in the driver's cache


@dataclass
class BatchResult:
    outcomes: Table
    learned: int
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
    def of(cls, batch: Batch, log_odds: Floats, turn: int, is_guarded: bool) -> "BatchResult":
        """The batch is used up."""
        outcomes, rejects = np.empty(len(batch), OUTCOME), batch.rejected()
        learned = _shorten(batch.records, log_odds, outcomes)
        size = sum(int(batch.records[f"{span}_length"][rejects].sum()) for span in ("text", "noted", "blamed"))
        text = np.zeros(size + PADDING, np.uint8)
        _keep_text(batch.records, rejects, batch.data, text)
        rows = np.arange(len(batch)) if is_guarded else rejects
        records, entries = with_sampled_entries(batch) if is_guarded else (batch.records[rows], _NO_ENTRIES)
        origins = batch.origins if len(rejects) else None
        return cls(
            outcomes,
            learned,
            rows,
            records,
            entries,
            text,
            batch.origin,
            batch.envelopes,
            batch.pass_number,
            turn,
            origins,
        )

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, np.ndarray))

    def batch(self, fields: FieldNames) -> tuple[Batch, Floats]:
        records, log_odds = np.zeros(len(self.outcomes), RECORD), np.empty(len(self.outcomes))
        as_blocks(records).put(self.rows, as_blocks(self.records))
        _lengthen(self.outcomes.view(OUTCOME), records, log_odds)
        rest = {"envelopes": self.envelopes, "pass_number": self.pass_number, "origins": self.origins}
        return Batch(records, self.entries, self.text, fields, self.origin, is_whole=False, **rest), log_odds  # type: ignore[arg-type]


def renumbered(results: list[BatchResult], fields: Integers | None) -> list[BatchResult]:
    """With the agreed number of each of the worker's fields."""
    for result in results if fields is not None else ():
        result.entries = result.entries.copy()
        result.entries["field"] = fields[result.entries["field"]]  # type: ignore[index]
    return results


def joined(results: Iterable[BatchResult]) -> Iterator[BatchResult]:
    """Ordinary batches that follow each other as one, since the driver has work to do for each."""
    run: list[BatchResult] = []
    for result in results:
        if run and not (_may_join(run[0], result) and sum(len(each.outcomes) for each in run) < _MOST_JOINED):
            yield _join(run)
            run = []
        run.append(result)
    if run:
        yield _join(run)


def _may_join(a: BatchResult, b: BatchResult) -> bool:
    is_ordinary = not any(len(each.rows) or each.envelopes for each in (a, b))
    return is_ordinary and (a.turn, a.origin, a.pass_number) == (b.turn, b.origin, b.pass_number)


def _join(run: list[BatchResult]) -> BatchResult:
    outcomes = np.concatenate([as_blocks(each.outcomes) for each in run]).view(OUTCOME)
    return replace(run[0], outcomes=outcomes, learned=sum(each.learned for each in run))


@kernel
def _shorten(records: Table, log_odds: Floats, outcomes: Table) -> int:
    """Returns how many were learned."""
    learned = 0
    for row in range(len(records)):
        old, new = records[row], outcomes[row]
        learned += not old.cause
        new.log_odds, new.weight = log_odds[row], old.weight
        new.cause, new.label, new.repeats = old.cause, old.label, old.repeats
    return learned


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
