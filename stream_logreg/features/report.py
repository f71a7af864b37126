"""Telling the user how each field is read."""

import logging
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

import numpy as np

from stream_logreg.features.bindings import IGNORED, LABEL, WEIGHT
from stream_logreg.features.checks import listed
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.description import Kind, usual_kinds
from stream_logreg.features.fields import ANY, KINDS
from stream_logreg.formats.format import Scanned
from stream_logreg.native.arrays import Table
from stream_logreg.records.batch import Batch

log = logging.getLogger("stream_logreg")

_LATE = 1000  # records
_MOST_LATE_REPORTS = 20
_ENTRIES_LOOKED_AT = 50_000
_ROLES = {IGNORED: "ignored", LABEL: "label", WEIGHT: "weight"}


class FieldReport(Check):
    """Lists the fields at the start, and any that comes late."""

    def __init__(self, decoder: Decoder, learned: int, on_unclear_dates: Callable[[str], None]) -> None:
        self._decoder, self._fields, self._records = decoder, decoder.fields, learned
        self._reported, self._late_reports, self._has_listed = len(decoder.fields), 0, False
        self._on_unclear_dates = on_unclear_dates

    @property
    def needs_bindings(self) -> bool:
        return not self._has_listed

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        if not self._has_listed and len(batch.accepted()):
            self._has_listed = True
            self._list(scanned, batch.entries[:_ENTRIES_LOOKED_AT])
        if len(self._fields) > self._reported and self._records + len(batch) > _LATE:
            self._report_late(batch)
        if field := self._decoder.take_unclear_dates():
            self._on_unclear_dates(self._fields.names.name(field))
        self._reported, self._records = len(self._fields), self._records + len(batch)

    def _list(self, scanned: Scanned, entries: Table) -> None:
        names: dict[str | None, list[str]] = defaultdict(list)
        fields, firsts = np.unique(entries["field"], return_index=True)
        kinds = self._kinds(entries)
        for field in fields[np.argsort(firsts)].tolist():
            names[kinds[field]].append(self._fields.names.name(field))
        names |= {_ROLES[use]: each for use, each in self._decoder.names_by_use(scanned).items() if use in _ROLES}
        for heading, each in names.items():
            if any(each):
                log.info("%-9s %s", f"{heading}:", listed(list(filter(None, each))))

    def _kinds(self, entries: Table) -> list[Kind | None]:
        own, usual = (
            self._fields.arrays.rows["kind"][: len(self._fields)],
            usual_kinds(entries, None, len(self._fields)),
        )
        return [usual[field] if kind == ANY else KINDS[kind] for field, kind in enumerate(own.tolist())]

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
                report_late_field(name, self._kinds(batch.entries[new])[field], f" at {batch.where(row)}")


def report_late_field(name: str, kind: Kind | None, where: str = "") -> None:
    what = "" if kind == "any" else f" ({kind})"
    log.warning("New field %r%s%s. If it gives the label away, --ignore it.", name[:60], what, where)
