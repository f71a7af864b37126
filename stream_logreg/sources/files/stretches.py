"""A part of a file that another process is to read for itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import xxhash

from stream_logreg.formats.format import Chunk
from stream_logreg.records.positions import Moves
from stream_logreg.sources.files.content import Content, File
from stream_logreg.sources.files.position import FilePosition


class NotShared(Exception):
    """The other process does not have this file, or can't tell where the stretch's records start."""


class Stretch(NamedTuple):
    file: File  # whatever the working folder
    size: int
    head: int  # a digest of its first bytes
    place: FilePosition  # its offset is where the stretch starts: a row, or else the first line to start from there on
    stop: int
    records: int  # about so many
    is_new: bool

    @classmethod
    def of(cls, content: Content, place: FilePosition, stop: int, records: int, is_new: bool) -> "Stretch":
        file = content.file if content.etag else content.path
        return cls(file, content.size, _head_digest(content, content.size), place, stop, records, is_new)

    def open(self, encoding: str) -> Content:
        try:
            content = Content(self.file, encoding)
        except OSError:
            raise NotShared from None
        if content.size < self.size or _head_digest(content, self.size) != self.head:
            content.close()
            raise NotShared
        content.name = self.place.name
        return content


# Is given the place that the other process reached. Returns the moves, and how many lines came before the stretch.
Settle = Callable[[Any], tuple[Moves, int]]


@dataclass
class Pointer(Chunk):
    """In place of a stretch's chunks. Without a stretch, it asks that the earlier ones be settled first."""

    stretch: Stretch | None = None
    settle: Settle | None = None

    @classmethod
    def to(cls, bare: Chunk, stretch: Stretch | None = None, settle: Settle | None = None) -> "Pointer":
        return cls(**vars(bare), stretch=stretch, settle=settle)


def _head_digest(content: Content, size: int) -> int:
    return xxhash.xxh3_64_intdigest(content.head(1)[0][: min(size, 1 << 15)])
