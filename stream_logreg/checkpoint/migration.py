"""Checkpoints of earlier format versions, converted as they are read.

A step takes one version's state, as JSON values and arrays, and gives the next version's.
"""

import re
from collections import Counter
from dataclasses import asdict
from itertools import pairwise
from typing import Any, get_args

import msgspec
import numpy as np

from stream_logreg.checkpoint.join import JOIN, LABEL, new_clocks
from stream_logreg.features.description import Kind
from stream_logreg.model.state import SLOT, ModelState
from stream_logreg.native.arrays import Table
from stream_logreg.records.batch import ENTRY, RECORD
from stream_logreg.records.readings import BARE, BIN, CROSS, NAMESPACED, SLOPE, VALUE, WORD
from stream_logreg.settings import Settings
from stream_logreg.sources.files.position import SHUFFLE

Json = dict[str, Any]

# In version 1, five numbers came before the nameless field's. There was room for 60,000, and 2 MB of names.
_UNNAMED_FIELDS = 5
_MOST_FIELDS = 60_000
_JOINERS = {b"=": (VALUE, ("category", "sparse")), b"~": (WORD, ("text",)), b"^": (NAMESPACED, get_args(Kind))}
_JOINER = re.compile(rb"[=~^]")
_BIN = re.compile(rb" (is 0|in [\[(][-+.e\dinf]+, [-+.e\dinf]+[\])])$")


def migrated(state: Json, version: int) -> Json:
    for step in [_from_version_1][version - 1 :]:
        state = step(state)
    return state


def _from_version_1(old: Json) -> Json:
    """Its fields keep their verbatim spelling, so every key stays as it was."""
    kinds, notes, settings = {"": ""} | old["kinds"], old["notes"], old["settings"]
    fields = [{"name": name, "kind": kind or None, "spelling": "verbatim"} for name, kind in kinds.items()]
    spellings = Counter(name.casefold() for name in kinds)
    for field in fields:
        field["is_cased"] = spellings[field["name"].casefold()] > 1
    if len(fields) + _UNNAMED_FIELDS >= _MOST_FIELDS or len("".join(kinds).encode(errors="replace")) >= 2 << 20:
        fields[0]["kind"] = "sparse"  # it holds the values that found no room, which must still find none
        fields += [{"name": "", "kind": None}] * _UNNAMED_FIELDS
    width = sum(name.isdecimal() for name in kinds) if settings["no_header"] else 0
    order = notes.get("order")
    return {
        **{name: old[name] for name in ("rejects", "repeats", "saved_at")},
        **{name: notes.get(name, []) for name in ("alarms", "drift", "seeks")},
        "rollbacks": [each | {"undone": (each["to"], each["at"])} for each in notes.get("rollbacks", [])],
        "rank": old["saved_at"] or 0.0,
        # The library stored what it was given, such as max_features=1e6 or shuffle=1.
        "settings": asdict(msgspec.convert(settings | {"plain": True}, Settings, strict=False)),
        "model": _model(old["model"], kinds, settings),
        "model_id": "",
        "description": {
            "fields": fields,
            "spelling": "verbatim",
            "negative": old["first_negative"],
            "width": width or None,
            "order": list(kinds),
        },
        "positions": {key: _position(key, each, settings) for key, each in old["positions"].items() if each},
        "label_counts": order and {"negatives": order["counts"][0], "positives": order.pop("counts")[1]} | order,
        "gaps": _gaps(notes["guard"], list(kinds)) if "guard" in notes else None,
    }


def _model(old: Json, kinds: dict[str, str], settings: Json) -> Json:
    """Its weights were all float64, and it had no groups."""
    new = ModelState.new(settings["alpha"] is None, 0.0, False)
    new.counters[: len(old["counters"])], new.slots = old["counters"], np.zeros(len(old["slots"]), SLOT)
    for name in ("gradients", "count", "last_seen", "scale"):
        new.slots[name] = old["slots"][name]
    new.weights[:] = old["slots"]["weights"]
    new.slots["field"], new.slots["partner"], new.slots["reading"] = _origins(old, kinds, settings).T
    return old | {"counters": new.counters, "slots": new.slots, "groups": new.groups}


