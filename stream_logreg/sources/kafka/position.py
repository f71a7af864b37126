"""A topic's entry in a checkpoint, which is plain JSON:

{"cluster_id": ..., "topic_id": ..., "skipped": 0, "seeks": [],
 "partitions": {"0": {"offset": 120, "epoch": 3, "tombstones": 0}}}
"""

from copy import deepcopy
from typing import Any, NamedTuple

Entry = dict[str, Any]

NO_EPOCH = -1


class Cursor(NamedTuple):
    """A place in one partition."""

    offset: int  # the next to read
    epoch: int = NO_EPOCH  # the leader epoch of the batch before it, which shows up a truncated log
    tombstones: int = 0  # passed so far


def new_entry(cluster_id: str | None, topic_id: str | None) -> Entry:
    return {"cluster_id": cluster_id, "topic_id": topic_id, "skipped": 0, "seeks": [], "partitions": {}}


def cursors(entry: Entry) -> dict[int, Cursor]:
    return {int(number): Cursor(**fields) for number, fields in entry["partitions"].items()}


def moved(entry: Entry, to: dict[int, Cursor]) -> Entry:
    """A copy of `entry` in which those partitions have moved."""
    fresh = deepcopy(entry)
    fresh["partitions"].update({str(number): cursor._asdict() for number, cursor in to.items()})
    return fresh


def tombstones(entry: Entry) -> int:
    return sum(cursor.tombstones for cursor in cursors(entry).values())


def lag(entry: Entry, health: dict[str, Any]) -> int | None:
    """The offsets still to read, by `Topic.health()`, or None before the broker has answered.

    It is an upper bound on records: transaction markers and compacted records take offsets too.
    """
    if not health.get("ends"):
        return None
    places = cursors(entry)
    return sum(max(0, end - places.get(int(number), Cursor(0)).offset) for number, end in health["ends"].items())
