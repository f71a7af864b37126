"""All that it takes to score a record, as JSON. docs/export.md says what each part means."""

import math
import re
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.times import model_name
from stream_logreg.errors import Refusal
from stream_logreg.export.standalone import canonical
from stream_logreg.features.description import Field
from stream_logreg.features.fields import KINDS
from stream_logreg.features.naming import MARKS
from stream_logreg.model.groups import AS_CODE, INTEGERS_ON, KNOTS_ON, OCTAVES_ON
from stream_logreg.model.names import written_names
from stream_logreg.model.state import CLIP, INTERCEPT, UNSCALED
from stream_logreg.records import readings as r
from stream_logreg.scoring.scorer import Scorer

Json = dict[str, Any]

FORMAT, VERSION = "stream-logreg export", 1
_OF_TEXT = {r.VALUE: "value", r.WORD: "word", r.PAIR: "pair"} | {
    reading: r.READING_NAMES[reading] for reading in (r.HOUR, r.WEEKDAY, r.MONTH, *range(r.HOST, r.SUBNET + 1))
}
_OF_NUMBER = {r.OCTAVE: "octaves", r.KNOT: "knots", r.INTEGER: "exact", r.CODED: "exact", r.BIN: "bins"}
_ONE_EACH = (r.VALUE, r.HOUR, r.SLOPE, r.MISSING)  # for each value of a field
_SWITCHES = {r.OCTAVE: OCTAVES_ON, r.KNOT: KNOTS_ON, r.INTEGER: INTEGERS_ON, r.CODED: AS_CODE}


def describe(scorer: Scorer) -> Json:
    checkpoint, settings = scorer.checkpoint, scorer.checkpoint.settings
    _refuse_what_has_no_description(checkpoint)
    parts = _Parts(scorer)
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": model_name(checkpoint) if checkpoint.saved_at else None,
        "predicts": checkpoint.target(),
        "intercept": parts.weights[INTERCEPT] + math.log(settings.negative_rate),
        "derives": not settings.is_plain,
        "spelling": checkpoint.description.spelling,
        "decimal": settings.decimal,
        "fields": list(parts.fields.values()),
        "sparse": parts.sparse,
        "crosses": parts.crosses,
        "cross_weights": parts.cross_weights,
    }


def _refuse_what_has_no_description(checkpoint: Checkpoint) -> None:
    settings = checkpoint.settings
    for field in checkpoint.description.in_use().values():
        if field.kind == "sparse" and field.name.endswith(".*"):
            raise Refusal(f"The fields under {field.name[:60]!r} are too many to export. Learn with --ignore on them.")
    for name in settings.named_fields() if not settings.is_plain else ():
        if re.search(r"\[\d+\]\.", name):
            raise Refusal(f"An export can't tell {name[:60]!r} from the list's other items. Name them all, with [].")


