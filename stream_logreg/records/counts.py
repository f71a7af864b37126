"""What monitors ask of every batch, counted in one pass."""

from typing import NamedTuple

from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import item, prefetch
from stream_logreg.records.causes import ACCEPTED, FILTERED, ZERO_WEIGHT

_AHEAD = 32  # records


class Counts(NamedTuple):
    negatives: int  # these seven are of accepted records
    positives: int
    changes: int  # of label, from one to the next
    first: int  # label, or -1
    last: int
    run: int  # at the end, that have the last label
    longest_run: int
    rejected: int
    filtered: int
    zero_weight: int
    repeats: int

    @property
    def accepted(self) -> int:
        return self.negatives + self.positives

    @property
    def records(self) -> int:
        return self.accepted + self.rejected + self.filtered + self.zero_weight


def counts_of(records: Table) -> Counts:
    return Counts(*_count(records))


@kernel
def _count(records: Table) -> tuple[int, ...]:
    accepted = positives = changes = run = longest = rejected = filtered = zero_weight = repeats = 0
    first = last = -1
    for row in range(len(records)):
        prefetch(records, row + _AHEAD)
        record = item(records, row)
        repeats += record.repeats != 0
        if record.cause:
            rejected += record.cause > ACCEPTED
            filtered += record.cause == FILTERED
            zero_weight += record.cause == ZERO_WEIGHT
            continue
        if not accepted:
            first = last = record.label
        changes, run = changes + (record.label != last), run * (record.label == last) + 1
        accepted, positives, last, longest = accepted + 1, positives + record.label, record.label, max(longest, run)
    return accepted - positives, positives, changes, first, last, run, longest, rejected, filtered, zero_weight, repeats
