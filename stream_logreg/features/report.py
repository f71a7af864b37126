"""Telling the user how each field is read, and stopping a source that does not fit the options or the model."""

import difflib
import logging
import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.schema import ID_NAME, KINDS, Schema
from stream_logreg.records.batch import VALUE, Batch
from stream_logreg.records.fields import ROOT, UNKNOWN_FIELD

log = logging.getLogger("stream_logreg")

_LATE = 1000  # records
_MOST_LISTED, _MOST_LATE_REPORTS = 30, 20
_LEAST_SHARED = 0.25
_ENTRIES_LOOKED_AT = 2000
_NUMERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


class FieldReport:
    def __init__(self, schema: Schema, learned: int, learning: bool) -> None:
        self._schema, self._records, self._learning = schema, learned, learning
        self._reported: set[int] = set()
        self._decisions, self._late_reports = -1, 0
        self._familiar: set[str] | None = None

    def expect_familiar(self) -> None:
        """Have the next batch refused if its fields have little in common with those learned so far."""
        self._familiar = {name for name, kind in self._schema.kinds().items() if kind}

    def check_columns(self, columns: Collection[str], origin: str, labelled: bool) -> None:
        """A table says what fields it has, so a mistyped name can be caught before anything is learned."""
        schema, lowered = self._schema, {name.casefold() for name in columns}
        settings = schema.settings
        for name in (settings.label, settings.weight) if labelled else ():
            if name and name.casefold() not in lowered:
                raise Refusal(no_such_field(name, columns, origin, "label" if name == settings.label else "weight"))
        if schema.id_field not in (None, settings.join_on) and str(schema.id_field).casefold() not in lowered:
            raise Refusal(no_such_field(str(schema.id_field), columns, origin, None))
        for name in self._unmet():
            if self._learning and difflib.get_close_matches(name, columns, 1, 0.8):
                raise Refusal(no_such_field(name, columns, origin, None))

    def note(self, batch: Batch, decisions: int) -> None:
        if self._familiar and (batch.records["cause"] == 0).any():
            self._check_familiar(batch, self._familiar)
            self._familiar = None
        if self._learning and self._decisions < 0:
            self._describe(batch)
        elif self._decisions < 0 and self._schema.id_field in self._unmet():
            log.warning("No field is named %r so far.", self._schema.id_field)
        elif self._learning and decisions != self._decisions and self._late_reports < _MOST_LATE_REPORTS:
            self._describe_late(batch)
        self._decisions = decisions
        self._records += len(batch)

    def _describe(self, batch: Batch) -> None:
        self._describe_late(batch)
        by_use = defaultdict(list)
        for field, name in enumerate(self._schema.names):
            if name and (use := self._schema.use_of(field)):
                by_use[use].append(name)
        for use, names in by_use.items():
            log.info("%-9s %s", use + ":", listed(names))
        for name in self._unmet():
            log.warning("No field is named %r so far.", name)
        for name in self._numbers_in_quotes(batch):
            log.warning(
                "%r is a category because its first value is text. For a number, start again with --number.", name
            )

    def _numbers_in_quotes(self, batch: Batch) -> list[str]:
        """New categories whose leading values are many different numbers."""
        schema, values = self._schema, defaultdict(set)
        entries = batch.entries[:_ENTRIES_LOOKED_AT]
        for field, start, length in entries[entries["form"] == VALUE][["field", "start", "length"]].tolist():
            values[schema.names[field]].add(batch.text(start, length))
        return [
            name
            for name, texts in values.items()
            if not (schema.known.get(name) or name in schema.settings.category or ID_NAME.search(name))
            and sum(bool(_NUMERAL.fullmatch(text)) for text in texts) >= max(0.9 * len(texts), 10)
        ]

    def _describe_late(self, batch: Batch) -> None:
        schema = self._schema
        for field, name in enumerate(schema.names):
            use = None if field in self._reported or schema.known.get(name) else schema.use_of(field)
            if name and use in KINDS.values() and self._late_reports < _MOST_LATE_REPORTS:
                self._reported.add(field)
                if self._records + len(batch) < _LATE:
                    continue
                entry = np.argmax(batch.entries["field"] == field) if len(batch.entries) else 0
                row = min(int(np.searchsorted(batch.records["stop"], entry, "right")), len(batch) - 1)
                if self._records + row >= _LATE:
                    self._late_reports += 1
                    log.warning(
                        "New field %r (%s) at %s. If it gives the label away, --ignore it.", name, use, batch.where(row)
                    )

    def _check_familiar(self, batch: Batch, familiar: set[str]) -> None:
        schema = self._schema
        met = {schema.names[field] for field in np.flatnonzero(np.bincount(batch.entries["field"]))}
        unknown = np.flatnonzero(schema.fields.rows["use"][: len(schema.names)] == UNKNOWN_FIELD)
        met |= {schema.names[field] for field in unknown if field != ROOT}
        if len(met & familiar) < _LEAST_SHARED * min(len(met), len(familiar)) and not schema.fields.full:
            schema.forget_kinds(keeping=familiar)  # or else the same file would pass next time
            way_out = f", or accept it with `stream-logreg seek CHECKPOINT {batch.origin} --to earliest`"
            raise Refusal(
                f"The fields of {batch.origin} ({listed(sorted(met), 5)}) have little in common with the model's "
                f"({listed(sorted(familiar), 5)}).\nName another checkpoint{way_out if self._learning else ''}."
            )

    def _unmet(self) -> list[str]:
        """Names in options that match no field."""
        schema = self._schema
        names = [name.casefold() + "." for name in schema.names]
        return [
            name
            for name in schema.named_in_options()
            if name != schema.settings.label
            and not any(met.startswith((name.casefold() + ".", name.casefold() + "[")) for met in names)
        ]


def no_such_field(name: str, fields: Collection[str], origin: str, option: str | None) -> str:
    nearest = difflib.get_close_matches(name, list(fields)[:2000], 1, 0.5)
    advice = f"Did you mean {nearest[0]!r}? " if nearest else ""
    advice += f"Name the {option} field with --{option}" if option else "Correct the option"
    advice += (
        "; if a table has no header, pass --no-header."
        if option == "label" and (name.isdecimal() or not nearest)
        else "."
    )
    return f"{origin} has no field {name!r}. Its fields are: {listed(list(fields))}.\n{advice}"


def listed(names: list[str], most: int = _MOST_LISTED, longest: int = 60) -> str:
    shown = ", ".join(name[:longest] or "sparse features" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
