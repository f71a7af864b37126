"""Digests of a file's first so many bytes, by which it is known."""

from typing import Self

import xxhash

from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.position import DigestKind, FilePosition

BLOCK_BYTES = 1 << 20
_END_BYTES = 1 << 18
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 16


class Digest:
    """The sum of each block's hash, so that it can be taken up again from its value and its last block alone."""

    def __init__(self, kind: DigestKind = "blocks") -> None:
        self._block_bytes = 1 << 62 if kind == "whole" else BLOCK_BYTES
        self._length = self._summed = self._sum = 0  # the blocks before `_summed` are in the sum
        self._last = xxhash.xxh3_128()

    @classmethod
    def resumed(cls, content: Content, value: str, known_length: int, offset: int) -> Self:
        """At `offset` in content whose first `known_length` bytes are trusted to have this digest."""
        digest = cls()
        digest._length = digest._summed = known_length - known_length % digest._block_bytes
        digest._last = xxhash.xxh3_128(seed=digest._summed // digest._block_bytes)
        content.seek(digest._summed)
        last = memoryview(bytearray(known_length - digest._summed))
        content.read_into(last)
        whole = digest.copy()
        whole.update(last)
        digest._sum, digest._length = int(value, 16) - int(whole.hexdigest(), 16), min(offset, digest._summed)
        digest.update(last[: offset - digest._length])
        return digest

    @classmethod
    def of_sum(cls, *values: str) -> Self:
        """Only for its value. What a stretch adds to a digest is what `resumed` from "0" comes to by its end."""
        digest = cls()
        digest._sum = sum(int(value, 16) for value in values) - digest._last.intdigest()
        return digest

    def update(self, data: bytes | memoryview) -> None:
        passed = min(max(self._summed - self._length, 0), len(data))
        rest, self._length = memoryview(data)[passed:], self._length + passed
        while len(rest):
            room = self._summed + self._block_bytes - self._length
            self._last.update(rest[:room])
            self._length += min(room, len(rest))
            if room <= len(rest):
                self._sum, self._summed = self._sum + self._last.intdigest(), self._length
                self._last = xxhash.xxh3_128(seed=self._summed // self._block_bytes)
            rest = rest[room:]

    def hexdigest(self) -> str:
        return f"{(self._sum + self._last.intdigest()) % (1 << 128):032x}"

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | {"_last": self._last.copy()}
        return other


def digests_at(content: Content, lengths: set[int], kind: DigestKind) -> dict[int, Digest]:
    """The digest of the first so many bytes, for each of these lengths that the content reaches."""
    if kind == "ends":
        return {length: digest for length in lengths if (digest := _of_ends(content, length))}
    content.seek(0)
    block = memoryview(bytearray(min(max(lengths), 1 << 20)))
    digest, done, digests = Digest(kind), 0, {}
    for length in sorted(lengths):
        while done < length and (count := content.read_into(block[: length - done])):
            digest.update(block[:count])
            done += count
        if done == length:
            digests[length] = digest.copy()
    return digests


def middle_digest(content: Content, length: int) -> str:
    """Of all that is between a binary file's ends or, past 16 MB, of even samples. An object has its ETag instead."""
    stop = length - _END_BYTES
    starts = range(_END_BYTES, stop, max((stop - _END_BYTES) // _SAMPLES, _SAMPLE_BYTES))
    spans = [(start, min(start + _SAMPLE_BYTES, stop)) for start in starts]
    return digest.hexdigest() if spans and not content.etag and (digest := _of_spans(content, spans)) else ""


def is_edited(content: Content, place: FilePosition) -> bool:
    """Of a binary file whose ends are as they were."""
    if content.etag:
        has_middle = content.size == place.known_length > 2 * _END_BYTES
        return has_middle and content.path == place.path and content.etag != place.etag
    is_untouched = (content.path, content.written_at) == (place.path, place.written_at)
    return bool(place.middle) and not is_untouched and middle_digest(content, place.known_length) != place.middle


def _of_ends(content: Content, length: int) -> Digest | None:
    """For a binary file, of which only some columns may be read. Parquet's end describes all that is before it."""
    return _of_spans(content, [(0, min(_END_BYTES, length)), (max(_END_BYTES, length - _END_BYTES), length)])


def _of_spans(content: Content, spans: list[tuple[int, int]]) -> Digest | None:
    digest = Digest()
    for start, stop in spans:
        if start < stop:
            content.seek(start)
            if content.read_into(part := memoryview(bytearray(stop - start))) < len(part):
                return None
            digest.update(part)
    return digest
