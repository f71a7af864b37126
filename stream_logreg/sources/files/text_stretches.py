"""Cutting a text file into stretches without reading it. Only their readers can give its digest and its lines."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from stream_logreg.formats.format import TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.native.spans import NEWLINE
from stream_logreg.records.positions import Moves
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.digests import Digest
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.open_file import bare_chunk
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import NotShared, Pointer, Stretch
from stream_logreg.stores.reader import ObjectReader

LEAST_BYTES, MOST_BYTES = 1 << 17, 64 << 20  # left in a file that is worth cutting, and in a stretch
_MARGIN = 1 << 20  # bytes either side of a stretch, for its first block's digest and its last line
_NOTHING = Digest().hexdigest()


def can_be_cut(content: Content, place: FilePosition, format: TextFormat) -> bool:
    """At any line end, into stretches whose digests add up to the file's."""
    has_lines = isinstance(format.frame, Lines) and format.frame.newline == NEWLINE
    adds_up = place.digest_kind == "blocks" and place.known_length in (place.offset, content.size)
    is_long = content.size - place.offset > LEAST_BYTES
    return has_lines and adds_up and is_long and content.line_start_from(place.offset) == place.offset


def pointers(content: Content, cursor: FileCursor, records: Callable[[], int]) -> Iterator[tuple[int, Pointer]]:
    """To the end of the file, each with where it stops. They must be settled in order."""
    start, offset = cursor.place, cursor.place.offset
    line_bytes = len(cursor.head) / max(cursor.head.count(b"\n"), 1)

    def settle(is_last: bool, reached: FilePosition) -> tuple[Moves, int]:
        before = cursor.place
        place = replace(before, offset=reached.offset, line=before.line + reached.line, retry_from=None)
        place = cursor.knowing(place, place.offset, Digest.of_sum(before.known or _NOTHING, reached.known))
        cursor.move(replace(place, is_finished=is_last and bool(content.etag)))
        cursor.await_others(not is_last)
        return cursor.position(cursor.place), before.line

    cursor.await_others(True)
    while offset < content.size:
        size = min(int(records() * line_bytes) + 1, MOST_BYTES, content.size - offset)
        place, offset = replace(start, offset=offset), offset + size
        stretch = Stretch.of(content, place, offset, int(size / line_bytes) + 1, cursor.is_new)
        yield offset, Pointer.to(bare_chunk(content.name, {}), stretch, partial(settle, offset == content.size))


def expect_only(content: Content, stretch: Stretch) -> None:
    if isinstance(content.raw, ObjectReader):
        content.raw.expect([(max(stretch.place.offset - _MARGIN, 0), min(stretch.stop + _MARGIN, stretch.size))])


@contextmanager
def confined(content: Content, cursor: FileCursor, stretch: Stretch) -> Iterator[bool]:
    """Round reading the lines that start in a stretch. Gives whether the file ends with them."""
    content.limit = stretch.size
    start = content.line_start_from(stretch.place.offset)
    content.limit = content.line_start_from(stretch.stop)
    cursor.place = replace(stretch.place, offset=start, line=0, known_length=start, known="0")
    cursor.digest, cursor.key, cursor.is_new = Digest.resumed(content, "0", start, start), "stretch", stretch.is_new
    yield content.limit == stretch.size
    if cursor.place.offset != content.limit:  # a quoted cell has a line end in it
        raise NotShared
    cursor.place = replace(cursor.place, known=cursor.digest.hexdigest())  # even if it has only a header
