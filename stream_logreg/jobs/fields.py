"""What a model makes of each of its fields. It needs no compiler."""

import difflib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import Doubt
from stream_logreg.errors import Refusal
from stream_logreg.features.description import Kind
from stream_logreg.model.groups import AS_CODE
from stream_logreg.model.importance import importance, presence
from stream_logreg.model.state import UNSCALED, ModelState
from stream_logreg.records.readings import CODED, HOUR, MISSING, READING_NAMES, SLOPE, VALUE, WEEKDAY


@dataclass(frozen=True)
class FieldSummary:
    name: str  # empty for sparse features outside any namespace
    kind: Kind | None
    readings: dict[str, float]  # each one's gain
    importance: float  # the deviation of what it adds to the log-odds
    presence: float
    features: int
    doubts: list[str]


def summarise_fields(checkpoint: Checkpoint) -> list[FieldSummary]:
    """The most important first."""
    model, fields, kinds = checkpoint.model.trimmed(), checkpoint.description.in_use(), checkpoint.kinds()
    size = 1 + len(checkpoint.description.fields)
    importances, presences, readings = importance(model, size), presence(model, size), _readings(model)
    features, doubts = np.bincount(model.slots["field"], minlength=size), defaultdict(list)
    for doubt in (*checkpoint.doubts, *model_doubts(checkpoint), *_constant_fields(checkpoint)):
        doubts[doubt.field].append(doubt.message)
    summaries = [
        FieldSummary(
            name=field.name,
            kind=kinds.get(field.name, field.kind),
            readings=readings[number],
            importance=float(importances[number]),
            presence=float(presences[number]),
            features=int(features[number]),
            doubts=doubts[field.name],
        )
        for number, field in fields.items()
        if field.name or features[number]
    ]
    return sorted(summaries, key=lambda summary: -summary.importance)


def model_doubts(checkpoint: Checkpoint) -> list[Doubt]:
    """What reviews have found."""
    doubts, fields = [], checkpoint.description.in_use()
    groups = checkpoint.model.groups
    readings = np.bincount(groups["field"], groups["reading"] != MISSING)
    for group in groups:
        if not (field := fields.get(int(group["field"]))) or field.kind == "sparse":
            continue
        if group["is_rising"]:
            message = "rises or falls steadily, so it has no slope. If the file is only sorted by it, use --shuffle."
            doubts.append(Doubt(field.name, "rising", message))
        if group["derives"] == AS_CODE:
            doubts.append(
                Doubt(field.name, "codes", "has codes among its numbers, so those are read as categories too.")
            )
        if group["thinning"] and readings[group["field"]] == 1:
            doubts.append(Doubt(field.name, "unique", "has values that hardly ever recur, so only a sample is kept."))
    return doubts


def field_named(checkpoint: Checkpoint, name: str) -> int:
    """Its number."""
    numbers = {field.name: number for number, field in checkpoint.description.in_use().items()}
    if found := numbers.get(name) or {each.casefold(): number for each, number in numbers.items()}.get(name.casefold()):
        return found
    nearest = "".join(f"Did you mean {each!r}? " for each in difflib.get_close_matches(name, list(numbers)[:2000], 1))
    raise Refusal(f"The model has no field {name!r}. {nearest}`stream-logreg fields` lists those that it has.")


def _readings(model: ModelState) -> dict[int, dict[str, float]]:
    """By field."""
    slots = model.slots[1:]
    codes = slots["field"].astype(np.int64) << 32 | slots["reading"].astype(np.int64) << 16 | slots["group"]
    readings: dict[int, dict[str, float]] = defaultdict(dict)
    for code in np.unique(codes).tolist():
        own, name, group = readings[code >> 32], READING_NAMES[code >> 16 & 0xFFFF], model.groups[code & 0xFFFF]
        if group["gain"] and group["derives"] != AS_CODE:
            own[name] = max(own.get(name, 0), round(float(group["gain"]), 3))
    return readings


def _constant_fields(checkpoint: Checkpoint) -> list[Doubt]:
    model, fields = checkpoint.model.trimmed(), checkpoint.description.in_use()
    slots = model.slots[np.isin(model.slots["reading"], (SLOPE, VALUE, HOUR, WEEKDAY, CODED))]
    slots = slots[(np.bincount(slots["field"]) == 1)[slots["field"]] & (slots["count"] == model.learned)]
    return [
        Doubt(fields[slot["field"]].name, "constant", "has had one value only.")
        for slot in slots
        if slot["field"]
        and (slot["reading"] != SLOPE if slot["scale"] == UNSCALED else not model.scales["spread"][slot["scale"]])
    ]
