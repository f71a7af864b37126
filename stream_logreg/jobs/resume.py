"""Going on from a saved checkpoint, with the options of a new run."""

import logging
from copy import copy
from typing import Any, NamedTuple

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed
from stream_logreg.features.reader import LEARNING, FieldReader, changed_kind
from stream_logreg.jobs.relabel import label_change
from stream_logreg.model.eviction import drop_fields
from stream_logreg.records.positions import position_of

log = logging.getLogger("stream_logreg")


class Resumed(NamedTuple):
    checkpoint: Checkpoint
    remembered: list[str]  # the fields that its options named before this run
    has_dropped_fields: bool


def resume(writer: CheckpointWriter | None, options: dict[str, Any]) -> Resumed:
    """The saved checkpoint with these options, or a new one."""
    if not (checkpoint := writer.read() if writer else None):
        return Resumed(Checkpoint.new(options), [], False)
    remembered = checkpoint.settings.named_fields()
    old = copy(checkpoint)
    checkpoint.take_options(options)
    checkpoint.label_change = label_change(old, checkpoint)
    _check_pins(checkpoint, set(checkpoint.settings.pinned) - set(old.settings.pinned))
    if checkpoint.settings.date_order:
        checkpoint.doubts = [doubt for doubt in checkpoint.doubts if doubt.kind != "date order"]
    description = checkpoint.description
    unused = FieldReader(checkpoint.settings, description, LEARNING).unused
    if unused and unused == description.in_use().keys():
        raise Refusal(
            "These options leave out every field that the model has. Correct them, or start a new checkpoint."
        )
    if unused:
        names = [description.fields[number - 1].name for number in sorted(unused)]
        log.info("The model no longer uses %s, whose weights are dropped.", listed(names))
        checkpoint.model, checkpoint.description = checkpoint.model.copy(), description.without(unused)
        drop_fields(checkpoint.model, unused)
        if join := position_of(JoinPosition, checkpoint.positions, JOIN):
            checkpoint.positions[JOIN] = join.renumbered(checkpoint.description.merged(checkpoint.description)[1])
    return Resumed(checkpoint, remembered, bool(unused))


def _check_pins(checkpoint: Checkpoint, names: set[str]) -> None:
    """A field that was read by its values' shapes may be pinned to what most of them were."""
    kinds = {name.casefold(): kind for name, kind in checkpoint.kinds().items()} if names else {}
    for pin in ("number", "category", "text", "date"):
        for name in names.intersection(getattr(checkpoint.settings, pin)):
            if kinds.get(name.casefold(), pin) not in (pin, "sparse"):
                raise changed_kind(name, kinds[name.casefold()], pin)
