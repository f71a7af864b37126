"""What the workers' reports on a round say together, besides their changes to the model."""

import logging
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.messages import Report
from stream_logreg.errors import Refusal

log = logging.getLogger("stream_logreg")


def agreed(checkpoint: Checkpoint, reports: list[Report]) -> tuple[dict[str, str], str | None]:
    """The kind of each field, and the negative label. The first value decides each, which workers can't know."""
    kinds, negative = dict(checkpoint.kinds), checkpoint.first_negative
    for report in reports:
        for name, kind in report.kinds.items():
            kinds[name] = kinds.get(name) or kind
            if kind and kind != kinds[name]:
                raise Refusal(f"Workers disagree on the kind of the new field {name[:60]!r}.")
        negative = report.first_negative if negative is None else negative
        if report.first_negative not in (None, negative):
            raise Refusal("Workers disagree on the negative label.")
    return kinds, negative


def report_new_fields(before: dict[str, str], after: dict[str, str]) -> None:
    new = [name for name, kind in after.items() if name and kind and not before.get(name)]
    for name in new[:5]:
        log.warning("New field %r (%s). If it gives the label away, --ignore it.", name[:60], after[name])


def pooled_health(parts: list[dict[str, Any]]) -> dict[str, Any]:
    def known(name: str) -> list[Any]:
        return [part[name] for part in parts if part.get(name) is not None]

    return {
        "lag": sum(known("lag")) if known("lag") else None,
        "answered_at": min(known("answered_at"), default=None),
        "note": next(iter(known("note")), None),
    }
