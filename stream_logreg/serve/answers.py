"""A request's body to its answer."""

import re
from typing import NamedTuple

import numpy as np
import orjson

from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.formats.format import Chunk, Format, TextFormat
from stream_logreg.formats.json.lists import NOT_A_LIST, TOO_MANY, split_list
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.native.arrays import buffer_of
from stream_logreg.pipeline.one_record import PROBABILITY
from stream_logreg.scoring.coverage import ENOUGH_RECORDS, Coverage, absence_warning
from stream_logreg.scoring.scorer import Scored, Scorer
from stream_logreg.serve.replies import Declined
from stream_logreg.sinks.predictions import spell_predictions

MAX_RECORDS = 100_000

_ORIGIN = "the request"
_LIST_OPENING = re.compile(rb"[ \t\r\n]*\[")
_NO_FIELDS = "The record has no field that the model knows, so this is the intercept alone."


class Answer(NamedTuple):
    body: bytes
    records: int
    rejected: int


class Answerer:
    """For one thread at a time, as its Scorer is."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._formats = scorer, {name: kind() for name, kind in LINE_FORMATS.items()}

    def answer(self, body: bytes, threshold: float = 0.5, line_format: str | None = None) -> Answer:
        """One object for one JSON record, and otherwise a list."""
        if line_format:
            return self._answer_many(_lines(body, self._formats[line_format]), threshold)
        if opening := _LIST_OPENING.match(body):
            return self._answer_many(_items(body, opening.end() - 1, self._formats["jsonl"]), threshold)
        return self._answer_one(body, threshold)

    def _answer_one(self, body: bytes, threshold: float) -> Answer:
        probability, notes = self._scorer.of_text(body, PROBABILITY), {}
        if probability is None:
            (scored,) = self._scorer.of_chunks([Chunk.of([body], _ORIGIN, self._formats["jsonl"])])
            if len(scored.batch.rejected()):
                raise Declined(422, f"The record could not be read: {scored.batch.why(0)}.")
            probability = probabilities(scored.log_odds).item()
            notes = {"warning": _NO_FIELDS} if len(scored.without_known_fields()) else {}
        answer = {"probability": probability, "prediction": int(probability >= threshold), **notes}
        return Answer(orjson.dumps(answer), 1, 0)

    def _answer_many(self, chunk: Chunk, threshold: float) -> Answer:
        coverage = Coverage(self._scorer, refuses=False)  # each answer has its own warning instead
        parts = list(self._scorer.of_chunks([chunk], coverage)) if len(chunk) else []
        absent = coverage.absent() if len(chunk) >= ENOUGH_RECORDS else []
        warning = absence_warning(absent, _ORIGIN) if absent else None
        rows = b"".join(_rows(scored, threshold, warning) for scored in parts)
        return Answer(b"[" + rows[:-2] + b"]", len(chunk), sum(len(scored.batch.rejected()) for scored in parts))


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


def _rows(scored: Scored, threshold: float, warning: str | None) -> bytes:
    """A line for each record, ending in a comma. A reject gets an error, and one without known fields a warning."""
    opening, batch, odd = b'{"probability":', scored.batch, scored.without_known_fields()
    negative, positive = (
        b',"prediction":%d' % prediction + _closing(warning) + b",\n" + opening for prediction in (0, 1)
    )
    rows = opening + spell_predictions(probabilities(scored.log_odds), threshold, (negative, positive)).removesuffix(
        opening
    )
    if not len(odd):
        return rows
    lines = rows.split(b",\n")
    for row, cause in zip(odd.tolist(), batch.records["cause"][odd].tolist(), strict=True):
        if cause:
            lines[row] = orjson.dumps({"probability": None, "prediction": None, "error": batch.why(row)})
        else:
            lines[row] = lines[row].removesuffix(_closing(warning)) + _closing(_NO_FIELDS)
    return b",\n".join(lines)


def _closing(warning: str | None) -> bytes:
    return b',"warning":' + orjson.dumps(warning) + b"}" if warning else b"}"
