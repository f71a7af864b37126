"""A cluster run's sources, which the driver reads alone at times."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.rounds import Rounds
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import no_such_field
from stream_logreg.features.reader import LEARNING
from stream_logreg.jobs.learn import checked_decoder
from stream_logreg.pipeline.plan import is_split_by_label, stream_to_learn
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Moves
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import is_topic
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.source import Health


class ClusterStream(Stream):
    """The sources as monitors see them, whoever is reading."""

    def __init__(self, names: list[str], checkpoint: Checkpoint, run: RunOptions, remembered: list[str]) -> None:
        self._names, self._checkpoint, self.run = names, checkpoint, run
        self._remembered = remembered
        self._open(run, 0)
        if is_split_by_label(self.sources[0]):
            raise Refusal("Files that are partitioned by their label must be shuffled. Leave out --workers and --ray.")

    def reopen(self, records: int = 0) -> None:
        """Go on from the checkpoint, to read about so many records in this process."""
        self.close()
        # Once a topic has a position --from has done its work, and the user needs no word that it does not apply.
        has_begun = any(parse_address(name).key in self._checkpoint.positions for name in filter(is_topic, self._names))
        self._open(replace(self.run, start=None) if has_begun else self.run, records)

    def _open(self, run: RunOptions, records: int) -> None:
        self.decoder = checked_decoder(self._checkpoint, LEARNING, self._remembered)
        stream = stream_to_learn(self._names, self._checkpoint, self.decoder, run)
        super().__init__(stream.sources, _first(records, stream.batches))
        self.rounds: Rounds | None = None

    def note_options_met(self, unmet: Collection[str]) -> None:
        """Given those that some reader has not met. The others need no more checks."""
        self._remembered = [*self._remembered, *set(self._checkpoint.settings.named_fields()).difference(unmet)]

    def check_options_met(self) -> None:
        settings = self._checkpoint.settings
        if unmet := [name for name in settings.named_fields() if name not in (*self._remembered, settings.label)]:
            raise Refusal(no_such_field(unmet[0], self._checkpoint.description.kinds(), self.name, None))

    def fraction(self, records: int) -> float | None:
        return self.rounds.fraction if self.rounds else super().fraction(records)

    def health(self, positions: Moves) -> dict[str, Health]:
        return self.rounds.health if self.rounds else super().health(positions)


def _first(records: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Reading further ahead would settle the fields of files that have not been checked yet."""
    for batch in batches:
        yield batch
        records -= len(batch)
        while records <= 0:  # until the learner has stopped
            yield Batch.empty()
