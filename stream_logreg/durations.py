"""Lengths of time as people type and read them."""

import math
import re
from datetime import UTC, datetime
from typing import Any

from stream_logreg.errors import Refusal

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str, option: str) -> float:
    """In seconds."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|[smhd])\s*", text)
    if not match:
        raise Refusal(f"{option} takes a time with its unit, such as 500ms, 30s, 10m, 2h or 1d, not {text!r}.")
    return float(match[1]) * _SECONDS[match[2]]


def with_wait_in_seconds(options: dict[str, Any]) -> dict[str, Any]:
    wait = options.get("wait")
    return options | {"wait": parse_duration(wait, "--wait")} if isinstance(wait, str) else options


def show_duration(seconds: float) -> str:
    return f"{max(seconds, 0) / _SECONDS[_unit(seconds)]:.0f}{_unit(seconds)}"


def round_up(seconds: float) -> float:
    """To a length that is shown exactly."""
    return math.ceil(seconds / _SECONDS[_unit(seconds)]) * _SECONDS[_unit(seconds)]


def _unit(seconds: float) -> str:
    return next((unit for unit in "dhm" if seconds >= 2 * _SECONDS[unit]), "s")


def parse_time(text: str) -> float:
    """Seconds since 1970, from ISO 8601 that is in UTC unless it has a zone. Anything else is a ValueError."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
