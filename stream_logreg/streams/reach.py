"""How to reach the sources in one run. None of it is remembered."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reach:
    checkpoint: Path | None = None
    follow: bool = False
    start: str | None = None
    until_end: bool = False
    group: str | None = None
    kafka_config: Path | None = None
    labels: str | None = None  # the source of late labels


def is_topic(source: str) -> bool:
    return source.startswith("kafka:")
