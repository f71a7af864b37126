"""Which stages a run's batches go through."""

import logging
from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.pipeline.gate import gated
from stream_logreg.pipeline.interleave import interleaved
from stream_logreg.pipeline.label_gate import while_labelled
from stream_logreg.pipeline.shuffle import shuffled, unfinished_shuffle
from stream_logreg.pipeline.stream import Stream, decoded
from stream_logreg.records.positions import position_of
from stream_logreg.settings import RunOptions, option
from stream_logreg.sources.choice import open_to_learn
from stream_logreg.sources.files.position import SHUFFLE, ShufflePosition
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.source import Source

log = logging.getLogger("stream_logreg")


def stream_to_learn(names: list[str], checkpoint: Checkpoint, decoder: Decoder, run: RunOptions) -> Stream:
    """The named sources from where the checkpoint left each, joined with their late labels if there are any."""
    if run.labels is None:
        sources = open_to_learn(names, checkpoint.settings, run, checkpoint.positions, mixes=True)
        return staged(sources, checkpoint, decoder, run)
    from stream_logreg.pipeline.join.setup import joined_stream  # its many kernels are slow to import

    return joined_stream(names, run.labels, checkpoint, decoder, run)


def staged(sources: list[Source], checkpoint: Checkpoint, decoder: Decoder, run: RunOptions) -> Stream:
    """Sources whose records have their own labels."""
    settings, positions = checkpoint.settings, checkpoint.positions
    if JOIN in positions:
        raise Refusal(
            "This checkpoint joins events with late labels. Name them again with --labels SOURCE, "
            "or start a new checkpoint."
        )
    if given := [name for name in ("join_on", "wait", "time", "labels_where") if getattr(settings, name)]:
        raise Refusal(f"{option(given[0])} is for late labels, and needs --labels SOURCE.")
    if is_split := is_split_by_label(sources[0]):
        log.info("The files are partitioned by their label, so they are learned in a shuffled order.")
    shuffles = settings.shuffle or is_split
    parts = [
        gated(interleaved(decoded(source, decoder), decoder), decoder, checkpoint.model.learned > 0)
        for source in sources
    ]
    parts = [while_labelled(part, settings, checkpoint.label_gaps, shuffles) for part in parts]
    unfinished = position_of(ShufflePosition, positions, SHUFFLE)
    if shuffles and not sources[0].has_envelopes:
        folder = run.checkpoint.resolve().parent if isinstance(run.checkpoint, Path) else None
        parts[0] = shuffled(parts[0], unfinished, folder)
    elif unfinished:
        raise unfinished_shuffle()
    return Stream(sources, (batch for part in parts for batch in part))


def is_split_by_label(source: Source) -> bool:
    return isinstance(source, FileSource) and source.is_split_by_label
