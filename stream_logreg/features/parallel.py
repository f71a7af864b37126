"""Decoding chunks on several cores, with the same outcome as decoding them in turn.

All that a Decoder remembers is in its description. So while that stays the same, any copy of it will do. A chunk that
changes the description, or comes after a change, is decoded again by the one Decoder that counts.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.formats.format import Chunk, Scanned
from stream_logreg.native.threads import cores, in_background
from stream_logreg.records.batch import Batch

_MOST_THREADS = 8  # which are more than the learner can keep up with
_MOST_ENTRIES = 1 << 21  # of one chunk, since a copy's batches are all held at once
_LONGEST_WAIT = 64  # chunks


class _Decoded(NamedTuple):
    description: Description
    parts: list[tuple[Scanned, Batch]]
    unclear_dates: int


class ParallelDecoder:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._threads = decoder, min(cores(), _MOST_THREADS)
        self._pool, self._own = ThreadPoolExecutor(self._threads, "decode"), threading.local()
        self._description: Description | None = None  # for the copies, once it seems to have settled
        self._calm, self._wait = 0, 1  # chunks without a new field: so far, and before copies are tried

    def decode(self, chunks: Iterator[Chunk]) -> Iterator[Batch]:
        """The chunks are read in a thread of their own."""
        for chunk, future in in_background(self._begun(chunks), ahead=self._threads):
            copied = future.result() if future else None
            if copied and self._decoder.is_steady and copied.description == self._decoder.description():
                yield from self._decoder.adopt(copied.parts, copied.unclear_dates)
                continue
            if future and self._description:
                self._description, self._calm, self._wait = None, 0, min(2 * self._wait, _LONGEST_WAIT)
            fields = len(self._decoder.fields)
            yield from self._decoder.decode(chunk)
            self._calm = self._calm + 1 if len(self._decoder.fields) == fields else 0
            is_settled = self._calm >= self._wait and self._decoder.is_steady
            self._description = self._decoder.description() if is_settled else None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _begun(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Chunk, Future[_Decoded | None] | None]]:
        opened = set[str]()  # a file's first chunk is for the checks
        for chunk in chunks:
            description = self._description if chunk.origin in opened and len(chunk) else None
            opened.update([chunk.origin] * bool(len(chunk)))
            yield chunk, self._pool.submit(self._by_copy, chunk, description) if description else None

    def _by_copy(self, chunk: Chunk, description: Description) -> _Decoded | None:
        if chunk.format.may_wait(chunk):
            return None
        copy: Decoder | None = getattr(self._own, "copy", None)
        if not copy or copy.description() != description:
            copy = self._own.copy = self._decoder.copy(description)
        parts, entries = [], 0
        for scanned in copy.scan(chunk):
            for batch in copy.finish(scanned):
                parts.append((scanned, batch))
                if (entries := entries + len(batch.entries)) > _MOST_ENTRIES:
                    return None
        return _Decoded(description, parts, copy.take_unclear_dates()) if copy.description() == description else None
