"""`--shuffle`: each pass over the files in a fixed random order, through a temporary file if they are large.

A record's priority depends only on the pass and its place among those to be learned, and records come in order of
priority. So the position within a pass is just how many have come.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import dropwhile, groupby
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np
import xxhash

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers
from stream_logreg.native.threads import in_background
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.positions import Moves, Positions, move, positions_of
from stream_logreg.records.serial import Template, in_order, serialised
from stream_logreg.sources.files.position import SHUFFLE, FilePosition, ShufflePosition

MEMORY_BYTES = 128 << 20
_BUCKETS, _BYTES_AT_ONCE = 256, 3 << 20


def shuffled(batches: Iterator[Batch], unfinished: ShufflePosition | None, folder: Path | None) -> Iterator[Batch]:
    for pass_number, of_pass in groupby(in_background(_with_passes(batches)), lambda batch: batch.pass_number):
        with closing(_Store(folder)) as store:
            sorter = _Sorter(store, pass_number, bool(unfinished and unfinished.ranks_every_line))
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


class _Store:
    """Bytes that are added at the end. The first stay in memory, and the rest go to a temporary file."""

    def __init__(self, folder: Path | None) -> None:
        self.size, self._folder = 0, folder
        self._memory = np.empty(MEMORY_BYTES, np.uint8)  # which costs nothing until it is used
        self._file: IO[bytes] | None = None

    def add(self, data: Bytes) -> None:
        room = self._memory[self.size : self.size + len(data)]
        room[:] = data[: len(room)]
        if len(room) < len(data):
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._file.write(data[len(room) :].data)
        self.size += len(data)

    def read(self, spans: Integers) -> Bytes:
        """End to end, and with padding."""
        data, at = np.empty((spans[:, 1] - spans[:, 0]).sum() + PADDING, np.uint8), 0
        for start, stop in spans.tolist():
            held, end = self._memory[start:stop], at + stop - start
            data[at : at + len(held)] = held
            if self._file and at + len(held) < end:
                self._file.seek(start + len(held) - len(self._memory))
                self._file.readinto(data[at + len(held) : end].data)  # type: ignore[attr-defined]
            at = end
        return data

    def close(self) -> None:
        if self._file:
            self._file.close()


class _Part(NamedTuple):
    """One batch's records in the store."""

    edges: Integers  # of its buckets
    like: Batch  # without its arrays
    template: Template


class _Sorter:
    def __init__(self, store: _Store, pass_number: int, ranks_every_line: bool) -> None:
        self.count, self._ranks_every_line = 0, ranks_every_line
        self._store, self._random = store, np.random.default_rng(pass_number)
        self._ranked, self._rejects = list[_Part](), list[_Part]()

    def add(self, batch: Batch) -> None:
        self.count += len(batch)
        if self._ranks_every_line:
            ranked, others = np.flatnonzero(batch.records["cause"] <= ACCEPTED), batch.rejected()
            priorities = self._random.random(len(batch))[ranked]
        else:
            ranked, others = batch.accepted(), batch.unlearned()
            priorities = self._random.random(len(ranked))
        if len(others):
            self._rejects.append(self._write(batch, others, np.zeros(len(others)), 1, Template.of(batch, others[0])))
        if len(ranked):
            template = self._ranked[0].template if self._ranked else Template.of(batch, ranked[0])
            self._ranked.append(self._write(batch, ranked, priorities, _BUCKETS, template))

    def in_order(self) -> Iterator[Batch]:
        """The rejects, in their own order so that they keep their files' names, and then the rest."""
        for part in self._rejects:
            yield from in_order(self._store.read(part.edges[None]), part.like, part.template)
        if self._ranked:
            edges = np.array([part.edges for part in self._ranked])
            step = max(_BUCKETS * _BYTES_AT_ONCE // int((edges[:, -1] - edges[:, 0]).sum()), 1)
            spans = (edges[:, [first, min(first + step, _BUCKETS)]] for first in range(0, _BUCKETS, step))
            for serial in (self._store.read(each) for each in spans if np.diff(each).any()):
                yield from in_order(serial, self._ranked[0].like, self._ranked[0].template)

    def _write(self, batch: Batch, rows: Integers, priorities: Floats, buckets: int, template: Template) -> _Part:
        serial, edges = serialised(batch, rows, priorities, buckets, template)
        like = replace(Batch.empty(), fields=batch.fields, origin=batch.origin, pass_number=batch.pass_number)
        part = _Part(edges + self._store.size, like, template)
        self._store.add(serial)
        return part
