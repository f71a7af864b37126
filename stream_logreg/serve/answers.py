"""A request's body to its answer."""

import re
from typing import NamedTuple

import numpy as np
import orjson

from stream_logreg.checkpoint.times import model_name
from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.formats.format import Chunk, Format, TextFormat
from stream_logreg.formats.json.lists import NOT_A_LIST, TOO_MANY, split_list
from stream_logreg.native.arrays import buffer_of
from stream_logreg.pipeline.one_record import PROBABILITY
from stream_logreg.scoring.coverage import ENOUGH_RECORDS, Coverage, absence_warning
from stream_logreg.scoring.scorer import Scored, Scorer
from stream_logreg.serve.replies import Declined
from stream_logreg.serve.requests_watch import RequestsWatch
from stream_logreg.sinks.answers import json_predictions

MAX_RECORDS, MAX_EXPLAINED = 100_000, 1000

_ORIGIN = "the request"
_LIST_OPENING = re.compile(rb"[ \t\r\n]*\[")


class Answer(NamedTuple):
    body: bytes
    records: int
    rejected: int


class Question(NamedTuple):
    threshold: float = 0.5
    line_format: str | None = None
    explain: bool = False


class Answerer:
    """For one thread at a time, as its Scorer is."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._formats = scorer, {name: kind() for name, kind in LINE_FORMATS.items()}
        self._model, self.watch = model_name(scorer.checkpoint), RequestsWatch()

    def answer(self, body: bytes, question: Question = Question()) -> Answer:  # noqa: B008
        """One object for one JSON record, and otherwise a list."""
        if question.line_format:
            return self._answer_many(_lines(body, self._formats[question.line_format]), question)
        if opening := _LIST_OPENING.match(body):
            return self._answer_many(_items(body, opening.end() - 1, self._formats["jsonl"]), question)
        return self._answer_one(body, question)

    def _answer_one(self, body: bytes, question: Question) -> Answer:
        self.watch.offer(body)
        probability = None if question.explain else self._scorer.of_text(body, PROBABILITY)
        if probability is None:
            (scored,) = self._scorer.of_chunks([Chunk.of([body], _ORIGIN, self._formats["jsonl"])])
            if len(scored.batch.rejected()):
                raise Declined(422, f"The record could not be read: {scored.batch.why(0)}.")
            return Answer(self._rows(scored, question, None)[:-2], 1, 0)
        answer = {
            "probability": probability,
            "prediction": int(probability >= question.threshold),
            "model": self._model,
        }
        return Answer(orjson.dumps(answer), 1, 0)

    def _answer_many(self, chunk: Chunk, question: Question) -> Answer:
        if question.explain and len(chunk) > MAX_EXPLAINED:
            raise Declined(413, f"A request may have {MAX_EXPLAINED:,} records explained at most. Split it.")
        for row in range(min(len(chunk), self.watch.room) if chunk.format is self._formats["jsonl"] else 0):
            self.watch.offer(chunk.data[chunk.starts[row] : chunk.ends[row]].tobytes())
        coverage = Coverage(self._scorer, refuses=False)  # each answer has its own warning instead
        parts = list(self._scorer.of_chunks([chunk], coverage)) if len(chunk) else []
        absent = coverage.absent() if len(chunk) >= ENOUGH_RECORDS else []
        warning = absence_warning(absent, _ORIGIN) if absent else None
        rows = b"".join(self._rows(scored, question, warning) for scored in parts)
        return Answer(b"[" + rows[:-2] + b"]", len(chunk), sum(len(scored.batch.rejected()) for scored in parts))

    def _rows(self, scored: Scored, question: Question, warning: str | None) -> bytes:
        """A line for each record, ending in a comma."""
        return json_predictions(scored, question.threshold, self._model, warning, question.explain, b",\n")


def _lines(body: bytes, format: TextFormat) -> Chunk:
    if body.count(b"\n") > MAX_RECORDS:
        raise _too_many()
    data = buffer_of(body)
    frames = format.frame(data, len(body), True)
    return Chunk(data, len(body), frames.starts, frames.ends, frames.lines, _ORIGIN, format)


def _items(body: bytes, opening: int, format: Format) -> Chunk:
    data = buffer_of(body)
    starts, ends = np.empty((2, min(len(body), MAX_RECORDS)), np.int64)
    count = split_list(data, opening, len(body), starts, ends)
    if count == NOT_A_LIST:
        raise Declined(400, "The body is not a whole JSON list: its brackets or quotes don't pair up.")
    if count == TOO_MANY:
        raise _too_many()
    return Chunk(data, len(body), starts[:count], ends[:count], np.arange(count), _ORIGIN, format)


def _too_many() -> Declined:
    return Declined(413, f"A request may hold {MAX_RECORDS:,} records at most. Split it.")
