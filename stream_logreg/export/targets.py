"""An export as text."""

import json
import math
from importlib.resources import files

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.export import standalone
from stream_logreg.export.description import Json, describe
from stream_logreg.export.sql import query_for
from stream_logreg.export.vectors import vectors_for
from stream_logreg.scoring.scorer import Scorer

_LINE = 100  # characters of the model in each line of a module


def export(checkpoint: Checkpoint, to: str, table: str = "records") -> str:
    if to not in ("python", "sql", "json"):
        raise Refusal("An export is to python, sql or json.")
    scorer = Scorer(checkpoint)
    description = describe(scorer)
    vectors = vectors_for(description, scorer)
    _check(description, vectors)
    if to == "json":
        return json.dumps(description | {"tests": vectors}, indent=1) + "\n"
    return _module(description) if to == "python" else query_for(description, table)


def _check(description: Json, vectors: list[Json]) -> None:
    model = standalone.Model(description)
    for record, expected in ((vector["record"], vector["probability"]) for vector in vectors):
        if expected is not None and not math.isclose(model.probability(record), expected, abs_tol=1e-7):
            raise Refusal(f"The export would not score {str(record)[:200]} as `predict` does, so none was made.")


def _module(description: Json) -> str:
    """Users' text is in one string of ASCII JSON, which `repr` quotes."""
    text, source = json.dumps(description), (files(__package__) / "standalone.py").read_text("utf-8")
    lines = "".join(f"    {text[at : at + _LINE]!r}\n" for at in range(0, len(text), _LINE))
    return f"{source}\n\nMODEL = load(\n{lines})\nprobability, log_odds = MODEL.probability, MODEL.log_odds\n"
