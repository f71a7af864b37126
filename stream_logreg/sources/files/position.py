"""A file's position in a checkpoint."""

from typing import Literal

from stream_logreg.records.positions import Position

# What the keys start with: of the files that are learned, and of those that hold late labels.
FILE, LABEL_FILE = "file:", "labels:file:"
SHUFFLE = "shuffle"  # the key of its position

DigestKind = Literal["blocks", "ends", "whole"]  # of text, of a binary file, and of any file in format version 1


class FilePosition(Position, frozen=True, tag="file"):
    name: str  # when last read; only for messages
    opening_length: int = 0
    opening: str = ""  # the digest of that many bytes
    known_length: int = 0
    known: str = ""
    offset: int = 0  # bytes of content, or rows of a Parquet file
    line: int = 0
    pass_number: int = 0
    retry_from: int | None = None  # the start of a last line that was rejected and had no line end
    is_distinctive: bool = False  # no other file would have this content by chance
    path: str = ""  # its real one, and when it was last written, in nanoseconds
    written_at: int | None = None
    is_growing: bool = False  # it is a followed log, and has not been read to its end since it was rotated
    digest_kind: DigestKind = "whole"
    middle: str = ""  # of a binary file on a disk: the digest of what is between its ends, or of a sample of that
    etag: str = ""  # of the object at `path`, when it was found to have this content
    is_finished: bool = False  # that object has been read to its end

    def describe(self, key: str) -> str:
        passes = f", pass {self.pass_number + 1}" if self.pass_number else ""
        return f"{self.name} to {'line' if self.line else 'row'} {self.line or self.offset:,}{passes}"


class FollowPosition(Position, frozen=True, tag="follow"):
    """Of a followed log. Every rotated copy is to be read, but those that were there before it was first followed."""

    earlier: list[tuple[int, str]]  # the length of each one's head, and its digest


class ShufflePosition(Position, frozen=True, tag="shuffle"):
    """Partway through a pass."""

    files: str  # a digest of the pass and of the files' content
    done: int  # records
    ranks_every_line: bool = False  # as in format version 1, records that are not learned have a place in the order too
