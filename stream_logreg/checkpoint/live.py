"""A small file beside the checkpoint that says how its learner is doing. Nothing is recovered from it."""

import json
import time
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from stream_logreg.checkpoint.paths import LIVE, beside, storage_of
from stream_logreg.sources.source import Health
from stream_logreg.stores.objects import Location


class LiveReport(msgspec.Struct, frozen=True):
    """Times are in seconds since 1970."""

    model_id: str = ""
    written_at: float | None = None
    ending: Literal["finished", "stopped"] | None = None  # None while the learner runs
    why: str = ""  # it stopped
    sources: dict[str, Health] = {}
    summary: dict[str, Any] | None = None  # as the checkpoint's, with what is not saved yet
    read_at: float | None = None  # when the last record came
    recent_records: int = 0  # that were read, and those of them that were rejected, by cause
    recent_rejects: dict[str, int] = {}


def write_live(path: Location, report: LiveReport) -> None:
    if report.ending:  # closing a source cuts its last request short, which is no fault of the broker's
        sources = {name: each if each.is_away else replace(each, note=None) for name, each in report.sources.items()}
        report = replace(report, sources=sources)
    content = json.dumps(msgspec.to_builtins(replace(report, written_at=time.time()))).encode()
    with suppress(OSError):  # a full disk is for the next save to report
        storage_of(path).write_report(beside(path, LIVE), content)


def read_live(path: Location, model_id: str) -> LiveReport:
    """An empty one unless a learner of this model has reported."""
    try:
        report = msgspec.convert(json.loads(storage_of(path).read_report(beside(path, LIVE))), LiveReport)
    except OSError, ValueError:
        return LiveReport()
    return report if report.model_id == model_id else LiveReport()
