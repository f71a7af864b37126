"""How a model reads its records. It is saved in the checkpoint, and reading it needs no compiler."""

from collections.abc import Collection
from typing import Literal

import msgspec
import numpy as np

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.readings import CODED, HOUR, SLOPE, VALUE, WORD
from stream_logreg.settings import Settings

# A field of the kind "any" reads each value by its own shape. The others come from options, ids and sparse formats.
Kind = Literal["number", "category", "text", "date", "any", "sparse"]

# Which values of a field are the same one:
#   verbatim  those written alike, but for spaces round them, the case of true and false, and `.0` after a whole number
#   exact     also the same number or time in another form; and NA, null and the like are no value
#   folded    also the same but for letter case, the encoding of accents, and kinds of space
#   literal   as exact, but NA, N/A, null and None are values, since the field is pinned as a category
Spelling = Literal["verbatim", "exact", "folded", "literal"]

# What a field's first value was. Among numbers and times, one that could be read in two ways is not taken for a word.
Shape = Literal["other", "number", "time"]

# The options that short cuts allow for. Any other, such as one that has just been added, turns them off.
_KNOWN_TO_SHORT_CUTS = {
    *("label", "positive", "negative", "weight", "only", "ignore", "category", "number", "text", "date"),
    *("format", "no_header", "encoding", "decimal", "passes", "shuffle", "max_features", "join_on", "time", "wait"),
    *("where", "positive_when", "labels_where"),  # a short cut is given its labels, or only scores
    *("date_order", "plain", "alpha", "init", "scale", "full_batch", "l1", "l2", "positive_weight", "negative_rate"),
}
_WORDS_OF_PROSE = 5


class Field(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str  # empty for the features that sparse formats give outside any namespace
    kind: Kind | None  # None once it has been dropped
    spelling: Spelling = "folded"
    is_cased: bool = False  # a record had another name that differed only in letter case
    date_order: Literal["dmy", "mdy"] | None = None  # as its dates showed
    shape: Shape = "other"
    is_numeric: bool = False  # the model knows it only as a number. A Scorer sets this for itself


class Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Fields are only ever appended. Entries and slots know theirs by its number, which is its place here from 1."""

    fields: tuple[Field, ...] = ()
    spelling: Spelling = "folded"  # of new fields, but for ids and pinned categories, which are never folded
    negative: str | None = None  # the label value that was taken as the negative one
    width: int | None = None  # of the tables that had no header
    order: tuple[str, ...] = ()  # the names in the first record that was learned, even those that had no value

    def in_use(self) -> dict[int, Field]:
        return {number: field for number, field in enumerate(self.fields, 1) if field.kind}

    def kinds(self, slots: Table | None = None) -> dict[str, Kind]:
        """Of the named fields, in the order met. Given a model's slots, "any" becomes what most values were."""
        usual = [] if slots is None else usual_kinds(slots, slots["count"], 1 + len(self.fields))
        kinds = {
            field.name: usual[number] if field.kind == "any" and usual else field.kind
            for number, field in enumerate(self.fields, 1)
            if field.name and field.kind
        }
        return {name: kinds[name] for name in self.order if name in kinds} | kinds

    @property
    def is_sparse(self) -> bool:
        """Whether its features are all outside any field, as LIBSVM's are."""
        return [field.name for field in self.in_use().values()] == [""]

    def without(self, numbers: Collection[int]) -> Description:
        fields = (Field(f.name, None) if number in numbers else f for number, f in enumerate(self.fields, 1))
        return msgspec.structs.replace(self, fields=tuple(fields))

    def merged(self, other: Description) -> tuple[Description, Integers]:
        """With the fields that only the other has, and the number that each of its fields has here.

        That is 0 for a field that it has dropped, or reads in another way.
        """
        fields, found = list(self.fields), [0] * (1 + len(other.fields))
        numbers = {field.name: number for number, field in self.in_use().items()}
        for theirs, field in other.in_use().items():
            if field.name not in numbers:
                fields.append(field)
            number = numbers.get(field.name, len(fields))
            if fields[number - 1].kind == field.kind:
                found[theirs] = number
                own = fields[number - 1]
                fields[number - 1] = msgspec.structs.replace(
                    own, is_cased=own.is_cased or field.is_cased, date_order=own.date_order or field.date_order
                )
        return msgspec.structs.replace(self, fields=tuple(fields)), np.array(found)


def numbers_are_single_entries(settings: Settings) -> bool:
    """Whether a number is one entry and nothing else, which a short cut may then make for itself."""
    usual = Settings()
    changed = {name for name, value in vars(settings).items() if value != getattr(usual, name)}
    return changed <= _KNOWN_TO_SHORT_CUTS


def usual_kinds(features: Table, counts: Integers | None, fields: int) -> list[Kind]:
    """What most of each field's values were, by number, given some entries or slots and how often each came."""
    kinds: dict[Kind, tuple[int, ...]] = {
        "category": (VALUE, CODED),
        "number": (SLOPE,),
        "date": (HOUR,),
        "text": (WORD,),
    }
    weights = np.ones(len(features)) if counts is None else counts
    votes = [
        np.bincount(features["field"], weights * np.isin(features["reading"], each), fields) for each in kinds.values()
    ]
    return [list(kinds)[place] for place in np.argmax([*votes[:-1], votes[-1] / _WORDS_OF_PROSE], axis=0).tolist()]
