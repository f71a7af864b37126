"""A part of a file that another process is to read for itself."""

from typing import NamedTuple

import xxhash

from stream_logreg.errors import Refusal
from stream_logreg.sources.files.content import Content, File
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.stores.reader import Changed, ObjectReader

END = 1 << 62  # the stop of a stretch that takes all the rest


class NotShared(Exception):
    """The other process does not have this file, or can't read the stretch as it was planned."""


class Stretch(NamedTuple):
    """The records whose offsets are from `start` up to `stop`, in the units of a position."""

    file: File  # whatever the working folder
    signs: tuple[int, int, int]  # that the other process has the same file
    place: FilePosition  # one that is not after the start
    start: int
    stop: int
    records: int  # about so many
    is_new: bool
    leaps: bool  # its reader goes straight to a line near the start, and so counts lines from there

    def open(self, file: File | ObjectReader, encoding: str) -> Content:
        """`file` is its own, which may already be on its way."""
        try:
            content = Content(file, encoding)
            is_same = signs_of(content) == self.signs
        except Changed:
            raise
        except OSError, Refusal:  # as for want of credentials
            raise NotShared from None
        if not is_same:
            content.close()
            raise NotShared
        content.name = self.place.name
        return content


def signs_of(content: Content) -> tuple[int, int, int]:
    """An older copy on another machine may have the same size and start, but not the same time as well."""
    return content.size, content.written_at, xxhash.xxh3_64_intdigest(content.head(1)[0][: 1 << 15])
