"""A small file beside the checkpoint with what changes between saves, such as lag. Nothing is recovered from it."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from stream_logreg.checkpoint.beside import beside

_SUFFIX = "live.json"


def write_live(path: Path, state: dict[str, Any]) -> None:
    temporary = beside(path, _SUFFIX + ".tmp")
    with suppress(OSError):  # a full disk is for the next save to report
        temporary.write_text(json.dumps(state | {"written_at": time.time()}))
        temporary.replace(beside(path, _SUFFIX))


def read_live(path: Path) -> dict[str, Any]:
    try:
        return json.loads(beside(path, _SUFFIX).read_text())
    except (OSError, ValueError):
        return {}
