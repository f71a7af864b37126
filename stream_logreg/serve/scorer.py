"""A request's body to its answer, through the decoder and engine that the `predict` command uses."""

import re
from typing import NamedTuple

import numpy as np
import orjson

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.formats.by_name import LINE_FORMATS
from stream_logreg.jobs.spelling import spell_predictions
from stream_logreg.model.engine import Engine
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Chunk, Floats, buffer_of
from stream_logreg.serve.json_list import NOT_A_LIST, TOO_MANY, split_list
from stream_logreg.serve.replies import Declined
from stream_logreg.streams.decoder import Decoder

MAX_RECORDS = 100_000

_ORIGIN = "the request"
_MOST_STRANGE_FIELDS = 5000
_LIST_OPENING = re.compile(rb"[ \t\r\n]*\[")
_ZERO = np.zeros(1, np.int64)
_NO_FEATURES = b',"warning":"The record has no field that the model knows, so this is the intercept alone."}'


class Answer(NamedTuple):
    body: bytes
    records: int
    rejected: int


class Scorer:
    """For one thread at a time. Scorers may share an engine."""

    def __init__(self, checkpoint: Checkpoint, engine: Engine) -> None:
        self._checkpoint, self._engine = checkpoint, engine
        self._formats = {name: make() for name, make in LINE_FORMATS.items()}
        self._new_decoder()

    def answer(self, body: bytes, threshold: float = 0.5, line_format: str | None = None) -> Answer:
        """One object for one JSON record, and otherwise a list."""
        fields = self._decoder.schema.fields
        # The decoder remembers every field name that it is sent, and its table must not fill up with strangers.
        if len(fields) > self._own_fields + _MOST_STRANGE_FIELDS * (not fields.full):
            self._new_decoder()
        if line_format:
            return self._answer_many(self._lines(body, line_format), line_format, threshold)
        if opening := _LIST_OPENING.match(body):
            return self._answer_many(_items(body, opening.end() - 1), "jsonl", threshold)
        return self._answer_one(body, threshold)

    def _new_decoder(self) -> None:
        self._decoder = Decoder(self._checkpoint, learning=False, labelled=False)
        self._own_fields = len(self._decoder.schema.fields)

    def _answer_one(self, body: bytes, threshold: float) -> Answer:
        chunk = Chunk(buffer_of(body), len(body), _ZERO, np.array([len(body)]), _ZERO, _ORIGIN)
        (batch,) = self._decoder.decode(chunk, self._formats["jsonl"].scan)
        if batch.records["cause"][0]:
            raise Declined(422, f"The record could not be read: {batch.why(0)}.")
        probability = probabilities(self._engine.score(batch)).item()
        text = orjson.dumps({"probability": probability, "prediction": int(probability >= threshold)})
        return Answer(text if len(batch.entries) else text[:-1] + _NO_FEATURES, 1, 0)

    def _answer_many(self, chunk: Chunk, line_format: str, threshold: float) -> Answer:
        parts, rejected = [], 0
        for batch in self._decoder.decode(chunk, self._formats[line_format].scan) if len(chunk) else ():
            parts.append(_annotated(_rows(probabilities(self._engine.score(batch)), threshold), batch))
            rejected += len(batch.rejected())
        return Answer(b"[" + b"".join(parts)[:-2] + b"]", len(chunk), rejected)

    def _lines(self, body: bytes, line_format: str) -> Chunk:
        if body.count(b"\n") > MAX_RECORDS:
            raise _too_many()
        data = buffer_of(body)
        frames = self._formats[line_format].frame(data, len(body), True)
        return Chunk(data, len(body), frames.starts, frames.ends, frames.lines, _ORIGIN)


def _items(body: bytes, opening: int) -> Chunk:
    data = buffer_of(body)
    starts, ends = np.empty((2, min(len(body), MAX_RECORDS)), np.int64)
    count = split_list(data, opening, len(body), starts, ends)
    if count == NOT_A_LIST:
        raise Declined(400, "The body is not a whole JSON list: its brackets or quotes don't pair up.")
    if count == TOO_MANY:
        raise _too_many()
    return Chunk(data, len(body), starts[:count], ends[:count], np.arange(count), _ORIGIN)


def _too_many() -> Declined:
    return Declined(413, f"A request may hold {MAX_RECORDS:,} records at most. Split it.")


def _rows(chances: Floats, threshold: float) -> bytes:
    """A line for each record, ending in a comma."""
    opening = b'{"probability":'
    endings = b',"prediction":0},\n' + opening, b',"prediction":1},\n' + opening
    return opening + spell_predictions(chances, threshold, endings).removesuffix(opening)


def _annotated(rows: bytes, batch: Batch) -> bytes:
    """With an error in place of each reject, and a warning on each record without features."""
    records = batch.records
    empty = np.flatnonzero(records["first"] == records["stop"])
    if not len(empty):
        return rows
    lines = rows.split(b",\n")
    for row, cause in zip(empty.tolist(), records["cause"][empty].tolist(), strict=True):
        if cause:
            lines[row] = orjson.dumps({"probability": None, "prediction": None, "error": batch.why(row)})
        else:
            lines[row] = lines[row][:-1] + _NO_FEATURES
    return b",\n".join(lines)
