"""The options: those that a checkpoint remembers, and those that are for one run."""

import codecs
import math
import re
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple

import msgspec

from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location

FORMATS = ("csv", "tsv", "jsonl", "parquet", "libsvm", "vw", "avro")
DATE_ORDERS = ("dmy", "mdy")
SCALES = ("zscore", "minmax", "none")
MAX_CROSSES = MAX_CONDITIONS = 31
KEY, HEADERS = "@key", "@headers."  # the names of what a message has besides its value
USUAL_POSITIVES = ["1", "true", "yes", "y"]
URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")  # a Path has made its two slashes one


class Condition(NamedTuple):
    text: str
    field: str
    operator: str
    value: str

    @classmethod
    def of(cls, text: str) -> Condition:
        if not (parts := re.fullmatch(r"""\s*([^<>=]*?[^\s!<>=])\s*(!=|<=|>=|==?|<|>)\s*(['"]?)(.*?)\3\s*""", text)):
            raise Refusal(f"{text!r} is not a condition. Write FIELD=VALUE, or use !=, <, <=, > or >=, in quotes.")
        return cls(text, parts[1], parts[2].replace("==", "="), parts[4])


def _fixed(**default: Any) -> Any:
    """An option that decides what the weights mean, and so can't change on resuming."""
    return field(metadata={"fixed": True}, **default)


