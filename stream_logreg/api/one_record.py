"""One record through the usual kernels in a single call, for callers that can spare only microseconds.

It decides nothing itself: at anything unusual it returns, and the record takes the ordinary way.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from stream_logreg.api.flat_dicts import CURSOR_WORDS, NOT_FLAT, copy_text, scan_flat
from stream_logreg.api.objects import KNOWN, kernel_with_gil, text_of
from stream_logreg.api.pins import Layout, Pins, unpinner
from stream_logreg.features.derive import bin_names, derive
from stream_logreg.features.extract import DONE as EXTRACTED
from stream_logreg.features.extract import ROW, TOP, USED, extract
from stream_logreg.features.words import letter_table
from stream_logreg.formats.json_lines import scan_json
from stream_logreg.model.engine import Engine
from stream_logreg.model.rule import RULE, learn
from stream_logreg.model.scoring import LOOK_AHEAD, score
from stream_logreg.model.slots import DONE, MUST_GROW, assign_slots, find_slots
from stream_logreg.model.state import BLEND, PENALTY, SCALE, SLOT, TALLY
from stream_logreg.model.tally import tally
from stream_logreg.native.jit import inline
from stream_logreg.records.batch import ENTRY, RECORD
from stream_logreg.records.causes import ACCEPTED, NO_ROOM
from stream_logreg.records.cells import CELL, NAMED, VOID
from stream_logreg.records.chunk import Integers, Table, new_buffer
from stream_logreg.records.fields import CATEGORY, COUNT, FIELD_ROW, ROOT, UNDECIDED_ID
from stream_logreg.records.limits import MAX_DEPTH
from stream_logreg.streams.decoder import Decoder

# What `take_one` is asked to do: these, or learn with the label 0 or 1.
SCORE = -1

# Why it returned.
TAKEN, NEEDS_JSON, NEW_FIELDS, NEEDS_ROOM, UNUSUAL = range(5)

_MOST_BYTES, _MOST_ENTRIES = 32_000, 4000
_KEY_SET_SLOTS = 1 << 15  # a record uses the power of two above its length

_OPTIONS = np.dtype(
    [
        *((name, "i8") for name in ("fields", "most", "labelled", "bins", "crosses", "most_slots", "most_bytes")),
        ("init", "f8"),
    ]
)
_INDEX_ROW = np.dtype([("key", "i8"), ("slot", "i8")])
_LISTS = {
    **{"known": "i8", "cursor": "i8"},
    **{"options": _OPTIONS, "data": "u1", "records": RECORD, "cells": CELL, "plain": ENTRY, "derived": ENTRY},
    **{"key_set": "i8", "progress": "i8", "sides": "i8", "found": "i4", "inputs": "f8", "log_odds": "f8"},
    **{"fields": FIELD_ROW, "field_names": "u1", "field_index": "i4", "field_counters": "i8", "letters": "u4"},
    **{"counters": "i8", "slots": SLOT, "keys": "i8", "name_ends": "i8", "names": "u1", "scales": SCALE},
    **{"penalties": PENALTY, "blend": BLEND, "lifetime": TALLY, "recent": TALLY, "index": _INDEX_ROW, "rules": RULE},
}
_GRIDS = {"stack": "i8", "labels": "i8", "bin_names": "u1", "histogram": "f8"}
_LAYOUT: Layout = {name: (item, 1) for name, item in _LISTS.items()} | {n: (item, 2) for n, item in _GRIDS.items()}
_unpin = unpinner(_LAYOUT)


class Desk:
    """The working memory for one record, for one thread at a time."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, settings = decoder, decoder.settings
        self._options = np.zeros(1, _OPTIONS)
        self._options[["most", "bins", "crosses"]] = (
            min(_MOST_ENTRIES - 1, settings.max_features),
            settings.bins,
            len(settings.cross),
        )
        lists = ("plain", "derived", "sides", "inputs")
        self._arrays = {name: np.empty(_MOST_ENTRIES, _LISTS[name]) for name in lists} | {  # type: ignore[call-overload]
            "options": self._options,
            "known": KNOWN,
            "cursor": np.zeros(CURSOR_WORDS, np.int64),
            "cells": np.zeros(_MOST_ENTRIES, CELL),
            "data": new_buffer(_MOST_BYTES),
            "records": np.zeros(1, RECORD),
            "key_set": np.zeros(_KEY_SET_SLOTS, np.int64),
            "progress": np.array([0, 0, 0, 1, 0]),
            "found": np.zeros(_MOST_ENTRIES + LOOK_AHEAD, np.int32),
            "log_odds": np.zeros(1),
            "stack": np.empty((MAX_DEPTH, 5), np.int64),
            "labels": decoder.labels.table,
            "letters": letter_table() if decoder.schema.has_text else np.zeros(0, np.uint32),
            "bin_names": bin_names() if settings.bins else np.zeros((0, 0), np.uint8),
        }
        names = "fields", "field_names", "field_index", "field_counters"
        self._arrays |= dict(zip(names, decoder.schema.fields.arrays, strict=True))

    def pin(self, engine: Engine) -> Integers:
        """The table for `take_one`. It holds until the engine replaces an array."""
        self._options[["most_slots", "most_bytes", "init"]] = engine.bounds
        self._pins = Pins(_LAYOUT, self._arrays | vars(engine.model) | {"index": engine.index, "rules": engine.rules})
        return self._pins.table

    def adopt_fields(self) -> None:
        schema = self._decoder.schema
        schema.adopt()
        self._options["fields"] = len(schema.names)


