"""What FastAPI can't see for its OpenAPI description: /predict, which it does not route, and the token."""

from typing import Any

from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.serve.answers import MAX_RECORDS
from stream_logreg.serve.predict import MAX_BODY_BYTES

_RECORD = {"type": "object", "description": "Fields as they were learned. The label and unknown fields are ignored."}
_PREDICTION = {
    "type": "object",
    "required": ["probability", "prediction", "model"],
    "properties": {
        "probability": {"type": ["number", "null"], "minimum": 0, "maximum": 1},
        "prediction": {"enum": [0, 1, None]},
        "model": {"type": "string", "description": "When the checkpoint that gave this was saved."},
        "explanation": {"type": "object", "description": "`log_odds`, the strongest `features`, and the `rest`."},
        "error": {"type": "string", "description": "Why a record in a list has no probability."},
        "warning": {"type": "string"},
    },
}
_ERROR = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
_ERRORS = {
    "400": "The list or an option is malformed.",
    "401": "The token is missing or wrong.",
    "408": "The request stalled.",
    "413": f"The body is over {MAX_BODY_BYTES >> 20} MiB, or has over {MAX_RECORDS:,} records.",
    "422": "The one record could not be read.",
}


def complete(description: dict[str, Any], needs_token: bool) -> dict[str, Any]:
    description["paths"]["/predict"] = {"post": _predict()}
    description["servers"] = [{"url": "."}]  # wherever a proxy has put it
    if needs_token:
        description.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        description["paths"]["/healthz"]["get"]["security"] = []
    return description


def _predict() -> dict[str, Any]:
    threshold = {"type": "number", "minimum": 0, "maximum": 1, "default": 0.5}
    lines = {"type": "string", "enum": list(LINE_FORMATS)}
    errors = {status: {"description": text, "content": _json(_ERROR)} for status, text in _ERRORS.items()}
    scored = {"description": "One answer, or a list in the records' order.", "content": _one_or_many(_PREDICTION)}
    return {
        "summary": "Score one record, or a list of them",
        "operationId": "predict",
        "parameters": [
            {"name": "threshold", "in": "query", "schema": threshold, "description": "The least that predicts 1."},
            {"name": "format", "in": "query", "schema": lines, "description": "For a body with a record on each line."},
            {"name": "explain", "in": "query", "schema": {"type": "boolean", "default": False}},
        ],
        "requestBody": {
            "required": True,
            "content": _one_or_many(_RECORD) | {"text/plain": {"schema": {"type": "string"}}},
        },
        "responses": {"200": scored} | errors,
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _one_or_many(item: dict[str, Any]) -> dict[str, Any]:
    return _json({"oneOf": [item, {"type": "array", "items": item, "maxItems": MAX_RECORDS}]})
