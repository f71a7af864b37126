"""Leaping to a stretch of plain text, with all that is before it unread. Its digest and lines are added up later."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from stream_logreg.formats.format import TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.native.spans import NEWLINE
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.digests import BLOCK_BYTES, Digest
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import NotShared, Stretch

MOST_BYTES = 64 << 20  # in a stretch
_LAST_LINE_BYTES = 1 << 17  # that are fetched early from beyond it
_NOTHING = Digest().hexdigest()


def can_leap(content: Content, place: FilePosition, format: TextFormat) -> bool:
    """To any line end after this place in plain text, for stretches whose digests add up to the file's."""
    has_lines = isinstance(format.frame, Lines) and format.frame.newline == NEWLINE
    adds_up = place.digest_kind == "blocks" and place.known_length in (place.offset, content.size)
    return has_lines and adds_up and content.starts_a_line(place.offset)


def after_leap(cursor: FileCursor, reached: FilePosition) -> FilePosition:
    """The place after the next stretch, given the one that `confined` left."""
    before = cursor.place
    place = replace(before, offset=reached.offset, line=before.line + reached.line, retry_from=None)
    return cursor.knowing(place, place.offset, Digest.of_sum(before.known or _NOTHING, reached.known))


def bytes_needed(content: Content, stretch: Stretch) -> tuple[int, int]:
    """From the start of its digest's first block."""
    before = max(stretch.start - 1, 0)
    return before - before % BLOCK_BYTES, min(stretch.stop + _LAST_LINE_BYTES, content.size)


@contextmanager
def confined(content: Content, cursor: FileCursor, stretch: Stretch) -> Iterator[Stretch]:
    """Round reading the lines that start in a stretch. Gives it with its exact bounds."""
    content.limit = content.size
    start = content.line_start_from(stretch.start)
    content.limit = content.line_start_from(min(stretch.stop, content.size))
    cursor.place = replace(stretch.place, offset=start, line=0, known_length=start, known="0")
    cursor.digest = Digest.resumed(content, "0", start, start)
    yield stretch._replace(start=start, stop=content.limit)
    if cursor.place.offset != content.limit:  # a quoted cell has a line end in it
        raise NotShared
    cursor.place = replace(cursor.place, known=cursor.digest.hexdigest())  # even if it has only a header


def lines_before(stretch: Stretch, encoding: str) -> int:
    """For a reader that can't leave it to the settling. It counts on from the stretch's place."""
    with closing(stretch.open(stretch.file, encoding)) as content:
        content.limit, lines, block = content.line_start_from(stretch.start), stretch.place.line, bytearray(1 << 20)
        content.seek(stretch.place.offset)
        while count := content.read_into(memoryview(block)):
            lines += block.count(b"\n", 0, count)
        return lines
