"""Reading a period's partitions in turns, so that all of them end together."""

import heapq
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain

from stream_logreg.formats.format import Chunk
from stream_logreg.records.turns import Turn
from stream_logreg.sources.files.open_file import bare_chunk

# Is given a queue and its share of memory. Gives each file's chunks, whose ranks run from 0 to 1 through the file.
type Read[Named] = Callable[[list[Named], float], Generator[tuple[Named, Chunk]]]


def in_turns[Named](
    queues: list[list[Named]], size_of: Callable[[Named], int], read: Read[Named]
) -> Iterator[tuple[Named, Chunk]]:
    """The queue that is least far along is read next. Ranks depend only on the files, so a resumed run has the same."""
    with ExitStack() as stack:
        readers = [stack.enter_context(closing(read(queue, 1 / len(queues)))) for queue in queues]
        if len(queues) <= 1:
            yield from chain(*readers)
            return
        spans = [_spans(queue, size_of) for queue in queues]
        reached = [(-math.inf, number) for number in range(len(queues))]
        while reached:
            rank, number = heapq.heappop(reached)
            while (found := next(readers[number], None)) and not found[1].turn:
                yield found  # it has no records
            if found:
                (start, length), chunk = spans[number][found[0]], found[1]
                assert chunk.turn
                chunk.turn = Turn(start + length * chunk.turn.ranks, number, reached[0][0] if reached else math.inf)
                heapq.heappush(reached, (chunk.turn.ranks[-1] if len(chunk.turn.ranks) else rank, number))
                yield found
    yield queues[-1][-1], bare_chunk("", {})  # it has no turn, which ends the period


def _spans[Named](queue: list[Named], size_of: Callable[[Named], int]) -> dict[Named, tuple[float, float]]:
    """Where each file's ranks start, and how far they run."""
    sizes = {file: max(size_of(file), 1) for file in queue}
    total, before, spans = sum(sizes.values()), 0, {}
    for file, size in sizes.items():
        spans[file], before = (before / total, size / total), before + size
    return spans
