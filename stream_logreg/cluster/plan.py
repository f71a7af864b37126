"""A cluster run's sources, which the driver reads alone at times."""

from collections.abc import Iterator
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.rounds import Rounds
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.plan import stream_to_learn
from stream_logreg.streams.reach import Reach, is_topic
from stream_logreg.streams.stream import Stream


class Plan(Stream):
    """The sources as monitors see them, whoever is reading."""

    def __init__(self, sources: list[str], checkpoint: Checkpoint, reach: Reach) -> None:
        self._sources, self._checkpoint, self.reach = sources, checkpoint, reach
        self.reopen()
        self.live, self.replayable = self._stream.live, self._stream.replayable
        self.files = [source for source in sources if not is_topic(source)]
        self.topic = next(filter(is_topic, sources), None)

    def reopen(self, records: int = 0) -> None:
        """Go on from the checkpoint, to read about so many records in this process."""
        self._records = records
        self.decoder = Decoder(self._checkpoint)
        self._stream = stream_to_learn(self._sources, self._checkpoint, self.decoder, self.reach)
        self.rounds: Rounds | None = None

    def batches(self) -> Iterator[Batch]:
        """Reading further ahead would settle the fields of files that have not been checked yet."""
        left = self._records
        for batch in self._stream.batches():
            yield batch
            left -= len(batch)
            while left <= 0:  # until the learner has stopped
                yield Batch.empty()

    def fraction(self) -> float | None:
        return self.rounds.fraction if self.rounds else self._stream.fraction()

    def health(self, positions: Positions) -> dict[str, Any]:
        return self.rounds.health if self.rounds else self._stream.health(positions)

    def verify(self) -> None:
        self._stream.verify()

    def saved(self, positions: Positions) -> None:
        self._stream.saved(positions)
