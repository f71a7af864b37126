"""Move a source's position in a checkpoint, and record that it was moved."""

import time

import msgspec

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.notes import SeekNote
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.records.positions import move, position_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import SAME_TOPIC, is_topic, open_source
from stream_logreg.sources.files.position import FILE, LABEL_FILE, SHUFFLE
from stream_logreg.sources.source import Source
from stream_logreg.stores.objects import Location

_MOST_KEPT = 100


def seek(path: Location, name: str, to: str, run: RunOptions) -> list[str]:
    """Returns what was skipped or will be read again, in words."""
    with CheckpointWriter(path) as writer:
        checkpoint, said = read_checkpoint(path), dict[str, None]()
        for prefix, source in _roles(name, checkpoint, run).items():
            for each in source.seek(to):
                move(checkpoint.positions, each.moves)
                said[each.what] = None
            if not source.has_envelopes:
                _forget_what_files_led_to(checkpoint, prefix)
        checkpoint.seeks = [*checkpoint.seeks, *(SeekNote(time.time(), what) for what in said)][-_MOST_KEPT:]
        writer.save(checkpoint)
    return list(said)


def _roles(name: str, checkpoint: Checkpoint, run: RunOptions) -> dict[str, Source]:
    """In a join, a source may hold events or labels, or both. A file that is new to the checkpoint is moved as both."""
    of_labels = SAME_TOPIC if is_topic(name) else LABEL_FILE
    is_both = not is_topic(name) or any(key.startswith(SAME_TOPIC + "kafka:") for key in checkpoint.positions)
    prefixes = [FILE, of_labels] if checkpoint.settings.join_on and is_both else [FILE]
    sources = {prefix: open_source(name, checkpoint.settings, run, checkpoint.positions, prefix) for prefix in prefixes}
    return {prefix: source for prefix, source in sources.items() if len(sources) == 1 or source.knows()} or sources


def _forget_what_files_led_to(checkpoint: Checkpoint, prefix: str) -> None:
    checkpoint.positions.pop(SHUFFLE, None)
    join = position_of(JoinPosition, checkpoint.positions, JOIN)
    if join and prefix == LABEL_FILE:  # or else the events whose labels were skipped would become negatives
        checkpoint.positions[JOIN] = msgspec.structs.replace(join, label_clocks=None)
