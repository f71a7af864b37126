"""What every source provides."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from stream_logreg.errors import Refusal
from stream_logreg.records.positions import Moves
from stream_logreg.sources.files.skipped import SkippedFiles

if TYPE_CHECKING:  # `status` needs Health, and no compiler
    from stream_logreg.formats.format import Chunk, Partition


class Health(msgspec.Struct, frozen=True):
    """What a live source last heard."""

    lag: int | None = None  # records still to read, at most
    answered_at: float | None = None  # seconds since 1970
    note: str | None = None  # why it is waiting
    tombstones: int = 0
    is_away: bool = False  # it has not answered for a while, so the lag is out of date


def pooled_health(parts: list[Health]) -> Health:
    lags = [part.lag for part in parts if part.lag is not None]
    answered_at = min((part.answered_at for part in parts if part.answered_at), default=None)
    note = next(filter(None, (part.note for part in parts)), None)
    is_away, tombstones = any(part.is_away for part in parts), sum(part.tombstones for part in parts)
    return Health(sum(lags) if lags else None, answered_at, note, tombstones, is_away)


class Offsets(NamedTuple):
    """Where a source with partitions is, and where each partition ended when the source last answered."""

    reached: dict[int, int]
    ends: dict[int, int]


class Seek(NamedTuple):
    moves: Moves
    what: str  # is skipped or will be read again, in words


class Needs:
    """What a source's reader has a use for, so that the rest can be left unread. By default, everything."""

    def columns(self, names: list[str], are_nested: list[bool]) -> list[bool]:
        return [True] * len(names)

    def partition(self, partition: Partition) -> bool:
        return True

    def stretch_records(self) -> int:
        """If it would rather be told where records are than be given them: about how many at a time."""
        return 0


ALL_OF_IT = Needs()


class Source(ABC):
    """It is made from the positions to go on from, and nothing else carries over from an earlier run."""

    name: str
    live = False  # it goes on until stopped
    replayable = False  # its records can be read again, in another order
    has_envelopes = False  # each record has a key, a partition, an offset and a time
    skipped: SkippedFiles | None = None

    @abstractmethod
    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        """To be called once. It runs ahead of the learner, so each chunk carries its position.

        A live source gives an empty chunk about twice a second while nothing comes.
        """

    def seek(self, to: str) -> list[Seek]:
        """The positions from which `read` would start at a place that the user has named."""
        raise Refusal(f"{self.name} has no position to move.")

    def knows(self) -> bool:
        """Whether it has been read before, by the positions that it was made from."""
        return False

    def fraction(self) -> float | None:
        """How much has been read, where there is an end."""
        return None

    def fraction_after(self, records: int) -> float | None:
        """The same without the read-ahead, given how many of this run's records have been dealt with."""
        return self.fraction()

    def health(self, positions: Moves) -> Health | None:
        return None

    def offsets(self, positions: Moves) -> Offsets:
        return Offsets({}, {})

    def close(self) -> None:  # noqa: B027
        """Called from another thread when the run is over, to end any wait in decoding."""

    def verify(self) -> None:  # noqa: B027
        """Called before each save. Refuses if the positions no longer mean what they did."""

    def saved(self, positions: Moves) -> None:  # noqa: B027
        """Called after each save. A crash may skip it."""
