"""The working memory for one record, and the calls that give the kernel what it asks for."""

from typing import Any

import numpy as np

from stream_logreg.api.dicts import encode
from stream_logreg.api.one_record.flat_dicts import CURSOR_WORDS
from stream_logreg.api.one_record.kernel import (
    LAYOUT,
    MOST_BYTES,
    NEEDS_JSON,
    NEW_FIELDS,
    OPTIONS,
    TAKEN,
    UNUSUAL,
    compiled_take_one,
)
from stream_logreg.api.one_record.objects import KNOWN
from stream_logreg.api.one_record.pins import Pins
from stream_logreg.features.extract import new_progress
from stream_logreg.features.naming import bin_names_if
from stream_logreg.formats.breaks import new_breaks
from stream_logreg.formats.json.scanner import new_stack
from stream_logreg.model.engine import Engine
from stream_logreg.model.terms import new_terms
from stream_logreg.records.batch import ENTRY, RECORD
from stream_logreg.records.cells import CELL
from stream_logreg.records.chunk import new_buffer
from stream_logreg.streams.decoder import Decoder

_MOST_ENTRIES = 4000
_KEY_SET_SLOTS = 1 << 15  # a record uses the power of two above its length


class Desk:
    """For one thread at a time."""

    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self._schema, self._engine, settings = decoder.schema, engine, decoder.settings
        self._options = options = np.zeros(1, OPTIONS)
        options["most"], options["offset"] = min(_MOST_ENTRIES - 1, settings.max_features), engine.offset
        options[["bins", "crosses", "most_slots", "most_bytes", "init"]] = (
            settings.bins,
            len(settings.cross),
            *engine.bounds,
        )
        self._arrays = {
            "options": options,
            "known": KNOWN,
            "cursor": np.zeros(CURSOR_WORDS, np.int64),
            "data": new_buffer(MOST_BYTES),
            "breaks": new_breaks(MOST_BYTES),
            "stack": new_stack(),
            "records": np.zeros(1, RECORD),
            "cells": np.zeros(_MOST_ENTRIES, CELL),
            "plain": np.empty(_MOST_ENTRIES, ENTRY),
            "derived": np.empty(_MOST_ENTRIES, ENTRY),
            "sides": np.empty(_MOST_ENTRIES, np.int64),
            "terms": new_terms(_MOST_ENTRIES),
            "key_set": np.zeros(_KEY_SET_SLOTS, np.int64),
            "progress": new_progress(),
            "log_odds": np.zeros(1),
            "labels": decoder.labels.table,
            "letters": decoder.letters,
            "bin_names": bin_names_if(settings.bins),
        }
        names = "fields", "field_names", "field_index", "field_counters"
        self._arrays |= dict(zip(names, self._schema.fields.arrays, strict=True))
        self._take_one = compiled_take_one()
        self.pin()

    def pin(self) -> None:
        """To be called whenever the engine may have replaced an array."""
        engine = self._engine
        self._pins = Pins(LAYOUT, self._arrays | vars(engine.model) | {"index": engine.index, "rules": engine.rules})

    def take(self, record: Any, label: int, weight: float) -> float | None:
        """What `take_one` gives, or None for a record that must go the ordinary way."""
        is_json = resumed = False
        while True:
            outcome, result = self._take_one(self._pins.table, id(record), is_json, label, weight, resumed)
            if outcome == TAKEN:
                return result
            if outcome == UNUSUAL:
                return None
            if outcome == NEEDS_JSON:
                record, is_json = encode(record).decode(errors="surrogatepass"), True
            elif outcome == NEW_FIELDS:
                self._schema.adopt()
                self._options["fields"] = len(self._schema.names)
            else:
                self._engine.reserve()
                self.pin()
                resumed = True
