"""One JSON record through the usual kernels in a single call, for callers that can spare only microseconds.

It decides nothing itself: at anything unusual it gives up, and the record takes the ordinary way.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.bindings import Context
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.extract import EXTRACTED, extract
from stream_logreg.features.naming import NameParts, bin_names_if
from stream_logreg.features.reader import LEARNING
from stream_logreg.formats.json.scanner import Scratch, new_scratch, scan_json
from stream_logreg.model.engine import Engine
from stream_logreg.model.lookup import (
    ADDING,
    FOUND,
    NEEDS_SLOTS,
    RESUMED,
    SCORING,
    TERMS_PER_ENTRY,
    find_terms,
    new_marks,
)
from stream_logreg.model.rule import learn
from stream_logreg.model.scoring import has_known_field, score
from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.slots import Features
from stream_logreg.model.state import LEARNED, NEXT_REVIEW, Parameters, Tallies
from stream_logreg.model.tally import tally
from stream_logreg.model.terms import Terms, new_terms
from stream_logreg.model.textbook import learn_textbook
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table, new_buffer
from stream_logreg.native.bundle import Bundle, unbundler
from stream_logreg.native.jit import inline, kernel
from stream_logreg.records.batch import ENTRY, RECORD, FieldNames
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.cells import CELL

# What `take` is asked to do: these, or learn with the label 0 or 1.
LOG_ODDS, PROBABILITY = -1, -2
# Why the kernel returned.
_TAKEN, _NEEDS_ROOM, _UNUSUAL = range(3)

_MOST_BYTES, _MOST_ENTRIES = 32_000, 4000


class _Workspace(NamedTuple):
    data: Bytes
    scratch: Scratch
    records: Table
    cells: Table
    entries: Table
    terms: Terms
    is_met: Bytes
    log_odds: Floats
    bin_names: Bytes
    context: Context
    features: Features
    parameters: Parameters
    tallies: Tallies


class OneRecord:
    """For one thread at a time."""

    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self._decoder, self._engine, self._generation = decoder, engine, -1
        self._workspace = _new_workspace(decoder, engine)
        self._text, self._kernel = self._workspace.data.data, _compiled_take()

    def take(self, text: bytes, label: int, weight: float = 1.0) -> float | None:
        """The probability or log-odds from before any learning, or None for a record that must go the ordinary way."""
        size, resumed = len(text), False
        while size <= _MOST_BYTES:
            if self._generation != self._engine.generation or self._workspace.context is not self._decoder.context:
                self._bundle_arrays()
            self._text[:size] = text
            outcome, result = self._kernel(self._bundle.table, size, label, weight, resumed)
            if outcome != _NEEDS_ROOM:
                return result if outcome == _TAKEN else None
            self._engine.reserve()
            resumed = True
        return None

    def _bundle_arrays(self) -> None:
        self._workspace = self._workspace._replace(**_shared_arrays(self._decoder, self._engine))
        self._bundle, self._generation = Bundle(self._workspace), self._engine.generation


def _new_workspace(decoder: Decoder, engine: Engine) -> _Workspace:
    return _Workspace(
        data=new_buffer(_MOST_BYTES),
        scratch=new_scratch(_MOST_BYTES, _MOST_ENTRIES),
        records=np.zeros(1, RECORD),
        cells=np.zeros(_MOST_ENTRIES, CELL),
        entries=np.empty(_MOST_ENTRIES, ENTRY),
        terms=new_terms(2 * TERMS_PER_ENTRY * _MOST_ENTRIES, 1),
        is_met=new_marks(),
        log_odds=np.zeros(1),
        bin_names=bin_names_if(engine.settings.bins),
        **_shared_arrays(decoder, engine),
    )


def _shared_arrays(decoder: Decoder, engine: Engine) -> dict[str, Any]:
    """Those that the decoder and the engine may replace."""
    of_model = {"features": engine.features, "parameters": engine.model.parameters, "tallies": engine.model.tallies}
    return of_model | {"context": decoder.context_for(decoder.scanner.names)}


def _example() -> _Workspace:
    new = Checkpoint.new({})
    return _new_workspace(Decoder(new.settings, new.description, LEARNING), Engine(new.model, new.settings))


_unbundle = unbundler(_example)


@cache
def _compiled_take() -> Callable[..., tuple[int, float]]:
    """Without numba's look at the arguments' types on each call."""
    return _take.compile("(int64[:, ::1], int64, int64, float64, boolean)")  # type: ignore[attr-defined]


@kernel
def _take(bundle: Integers, size: int, label: int, weight: float, resumed: bool) -> tuple[int, float]:
    work = _unbundle(bundle)
    if not _decode(work, size):
        return _UNUSUAL, 0.0
    features, counters, fields = work.features, work.features.counters, work.context.fields
    if label >= 0 and counters[LEARNED] >= counters[NEXT_REVIEW]:
        return _UNUSUAL, 0.0
    entries, mode = work.entries[: work.records[0].stop], SCORING if label < 0 else RESUMED if resumed else ADDING
    parts = NameParts(work.data, FieldNames(fields.rows, fields.text, fields.counters), work.bin_names)
    _, outcome = find_terms(work.records, entries, parts, features, work.terms, work.is_met, mode)
    if outcome != FOUND:
        return _NEEDS_ROOM if outcome == NEEDS_SLOTS else _UNUSUAL, 0.0
    if label >= 0:
        _learn(work, label, weight)
        return _TAKEN, work.log_odds[0]
    if not has_known_field(work.records[0], entries, work.terms.items[: work.terms.edges[1]], features.slots):
        return _UNUSUAL, 0.0
    score(work.terms, 1, work.parameters, features.rules, work.log_odds)
    return _TAKEN, sigmoid(work.log_odds[0]) if label == PROBABILITY else work.log_odds[0]


@inline
def _decode(work: _Workspace, size: int) -> bool:
    """Whether the record is accepted."""
    record, progress, names = work.records[0], work.context.progress[0], work.context.names
    record.text_start, record.text_length = 0, size
    top = scan_json(work.data, size, work.records, work.cells, names, work.scratch)
    progress.row, progress.used, progress.top, progress.names = 0, 0, top, names.counters[0].count
    is_whole = top >= 0 and extract(work.data, work.records, work.cells, work.entries, work.context) == EXTRACTED
    return is_whole and record.cause == ACCEPTED


@inline
def _learn(work: _Workspace, label: int, weight: float) -> None:
    work.records[0].label, work.records[0].weight, rules = label, weight, work.features.rules
    if rules[0].adaptive:
        learn(work.records, work.terms, work.parameters, rules, 0, work.log_odds)
    else:
        learn_textbook(work.records, work.terms, work.parameters, rules, work.log_odds)
    tally(work.records, work.log_odds, work.tallies)
