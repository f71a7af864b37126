"""Moving a checkpoint's place in a topic, on request."""

import re
import time

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.cluster import EARLIEST, LATEST, Cluster, TopicMetadata, parse_start
from stream_logreg.sources.kafka.errors import patiently
from stream_logreg.sources.kafka.position import NO_EPOCH, PartitionPosition, TopicPosition, TopicSeek
from stream_logreg.sources.source import Seek

_OFFSET = re.compile(r"(\d+)[=:](\d+|earliest|latest)", re.ASCII)


def seek_topic(cluster: Cluster, position: TopicPosition, to: str) -> Seek:
    metadata, firsts, targets = patiently(lambda: _resolve(cluster, to))
    change = metadata.change_since(position)
    lines = [f"The topic {cluster.address.topic} {change}. Its old offsets are dropped."] if change else []
    if change or not position.partitions:
        old = {number: PartitionPosition(offset) for number, offset in firsts.items()}
        old[0] = PartitionPosition(firsts[0], NO_EPOCH, position.tombstones)  # The count is over the checkpoint's life.
    else:
        old = {number: PartitionPosition(0) for number in firsts} | position.partitions
    moves = {number: (old[number].offset, target) for number, target in sorted(targets.items())}
    lines += [_describe(number, *move) for number, move in moves.items()]
    new = {number: PartitionPosition(target, NO_EPOCH, old[number].tombstones) for number, target in targets.items()}
    skipped = position.skipped + sum(max(0, target - source) for source, target in moves.values())
    seeks = (*position.seeks, TopicSeek(time.time(), bool(change), moves))
    moved = TopicPosition(metadata.cluster_id, metadata.topic_id, old | new, skipped, seeks, position.starts)
    return Seek({cluster.address.key: moved}, "\n".join(lines))


def _resolve(cluster: Cluster, to: str) -> tuple[TopicMetadata, dict[int, int], dict[int, int]]:
    """The metadata, each partition's first offset, and the offsets that `to` names."""
    named = [_OFFSET.fullmatch(part.strip()) for part in to.split(",")]
    start = None if all(named) else parse_start(to)
    metadata = cluster.metadata()
    firsts = cluster.offsets(metadata, EARLIEST)
    if start is not None:
        return metadata, firsts, cluster.offsets(metadata, start)
    ends = cluster.offsets(metadata, LATEST)
    targets = {}
    for match in filter(None, named):
        number, place = int(match[1]), match[2]
        if number not in firsts:
            raise Refusal(f"{cluster.address.topic} has no partition {number}. Name one from 0 to {max(firsts)}.")
        first, end = firsts[number], ends[number]
        targets[number] = int(place) if place.isdigit() else first if place == "earliest" else end
        if not first <= targets[number] <= end:
            raise Refusal(f"Partition {number} has no offset {place}. Give one from {first} to {end}.")
    return metadata, firsts, targets


def _describe(number: int, source: int, target: int) -> str:
    if source == target:
        return f"Partition {number} goes on from offset {target}."
    low, high = sorted((source, target))
    fate = "are skipped" if target > source else "will be read again, and learned again"
    return f"Partition {number} moves to offset {target}: offsets {low} to {high - 1} ({high - low:,}) {fate}."
