"""The fields, the options and the labels at work: what a name means to one model, for one purpose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.bindings import (
    BINDING,
    IGNORED,
    LOOSE,
    NEW,
    NUMBERS_ARE_USUAL,
    PROGRESS,
    RULES,
    WEIGHT,
    Context,
)
from stream_logreg.features.conditions import condition_table
from stream_logreg.features.description import Description, numbers_are_single_entries
from stream_logreg.features.entries import KEY_SET_SLOTS
from stream_logreg.features.extract import extract
from stream_logreg.features.fields import (
    ANY,
    CATEGORY,
    DROPPED,
    KINDS,
    NO_FIELD,
    NUMBER,
    ORDERS,
    SPARSE,
    SPELLINGS,
    TEXT,
    FieldTable,
)
from stream_logreg.features.labels import Labels
from stream_logreg.features.options import IS_COPIED, IS_JOINED_ON, IS_TIME, option_table
from stream_logreg.features.time_readings import MOST_TIMES, TIME
from stream_logreg.features.unicode import unicode_table
from stream_logreg.formats.format import EVERYTHING, NOTHING, NUMBERS
from stream_logreg.formats.numbers import MARKS_BY_DECIMAL, PLAIN_MARKS, Marks
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.index import new_index
from stream_logreg.records.batch import CENTRED, ENTRY, RECORD, UNCENTRED
from stream_logreg.records.causes import MAX_RECORD_FEATURES
from stream_logreg.records.cells import CELL
from stream_logreg.records.names import ROOT, NameTable
from stream_logreg.records.readings import BARE, SLOPE
from stream_logreg.settings import Settings


@dataclass(frozen=True)
class Purpose:
    """Why records are read."""

    learning: bool = False  # or else no field is added, and a name that has none is passed over
    label: Literal["needed", "optional", "ignored"] = "ignored"
    joined: bool = False  # each record must have its id and its time
    copied: str | None = None  # a field to copy to the output
    filters: bool = False  # by `where`, as records that are learned or evaluated always are

    @property
    def applies_where(self) -> bool:
        return self.filters or self.learning or self.joined or self.label == "needed"


LEARNING = Purpose(learning=True, label="needed")


class FieldReader:
    def __init__(
        self, settings: Settings, description: Description, purpose: Purpose, shared: FieldTable | None = None
    ) -> None:
        """`shared` is the table of a reader that is learning the same model."""
        self.settings, self.purpose, self.fields = settings, purpose, shared or FieldTable()
        self.labels = Labels(settings, description.negative)
        self.conditions = condition_table(settings.conditions, len(settings.where))
        self._rules = _rules(settings, description, purpose)
        self._option_names, options = option_table(settings, purpose.copied)
        self._options, names = options[:0], [field.name for field in description.fields]
        hashes = self.bindings_of(self._option_names + ([] if shared else names))
        options["key"], options["folded"] = hashes["key"][: len(options)], hashes["folded"][: len(options)]
        self._options = options
        if names and not shared:
            self.fields.restore(description.fields, hashes["key"][len(options) :], hashes["folded"][len(options) :])
        self.unused = self._check_kinds(description)

    def context_for(self, names: NameTable, for_records: bool = True) -> Context:
        most = MAX_RECORD_FEATURES if for_records else 0
        progress = np.zeros(1, PROGRESS)
        progress["key_base"] = 1
        return Context(
            names=names.arrays,
            bindings=np.zeros(names.capacity, BINDING),
            first_twins=new_index(names.capacity - 1),
            fields=self.fields.arrays,
            options=self._options,
            rules=self._rules.copy(),
            progress=progress,
            labels=self.labels.table,
            conditions=self.conditions,
            unicode=unicode_table(),
            key_set=np.zeros(KEY_SET_SLOTS if for_records else 0, np.int64),
            crossed=np.empty(most + 1, np.int64),
            times=np.zeros(MOST_TIMES, TIME),
        )

    def bindings_of(self, names: Sequence[str]) -> Table:
        """How these names are read, as far as the fields are known. Any thread may ask."""
        table, rows = NameTable.of(names)
        context = self.context_for(table, for_records=False)
        context.progress["names"] = len(table)
        extract(np.empty(0, np.uint8), np.empty(0, RECORD), np.empty(0, CELL), np.empty(0, ENTRY), context)
        bindings = context.bindings[np.where([bool(name) for name in names], rows, ROOT)]
        bindings["met_twice"] = np.bincount(context.bindings["first_twin"])[bindings["first_twin"]] > 1
        bindings["met_twice"] &= bindings["first_twin"] != ROOT
        return bindings

    def wants(self, names: tuple[str, ...]) -> list[int]:
        """For a format that converts its values."""
        own, whole = np.split(self.bindings_of([*names, *(name.rpartition("[")[0] or name for name in names)]), 2)
        is_new, may_hold_codes = own["use"] == NEW, self._may_hold_codes(own) | self._may_hold_codes(whole)
        is_unused = (own["use"] == IGNORED) | (is_new & (own["field"] == NO_FIELD) & (not self.purpose.learning))
        wants = np.where(np.isin(own["use"], (NEW, NUMBER, ANY)), NUMBERS, EVERYTHING)
        wants[may_hold_codes] = EVERYTHING
        wants[is_unused & (whole["use"] != CATEGORY)] = NOTHING
        wants[(own["roles"] & self._rules["carried"] != 0) | (own["met_twice"] != 0) | (own["conditions"] != 0)] = (
            EVERYTHING
        )
        return wants.tolist()

    def number_entries(self, names: Sequence[str]) -> Table | None:
        """For a short cut: the one entry, but for its value, that a number under each name gives. Its key is 0 if none.

        None if any may be read in another way.
        """
        bindings, entries = self.bindings_of(names), np.zeros(len(names), ENTRY)
        use, is_new = bindings["use"], bindings["use"] == NEW
        is_plain = np.isin(use, (NEW, NUMBER, IGNORED, WEIGHT)) | (bindings["short_cuts"] & NUMBERS_ARE_USUAL != 0)
        entries["key"], entries["field"] = (
            bindings["key"] * ((use != IGNORED) & (bindings["field"] != NO_FIELD)),
            bindings["field"],
        )
        entries["scaling"], entries["reading"] = np.where(is_new, UNCENTRED, CENTRED), np.where(is_new, BARE, SLOPE)
        return (
            entries
            if numbers_are_single_entries(self.settings) and is_plain.all() and not bindings["met_twice"].any()
            else None
        )

    def are_all_fields(self, keys: Integers) -> bool:
        """Whether every field in use has one of these keys."""
        rows = self.fields.arrays.rows[: len(self.fields)]
        is_used = rows["kind"] != DROPPED
        is_used[list(self.unused)] = False
        return bool(np.isin(rows["key"][is_used], keys).all())

    def unmet_options(self) -> list[str]:
        """The names in options that have matched no field, and no name in the input."""
        return [name for name, is_met in zip(self._option_names, self._options["is_met"], strict=True) if not is_met]

    @staticmethod
    def _may_hold_codes(bindings: Table) -> Table:
        is_marked = (bindings["is_id"] != 0) | np.isin(bindings["pinned"], (CATEGORY, TEXT))
        return (bindings["use"] == CATEGORY) | ((bindings["use"] == NEW) & is_marked)

    def _check_kinds(self, description: Description) -> set[int]:
        """Returns the fields that the options leave out."""
        bindings = self.bindings_of([field.name for field in description.fields])
        use, pinned = bindings["use"], bindings["pinned"]
        for place in np.flatnonzero((use > NEW) & (use < SPARSE) & (pinned != 0) & (pinned != use))[:1]:
            raise changed_kind(description.fields[place].name, KINDS[use[place]], KINDS[pinned[place]])
        return set((np.flatnonzero(use > LOOSE) + 1).tolist()) & description.in_use().keys()


def changed_kind(name: str, old: str | None, new: str | None) -> Refusal:
    return Refusal(
        f"--{new} would change what the weights of {name!r} mean: it was learned as a {old}. "
        "Leave the option out, --ignore the field, or start a new checkpoint."
    )


def usual_marks(settings: Settings) -> Marks:
    """Of numbers in text, where its format has no marks of its own."""
    return MARKS_BY_DECIMAL.get(settings.decimal or "", PLAIN_MARKS)


def _rules(settings: Settings, description: Description, purpose: Purpose) -> Table:
    joined = (IS_JOINED_ON | IS_TIME * bool(settings.time)) * purpose.joined
    values = {
        "learning": purpose.learning,
        "reads_label": purpose.label != "ignored" and not settings.positive_when,
        "makes_label": purpose.label != "ignored" and bool(settings.positive_when),
        "filters": purpose.applies_where and bool(settings.where),
        "needs_label": purpose.label == "needed",
        "keeps_all": not settings.only,
        "spelling": SPELLINGS.index(description.spelling),
        "derives": not settings.is_plain,
        "date_order": ORDERS.index(settings.date_order),
        "carried": joined | IS_COPIED * bool(purpose.copied),
        "most": min(MAX_RECORD_FEATURES, settings.max_features),
        "bins": settings.bins,
        "crosses": len(settings.cross),
        **usual_marks(settings)._asdict(),
    }
    return np.array([tuple(values.get(name, 0) for name in RULES.names or ())], RULES)
