"""Keeping a replay from saving a model that has seen one class after the other."""

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import LabelCounts
from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.records.counts import Counts


class LabelOrder(Monitor):
    """Counts how often the label changes, against how often it would in a random order."""

    def __init__(self, checkpoint: Checkpoint, replayable: bool, is_topic: bool) -> None:
        self._checkpoint, self._replayable = checkpoint, replayable
        self._can_shuffle = not (is_topic or checkpoint.settings.join_on)
        self._counts = checkpoint.label_counts or LabelCounts()
        self._origin, self._ended = "", False

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if len(batch) and not batch.pass_number:
            self.summed(batch.counts, batch.origin)

    def summed(self, counts: Counts, origin: str) -> None:
        if counts.accepted:
            old = self._counts
            self._counts = LabelCounts(
                negatives=old.negatives + counts.negatives,
                positives=old.positives + counts.positives,
                changes=old.changes + counts.changes + (old.last == 1 - counts.first),
                last=counts.last,
                files=old.files + (origin != self._origin),
            )
            self._origin = origin

    def allows_save(self) -> bool:
        """Files can be read again, so nothing is lost by waiting until their labels are seen to be mixed."""
        if self._ended or not self._replayable or self._checkpoint.settings.full_batch:
            return True
        return self._counts.changes > 1 and not self._is_sorted()

    def before_save(self) -> None:
        self._checkpoint.label_counts = self._counts if self._replayable and not self._ended else None

    def ended(self) -> None:
        if self._is_sorted() and not self._checkpoint.settings.full_batch:
            remedy = "Run again" if self._can_shuffle else "Save its labelled records as a file, and learn that"
            raise Refusal(
                f"{self._origin} is sorted by label, so the model would predict whichever class came last. "
                f"It was not saved.\n{remedy} with --shuffle."
            )
        self._ended = True

    def _is_sorted(self) -> bool:
        negatives, positives, changes = self._counts.negatives, self._counts.positives, self._counts.changes
        expected = 2 * negatives * positives / max(negatives + positives, 1)
        # Labels that come in runs change less than at random, but still far more than sorted ones.
        return changes > 0 and changes <= min(0.1 * expected, max(2 * self._counts.files, 0.002 * expected))
