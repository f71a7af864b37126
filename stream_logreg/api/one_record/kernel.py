"""One record through the usual kernels in a single call.

It decides nothing itself: at anything unusual it returns, and the record takes the ordinary way.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from stream_logreg.api.one_record.flat_dicts import NOT_FLAT, copy_text, scan_flat
from stream_logreg.api.one_record.objects import kernel_with_gil, text_of
from stream_logreg.api.one_record.pins import Layout, Pinned, unpinner
from stream_logreg.features.derive import derive
from stream_logreg.features.extract import DONE as EXTRACTED
from stream_logreg.features.extract import ROW, TOP, USED, extract
from stream_logreg.formats.json.scanner import scan_json
from stream_logreg.model.rule import RULE, learn
from stream_logreg.model.scoring import score
from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.slots import DONE, INDEX_ROW, MUST_GROW, assign_slots, find_slots
from stream_logreg.model.state import BLEND, PENALTY, SCALE, SLOT, TALLY
from stream_logreg.model.tally import tally
from stream_logreg.model.terms import TERM
from stream_logreg.native.jit import inline
from stream_logreg.records.batch import ENTRY, RECORD
from stream_logreg.records.causes import ACCEPTED, NO_ROOM
from stream_logreg.records.cells import CELL, NAMED, VOID
from stream_logreg.records.chunk import Integers, Table
from stream_logreg.records.fields import CATEGORY, COUNT, FIELD_ROW, ROOT, UNDECIDED_ID

# What `take_one` is asked to do: these, or learn with the label 0 or 1.
LOG_ODDS, PROBABILITY = -1, -2

# Why it returned.
TAKEN, NEEDS_JSON, NEW_FIELDS, NEEDS_ROOM, UNUSUAL = range(5)

MOST_BYTES = 32_000

OPTIONS = np.dtype(
    [
        *((name, "i8") for name in ("fields", "most", "labelled", "bins", "crosses", "most_slots", "most_bytes")),
        *((name, "f8") for name in ("init", "offset")),
    ]
)
_LISTS = {
    **{"known": "i8", "cursor": "i8", "breaks": "u1", "options": OPTIONS, "data": "u1", "records": RECORD},
    **{"cells": CELL, "plain": ENTRY, "derived": ENTRY, "terms": TERM},
    **{"key_set": "i8", "progress": "i8", "sides": "i8", "log_odds": "f8"},
    **{"fields": FIELD_ROW, "field_names": "u1", "field_index": "i4", "field_counters": "i8", "letters": "u4"},
    **{"counters": "i8", "slots": SLOT, "keys": "i8", "name_ends": "i8", "names": "u1", "scales": SCALE},
    **{"penalties": PENALTY, "blend": BLEND, "lifetime": TALLY, "recent": TALLY, "index": INDEX_ROW, "rules": RULE},
}
_GRIDS = {"stack": "i8", "labels": "i8", "bin_names": "u1", "histogram": "f8"}
LAYOUT: Layout = {name: (item, 1) for name, item in _LISTS.items()} | {name: (item, 2) for name, item in _GRIDS.items()}
_unpin = unpinner(LAYOUT)


@cache
def compiled_take_one() -> Callable[..., tuple[int, float]]:
    """`take_one` without numba's look at the arguments' types on each call."""
    return take_one.compile("(int64[:, ::1], int64, boolean, int64, float64, boolean)")  # type: ignore[attr-defined]


@kernel_with_gil
def take_one(pins: Integers, thing: int, is_json: bool, label: int, weight: float, resumed: bool) -> tuple[int, float]:
    """Learn or score a record, given the `id` of a dict, or of a string of JSON.

    Returns the outcome, and the probability or log-odds from before any learning.
    """
    a = _unpin(pins)
    outcome, top = _scan(a, thing, is_json)
    if outcome != TAKEN:
        return outcome, 0.0
    if label < 0:
        _drop_undecided(a.cells, a.records[0].stop, a.fields)
    is_accepted, entries = _extract(a, top)
    if not is_accepted:
        return UNUSUAL, 0.0
    if label >= 0:
        return _learn(a, entries, label, weight, resumed), a.log_odds[0]
    find_slots(entries, 0, len(entries), a.index, a.terms)
    score(a.records, a.terms, a.slots, a.scales, a.blend, a.rules[0].largest, a.log_odds)
    log_odds = a.log_odds[0] + a.options[0].offset
    return TAKEN, sigmoid(log_odds) if label == PROBABILITY else log_odds


@inline
def _scan(a: Pinned, thing: int, is_json: bool) -> tuple[int, int]:
    """The outcome so far, and the end of the record's text."""
    record, fields = a.records[0], (a.fields, a.field_names, a.field_index, a.field_counters)
    if is_json:
        text = text_of(thing, a.cursor)
        if not text or a.cursor[0] > MOST_BYTES:
            return UNUSUAL, 0
        record.text_start, record.text_length = 0, copy_text(text, a.cursor[0], a.data, 0)
        top = scan_json(a.data, a.cursor[0], a.records, a.cells, fields, a.stack, a.breaks)
    else:
        count, top = scan_flat(thing, a.known, a.cursor, fields, a.data, MOST_BYTES, a.cells)
        if count == NOT_FLAT:
            return NEEDS_JSON, 0
        record.cause, record.first, record.stop, record.text_length = ACCEPTED, 0, count, top + 1
    if a.field_counters[COUNT] != a.options[0].fields:
        return NEW_FIELDS, 0
    return UNUSUAL if top == NO_ROOM or record.cause != ACCEPTED else TAKEN, top


@inline
def _extract(a: Pinned, top: int) -> tuple[bool, Table]:
    """Whether the record is accepted, and its entries."""
    options, record, entries = a.options[0], a.records[0], a.plain
    a.progress[ROW], a.progress[USED], a.progress[TOP] = 0, 0, top
    rules = a.fields, a.labels, a.letters, options.most, options.labelled != 0
    if extract(a.data, a.records, a.cells, rules, a.plain, a.key_set, a.progress) != EXTRACTED:
        return False, entries
    if options.bins or options.crosses:
        derive(a.records, a.plain, a.fields, options.bins != 0, options.crosses, options.most, a.derived, a.sides)
        entries = a.derived
    return record.cause == ACCEPTED, entries[: record.stop]


@inline
def _learn(a: Pinned, entries: Table, label: int, weight: float, resumed: bool) -> int:
    options, parts = a.options[0], (a.data, a.fields, a.field_names, a.bin_names)
    store = a.counters, a.slots, a.keys, a.name_ends, a.names
    bounds = options.most_slots, options.most_bytes, options.init
    _, outcome = assign_slots(a.records, entries, parts, store, a.index, bounds, a.terms, resumed)
    if outcome != DONE:
        return NEEDS_ROOM if outcome == MUST_GROW else UNUSUAL
    a.records[0].label, a.records[0].weight = label, weight
    learn(a.records, a.terms, (a.counters, a.slots, a.scales, a.penalties, a.blend), a.rules, a.log_odds)
    tally(a.records, a.log_odds, a.lifetime, a.recent, a.histogram)
    return TAKEN


@inline
def _drop_undecided(cells: Table, count: int, fields: Table) -> None:
    """A record that is only scored must not settle a field's kind."""
    for at in range(count):
        cell = cells[at]
        field = fields[cell.field]
        in_categories = cell.listed and fields[max(field.parent, ROOT)].use == CATEGORY
        if field.use <= UNDECIDED_ID and cell.type < NAMED and not in_categories:
            cell.type = VOID
