"""`--shuffle`: each pass over the files in a fixed random order, through a temporary file if they are large.

A record's priority depends only on the pass and its place among those to be learned, and records come in order of
priority. So the position within a pass is just how many have come.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile, groupby
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import xxhash
from numpy.typing import DTypeLike

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.threads import in_background
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.packing import concatenate, pack
from stream_logreg.records.positions import Moves, Positions, move, positions_of
from stream_logreg.sources.files.position import SHUFFLE, FilePosition, ShufflePosition

MEMORY_BYTES = 64 << 20
_BUCKETS = 256

Ranked = tuple[Batch, Floats]  # records and their priorities


def shuffled(batches: Iterator[Batch], unfinished: ShufflePosition | None, folder: Path | None) -> Iterator[Batch]:
    for pass_number, of_pass in groupby(in_background(_with_passes(batches)), lambda batch: batch.pass_number):
        with tempfile.TemporaryFile(dir=folder) as file:
            sorter = _Sorter(file, pass_number, bool(unfinished and unfinished.ranks_every_line))
            ends: Positions = {}
            for batch in of_pass:
                moves = batch.position(len(batch))
                move(ends, {key: each for key, each in moves.items() if len(batch) or key in ends})
                if len(batch):
                    sorter.add(batch)
            contents = [pass_number, *(each.known for each in positions_of(FilePosition, ends).values())]
            identity = xxhash.xxh3_64_hexdigest(json.dumps(contents).encode())
            if unfinished and unfinished.files != identity:
                raise unfinished_shuffle()
            yield from _numbered(sorter.in_order(), sorter.count, unfinished or ShufflePosition(identity, 0), ends)
        unfinished = None


def _with_passes(batches: Iterator[Batch]) -> Iterator[Batch]:
    """A batch without records, which may say that an object is finished, belongs to the pass of the one before."""
    pass_number = 0
    for batch in dropwhile(lambda batch: not len(batch), batches):
        batch.pass_number = pass_number = batch.pass_number if len(batch) else pass_number
        yield batch


def unfinished_shuffle() -> Refusal:
    return Refusal(
        "The checkpoint is partway through a --shuffle, which needs the same files, unchanged, and the same options.\n"
        "Finish that first, or give the rest up with `stream-logreg seek CHECKPOINT FILE --to latest`."
    )


def _numbered(batches: Iterator[Batch], total: int, start: ShufflePosition, ends: Positions) -> Iterator[Batch]:
    done = 0
    for batch in batches:

        def position(count: int, before: int = done) -> Moves:
            if before + count == total or not ends:  # records in memory have no position
                return {**ends, SHUFFLE: None}
            return {SHUFFLE: msgspec.structs.replace(start, done=before + count)}

        if done + len(batch) > start.done:
            yield replace(batch, position=position).part(max(start.done - done, 0), len(batch))
        done += len(batch)


class _Sorter:
    def __init__(self, file: IO[bytes], pass_number: int, ranks_every_line: bool) -> None:
        self.count, self._ranks_every_line = 0, ranks_every_line
        self._file, self._random = file, np.random.default_rng(pass_number)
        self._in_memory: list[Ranked] = []
        self._bytes = 0
        self._rejects: list[tuple[int, Batch]] = []  # where each is in the file, and a batch without its arrays
        self._buckets: list[list[tuple[int, Batch]]] = [[] for _ in range(_BUCKETS)]

    def add(self, batch: Batch) -> None:
        self.count += len(batch)
        if self._ranks_every_line:
            ranked, others = np.flatnonzero(batch.records["cause"] <= ACCEPTED), batch.rejected()
            priorities = self._random.random(len(batch))[ranked]
        else:
            ranked, others = batch.accepted(), batch.unlearned()
            priorities = self._random.random(len(ranked))
        if len(others):
            self._rejects.append(self._write(pack(batch, others), priorities[:0]))
        packed = pack(batch, ranked)
        self._in_memory.append((packed, priorities))
        self._bytes += packed.records.nbytes + packed.entries.nbytes + packed.data.nbytes
        if self._bytes > MEMORY_BYTES:
            self._spill()

    def in_order(self) -> Iterator[Batch]:
        """The rejects, in their own order so that they keep their files' names, and then the rest."""
        yield from (self._read(*spilled)[0] for spilled in self._rejects)
        if any(self._buckets):
            self._spill()
        spilled = ([self._read(*part) for part in bucket] for bucket in self._buckets)
        for parts in filter(None, chain([self._in_memory], spilled)):
            batch, priorities = _merged(parts)
            yield pack(batch, np.argsort(priorities, kind="stable"))

    def _spill(self) -> None:
        if self._in_memory:
            batch, priorities = _merged(self._in_memory)
            bucket_of = (priorities * _BUCKETS).astype(np.int32)
            chosen = ((bucket, np.flatnonzero(bucket_of == bucket)) for bucket in np.unique(bucket_of))
            for bucket, part, rows in in_background((bucket, pack(batch, rows), rows) for bucket, rows in chosen):
                self._buckets[bucket].append(self._write(part, priorities[rows]))
        self._in_memory, self._bytes = [], 0

    def _write(self, batch: Batch, priorities: Floats) -> tuple[int, Batch]:
        offset = self._file.seek(0, 2)
        for array in (batch.records, batch.entries, batch.data, priorities):
            self._file.write(array.nbytes.to_bytes(8, "little"))
            self._file.write(array.view(np.uint8).data)
        return offset, replace(Batch.empty(), fields=batch.fields, origin=batch.origin, pass_number=batch.pass_number)

    def _read(self, offset: int, shell: Batch) -> Ranked:
        self._file.seek(offset)

        def read(dtype: DTypeLike) -> Table:
            return np.frombuffer(bytearray(self._file.read(int.from_bytes(self._file.read(8), "little"))), dtype)

        return replace(shell, records=read(RECORD), entries=read(ENTRY), data=read(np.uint8)), read(np.float64)


def _merged(parts: list[Ranked]) -> Ranked:
    return concatenate([batch for batch, _ in parts]), np.concatenate([priorities for _, priorities in parts])
