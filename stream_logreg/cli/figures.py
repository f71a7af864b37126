"""A model's figures in words, for progress and for `status`."""

import time
from typing import Any

from stream_logreg.cli.terminal import figure
from stream_logreg.durations import show_duration
from stream_logreg.sinks.text import printable


def records(count: int, verb_for_one: str = "", verb: str = "") -> str:
    return (f"1 record {verb_for_one}" if count == 1 else f"{count:,} records {verb}").rstrip()


def overall(summary: dict[str, Any]) -> str:
    return (
        f"log loss {figure(summary['log_loss'])} (base rate {figure(summary['base_log_loss'])}), "
        f"accuracy {figure(summary['accuracy'], '.1%')}, AUC {figure(summary['auc'])}"
    )


def lately(summary: dict[str, Any]) -> str:
    recent = summary["recent"]
    return (
        f"log loss {figure(recent['log_loss'])} (base rate {figure(recent['base_log_loss'])}), "
        f"predicted {figure(recent['predicted_rate'], '.2%')} positive, "
        f"observed {figure(recent['positive_rate'], '.2%')}"
    )


def rejects(summary: dict[str, Any]) -> str:
    return _by_cause(summary["rejects"], "")


def skipped_files(summary: dict[str, Any]) -> str:
    return _by_cause(summary["skipped_files"], " of the files")


def _by_cause(counts: dict[str, int], of: str) -> str:
    each = ", ".join(f"{count:,} {cause}" for cause, count in counts.items())
    return f"{sum(counts.values()):,}{of}" + (f" ({each})" if each else "")


def counts(by_name: dict[str, Any]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in by_name.items())


def ago(moment: float | None) -> str:
    return "not yet" if moment is None else f"{show_duration(time.time() - moment)} ago"


def source_lines(summary: dict[str, Any]) -> list[str]:
    lines = []
    for name, health in summary["sources"].items():
        facts = [
            f"lag {figure(None if health['is_away'] else health['lag'], ',')}",
            f"broker answered {ago(health['answered_at'])}",
        ]
        facts += [f"{health['tombstones']:,} tombstones"] if health.get("tombstones") else []
        lines.append(printable(f"{name}: {', '.join(filter(None, [*facts, health.get('note')]))}"))
    return lines
