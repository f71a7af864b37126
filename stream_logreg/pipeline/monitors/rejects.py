"""Counting rejects, reporting the first few of each cause, and keeping the latest in a file."""

import json
import logging
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.paths import REJECTS, beside, replace_file
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records import causes
from stream_logreg.records.batch import Batch
from stream_logreg.records.counts import Counts
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

MOST_KEPT, MOST_KEPT_BYTES, LONGEST_TEXT = 10_000, 4 << 20, 16 << 10
_REPORTED_EACH = 5


class _Reject(NamedTuple):
    number: int  # among the checkpoint's rejects
    origin: str
    partition: int | None
    place: int
    cause: int
    field: bytes
    text: bytes


class RejectReport:
    """Counts by cause, and a message for the first few of each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def note(self, batch: Batch, rows: Integers) -> Counter[str]:
        of_rows, added = batch.records["cause"][rows], Counter[str]()
        for cause in np.unique(of_rows).tolist():
            name, alike = causes.NAMES[cause], rows[of_rows == cause]
            for row in alike[: max(_REPORTED_EACH - self.counts[name], 0)]:
                remedy = f" (see {causes.REMEDIES[cause]})" if cause in (causes.NOT_UTF8, causes.NO_SCHEMA) else ""
                log.warning("Rejected %s: %s%s", batch.where(row), batch.why(row), remedy)
            added[name] = len(alike)
        self.counts += added
        return added


class Rejects(Monitor):
    def __init__(self, checkpoint: Checkpoint, path: Location | None) -> None:
        self._checkpoint, self._path = checkpoint, path and beside(path, REJECTS)
        self._report = RejectReport()
        self._unsaved: deque[_Reject] = deque()
        self._unsaved_bytes = 0

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if not len(batch) or batch.pass_number:  # a later pass meets the same rejects
            return
        self.summed(batch.counts, batch.origin)
        if batch.counts.rejected:
            rows = batch.rejected()
            self._keep(batch, rows)
            self._checkpoint.rejects = dict(Counter(self._checkpoint.rejects) + self._report.note(batch, rows))

    def summed(self, counts: Counts, origin: str) -> None:
        self._checkpoint.repeats += counts.repeats
        self._checkpoint.zero_weight += counts.zero_weight
        self._checkpoint.filtered += counts.filtered

    def before_save(self) -> None:
        """The file goes first. After a crash between the two, its numbers show which lines to write again."""
        if not self._path or not self._unsaved:
            return
        old = self._path.read_bytes().splitlines(keepends=True) if self._path.exists() else []
        lines = [line for line in old if _number_of(line) < self._unsaved[0].number] + list(map(_line, self._unsaved))
        newest_first = lines[: -MOST_KEPT - 1 : -1]
        kept = np.searchsorted(np.cumsum([len(line) for line in newest_first]), 2 * MOST_KEPT_BYTES)
        replace_file(self._path, *lines[-kept:])
        self._unsaved, self._unsaved_bytes = deque(), 0

    def _keep(self, batch: Batch, rows: Integers) -> None:
        records, data = batch.records.take(rows), batch.data.data
        origins = list(map(batch.origin_of, rows))
        columns = records[["place", "cause", "blamed_start", "blamed_length", "text_start", "text_length"]].tolist()
        numbered = enumerate(zip(origins, columns, strict=True), self._checkpoint.rejected + 1)
        for number, ((origin, partition), (place, cause, name_start, name_length, start, length)) in numbered:
            field, text = data[name_start : name_start + name_length], data[start : start + min(length, LONGEST_TEXT)]
            self._unsaved.append(_Reject(number, origin, partition, place, cause, bytes(field), bytes(text)))
            self._unsaved_bytes += len(text)
        while len(self._unsaved) > MOST_KEPT or self._unsaved_bytes > MOST_KEPT_BYTES:
            self._unsaved_bytes -= len(self._unsaved.popleft().text)


def _line(reject: _Reject) -> bytes:
    where = (
        {"line": reject.place} if reject.partition is None else {"partition": reject.partition, "offset": reject.place}
    )
    why = {"cause": causes.NAMES[reject.cause], "field": reject.field.decode(errors="replace") or None}
    text = reject.text.decode(errors="backslashreplace")
    return json.dumps({"number": reject.number, "source": reject.origin, **where, **why, "text": text}).encode() + b"\n"


def _number_of(line: bytes) -> int:
    digits = line.removeprefix(b'{"number": ').partition(b",")[0]
    return int(digits) if digits.isdigit() else 0
