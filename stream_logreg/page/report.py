"""One HTML page about a model, which needs no server."""

import base64
import hashlib
import json
import re
from string import Template

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.jobs.state import model_warnings
from stream_logreg.page.figures import ModelFigures
from stream_logreg.page.files import asset
from stream_logreg.page.privacy import is_personal

_MODULES = ("text.js", "charts.js", "model.js", "report.js")


def report(checkpoint: Checkpoint, name: str = "") -> str:
    figures = ModelFigures(checkpoint)
    found = figures.search()
    details = [[field["name"], figures.field(field["name"])] for field in found["fields"]]
    held = {"name": name, "model": figures.quality, "found": found, "details": details}
    warnings = [warning for warning in model_warnings(checkpoint) if not is_personal(warning)]
    # One script in place of the modules, which a file can't import from itself.
    script = re.sub(r"(?m)^(import .*|export )", "", "".join(map(asset, _MODULES)))
    style = asset("page.css")
    return Template(asset("report.html")).substitute(
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
        style=style,
        script=script,
        figures=json.dumps(held | {"warnings": warnings}).replace("<", "\\u003c"),
    )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
