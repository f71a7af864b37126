"""Stopping input that does not fit the options or the model."""

import difflib
import logging
from collections.abc import Collection
from itertools import chain

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.bindings import LOOSE, NEW
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.missing import is_missing_word
from stream_logreg.features.options import IS_COPIED, IS_LABEL, IS_WEIGHT
from stream_logreg.formats.format import Chunk, Scanned
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import UNCLEAR_NUMBER, UNCLEAR_ORDER
from stream_logreg.records.cells import NAMED, NUMERAL

log = logging.getLogger("stream_logreg")

_MOST_LISTED = 30
_LEAST_SHARED = 0.25
_LONG_RUN = 1000  # records
_MANY_UNCLEAR, _STRAY_SHARE = 10, 0.01


class OptionCheck(Check):
    """An option that names no field is an error, as soon as the input shows that."""

    def __init__(self, decoder: Decoder, remembered: Collection[str]) -> None:
        """The names in `remembered` options were checked when they were given, and this input may lack them."""
        self._decoder, self._reader, self.earlier = decoder, decoder.reader, remembered
        # A condition has a check of its own, and its field may be rare.
        self.excused = {*remembered, decoder.settings.label, *(each.field for each in decoder.settings.conditions)}
        self._origin = ""
        self._names: list[str] = []

    @property
    def needs_bindings(self) -> bool:
        return bool(self._unmet())

    def opened(self, chunk: Chunk) -> None:
        if chunk.format.columns is None:
            return
        settings, columns = self._decoder.settings, list(filter(None, chunk.format.columns))
        columns += [name for name, _ in chunk.partition if name not in columns]
        roles = np.bitwise_or.reduce(self._reader.bindings_of(columns)["roles"])
        needed = [("id", self._reader.purpose.copied, IS_COPIED)]
        if self._reader.purpose.label == "needed":
            needed += [("label", settings.label, IS_LABEL)] * (not settings.positive_when)
            needed += [("weight", settings.weight, IS_WEIGHT)]
        for option, name, role in needed:
            if name and not roles & role and not chunk.format.may_have(name):
                raise Refusal(no_such_field(name, columns, chunk.origin, option))
        for name in self._unmet():
            is_sure = chunk.is_alone or difflib.get_close_matches(name, columns, 1, 0.8)
            if is_sure and not chunk.format.may_have(name):
                raise Refusal(no_such_field(name, columns, chunk.origin, None))

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        if self._origin or not self._unmet():
            return
        if batch.records["id_length"].any():  # Vowpal Wabbit's tag goes by any name
            self.excused |= {self._reader.purpose.copied or "", self._decoder.settings.join_fields()[0] or ""}
        if not (unmet := self._unmet()) or not len(batch.accepted()):
            return
        self._origin, self._names = (
            batch.origin,
            list(filter(None, chain(*self._decoder.names_by_use(scanned).values()))),
        )
        for name in unmet:
            if _parts_among(name, self._names):
                raise Refusal(no_such_field(name, self._names, batch.origin, None))
            log.warning("No field is named %r so far.", name)

    def ended(self) -> None:
        for name in self._unmet() if self._origin else ():
            raise Refusal(no_such_field(name, self._names, self._origin, None))

    def _unmet(self) -> list[str]:
        return [name for name in self._reader.unmet_options() if name not in self.excused]


