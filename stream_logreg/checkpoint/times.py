"""Naming a checkpoint in the history by its time."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import HistoryItem
from stream_logreg.durations import parse_duration, parse_time
from stream_logreg.errors import Refusal

_ROUNDING = 1e-6


def show_time(when: float) -> str:
    """Rounded up, so that it names the checkpoint that was saved then."""
    rounded = datetime.fromtimestamp(math.ceil(when * 1000) / 1000, UTC)
    return rounded.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def model_name(checkpoint: Checkpoint) -> str:
    """What an answer says that it came from. `weights --at` and `rollback --to` take it."""
    return show_time(checkpoint.saved_at or 0)


def parse_past_time(text: str, option: str) -> float:
    """A date and time, in UTC unless it has a zone; a length of time ago; or seconds since 1970."""
    with suppress(Refusal):
        return time.time() - parse_duration(text.removesuffix("ago"), option)
    with suppress(ValueError):
        if 1e9 <= float(text) < math.inf:
            return float(text)
    with suppress(ValueError):
        return parse_time(text)
    raise Refusal(f"{option} takes a time such as 2026-03-01T12:00Z, or an age such as 2h, not {text!r}.")


def item_at(items: list[HistoryItem], when: float) -> HistoryItem:
    """The last one saved by then."""
    if earlier := [item for item in items if item.saved_at <= when + _ROUNDING]:
        return max(earlier, key=lambda item: item.saved_at)
    oldest = min(item.saved_at for item in items)
    raise Refusal(f"The history goes back to {show_time(oldest)} only. `stream-logreg status` lists it.")
