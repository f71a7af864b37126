"""Records of files that are read in turns, and are to be learned in one order: by how far each is through its queue."""

import math
from collections import defaultdict, deque
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from stream_logreg.native.arrays import Floats


class Turn(NamedTuple):
    ranks: Floats  # of each record, rising from 0 to 1 through its queue
    queue: int = 0
    others: float = -math.inf  # every other queue has been read up to this rank

    def part(self, first: int, stop: int) -> "Turn":
        return Turn(self.ranks[first:stop], self.queue, self.others)


class _Ranked(Protocol):
    turn: Any

    def __len__(self) -> int: ...
    def part(self, first: int, stop: int) -> Any: ...


Part = TypeVar("Part", bound=_Ranked)


class Turns(Generic[Part]):
    """Holds chunks or batches until none that is to come can go before them."""

    def __init__(self) -> None:
        self._queues: dict[int, deque[Part]] = defaultdict(deque)
        self.bound = -math.inf  # every record below this rank has come

    def add(self, part: Part) -> None:
        self._queues[part.turn.queue].append(part)
        if len(part):
            self.bound = max(self.bound, min(part.turn.others, part.turn.ranks[-1]))

    def rank_after(self, count: int) -> float:
        """The bound that so many of the records are below, or infinity if there are no more than that."""
        ranks = np.concatenate([[], *(part.turn.ranks for parts in self._queues.values() for part in parts)])
        return math.inf if len(ranks) <= count else np.nextafter(np.partition(ranks, count - 1)[count - 1], math.inf)

    def take(self, bound: float) -> list[Part]:
        """All below this rank, queue by queue."""
        taken = []
        for _, parts in sorted(self._queues.items()):
            while parts and (not len(parts[0]) or parts[0].turn.ranks[-1] < bound):
                taken.append(parts.popleft())
            if parts and (count := int(parts[0].turn.ranks.searchsorted(bound))):
                taken.append(parts[0].part(0, count))
                parts[0] = parts[0].part(count, len(parts[0]))
        return taken
