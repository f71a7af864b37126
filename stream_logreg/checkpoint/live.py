"""A small file beside the checkpoint with what changes between saves, such as lag. Nothing is recovered from it."""

import json
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from stream_logreg.checkpoint.paths import LIVE, beside
from stream_logreg.sources.source import Health


class LiveReport(msgspec.Struct, frozen=True):
    sources: dict[str, Health] = {}
    learned: int | None = None
    written_at: float | None = None


def write_live(path: Path, sources: dict[str, Health], learned: int) -> None:
    temporary = beside(path, LIVE + ".tmp")
    with suppress(OSError):  # a full disk is for the next save to report
        temporary.write_text(json.dumps(msgspec.to_builtins(LiveReport(sources, learned, time.time()))))
        temporary.replace(beside(path, LIVE))


def read_live(path: Path) -> LiveReport:
    try:
        return msgspec.convert(json.loads(beside(path, LIVE).read_text()), LiveReport)
    except (OSError, ValueError):
        return LiveReport()
