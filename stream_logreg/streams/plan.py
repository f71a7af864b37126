"""From the sources that a user names to one Stream."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.sources.content import STDIN
from stream_logreg.sources.paths import list_files
from stream_logreg.streams import shuffle
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileStream
from stream_logreg.streams.follow import FollowStream
from stream_logreg.streams.gate import gated
from stream_logreg.streams.join import setup
from stream_logreg.streams.join.feed import Side
from stream_logreg.streams.join.stamps import checked
from stream_logreg.streams.join.stream import JoinStream
from stream_logreg.streams.reach import Reach, is_topic
from stream_logreg.streams.stream import Chain, Stream

Stage = Callable[[Iterator[Batch]], Iterator[Batch]]


def stream_to_learn(sources: list[str], checkpoint: Checkpoint, decoder: Decoder, reach: Reach) -> Stream:
    """The sources from where the checkpoint left each, joined with their late labels if there are any."""
    setup.check_options(sources, reach.labels, checkpoint)
    has_learned = checkpoint.model.learned > 0
    if reach.labels is None:
        return _side(sources, decoder, checkpoint.positions, reach, has_learned).stream

    settings, label_decoder = checkpoint.settings, setup.label_decoder(checkpoint.settings)
    # Events that never end need labels that never end, so a label file is followed beside a live topic.
    endless = reach.follow or (is_topic(sources[-1]) and not reach.until_end)
    event_reach = replace(reach, follow=reach.follow and not all(map(is_topic, sources)))
    label_reach = replace(reach, follow=endless and not is_topic(reach.labels))

    def stamp(batches: Iterator[Batch]) -> Iterator[Batch]:
        return checked(batches, settings.time)

    events = _side(sources, decoder, checkpoint.positions, event_reach, has_learned, stamp)
    labels = _side(
        [reach.labels], label_decoder, setup.label_positions(checkpoint.positions), label_reach, has_learned, stamp
    )
    labels = labels._replace(stream=Staged(labels.stream, setup.as_label_files))
    return JoinStream(events, labels, decoder, label_decoder, checkpoint.positions)


def _side(
    sources: list[str], decoder: Decoder, positions: Positions, reach: Reach, has_learned: bool, check: Stage = iter
) -> Side:
    """Files first, then a topic. `check` may reject more records before the gate counts them."""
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
        data_files(files, reach, allow_none=True)
        streams.append(Staged(FollowStream(files, decoder, positions, reach.checkpoint), gate))
    elif files:
        streams.append(Staged(FileStream(data_files(files, reach), decoder, positions, passes), gate))
    if files and settings.shuffle:
        folder = reach.checkpoint.resolve().parent if reach.checkpoint else None
        streams[0] = Staged(streams[0], lambda batches: shuffle.shuffled(batches, dict(positions), folder))
    if not topics:
        return Side(sources[-1], Chain(streams))
    from stream_logreg.streams.topic import TopicStream  # kafka-python is slow to import

    stream = TopicStream(topics[0], decoder, positions, reach, after_files=bool(files))
    return Side(topics[0], Chain([*streams, Staged(stream, gate)]), stream.topic.key, stream.topic.health)


class Staged(Chain):
    """A stream whose batches pass through one more stage."""

    def __init__(self, stream: Stream, stage: Stage) -> None:
        super().__init__([stream])
        self._stage = stage

    def batches(self) -> Iterator[Batch]:
        return self._stage(super().batches())


def data_files(sources: list[str], reach: Reach, allow_none: bool = False) -> list[str]:
    paths = [path for source in sources for path in list_files(source, reach.checkpoint)]
    if not paths and not allow_none:
        raise Refusal(f"There are no data files in {sources[0]}.")
    return paths
