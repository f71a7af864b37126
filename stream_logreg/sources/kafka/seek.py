"""Moving a checkpoint's place in a topic, on request."""

import re
import time
from pathlib import Path

from stream_logreg.errors import Refusal
from stream_logreg.records.chunk import Positions
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.cluster import EARLIEST, LATEST, Cluster, Layout, patiently
from stream_logreg.sources.kafka.moments import parse_moment
from stream_logreg.sources.kafka.position import NO_EPOCH, Cursor, cursors, moved, new_entry, tombstones
from stream_logreg.sources.kafka.security import read_security

_OFFSET = re.compile(r"(\d+)[=:](\d+|earliest|latest)", re.ASCII)


def seek(url: str, positions: Positions, to: str, config: str | Path | None = None) -> tuple[Positions, str]:
    """The topic's new entry under its key, and what the move skips or reads again."""
    address = parse_address(url)
    with Cluster(address, read_security(config)) as cluster:
        layout, firsts, targets = patiently(lambda: _resolve(cluster, to))
    entry = positions.get(address.key) or new_entry(None, None)
    change = layout.change_since(entry)
    lines = [f"The topic {address.topic} {change}. Its old offsets are dropped."] if change else []
    if change or not entry["partitions"]:
        old = {number: Cursor(offset) for number, offset in firsts.items()}
        old[0] = old[0]._replace(tombstones=tombstones(entry))  # The count is over the checkpoint's life.
    else:
        old = {number: Cursor(0) for number in firsts} | cursors(entry)
    moves = {number: (old[number].offset, target) for number, target in sorted(targets.items())}
    lines += [_describe(number, *move) for number, move in moves.items()]
    record = {"at": time.time(), "replaced": bool(change), "moves": {str(n): list(move) for n, move in moves.items()}}
    entry = entry | {
        "cluster_id": layout.cluster_id,
        "topic_id": layout.topic_id,
        "skipped": entry["skipped"] + sum(max(0, target - source) for source, target in moves.values()),
        "seeks": [*entry["seeks"], record],
        "partitions": {},
    }
    new = {number: Cursor(target, NO_EPOCH, old[number].tombstones) for number, target in targets.items()}
    return {address.key: moved(entry, old | new)}, "\n".join(lines)


def _resolve(cluster: Cluster, to: str) -> tuple[Layout, dict[int, int], dict[int, int]]:
    """The layout, each partition's first offset, and the offsets that `to` names."""
    named = [_OFFSET.fullmatch(part.strip()) for part in to.split(",")]
    moment = None if all(named) else parse_moment(to)
    layout = cluster.layout()
    firsts = cluster.offsets(layout, EARLIEST)
    if moment is not None:
        return layout, firsts, cluster.offsets(layout, moment)
    ends = cluster.offsets(layout, LATEST)
    targets = {}
    for match in filter(None, named):
        number, place = int(match[1]), match[2]
        if number not in firsts:
            raise Refusal(f"{cluster.address.topic} has no partition {number}. Name one from 0 to {max(firsts)}.")
        first, end = firsts[number], ends[number]
        targets[number] = int(place) if place.isdigit() else first if place == "earliest" else end
        if not first <= targets[number] <= end:
            raise Refusal(f"Partition {number} has no offset {place}. Give one from {first} to {end}.")
    return layout, firsts, targets


def _describe(number: int, source: int, target: int) -> str:
    if source == target:
        return f"Partition {number} goes on from offset {target}."
    low, high = sorted((source, target))
    fate = "are skipped" if target > source else "will be read again, and learned again"
    return f"Partition {number} moves to offset {target}: offsets {low} to {high - 1} ({high - low:,}) {fate}."
