"""What the learner tells those who watch it. Every call comes from the learner's own thread."""

from stream_logreg.native.arrays import Floats
from stream_logreg.records.batch import Batch
from stream_logreg.records.counts import Counts


class Monitor:
    def learned(self, batch: Batch, log_odds: Floats) -> None:
        """After each batch, and with an empty one a few times a second while nothing comes."""

    def summed(self, counts: Counts, origin: str) -> None:
        """In place of `learned`, for records of a first pass that a worker only counted. None is a reject."""

    def allows_save(self) -> bool:
        return True

    def before_save(self) -> None:
        """The time to put state into the checkpoint."""

    def after_save(self) -> None:
        """A crash may skip this."""

    def ended(self) -> None:
        """The input has run out. A Refusal here stops the last save."""
