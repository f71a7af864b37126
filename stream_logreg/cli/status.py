from typing import Any

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.terminal import figure, print_json, printable, table_lines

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
    if len(status["history"]) > 1:
        print("", *_history_table(status), sep="\n")
    return None


def _lines(status: dict[str, Any]) -> list[tuple[str, str]]:
    places = [_place(key, entry) for key, entry in status["positions"].items()]
    earlier = [f"{len(places) - _MOST_SOURCES:,} earlier files"] if len(places) > _MOST_SOURCES else []
    return [
        *_alarm_lines(status),
        ("saved", figures.ago(status["saved_at"])),
        ("learned", f"{status['learned']:,} records, {status['features']:,} features"),
        ("rejected", figures.rejects(status)),
        *([("repeats", f"{status['repeats']:,} records repeated a key or word")] if status.get("repeats") else []),
        *([("join", _counts(status["join"]))] if status.get("join") else []),
        ("overall", figures.overall(status)),
        ("recent", f"{figures.lately(status)}, over {status['recent']['records']:,} records"),
        *(("source", place) for place in earlier + places[-_MOST_SOURCES:]),
        *(("live", f"{line} (as of {figures.ago(status['sources_at'])})") for line in figures.source_lines(status)),
        *(("seek", f"{figures.ago(seek['at'])}: {seek['what']}") for seek in status["seeks"][-3:]),
        *(("rollback", f"{figures.ago(each['at'])}: {each['what']}") for each in status["rollbacks"][-3:]),
        *(("drift", f"{figures.ago(note['at'])}: {note['message']}") for note in status["drift"][-3:]),
        *(("guard", f"no longer watches {subject}") for subject in status["unwatched"]),
    ]


def _alarm_lines(status: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("ALARM", f"{figures.ago(alarm['since'])}: {alarm['message']}") for alarm in status["alarms"]]
    if status["pinned"]:
        return [*lines, ("pinned", "predictions keep to the pinned checkpoint until you run `accept` or `rollback`")]
    return [*lines, ("pinned", "nothing is from before the fault, so predictions wait for `accept`")] if lines else []


def _counts(counts: dict[str, Any]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if type(count) is int)


def _history_table(status: dict[str, Any]) -> list[str]:
    from stream_logreg.checkpoint.moments import show_moment

    rows = []
    for entry in status["history"]:
        marks = {
            "current": entry["saved_at"] == status["saved_at"],
            "pinned": entry["saved_at"] == status["pinned"],
            "under alarm": entry["under_alarm"],
            "suspect": entry["saved_at"] > (status["pinned"] or 0) and status["alarms"] and not entry["under_alarm"],
            "rolled back": entry["undone"],
        }
        losses = (figure(entry[name]) for name in ("log_loss", "recent_log_loss", "recent_base_log_loss"))
        when = show_moment(entry["saved_at"]), figures.ago(entry["saved_at"])
        rows.append([*when, f"{entry['learned']:,}", *losses, ", ".join(filter(marks.get, marks))])
    return table_lines(["history", "", "records", "log loss", "recent", "base rate", ""], rows, left=(0, 6))


def _place(key: str, entry: dict[str, Any]) -> str:
    if "partitions" in entry:
        return f"{key} at offsets " + ",".join(f"{n}={place['offset']}" for n, place in entry["partitions"].items())
    passes = f", pass {entry['pass_number'] + 1}" if entry["pass_number"] else ""
    return f"{entry['name']} to {'line' if entry['line'] else 'row'} {entry['line'] or entry['offset']:,}{passes}"
