"""Checking the join's options, and opening its two sides."""

from dataclasses import replace
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import ConditionCheck, OptionCheck
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.reader import Purpose
from stream_logreg.pipeline.gate import gated
from stream_logreg.pipeline.join.label_field import LabelField
from stream_logreg.pipeline.join.stream import JoinStream
from stream_logreg.pipeline.label_gate import while_labelled
from stream_logreg.pipeline.shuffle import unfinished_shuffle
from stream_logreg.pipeline.stream import Stream, decoded
from stream_logreg.records.positions import position_of
from stream_logreg.settings import RunOptions, Settings, option
from stream_logreg.sources.choice import SAME_TOPIC, is_topic, open_to_learn
from stream_logreg.sources.files.content import STDIN
from stream_logreg.sources.files.position import LABEL_FILE, SHUFFLE
from stream_logreg.sources.kafka.address import each_topic, parse_address
from stream_logreg.sources.source import Source

_SHARED = ("label", "positive", "negative", "format", "no_header", "encoding", "decimal", "positive_when")


def joined_stream(
    names: list[str], labels: str, checkpoint: Checkpoint, decoder: Decoder, run: RunOptions
) -> JoinStream:
    settings, positions = checkpoint.settings, checkpoint.positions
    _check_options(names, labels, settings)
    if SHUFFLE in positions:
        raise unfinished_shuffle()
    label_decoder, field = _label_decoder(checkpoint, next(c for c in decoder.checks if isinstance(c, OptionCheck)))

    def stream(sources: list[Source], decoder: Decoder) -> Stream:
        parts = [gated(decoded(source, decoder), decoder, checkpoint.model.learned > 0) for source in sources]
        if decoder is label_decoder:
            parts = [while_labelled(part, decoder.settings, checkpoint.label_gaps, shuffles=False) for part in parts]
        if not settings.time and not all(source.has_envelopes for source in sources):
            raise Refusal("A file has no timestamps of its own. Name the field that holds the time with --time FIELD.")
        return Stream(sources, (batch for part in parts for batch in part))

    decoder.checks.append(_AtTheEnd(label_decoder))
    follows_events = run.follow and not all(map(is_topic, names))
    events = stream(open_to_learn(names, settings, replace(run, follow=follows_events), positions), decoder)
    # Events that never end need labels that never end, so a label file is followed beside a live topic.
    label_run = replace(run, follow=(run.follow or events.live) and not is_topic(labels))
    prefix = SAME_TOPIC if is_topic(labels) and _is_among(labels, names) else LABEL_FILE
    label_run = replace(label_run, group=None) if prefix == SAME_TOPIC else label_run
    late = stream(open_to_learn([labels], settings, label_run, positions, prefix), label_decoder)
    return JoinStream(events, late, decoder, field, positions)


class _AtTheEnd(Check):
    """The labels' checks end with the events'."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    def ended(self) -> None:
        self._decoder.end()


def _check_options(sources: list[str], labels: str, settings: Settings) -> None:
    if not settings.join_on or not settings.wait:
        raise Refusal("--labels needs --join-on FIELD and --wait TIME, as in --join-on id --wait 10m.")
    clashes = {"shuffle": settings.shuffle, "passes": settings.passes > 1, "full_batch": settings.full_batch}
    if given := [name for name, clash in clashes.items() if clash]:
        raise Refusal(f"{option(given[0])} can't be used with --labels, which learns each event once, in time order.")
    if STDIN in (*sources, labels):
        raise Refusal("--labels joins files or topics, and can't wait on stdin. Write it to a file, and --follow that.")
    if _is_among(labels, sources) and not (settings.where or settings.labels_where):
        raise Refusal(f"{labels} has both the events and the labels. Tell them apart with --where and --labels-where.")


def _is_among(name: str, names: list[str]) -> bool:
    """A checkpoint knows a topic by its name alone."""
    keys = [
        {parse_address(url).key for url in each_topic(each)} if is_topic(each) else {each} for each in (name, *names)
    ]
    return any(keys[0] & each for each in keys[1:])


def _label_decoder(checkpoint: Checkpoint, of_events: OptionCheck) -> tuple[Decoder, LabelField]:
    """It reads the id, the time and the label, and no features."""
    settings, join = checkpoint.settings, position_of(JoinPosition, checkpoint.positions, JOIN)
    own: dict[str, Any] = dict(zip(("join_on", "time"), settings.join_fields(of_labels=True), strict=True))
    own |= {"only": [own["join_on"]], "where": settings.labels_where}
    shared = Settings(**{name: getattr(settings, name) for name in _SHARED}, **own)
    description = Description(spelling=checkpoint.description.spelling, negative=join.first_negative if join else None)
    # A click needs no label field. One that is named for the join must be there, unlike one left from a backfill.
    is_for_join = settings.label not in of_events.earlier or bool(join and join.needs_label)
    is_needed = is_for_join and settings.label != Settings.label
    decoder = Decoder(shared, description, Purpose(label="needed" if is_needed else "optional", joined=True))
    field = LabelField(decoder, settings.ignore, is_needed, of_events.excused)
    decoder.scanner.wants = field.wants
    decoder.checks = [OptionCheck(decoder, shared.named_fields()), ConditionCheck(decoder), field]
    return decoder, field
