from typing import Any

import click

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.terminal import figure, print_json, table_lines
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location

_MOST_SOURCES = 10


@click.command(epilog="Example: stream-logreg status churn.ckpt")
@o.checkpoint_file
@o.as_json
def command(file: Location, as_json: bool) -> None:
    """Say how much a checkpoint has learned, from where, and how good it is now."""
    from stream_logreg.checkpoint.file import read_checkpoint
    from stream_logreg.jobs.status import status_of

    checkpoint = read_checkpoint(file)
    status = status_of(checkpoint, file)
    if as_json:
        return print_json(status)
    places = [position.describe(key) for key, position in checkpoint.positions.items()]
    for heading, text in _lines(status, list(filter(None, places))):
        print(f"{heading:9}{printable(text)}")
    if len(status["history"]) > 1:
        print("", *_history_table(status), sep="\n")
    return None


def _lines(status: dict[str, Any], places: list[str]) -> list[tuple[str, str]]:
    earlier = [f"{len(places) - _MOST_SOURCES:,} earlier files"] if len(places) > _MOST_SOURCES else []
    unsaved = (status["live"] or status)["learned"] - status["learned"]
    detail = f", and the learner is {status['learner']}" if status["alarms"] else f": {status['why']}"
    return [
        *_alarm_lines(status),
        ("state", status["state"] + detail.replace("\n", " ")),
        *(("warning", warning) for warning in status["warnings"]),
        ("predicts", f"whether {status['predicts']}"),
        ("saved", figures.ago(status["saved_at"])),
        ("learned", f"{figures.records(status['learned'])}, {status['features']:,} features"),
        ("rejected", figures.rejects(status)),
        *([("skipped", figures.skipped_files(status))] if status["skipped_files"] else []),
        *([("filtered", figures.records(status["filtered"]))] if status["filtered"] else []),
        *([("passed", f"{figures.records(status['zero_weight'])} of weight 0")] if status["zero_weight"] else []),
        *([("repeats", f"{figures.records(status['repeats'])} repeated a key or word")] if status["repeats"] else []),
        *([("join", figures.counts(status["join"]))] if status.get("join") else []),
        *([("unsaved", f"{unsaved:,} more records")] if unsaved else []),
        ("overall", figures.overall(status)),
        ("recent", f"{figures.lately(status)}, over {figures.records(status['recent']['records'])}"),
        *(("source", place) for place in earlier + places[-_MOST_SOURCES:]),
        *(("live", f"{line} (as of {figures.ago(status['sources_at'])})") for line in figures.source_lines(status)),
        *(("seek", f"{figures.ago(seek['at'])}: {seek['what']}") for seek in status["seeks"][-3:]),
        *(("rollback", f"{figures.ago(each['at'])}: {each['what']}") for each in status["rollbacks"][-3:]),
        *(("drift", f"{figures.ago(note['at'])}: {note['message']}") for note in status["drift"][-3:]),
        *(("guard", f"no longer watches {subject}") for subject in status["unwatched"]),
    ]


def _alarm_lines(status: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("ALARM", f"{figures.ago(alarm['since'])}: {alarm['message']}") for alarm in status["alarms"]]
    if lines:
        held = "keep to the pinned checkpoint" if status["pinned"] else "wait: nothing is from before the fault"
        lines.append(("pinned", f"predictions {held}"))
    return lines + [("to do", f"{each['when']}: {each['then']}  {each['command']}") for each in status["advice"]]


def _history_table(status: dict[str, Any]) -> list[str]:
    from stream_logreg.checkpoint.times import show_time

    rows, healthy = [], next((item["rank"] for item in status["history"] if item["saved_at"] == status["pinned"]), 0)
    for item in status["history"]:
        marks = {
            "current": item["saved_at"] == status["saved_at"],
            "pinned": item["saved_at"] == status["pinned"],
            "under alarm": item["under_alarm"],
            "suspect": item["rank"] > healthy and status["alarms"] and not item["under_alarm"],
            "rolled back": item["undone"],
        }
        losses = (figure(item[name]) for name in ("log_loss", "recent_log_loss", "recent_base_log_loss"))
        when = show_time(item["saved_at"]), figures.ago(item["saved_at"])
        rows.append([*when, f"{item['learned']:,}", *losses, ", ".join(filter(marks.get, marks))])
    return table_lines(["history", "", "records", "log loss", "recent", "base rate", ""], rows, left=(0, 6))
