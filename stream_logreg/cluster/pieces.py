"""Files cut up for workers: into stretches that they read for themselves where they can, and else pieces to be sent."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, islice
from typing import Any

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Chunk, Format
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import new_buffer
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.positions import Moves, Position, no_position
from stream_logreg.sources.files.gathering import InOrder, InTurns, load_of
from stream_logreg.sources.files.partitions import MOST_QUEUES
from stream_logreg.sources.files.pointers import Pointer, Settle, Wait
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.files.stretches import Stretch

FORMATS_AT_ONCE = 2 * MOST_QUEUES


@dataclass
class Piece:
    format: Any  # a reference to it, which all the file's pieces share
    chunk: Chunk  # without its format, its position or any room after its data

    @property
    def records(self) -> int:
        return len(self.chunk)

    def whole(self, format: Format) -> Chunk:
        data = new_buffer(self.chunk.size)
        data[: self.chunk.size] = self.chunk.data
        return replace(self.chunk, data=data, format=format)


Parts = list[tuple[int, Stretch | Piece]]  # each with its queue. A queue's are read in order, and the queues are mixed


@dataclass
class Cut:
    """What one worker learns as a whole."""

    work: Any  # its Parts or, if any are pieces, a reference to them
    records: int  # about so many
    sent_bytes: int
    settle: Callable[[Any], tuple[Moves, int]]  # what its reader reached gives the moves, and the lines before it


class Cutter:
    def __init__(self, files: FileSource, needs: DecoderNeeds, put: Callable[[Any], Any], shared: bool) -> None:
        """`shared` says that workers are expected to be able to read stretches."""
        self.files, self._needs, self._shared = files, needs, shared
        self._put, self._put_format = put, lru_cache(maxsize=FORMATS_AT_ONCE)(put)
        self.most = 1

    def aim_for(self, records: int) -> None:
        """In a cut."""
        self.most, self._needs.stretch = records, records * self._shared

    def cuts(self) -> Generator[Cut | None]:
        """None says that no more can be cut until those so far are settled."""
        with closing(self.files.read(self._needs)) as all_chunks:
            for (waits, has_turns), chunks in groupby(all_chunks, lambda c: (isinstance(c, Wait), bool(c.turn))):
                if waits:  # the first came before the last cut was made, and may be out of date
                    yield from (None for _ in islice(chunks, 1, None))
                else:
                    yield from self._cuts_of(chunks, InTurns() if has_turns else InOrder())

    def _cuts_of(self, chunks: Iterator[Chunk], held: InOrder | InTurns) -> Iterator[Cut]:
        def cuts(is_last: bool) -> Iterator[Cut]:
            while parts := held.next_cut(self.most, is_last):
                yield self._cut(parts)

        try:
            for chunk in chunks:
                held.add(chunk)
                yield from cuts(is_last=False)
        except Refusal, OSError:  # the trouble is with what comes next
            yield from [self._cut(parts)] if (parts := held.before_a_gap()) else []
            raise
        yield from cuts(is_last=True)

    def _cut(self, parts: list[Chunk]) -> Cut:
        work: Parts = []
        steps: list[Settle | Moves] = []
        for part in parts:
            queue = part.turn.queue if part.turn else 0
            if isinstance(part, Pointer):
                stretch, settle = part.maker.deal(part)
                work.append((queue, stretch))
                steps.append(settle)
            else:  # without records, it still moves the position
                work += [(queue, self._piece(part))] if len(part) else []
                steps.append(part.position(len(part)))
        records, size = load_of(parts)
        return Cut(self._put(work) if any(map(len, parts)) else work, records, size, partial(_settle, steps, len(work)))

    def _piece(self, part: Chunk) -> Piece:
        """Some of a chunk's records, with only their own bytes."""
        start, end = int(part.starts[0]), int(part.ends[-1])
        is_slice = part.table and part.table.nbytes < 0.9 * part.table.get_total_buffer_size()
        table = part.table.take(np.arange(len(part))) if is_slice else part.table  # which leaves the other rows behind
        own = replace(part, data=part.data[start:end], size=end - start, table=table)
        own.starts, own.ends = part.starts - start, part.ends - start
        return Piece(self._put_format(part.format), replace(own, format=JsonLines(), position=no_position, turn=None))


def _settle(
    steps: list[Settle | Moves], part_count: int, reached: list[FilePosition | None] | None
) -> tuple[Moves, int]:
    """One number can't mend the lines of several parts, so their reader does that."""
    places, moves, lines = iter(reached or ()), dict[str, Position | None](), 0
    for step in steps:
        own, before = step(next(places)) if callable(step) else (step, 0)
        moves.update(own)
        lines += before
    return moves, lines if part_count == 1 else 0
