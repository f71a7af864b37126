"""Records of files that are read in turns, and are to be learned in one order: by how far each is through its queue."""

import math
from collections import defaultdict, deque
from typing import Any, NamedTuple, Protocol

from stream_logreg.native.arrays import Floats


class Turn(NamedTuple):
    ranks: Floats  # of each record, rising from 0 to 1 through its queue
    queue: int = 0
    others: float = -math.inf  # every other queue has been read up to this rank

    def part(self, first: int, stop: int) -> Turn:
        return Turn(self.ranks[first:stop], self.queue, self.others)


class _Ranked(Protocol):
    turn: Any

    def __len__(self) -> int: ...
    def part(self, first: int, stop: int) -> Any: ...


class Turns[Part: _Ranked]:
    """Holds chunks or batches until none that is to come can go before them."""

    def __init__(self) -> None:
        self._queues: dict[int, deque[Part]] = defaultdict(deque)
        self.bound = -math.inf  # every record below this rank has come

    def add(self, part: Part) -> None:
        self._queues[part.turn.queue].append(part)
        if len(part.turn.ranks):
            self.bound = max(self.bound, min(part.turn.others, part.turn.ranks[-1]))

    def take(self, bound: float, splits: bool = True) -> list[Part]:
        """All below this rank, queue by queue. Unless it `splits`, only parts that are wholly below."""
        taken = []
        for _, parts in sorted(self._queues.items()):
            while parts and (not len(parts[0].turn.ranks) or parts[0].turn.ranks[-1] < bound):
                taken.append(parts.popleft())
            if splits and parts and parts[0].turn.ranks[0] < bound:
                first, rest = self._split(parts.popleft(), bound)
                taken.append(first)
                parts.extendleft([] if rest is None else [rest])
        return taken

    def _split(self, part: Part, bound: float) -> tuple[Part, Part | None]:
        count = int(part.turn.ranks.searchsorted(bound))
        return part.part(0, count), part.part(count, len(part))
