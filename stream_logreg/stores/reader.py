"""One version of an object as a file, with the bytes that will be wanted next already on their way."""

import io
import threading
from concurrent.futures import Future
from typing import Any

from stream_logreg.errors import PassingRefusal, Refusal, describe
from stream_logreg.stores.objects import ObjectPath, Version
from stream_logreg.stores.requests import PATIENTLY, OtherVersion

_FIRST_BYTES, _BLOCK_BYTES, _BLOCKS_AHEAD = 1 << 20, 8 << 20, 4
_MOST_EXPECTED_BYTES, _MOST_EXPECTED_BLOCKS = 128 << 20, 32

Span = tuple[int, int]


class _Seekable(io.RawIOBase):
    version: Version
    _at = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self.version.size)[whence]
        return self._at

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class ObjectReader(_Seekable):
    """It asks for the object's start at once. `share` is its part of the usual memory, where many are open."""

    def __init__(self, version: Version, share: float = 1.0) -> None:
        self.version, self._path, self._share = version, ObjectPath.of(version.url, PATIENTLY), share
        self._block_bytes = max(int(_BLOCK_BYTES * share), _FIRST_BYTES // 2)
        self._reads_ahead = True
        self._first = 0, min(_FIRST_BYTES, self._block_bytes, version.size)
        self._blocks: dict[Span, Future[memoryview]] = {}
        self._keep([])

    def expect(self, spans: list[Span]) -> None:
        """Fetch these, in this order, and no longer whatever follows each read."""
        self._reads_ahead, blocks, size = False, list[Span](), 0
        for start, stop in spans:
            for at in range(start, stop, self._block_bytes):
                blocks.append((at, min(at + self._block_bytes, stop)))
        wanted = [
            block for block in blocks if (size := size + block[1] - block[0]) <= _MOST_EXPECTED_BYTES * self._share
        ]
        self._keep([block for block in wanted if block[1] > self._first[1]][:_MOST_EXPECTED_BLOCKS])

    def readinto(self, buffer: Any) -> int:
        buffer, done = memoryview(buffer).cast("B"), 0
        wanted = max(min(len(buffer), self.version.size - self._at), 0)
        while done < wanted:
            data = self._from_here(wanted - done)[: wanted - done]
            buffer[done : done + len(data)] = data
            done, self._at = done + len(data), self._at + len(data)
        return done

    def close(self) -> None:
        self._blocks = {}
        super().close()

    def _from_here(self, count: int) -> memoryview:
        at = self._at
        block = next((block for block in self._blocks if block[0] <= at < block[1]), None)
        if not self._reads_ahead and not block:
            return self._fetch((at, at + min(count, self._block_bytes)))
        if not block:
            block = at, min(at + self._first[1], self.version.size)
            self._keep([block])
        if self._reads_ahead and at + count > block[0] + self._first[1] // 2:  # so a glance fetches no more
            starts = range(block[1], self.version.size, self._block_bytes)[:_BLOCKS_AHEAD]
            self._keep([block, *((start, min(start + self._block_bytes, self.version.size)) for start in starts)])
        if self._blocks[block].exception():
            data, self._blocks[block] = self._fetch(block), Future()
            self._blocks[block].set_result(data)
        return self._blocks[block].result()[at - block[0] :]

    def _keep(self, blocks: list[Span]) -> None:
        wanted = [self._first, *blocks] if self.version.size else []
        self._blocks = {block: self._blocks.get(block) or self._begin(block) for block in wanted}

    def _begin(self, block: Span) -> Future[memoryview]:
        """One try, in a thread that does not hold up an exit."""
        future = Future[memoryview]()

        def fetch() -> None:
            try:
                future.set_result(self._path.with_patience(0).read_range(*block, self.version.etag))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=fetch, daemon=True).start()
        return future

    def _fetch(self, block: Span) -> memoryview:
        try:
            return self._path.read_range(*block, self.version.etag)
        except OtherVersion, FileNotFoundError:
            raise Changed(f"{self.version} was changed or deleted while it was being read. Run this again.") from None
        except OSError as error:  # or else a decompressor would take it for damage
            raise Refusal(f"{describe(error)}. Run this again once that is put right.") from error


class ObjectView(_Seekable):
    """The same bytes, with a place of its own. A buffer round the reader would go wrong if anything else moved that."""

    def __init__(self, reader: ObjectReader) -> None:
        self.version, self._reader = reader.version, reader

    def readinto(self, buffer: Any) -> int:
        was_at = self._reader.tell()
        try:
            self._reader.seek(self._at)
            self._at += (count := self._reader.readinto(buffer))
            return count
        finally:
            self._reader.seek(was_at)


class Changed(PassingRefusal):
    """An object is no longer the version that was listed."""