@cache
def compiled_take_one() -> Callable[..., tuple[int, float]]:
    """`take_one` without numba's look at the arguments' types on each call."""
    return take_one.compile("(int64[:, ::1], int64, boolean, int64, float64, boolean)")  # type: ignore[attr-defined]


@kernel_with_gil
def take_one(pins: Integers, thing: int, is_json: bool, label: int, weight: float, resumed: bool) -> tuple[int, float]:
    """Learn or score a record, given the `id` of a dict, or of a string of JSON.

    Returns the outcome, and the log-odds from before any learning.
    """
    a = _unpin(pins)
    options, record = a.options[0], a.records[0]
    fields = a.fields, a.field_names, a.field_index, a.field_counters
    if is_json:
        text = text_of(thing, a.cursor)
        if not text or a.cursor[0] > _MOST_BYTES:
            return UNUSUAL, 0.0
        record.text_start, record.text_length = 0, copy_text(text, a.cursor[0], a.data, 0)
        top = scan_json(a.data, a.cursor[0], a.records, a.cells, fields, a.stack)
    else:
        count, top = scan_flat(thing, a.known, a.cursor, fields, a.data, _MOST_BYTES, a.cells)
        if count == NOT_FLAT:
            return NEEDS_JSON, 0.0
        record.cause, record.first, record.stop, record.text_length = ACCEPTED, 0, count, top + 1
    if a.field_counters[COUNT] != options.fields:
        return NEW_FIELDS, 0.0
    if top == NO_ROOM or record.cause != ACCEPTED:
        return UNUSUAL, 0.0
    if label == SCORE:
        _drop_undecided(a.cells, record.stop, a.fields)

    a.progress[ROW], a.progress[USED], a.progress[TOP] = 0, 0, top
    rules = a.fields, a.labels, a.letters, options.most, options.labelled != 0
    if extract(a.data, a.records, a.cells, rules, a.plain, a.key_set, a.progress) != EXTRACTED:
        return UNUSUAL, 0.0
    entries = a.plain
    if options.bins or options.crosses:
        derive(a.records, a.plain, a.fields, options.bins != 0, options.crosses, options.most, a.derived, a.sides)
        entries = a.derived
    if record.cause != ACCEPTED:
        return UNUSUAL, 0.0
    entries = entries[: record.stop]

    if label == SCORE:
        find_slots(entries, record.first, record.stop, a.index, a.found)
        score(a.records, entries, a.found, a.slots, a.scales, a.blend, a.rules[0].largest, a.inputs, a.log_odds)
        return TAKEN, a.log_odds[0]
    parts = a.data, a.fields, a.field_names, a.bin_names
    store = a.counters, a.slots, a.keys, a.name_ends, a.names
    bounds = options.most_slots, options.most_bytes, options.init
    _, outcome = assign_slots(a.records, entries, parts, store, a.index, bounds, a.found, resumed)
    if outcome != DONE:
        return NEEDS_ROOM if outcome == MUST_GROW else UNUSUAL, 0.0
    record.label, record.weight = label, weight
    state = a.counters, a.slots, a.scales, a.penalties, a.blend
    learn(a.records, entries, a.found, state, a.rules, a.inputs, a.log_odds)
    tally(a.records, a.log_odds, a.lifetime, a.recent, a.histogram)
    return TAKEN, a.log_odds[0]


@inline
def _drop_undecided(cells: Table, count: int, fields: Table) -> None:
    """A record that is only scored must not settle a field's kind."""
    for at in range(count):
        cell = cells[at]
        field = fields[cell.field]
        in_categories = cell.listed and fields[max(field.parent, ROOT)].use == CATEGORY
        if field.use <= UNDECIDED_ID and cell.type < NAMED and not in_categories:
            cell.type = VOID
