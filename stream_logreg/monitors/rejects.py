"""Counting rejects, reporting the first few of each cause, and keeping the latest in a file."""

import json
import logging
from collections import Counter, deque
from pathlib import Path

import numpy as np

from stream_logreg.checkpoint.atomic import replacing
from stream_logreg.checkpoint.beside import beside
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.records import causes
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats, Integers

log = logging.getLogger("stream_logreg")

SUFFIX = "rejects.jsonl"
MOST_KEPT, MOST_KEPT_BYTES, LONGEST_TEXT = 10_000, 4 << 20, 16 << 10
_REPORTED_EACH = 5

# Its number among the checkpoint's rejects, source, partition or None, line or offset, cause, field, and raw text.
_Reject = tuple[int, str, int | None, int, int, str, bytes]


class RejectReport:
    """Counts by cause, and a message for the first few of each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def note(self, batch: Batch, rows: Integers) -> Counter[str]:
        of_rows, added = batch.records["cause"][rows], Counter[str]()
        for cause in np.unique(of_rows).tolist():
            name, alike = causes.NAMES[cause], rows[of_rows == cause]
            for row in alike[: max(_REPORTED_EACH - self.counts[name], 0)]:
                remedy = f" (see {causes.REMEDIES[cause]})" if cause == causes.NOT_UTF8 else ""
                log.warning("Rejected %s: %s%s", batch.where(row), batch.why(row), remedy)
            added[name] = len(alike)
        self.counts += added
        return added


class Rejects(Monitor):
    def __init__(self, checkpoint: Checkpoint, path: Path | None) -> None:
        self._checkpoint, self._path = checkpoint, path and beside(path, SUFFIX)
        self._report = RejectReport()
        self._unsaved: deque[_Reject] = deque()
        self._unsaved_bytes = 0

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if not len(batch) or batch.pass_number:  # a later pass meets the same rejects
            return
        self._checkpoint.repeats += int(np.count_nonzero(batch.records["repeats"]))
        if len(rows := batch.rejected()):
            self._keep(batch, rows)
            self._checkpoint.rejects = dict(Counter(self._checkpoint.rejects) + self._report.note(batch, rows))

    def before_save(self) -> None:
        """The file goes first. After a crash between the two, its numbers show which lines to write again."""
        if not self._path or not self._unsaved:
            return
        old = self._path.read_bytes().splitlines(keepends=True) if self._path.exists() else []
        lines = [line for line in old if _number_of(line) < self._unsaved[0][0]] + list(map(_line, self._unsaved))
        newest_first = lines[: -MOST_KEPT - 1 : -1]
        kept = np.searchsorted(np.cumsum([len(line) for line in newest_first]), 2 * MOST_KEPT_BYTES)
        with replacing(self._path) as temporary:
            temporary.write_bytes(b"".join(lines[-kept:]))
        self._unsaved, self._unsaved_bytes = deque(), 0

    def _keep(self, batch: Batch, rows: Integers) -> None:
        records, text, fields = batch.records.take(rows), batch.data.data, batch.fields
        names = {field: fields.name(field) if fields else "" for field in set(records["noted_field"].tolist())}
        partitions = batch.envelopes.partitions[rows].tolist() if batch.envelopes else [None] * len(rows)
        columns = (records[name].tolist() for name in ("place", "cause", "noted_field", "text_start", "text_length"))
        numbered = enumerate(zip(partitions, *columns, strict=True), self._checkpoint.rejected + 1)
        for number, (partition, place, cause, field, start, length) in numbered:
            raw = bytes(text[start : start + min(length, LONGEST_TEXT)])
            self._unsaved.append((number, batch.origin, partition, place, cause, names[field], raw))
            self._unsaved_bytes += len(raw)
        while len(self._unsaved) > MOST_KEPT or self._unsaved_bytes > MOST_KEPT_BYTES:
            self._unsaved_bytes -= len(self._unsaved.popleft()[-1])


def _line(reject: _Reject) -> bytes:
    number, origin, partition, place, cause, field, raw = reject
    where = {"line": place} if partition is None else {"partition": partition, "offset": place}
    why = {"cause": causes.NAMES[cause], "field": field or None}
    text = raw.decode(errors="backslashreplace")
    return json.dumps({"number": number, "source": origin, **where, **why, "text": text}).encode() + b"\n"


def _number_of(line: bytes) -> int:
    digits = line.removeprefix(b'{"number": ').partition(b",")[0]
    return int(digits) if digits.isdigit() else 0
