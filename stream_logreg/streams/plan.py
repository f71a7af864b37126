"""From the sources that a user names to one Stream."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.sources.content import STDIN
from stream_logreg.sources.paths import list_files
from stream_logreg.streams import shuffle
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileStream
from stream_logreg.streams.follow import FollowStream
from stream_logreg.streams.gate import gated
from stream_logreg.streams.reach import Reach, is_topic
from stream_logreg.streams.stream import Chain, Stream


def stream_to_learn(sources: list[str], checkpoint: Checkpoint, decoder: Decoder, reach: Reach) -> Stream:
    """Files first, then a topic, from where the checkpoint left each."""
    settings, positions = checkpoint.settings, checkpoint.positions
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
        return gated(batches, decoder.schema, checkpoint.model.learned > 0)

    streams: list[Stream] = []
    if reach.follow:
        data_files(files, reach, allow_none=True)
        streams.append(Staged(FollowStream(files, decoder, positions, reach.checkpoint), gate))
    elif files:
        streams.append(Staged(FileStream(data_files(files, reach), decoder, positions, passes), gate))
    if files and settings.shuffle:
        folder = reach.checkpoint.resolve().parent if reach.checkpoint else None
        streams[0] = Staged(streams[0], lambda batches: shuffle.shuffled(batches, dict(positions), folder))
    for url in topics:
        from stream_logreg.streams.topic import TopicStream  # kafka-python is slow to import

        streams.append(Staged(TopicStream(url, decoder, positions, reach, after_files=bool(files)), gate))
    return Chain(streams)


class Staged(Chain):
    """A stream whose batches pass through one more stage."""

    def __init__(self, stream: Stream, stage: Callable[[Iterator[Batch]], Iterator[Batch]]) -> None:
        super().__init__([stream])
        self._stage = stage

    def batches(self) -> Iterator[Batch]:
        return self._stage(super().batches())


def data_files(sources: list[str], reach: Reach, allow_none: bool = False) -> list[str]:
    paths = [path for source in sources for path in list_files(source, reach.checkpoint)]
    if not paths and not allow_none:
        raise Refusal(f"There are no data files in {sources[0]}.")
    return paths
