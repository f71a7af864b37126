"""Checking the join's options, and opening its two sides."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.settings import Settings, option
from stream_logreg.sources.content import STDIN
from stream_logreg.sources.ledger import PREFIX
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.join.stamps import checked
from stream_logreg.streams.join.stream import JoinStream
from stream_logreg.streams.reach import Reach, is_topic
from stream_logreg.streams.side import open_side
from stream_logreg.streams.stream import Staged

_LABEL_FILE = "labels:"
_SHARED = ("label", "positive", "negative", "format", "no_header", "encoding", "decimal", "join_on", "time")


def joined_stream(
    sources: list[str], labels: str, checkpoint: Checkpoint, decoder: Decoder, reach: Reach
) -> JoinStream:
    settings, positions, has_learned = checkpoint.settings, checkpoint.positions, checkpoint.model.learned > 0
    _check_options(sources, labels, settings)
    # Events that never end need labels that never end, so a label file is followed beside a live topic.
    endless = reach.follow or (is_topic(sources[-1]) and not reach.until_end)
    event_reach = replace(reach, follow=reach.follow and not all(map(is_topic, sources)))
    label_reach = replace(reach, follow=endless and not is_topic(labels))
    check, label_decoder = partial(checked, time_field=settings.time), _label_decoder(settings)
    events = open_side(sources, decoder, positions, event_reach, has_learned, check)
    late = open_side([labels], label_decoder, _label_positions(positions), label_reach, has_learned, check)
    late = late._replace(stream=Staged(late.stream, _as_label_files))
    return JoinStream(events, late, decoder, label_decoder, positions)


def _check_options(sources: list[str], labels: str, settings: Settings) -> None:
    if not settings.join_on or not settings.wait:
        raise Refusal("--labels needs --join-on FIELD and --wait TIME, as in --join-on id --wait 10m.")
    clashes = {"shuffle": settings.shuffle, "passes": settings.passes > 1, "full_batch": settings.full_batch}
    if given := [name for name, clash in clashes.items() if clash]:
        raise Refusal(f"{option(given[0])} can't be used with --labels, which learns each event once, in time order.")
    if STDIN in (*sources, labels):
        raise Refusal("--labels joins files or topics, and can't wait on stdin. Write it to a file, and --follow that.")
    if labels in sources:
        raise Refusal(f"{labels} is named for both the events and --labels. They must be different sources.")
    if not settings.time and not all(map(is_topic, (*sources, labels))):
        raise Refusal("A file has no timestamps of its own. Name the field that holds the time with --time FIELD.")


def _label_decoder(settings: Settings) -> Decoder:
    """It reads the id, the time and the label, and no features."""
    options: dict[str, Any] = {name: getattr(settings, name) for name in _SHARED} | {"only": [settings.join_on]}
    decoder = Decoder(Checkpoint.new(options), learning=False)
    # A click needs no label field. But one that the user has named must be there.
    decoder.labelled = settings.label != Settings.label
    return decoder


def _label_positions(positions: Positions) -> Positions:
    """As the label source sees them. Label files are numbered apart from event files."""
    return {key.removeprefix(_LABEL_FILE): place for key, place in positions.items() if not key.startswith(PREFIX)}


def _as_label_files(batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:

        def position(count: int, batch: Batch = batch) -> Positions:
            return {_LABEL_FILE * key.startswith(PREFIX) + key: at for key, at in batch.position(count).items()}

        yield replace(batch, position=position)
