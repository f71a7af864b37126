"""Scored records as JSON objects, for HTTP and for a topic."""

import orjson

from stream_logreg.model.sigmoid import probabilities
from stream_logreg.scoring.explanations import explanations
from stream_logreg.scoring.scorer import Scored
from stream_logreg.sinks.predictions import spell_predictions

_OPENING, _EXPLAINED = b'{"probability":', 10
_NO_FIELDS = "The record has no field that the model knows, so this is the intercept alone."


def json_predictions(
    scored: Scored, threshold: float, model: str, warning: str | None, explain: bool, end: bytes
) -> bytes:
    """Each is followed by `end`, which has a line break.

    A reject gets an error, and a record with no known field a warning.
    """
    batch, odd, closing = scored.batch, scored.without_known_fields(), _closing(model, warning)
    negative, positive = (b',"prediction":%d' % prediction + closing + end + _OPENING for prediction in (0, 1))
    rows = _OPENING + spell_predictions(probabilities(scored.log_odds), threshold, (negative, positive))
    if not len(odd) and not explain:
        return rows.removesuffix(_OPENING)
    lines = rows.removesuffix(_OPENING).split(end)
    for row, cause in zip(odd.tolist(), batch.records["cause"][odd].tolist(), strict=True):
        if cause > 0:
            lines[row] = orjson.dumps(
                {"probability": None, "prediction": None, "model": model, "error": batch.why(row)}
            )
        else:
            lines[row] = lines[row].removesuffix(closing) + _closing(model, _NO_FIELDS)
    if explain:
        found = explanations(scored, _EXPLAINED)
        for row in batch.accepted().tolist():
            lines[row] = lines[row][:-1] + b',"explanation":' + orjson.dumps(found[row]) + b"}"
    return end.join(lines)


def _closing(model: str, warning: str | None) -> bytes:
    return b"," + orjson.dumps({"model": model} | ({"warning": warning} if warning else {}))[1:]