def _origins(model: Json, kinds: dict[str, str], settings: Json) -> Table:
    """Version 1 kept only each feature's name, so this is the one place where names are taken apart."""
    fields = {
        name.encode(errors="replace"): (number, kind) for number, (name, kind) in enumerate(kinds.items(), 1) if kind
    }
    nameless = (1, 0, BARE)

    def plain(name: bytes) -> tuple[int, int, int]:
        if name in fields and fields[name][1] == "number":
            return fields[name][0], 0, SLOPE
        found = nameless
        for joiner in _JOINER.finditer(name):  # the longest field's name that fits
            (number, kind), (reading, of_kinds) = fields.get(name[: joiner.start()], (0, "")), _JOINERS[joiner[0]]
            found = (number, 0, reading) if kind in of_kinds and joiner.start() else found
        return found

    def origin(name: bytes) -> tuple[int, int, int]:
        for both in re.finditer(b" & ", name) if settings["cross"] else ():
            left, right = plain(name[: both.start()]), plain(name[both.end() :])
            if nameless not in (left, right):
                return left[0], right[0], CROSS
        if settings["bins"] and (end := _BIN.search(name)) and (number := plain(name[: end.start()]))[2] != VALUE:
            return number[0], 0, BIN
        return plain(name)

    names, ends = model["names"].tobytes(), model["name_ends"].tolist()
    return np.array([(0, 0, 0), *(origin(names[start:end]) for start, end in pairwise(ends))])


def _gaps(guard: Json, names: list[str]) -> Json:
    """It kept its own list of fields, after two rows for the classes."""
    rows = {name: row for row, name in enumerate(guard["fields"], 2) if name}
    signals = np.zeros(3 + len(names), guard["signals"].dtype)
    signals[:2] = guard["signals"][:2]
    for row, name in enumerate(names, 3):
        if name in rows:
            signals[row] = guard["signals"][rows[name]]
    return {"now": guard["now"], "signals": signals}


def _position(key: str, old: Json, settings: Json) -> Json:
    if key == SHUFFLE:
        return old | {"type": "shuffle", "ranks_every_line": True}
    if key.startswith("kafka:"):
        return old | {"type": "topic"}
    if key != JOIN:
        return old | {"type": "file", "is_distinctive": old["known_length"] > old["opening_length"]}
    rejects, labels = old["rejects"], _filled(np.zeros(len(old["labels"]), LABEL), old["labels"])
    labels["stamp"] = labels["time"]
    unlearned = _batch(dict(zip(("records", "entries", "data"), rejects["arrays"], strict=True)) | rejects)
    return {name: old[name] for name in ("counts", "seen", "horizon", "first_negative")} | {
        "type": "join",
        "labels": labels,
        "needs_label": settings["label"] != "label",
        "waiting": [{"events": _batch(each), "ids": each["ids"], "times": each["times"]} for each in old["waiting"]],
        "unlearned": unlearned | {"partitions": rejects["partitions"]},
        "event_clocks": _clocks(old["feeds"].get("events")),
        "label_clocks": _clocks(old["feeds"].get("labels")),
    }


def _clocks(old: Json | None) -> Json | None:
    return old and old | {"clocks": _filled(new_clocks(len(old["clocks"])), old["clocks"])}


def _filled(new: Table, old: Table) -> Table:
    for name in set(new.dtype.names or ()) & set(old.dtype.names or ()):
        new[name] = old[name]
    return new


def _batch(old: Json) -> Json:
    records, entries = _filled(np.zeros(len(old["records"]), RECORD), old["records"]), old["entries"].view(ENTRY).copy()
    entries["field"] = np.maximum(entries["field"] - _UNNAMED_FIELDS + 1, 1)
    return {"records": records, "entries": entries, "data": old["data"], "origin": old["origin"]}
