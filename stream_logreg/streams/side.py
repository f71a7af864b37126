"""The events or the late labels: files and then a topic, each through the gate."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.sources.content import STDIN
from stream_logreg.sources.paths import data_files
from stream_logreg.streams import shuffle
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileStream
from stream_logreg.streams.follow import FollowStream
from stream_logreg.streams.gate import gated
from stream_logreg.streams.reach import Reach, is_topic
from stream_logreg.streams.stream import Chain, Stage, Staged, Stream


class Side(NamedTuple):
    name: str
    stream: Stream
    topic_key: str = ""
    topic_health: Callable[[], dict[str, Any]] = dict


def open_side(
    sources: list[str], decoder: Decoder, positions: Positions, reach: Reach, has_learned: bool, check: Stage = iter
) -> Side:
    """`check` may reject more records before the gate counts them."""
    settings = decoder.settings
    files = list(takewhile(lambda source: not is_topic(source), sources))
    topics = sources[len(files) :]
    passes = settings.passes + settings.full_batch
    if not sources or len(topics) > 1:
        raise Refusal("Name files, one topic, or files and then one topic.")
    if (topics or reach.follow) and settings.full_batch:
        raise Refusal("--full-batch needs files that end, so it can't learn a topic or --follow.")
    if reach.follow and (topics or STDIN in files or passes > 1 or settings.shuffle):
        raise Refusal("--follow reads files once and in order: not stdin or a topic, and with --passes 1 --no-shuffle.")
    if positions.get(shuffle.KEY) and not (settings.shuffle and files):
        raise shuffle.unfinished_shuffle()

    def gate(batches: Iterator[Batch]) -> Iterator[Batch]:
        return gated(check(batches), decoder.schema, has_learned)

    streams: list[Stream] = []
    if reach.follow:
        data_files(files, reach.checkpoint, allow_none=True)
        streams.append(Staged(FollowStream(files, decoder, positions, reach.checkpoint), gate))
    elif files:
        streams.append(Staged(FileStream(data_files(files, reach.checkpoint), decoder, positions, passes), gate))
    if files and settings.shuffle:
        folder = reach.checkpoint.resolve().parent if reach.checkpoint else None
        streams[0] = Staged(streams[0], lambda batches: shuffle.shuffled(batches, dict(positions), folder))
    if not topics:
        return Side(sources[-1], Chain(streams))
    from stream_logreg.streams.topic import TopicStream  # kafka-python is slow to import

    stream = TopicStream(topics[0], decoder, positions, reach, after_files=bool(files))
    return Side(topics[0], Chain([*streams, Staged(stream, gate)]), stream.topic.key, stream.topic.health)
