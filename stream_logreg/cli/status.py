from typing import Any

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.terminal import print_json, printable

EXAMPLE = "status churn.ckpt"

_MOST_SOURCES = 10


def command(file: o.CheckpointFile, as_json: o.AsJson = False) -> None:
    """Say how much a checkpoint has learned, from where, and how good it is now."""
    from stream_logreg.checkpoint.file import read_checkpoint
    from stream_logreg.jobs.status import status_of

    status = status_of(read_checkpoint(file), file)
    if as_json:
        return print_json(status)
    for heading, text in _lines(status):
        print(f"{heading:9}{printable(text)}")
    return None


def _lines(status: dict[str, Any]) -> list[tuple[str, str]]:
    places = [_place(key, entry) for key, entry in status["positions"].items()]
    earlier = [f"{len(places) - _MOST_SOURCES:,} earlier files"] if len(places) > _MOST_SOURCES else []
    return [
        ("saved", figures.ago(status["saved_at"])),
        ("learned", f"{status['learned']:,} records, {status['features']:,} features"),
        ("rejected", figures.rejects(status)),
        ("overall", figures.overall(status)),
        ("recent", f"{figures.lately(status)}, over {status['recent']['records']:,} records"),
        *(("source", place) for place in earlier + places[-_MOST_SOURCES:]),
        *(("live", f"{line} (as of {figures.ago(status['sources_at'])})") for line in figures.source_lines(status)),
        *(("seek", f"{figures.ago(seek['at'])}: {seek['what']}") for seek in status["seeks"][-3:]),
    ]


def _place(key: str, entry: dict[str, Any]) -> str:
    if "partitions" in entry:
        return f"{key} at offsets " + ",".join(f"{n}={place['offset']}" for n, place in entry["partitions"].items())
    passes = f", pass {entry['pass_number'] + 1}" if entry["pass_number"] else ""
    return f"{entry['name']} to {'line' if entry['line'] else 'row'} {entry['line'] or entry['offset']:,}{passes}"
