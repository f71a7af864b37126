"""What the learner needs of any source of Batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions

Stage = Callable[[Iterator[Batch]], Iterator[Batch]]


class Stream(ABC):
    live = False  # it goes on until stopped
    replayable = False  # its records are in files, and can be read again in another order

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Runs in a thread of its own, ahead of the learner, so each batch carries its position."""

    def fraction(self) -> float | None:
        """How much has been read, where there is an end."""
        return None

    def health(self, positions: Positions) -> dict[str, Any]:
        """For each live source by name, as far as it knows: `lag` in records from these positions, `answered_at` in
        seconds since 1970, and a `note` on why it is waiting."""
        return {}

    def verify(self) -> None:  # noqa: B027
        """Called before each save. Refuses if the positions no longer mean what they did."""

    def saved(self, positions: Positions) -> None:  # noqa: B027
        """Called after each save. A crash may skip it."""


class Chain(Stream):
    """One stream after another."""

    def __init__(self, streams: list[Stream]) -> None:
        self._streams, self._current = streams, streams[0]
        self.live = streams[-1].live
        self.replayable = all(stream.replayable for stream in streams)

    def batches(self) -> Iterator[Batch]:
        for stream in self._streams:
            self._current = stream
            yield from stream.batches()

    def fraction(self) -> float | None:
        return self._current.fraction()

    def health(self, positions: Positions) -> dict[str, Any]:
        return self._current.health(positions)

    def verify(self) -> None:
        for stream in self._streams:
            stream.verify()

    def saved(self, positions: Positions) -> None:
        for stream in self._streams:
            stream.saved(positions)


class Staged(Chain):
    """A stream whose batches pass through one more stage."""

    def __init__(self, stream: Stream, stage: Stage) -> None:
        super().__init__([stream])
        self._stage = stage

    def batches(self) -> Iterator[Batch]:
        return self._stage(super().batches())