class ConditionCheck(Check):
    """Reports a condition that never holds, with what its field does have."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._records, self._names = decoder, 0, list[str]()
        is_labelled = decoder.reader.purpose.label != "ignored"
        conditions = decoder.settings.conditions[: None if is_labelled else len(decoder.settings.where)]
        self._values: dict[int, set[str]] = {number: set() for number in range(len(conditions))}

    @property
    def needs_bindings(self) -> bool:
        return bool(self._values)

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        held, bindings = self._decoder.reader.conditions["held"], self._decoder.context.bindings
        self._values = {number: values for number, values in self._values.items() if not held[number]}
        self._records += len(batch)
        if self._values and self._records - len(batch) < _LONG_RUN:
            self._names = scanned.names.all()
            for number, values in self._values.items():
                values |= distinct_values(
                    scanned.data, scanned.cells[bindings["conditions"][scanned.cells["name"]] >> number & 1 != 0]
                )
        if batch.caught_up and self._records >= _LONG_RUN:
            self.ended()

    def ended(self) -> None:
        for number, values in self._values.items() if self._records else ():
            condition = self._decoder.settings.conditions[number]
            nearest = difflib.get_close_matches(condition.field, self._names[:2000], 1)
            why = f"Its field has {listed(sorted(values), 8)}" if values else "None has that field"
            hint = f"; did you mean {nearest[0]!r}?" if nearest and not values else "."
            log.warning("%r holds for none of %s records. %s%s", condition.text, f"{self._records:,}", why, hint)
        self._values = {}


def distinct_values(data: Bytes, cells: Table) -> set[str]:
    """The first few that differ, in lower case."""
    found, cells = set(), cells[cells["type"] < NAMED]
    starts, lengths = cells["start"], cells["length"].astype(int)
    ends = data[starts].astype(int) << 8 | data[starts + np.maximum(lengths - 1, 0)]
    keys = cells["number"].view(np.int64) ^ lengths << 16 ^ ends * (lengths > 0)  # good enough to tell most apart
    for cell in cells[np.unique(keys, return_index=True)[1][:50]]:
        text = data[cell["start"] : cell["start"] + min(cell["length"], 40)].tobytes().decode(errors="replace")
        found.add(f"{cell['number']:g}" if cell["type"] == NUMERAL else text.strip().lower().removesuffix(".0"))
    return {value for value in found if not is_missing_word(value)}


class UnclearValueCheck(Check):
    """A stray `2,500` or `12 kg` is a reject. To go on without many of them would bias the model.

    Even one `03/04/2026` stops the run, or else the model would depend on how far ahead the Decoder could see.
    """

    def __init__(self) -> None:
        self._excess = 0.0  # over the share that may be strays

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        causes = batch.records["cause"].copy()  # so as to pass over the records once
        for row in np.flatnonzero(causes == UNCLEAR_ORDER).tolist():
            raise Refusal(f"{batch.where(row)} has an {batch.why(row)}. No other date shows whether the day is first.")
        rows = np.flatnonzero(causes == UNCLEAR_NUMBER)
        self._excess = max(self._excess + len(rows) - _STRAY_SHARE * len(batch), 0)
        if self._excess >= _MANY_UNCLEAR:
            raise Refusal(
                f"{batch.where(rows[0])} has an {batch.why(rows[0])}, and so have many other records.\n"
                "Pass --decimal . or --decimal , to say what a comma means, --category FIELD if the values are codes, "
                "or --number FIELD to leave such records out."
            )


class FamiliarityCheck(Check):
    """A file that is new to a model must have some of its fields."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._known: int | None = None  # the fields before the file that is yet to be checked

    @property
    def needs_bindings(self) -> bool:
        return (self._known or 1) > 1

    def opened(self, chunk: Chunk) -> None:
        self._known = len(self._decoder.fields) if chunk.is_new else None

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        known, fields = self._known, self._decoder.fields
        if not known or known == 1 or not len(batch.accepted()):
            return
        self._known, bindings = None, self._decoder.context.bindings[scanned.names_met()]
        met = bindings["field"][(bindings["use"] > NEW) & (bindings["use"] <= LOOSE)]
        familiar = np.flatnonzero(fields.arrays.rows["kind"][:known])
        if not fields.is_full and have_little_in_common(int((met < known).sum()), len(met), len(familiar)):
            way_out = f", or accept it with `stream-logreg seek CHECKPOINT {batch.origin} --to earliest`"
            raise unfamiliar(
                batch.origin,
                list(map(fields.names.name, met)),
                list(map(fields.names.name, familiar.tolist())),
                way_out,
            )


def have_little_in_common(shared: int, met: int, known: int) -> bool:
    """Given how many fields some input and a model share, and how many each has."""
    return shared < _LEAST_SHARED * min(met, known)


def unfamiliar(origin: str, met: list[str], known: list[str], way_out: str = "") -> Refusal:
    return Refusal(
        f"The fields of {origin} ({listed(sorted(met), 5)}) have little in common with the model's "
        f"({listed(sorted(known), 5)}).\nName another checkpoint{way_out}."
    )


def no_such_field(name: str, fields: Collection[str], origin: str, option: str | None) -> str:
    nearest = difflib.get_close_matches(name, list(fields)[:2000], 1, 0.5)
    if _parts_among(name, fields):
        advice = "An option names one field. Repeat it for each."
    else:
        advice = f"Did you mean {nearest[0]!r}? " if nearest else ""
        advice += f"Name the {option} field with --{option}" if option else "Correct the option, or leave it out"
        may_lack_header = option == "label" and (name.isdecimal() or not nearest)
        advice += "; if a table has no header, pass --no-header." if may_lack_header else "."
    return f"{origin} has no field {name!r}. Its fields are: {listed(list(fields))}.\n{advice}"


def listed(names: list[str], most: int = _MOST_LISTED, longest: int = 60) -> str:
    shown = ", ".join(name[:longest] or "sparse features" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _parts_among(name: str, fields: Collection[str]) -> bool:
    """Whether it is a list of fields, such as `app,os`."""
    parts = [part.strip().casefold() for part in name.split(",")]
    return len(parts) > 1 and not {field.casefold() for field in fields}.isdisjoint(parts)