class _Parts:
    """The slots, sorted by what they stand for."""

    def __init__(self, scorer: Scorer) -> None:
        checkpoint, self._largest = scorer.checkpoint, float(scorer.engine.rules["largest"][0])
        self._model = model = checkpoint.model.trimmed()
        self._described, self._has_pairs = scorer.decoder.description().in_use(), not checkpoint.settings.is_plain
        self.weights, self.sparse, self.cross_weights = model.blended().tolist(), Json(), list[Json]()
        self._expected = set(model.groups["field"][model.groups["is_expected"] > 0].tolist())
        bindings = scorer.decoder.reader.bindings_of([field.name for field in self._described.values()])
        used = [
            (number, field, binding)
            for (number, field), binding in zip(self._described.items(), bindings, strict=True)
            if field.kind != "sparse" and number not in scorer.decoder.reader.unused
        ]
        self.fields = {number: _field(field, each, checkpoint.settings.date_order) for number, field, each in used}
        counts = np.bincount(model.slots["field"], model.slots["count"] * np.isin(model.slots["reading"], _ONE_EACH))
        for number in self.fields.keys() & np.flatnonzero(counts > model.learned).tolist():
            self.fields[number]["is_list"] = True
        self.crosses = [
            {side: [f.name for _, f, each in used if each[f"{side}_crosses"] >> bit & 1] for side in ("left", "right")}
            for bit in range(len(checkpoint.settings.cross))
        ]
        self._derives: dict[int, int] = {}  # by the id of a number's description
        # A number comes before its readings.
        slots = np.argsort(np.isin(model.slots["reading"], list(_OF_NUMBER)), kind="stable")[1:]
        slots = slots[~np.isin(model.slots["field"][slots], list(scorer.decoder.reader.unused))]
        rows = model.slots[["field", "partner", "reading", "value"]][slots].tolist()
        for slot, name, row in zip(slots.tolist(), written_names(model, slots), rows, strict=True):
            self._add(slot, name, *row)

    def _add(self, slot: int, name: str, number: int, partner: int, reading: int, value: float) -> None:
        field, weight = self.fields.get(number), self.weights[slot]
        if reading == r.CROSS:
            self._add_cross(slot, name, number, partner)
        elif reading in _OF_NUMBER:
            self._add_to_number(weight, name, field, reading, value)
        elif not field:
            self.sparse[name] = self._number(slot)
        elif reading == r.SLOPE:
            field["number"] = self._number(slot)
        elif reading == r.MISSING:
            field["missing"] = weight * (number in self._expected)
        elif reading == r.GAP:
            field["gaps"].setdefault(self._described[partner].name, {})[str(int(value))] = weight
        else:
            text = name[len(field["name"]) + len(MARKS[reading]) :]
            texts = field["weights"].setdefault(_OF_TEXT[reading], {})
            texts[canonical(_OF_TEXT[reading], text, field["spelling"])] = weight

    def _number(self, slot: int) -> Json:
        row, weight = self._model.slots[slot], self.weights[slot]
        group = self._model.groups[row["group"]]
        number = {"weight": weight, "centre": 0.0, "low": -self._largest, "high": self._largest}
        if row["scale"] != UNSCALED:
            middle, spread, centre, inverse = self._model.scales[row["scale"]].item()[:4]
            number = {"weight": weight * inverse, "centre": centre}
            number |= {"low": middle - CLIP * spread, "high": middle + CLIP * spread}
        if group["derives"] & AS_CODE:
            number["weight"] = 0.0
        if group["derives"] & KNOTS_ON:
            number |= {f"knot_{name}": float(group[name]) for name in ("low", "high")}
            number["knot_gap"] = float(group["knot_gap"])
        self._derives[id(number)] = int(group["derives"])
        return number

    def _add_to_number(self, weight: float, name: str, field: Json | None, reading: int, value: float) -> None:
        """A bin counts even if its number has been evicted; the other readings are found through it."""
        if reading == r.BIN:
            name, value = r.split_bin_name(name)
            none = {"weight": 0.0, "centre": 0.0, "low": 0.0, "high": 0.0}
            if field:
                field["number"] = field["number"] or none
            else:
                self.sparse.setdefault(name, none)
        number = field["number"] if field else self.sparse.get(name)
        if number and (reading == r.BIN or self._derives.get(id(number), 0) & _SWITCHES[reading]):
            number.setdefault(_OF_NUMBER[reading], {})[repr(value + 0.0)] = weight

    def _add_cross(self, slot: int, name: str, *numbers: int) -> None:
        names = [self._described[number].name or "(sparse features)" for number in numbers]
        if any(self._described[number].kind == "sparse" for number in numbers):
            raise Refusal(f"An export can't express the cross of {names[0]!r} and {names[1]!r}, which are sparse.")
        if not all(number in self.fields for number in numbers):
            return
        left, right = (self.fields[number] for number in numbers)
        splits = [(name[: each.start()], name[each.start() + 3 :]) for each in re.finditer("(?= & )", name)]
        sides = [
            both
            for a, b in splits
            if all(both := (_entry(left, a, self._has_pairs), _entry(right, b, self._has_pairs)))
        ]
        if len(sides) != 1:
            raise Refusal(f"An export can't tell the two parts of the cross {name[:100]!r} apart.")
        self.cross_weights.append({"left": sides[0][0], "right": sides[0][1], **self._number(slot)})


def _field(field: Field, binding: np.record, date_order: str | None) -> Json:
    return {
        "name": field.name,
        "kind": KINDS[binding["use"]],
        "spelling": field.spelling,
        "is_cased": field.is_cased,
        "is_list": False,
        "is_time": bool(binding["is_time"]),
        "is_numeric": field.is_numeric,
        "shape": field.shape,
        "date_order": date_order or field.date_order,
        "missing": 0.0,
        "number": None,
        "weights": {},
        "gaps": {},
    }


def _entry(field: Json, name: str, has_pairs: bool) -> list[str] | None:
    """A side of a cross as its field, reading and text, if that is what `name` is."""
    if name == field["name"]:
        return [name, "number", ""]
    for reading, called in _OF_TEXT.items():
        if (text := name.removeprefix(field["name"] + MARKS[reading])) != name:
            called = "pair" if reading == r.WORD and has_pairs and " " in canonical("pair", text, "") else called
            return [field["name"], called, canonical(called, text, field["spelling"])]
    return None
