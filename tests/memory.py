"""A model fed straight from memory, for tests that look at every record or batch."""

import json
from dataclasses import replace

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.model.engine import Engine
from stream_logreg.model.names import names_of


class InMemory:
    def __init__(self, format=None, **options):
        self.checkpoint = Checkpoint.new(options)
        self.decoder = Decoder(self.checkpoint.settings, self.checkpoint.description, replace(LEARNING, copied="tag"))
        self.engine = Engine(self.checkpoint.model, self.checkpoint.settings)
        self.format = format or JsonLines()

    def decode(self, records):
        lines = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]
        return list(self.decoder.decode(Chunk.of(lines, "test", self.format)))

    def learn(self, records, at_once=5000):
        parts = (records[first : first + at_once] for first in range(0, len(records), at_once))
        return np.concatenate([self.engine.learn(batch) for part in parts for batch in self.decode(part)])

    def score(self, records):
        return np.concatenate([self.engine.score(batch)[1] for batch in self.decode(records)])

    def features(self, records):
        """Each record's values by feature name, or its cause of rejection as a number."""
        found = []
        self.engine = Engine(self.checkpoint.model, self.checkpoint.settings, reviews=False)  # every value gets a slot
        for batch in self.decode(records):
            self.engine.learn(batch)
            model = self.checkpoint.model
            names = dict(zip(model.keys[: model.size].tolist(), names_of(model, np.arange(model.size)), strict=True))
            for first, stop, cause in batch.records[["first", "stop", "cause"]].tolist():
                pairs = batch.entries[first:stop][["key", "value"]].tolist()
                found.append(cause or {names[key]: value for key, value in pairs})
        return found
