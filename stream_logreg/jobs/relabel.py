"""Telling a label that was renamed or respelled, for which the weights hold, from another outcome."""

from itertools import chain

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN
from stream_logreg.checkpoint.notes import LabelChange
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.formats.format import Scanned
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch


def label_change(old: Checkpoint, new: Checkpoint) -> LabelChange | None:
    """A join's labels are in another source, with names of its own."""
    if not old.model.learned or JOIN in old.positions or old.target().casefold() == new.target().casefold():
        return None
    before, after = ({name.casefold() for name in each.settings.label_fields} for each in (old, new))
    return LabelChange(old.target(), sorted(before) if before.isdisjoint(after) else [], old.model.learned)


class OldLabelCheck(Check):
    """A field that the input still has was not renamed."""

    def __init__(self, decoder: Decoder, change: LabelChange) -> None:
        self._decoder, self._change, self._is_due = decoder, change, True

    @property
    def needs_bindings(self) -> bool:
        return self._is_due

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        if not self._is_due or not len(batch.accepted()):
            return
        self._is_due = False
        names = chain(scanned.chunk.format.columns or (), *self._decoder.names_by_use(scanned).values())
        for name in names:
            if name and name.casefold() in self._change.fields:
                raise _other_outcome(self._change, f"{batch.origin} still has {name!r}, so it was not renamed")


class NewLabel(Monitor):
    """The new label is saved only with records that were learned by it."""

    def __init__(self, checkpoint: Checkpoint, change: LabelChange) -> None:
        self._checkpoint, self._change = checkpoint, change

    def allows_save(self) -> bool:
        return self._checkpoint.model.learned > self._change.learned

    def before_save(self) -> None:
        self._checkpoint.label_change = None

    def ended(self) -> None:
        if not self.allows_save():
            raise _other_outcome(self._change, "there are no new records to learn by the new label")
        self._checkpoint.label_change = None


def _other_outcome(change: LabelChange, why: str) -> Refusal:
    return Refusal(
        f"The checkpoint predicts whether {change.target}, and {why}.\n"
        "To predict something else, name a new checkpoint with -c. To go on with this one, leave the label options out."
    )
