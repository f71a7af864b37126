"""Telling the user how each field is read."""

import logging
import re
from collections import defaultdict
from itertools import islice

import numpy as np

from stream_logreg.features.bindings import IGNORED, LABEL, WEIGHT
from stream_logreg.features.checks import listed
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.description import Kind
from stream_logreg.features.fields import KINDS
from stream_logreg.formats.format import Scanned
from stream_logreg.records.batch import VALUE, Batch

log = logging.getLogger("stream_logreg")

_LATE = 1000  # records
_MOST_LATE_REPORTS = 20
_ENTRIES_LOOKED_AT = 2000
_NUMERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_USES = {**dict(enumerate(KINDS)), IGNORED: "ignored", LABEL: "label", WEIGHT: "weight"}


class FieldReport(Check):
    """Lists the fields at the start, and any that comes late."""

    def __init__(self, decoder: Decoder, learned: int) -> None:
        self._decoder, self._fields, self._records = decoder, decoder.fields, learned
        self._reported, self._late_reports, self._has_listed = len(decoder.fields), 0, False

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        if not self._has_listed and len(batch.accepted()):
            self._has_listed = True
            for use, names in self._decoder.names_by_use(scanned).items():
                if _USES.get(use) and any(names):
                    log.info("%-9s %s", f"{_USES[use]}:", listed(list(filter(None, names))))
            for name in self._numbers_in_quotes(scanned, batch):
                log.warning(
                    "%r is a category because its first value is text. For a number, start again with --number.", name
                )
        if len(self._fields) > self._reported and self._records + len(batch) > _LATE:
            self._report_late(batch)
        self._reported, self._records = len(self._fields), self._records + len(batch)

    def _numbers_in_quotes(self, scanned: Scanned, batch: Batch) -> list[str]:
        """New categories whose leading values are many different numbers."""
        bindings, values = self._decoder.context.bindings[: scanned.name_count], defaultdict(set)
        meant = set(bindings["field"][(bindings["pinned"] | bindings["is_id"]) != 0].tolist())
        entries = batch.entries[:_ENTRIES_LOOKED_AT]
        for field, start, length in entries[entries["reading"] == VALUE][["field", "start", "length"]].tolist():
            if field >= self._reported and field not in meant:
                values[field].add(batch.text(start, length))
        return [
            self._fields.names.name(field)
            for field, texts in values.items()
            if sum(bool(_NUMERAL.fullmatch(text)) for text in texts) >= max(0.9 * len(texts), 10)
        ]

    def _report_late(self, batch: Batch) -> None:
        new = np.flatnonzero(batch.entries["field"] >= self._reported)
        fields, firsts = np.unique(batch.entries["field"][new], return_index=True)
        rows = np.searchsorted(batch.records["stop"], new[firsts], "right")
        is_late = self._records + rows >= _LATE
        for field, row in islice(
            zip(fields[is_late], rows[is_late], strict=True), _MOST_LATE_REPORTS - self._late_reports
        ):
            if name := self._fields.names.name(field):
                self._late_reports += 1
                report_late_field(name, KINDS[self._fields.arrays.rows["kind"][field]], f" at {batch.where(row)}")


def report_late_field(name: str, kind: Kind | None, where: str = "") -> None:
    log.warning("New field %r (%s)%s. If it gives the label away, --ignore it.", name[:60], kind, where)