@dataclass(frozen=True)
class Settings:
    """Each is the command-line option of the same name."""

    label: str = "label"
    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    positive_when: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    weight: str | None = None
    only: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    category: list[str] = field(default_factory=list)
    number: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    date: list[str] = field(default_factory=list)
    date_order: str | None = None
    format: str | None = None
    no_header: bool = False
    encoding: str = "utf-8"
    decimal: str | None = None
    passes: int = 1
    shuffle: bool = False
    max_features: int = 4_000_000

    join_on: str | None = None  # this and the next are one name, or the events' and the labels' as A=B
    time: str | None = None
    labels_where: list[str] = field(default_factory=list)
    wait: float | None = None  # seconds

    plain: bool = _fixed(default=False)
    alpha: float | None = _fixed(default=None)
    init: float = _fixed(default=0.0)
    scale: str | None = _fixed(default=None)
    full_batch: bool = _fixed(default=False)
    l1: float = _fixed(default=0.0)
    l2: float = _fixed(default=0.0)
    bins: bool = _fixed(default=False)
    cross: list[str] = field(default_factory=list)  # may be added to
    positive_weight: float = _fixed(default=1.0)
    negative_rate: float = _fixed(default=1.0)

    def __post_init__(self) -> None:
        for name, holds, need in self._rules():
            if not holds:
                raise Refusal(f"{option(name)} {need}.")

    @property
    def is_plain(self) -> bool:
        """Whether each number and each category value has one weight, with no other readings and no gains."""
        return self.plain or self.alpha is not None

    @property
    def pinned(self) -> list[str]:
        """The fields whose kind an option gives."""
        return [name for names in (self.category, self.number, self.text, self.date) for name in dict.fromkeys(names)]

    @property
    def scaling(self) -> str:
        return self.scale or ("zscore" if self.alpha is None else "none")

    @property
    def crosses(self) -> list[list[str]]:
        return [[side.strip() for side in pair.split(",")] for pair in self.cross]

    @property
    def conditions(self) -> list[Condition]:
        return list(map(Condition.of, self.where + self.positive_when))

    @property
    def label_fields(self) -> list[str]:
        return [Condition.of(text).field for text in self.positive_when] or [self.label]

    def join_fields(self, of_labels: bool = False) -> list[str | None]:
        """The id and the time, as the events or the labels name them."""
        return [names and names.split("=", 1)[-of_labels].strip() for names in (self.join_on, self.time)]

    def named_fields(self) -> list[str]:
        single = [self.label, self.weight, *self.join_fields(), *(condition.field for condition in self.conditions)]
        names = [*single, *self.only, *self.ignore, *self.pinned, *chain(*self.crosses)]
        return list(dict.fromkeys(filter(None, names)))

    def updated(self, options: dict[str, Any], resumed: bool = True) -> Settings:
        """These settings with the options that were given. None stands for one that was left out."""
        if unknown := options.keys() - {each.name for each in fields(self)}:
            raise Refusal(f"There is no option named {min(unknown)!r}.")
        given = {name: self._as_stored(name, value) for name, value in options.items() if value is not None}
        if given.get("positive", self.positive) != self.positive:
            given.setdefault("negative", [])  # the old negatives went with the old positives
        if given.get("positive_when") and (other := given.keys() & {"label", "positive", "negative"}):
            raise Refusal(f"--positive-when makes the label, so it can't be used with {option(min(other))}.")
        if given.get("positive_when"):
            given |= {"positive": [], "negative": []}
        elif given.keys() & {"label", "positive", "negative"}:
            given["positive_when"] = []
        if resumed:
            # A field that was left out may have given the label away, so only naming it again brings it back.
            naming = ("only", "category", "number", "text", "date")
            wanted = {name.casefold() for each in naming for name in given.get(each, ())}
            still_ignored = [name for name in self.ignore if name.casefold() not in wanted]
            given["ignore"] = list(dict.fromkeys(still_ignored + given.get("ignore", [])))
            given["cross"] = self._with_crosses(given.get("cross", []))
        for name in (each.name for each in fields(self) if resumed and each.metadata.get("fixed")):
            kept = getattr(self, {"scale": "scaling", "plain": "is_plain"}.get(name, name))
            if given.get(name, kept) != kept:
                raise Refusal(
                    f"{option(name)} would change what the checkpoint's weights mean: it was learned with {kept!r}. "
                    "Leave the option out, or start a new checkpoint."
                )
        return replace(self, **given)

    def _with_crosses(self, given: list[str]) -> list[str]:
        """Those that the model has stay, since their weights are part of every prediction."""

        def sides(cross: str) -> frozenset[str]:
            return frozenset(side.strip().casefold() for side in cross.split(","))

        new = [cross for cross in dict.fromkeys(given) if sides(cross) not in map(sides, self.cross)]
        if new and (self.init or self.full_batch):
            raise Refusal("A model with --init or --full-batch can't gain a --cross. Start a new checkpoint.")
        return self.cross + new

    def _as_stored(self, name: str, value: Any) -> Any:
        if not isinstance(getattr(self, name), list):
            return _of_its_type(name, value)
        return [str(item) for item in (value if isinstance(value, list | tuple | set) else [value])]

    def _rules(self) -> list[tuple[str, bool, str]]:
        both_labels = {value.lower() for value in self.positive} & {value.lower() for value in self.negative}
        return [
            ("alpha", self.alpha is None or 0 < self.alpha < math.inf, "must be a number above 0"),
            ("init", abs(self.init) < 1e100, "must be a finite number"),
            ("l1", 0 <= self.l1 < math.inf, "must be 0 or more"),
            ("l2", 0 <= self.l2 < math.inf, "must be 0 or more"),
            ("positive_weight", 0 < self.positive_weight <= 1e6, "must be above 0, and at most a million"),
            ("negative_rate", 0 < self.negative_rate <= 1, "is the share of negatives kept: above 0, and at most 1"),
            ("passes", self.passes >= 1, "must be 1 or more"),
            ("max_features", 1 <= self.max_features < 2**31 - 1, "must be from 1 to two billion"),
            ("scale", self.scale in (None, *SCALES), f"must be one of {', '.join(SCALES)}"),
            ("format", self.format in (None, *FORMATS), f"must be one of {', '.join(FORMATS)}"),
            ("date_order", self.date_order in (None, *DATE_ORDERS), "must be dmy or mdy"),
            ("decimal", self.decimal in (None, ".", ","), "must be . or ,"),
            ("encoding", _is_encoding(self.encoding), "must be a text encoding, such as cp1252 or utf-16"),
            ("full_batch", not self.full_batch or self.alpha is not None, "needs a step size: add --alpha"),
            ("cross", all(len(pair) == 2 and all(pair) for pair in self.crosses), "takes two fields, as in A,B"),
            ("cross", len(self.cross) <= MAX_CROSSES, f"may be given {MAX_CROSSES} times at most"),
            (
                "category",
                len(self.pinned) == len(set(self.pinned)),
                "and --number, --text and --date must name different fields",
            ),
            (
                "where",
                len(self.conditions) + len(list(map(Condition.of, self.labels_where))) <= MAX_CONDITIONS,
                f"and other conditions may be {MAX_CONDITIONS} at most",
            ),
            ("negative", not both_labels, "and --positive must name different values"),
            ("weight", self.weight != self.label, "and --label must name different fields"),
            ("wait", self.wait is None or 0 < self.wait < math.inf, "must be longer than 0"),
        ]


@dataclass(frozen=True)
class RunOptions:
    """How to reach the sources in one run. None of it is remembered."""

    checkpoint: Location | None = None
    follow: bool = False
    start: str | None = None
    until_end: bool = False
    group: str | None = None
    kafka_config: Path | None = None
    labels: str | None = None  # the source of late labels
    schema_registry: str | None = field(default=None, repr=False)  # its URL may hold a password
    schema: str | None = None
    is_prompt: bool = False  # each record is to be taken up within milliseconds, at some cost when idle
    began: int = field(default_factory=time_ns, compare=False)


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _of_its_type(name: str, value: Any) -> Any:
    """A value of the wrong type would be saved, and the checkpoint could then not be read."""
    builtin = value.item() if hasattr(value, "item") else value  # of a NumPy scalar
    try:
        return msgspec.convert(builtin, Settings.__annotations__[name], strict=False)
    except ValueError as error:
        raise Refusal(f"{option(name)} can't be {value!r}. {error}.") from None


def _is_encoding(name: str) -> bool:
    try:
        return isinstance(codecs.decode(b"", name), str)
    except LookupError, TypeError:
        return False
