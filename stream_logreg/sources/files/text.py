"""A text file's content as Chunks of whole records, each with its exact position."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import JSON_ITEMS, LINE_FORMATS, detect_format, table_format
from stream_logreg.formats.format import Chunk, Format, Frames, TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.json.lists import JsonItems
from stream_logreg.native.arrays import Bytes, new_buffer
from stream_logreg.native.spans import NEWLINE
from stream_logreg.records.causes import MAX_RECORD_BYTES
from stream_logreg.records.positions import Moves, position_of
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.digests import Digest
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.open_file import OpenFile, bare_chunk
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import NotShared, Pointer, Stretch
from stream_logreg.stores.reader import ObjectReader

CHUNK_BYTES = 2 << 20
# A table is judged by the first 1,000 rows that can be learned, which may have twice as many rejects among them.
# A pipe is not kept waiting for so many.
_HEAD_LINES, _PIPE_HEAD_LINES = 3100, 1100
_LEAST_CUT_BYTES, _MOST_STRETCH_BYTES = 1 << 17, 64 << 20
_DIGEST_REACH = 1 << 20  # bytes either side of a stretch that are likely to be read too
_NOTHING = Digest().hexdigest()


class TextFile(OpenFile):
    unit = "line"
    _format: TextFormat | None = None

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        content, cursor = self.content, self.cursor
        if not (format := self._format or self._find_format(whole)):
            return
        self._format = format
        if self._stretch_records() and self._can_be_cut(format):
            yield from self._pointers()
            return
        if cursor.place.offset < len(format.header):
            cursor.digest.update(format.header[cursor.place.offset :])
            cursor.place = replace(cursor.place, offset=len(format.header), line=format.header_lines)
        start = cursor.place.offset
        for chunk in _text_chunks(content, cursor, format, whole):
            self.bytes_read = content.raw.tell() if content.resumable else 0
            chunk.caught_up = not content.resumable and chunk.size < CHUNK_BYTES // 4
            yield self.marked(chunk, content.size > 8 * CHUNK_BYTES, start + chunk.starts)
            start = cursor.place.offset

    def position_before(self, number: int) -> FilePosition:
        """The file is read to its end in any case, so that it is known as a whole."""
        found = None
        for chunk in self.chunks(whole=True):
            if found is None and (count := int(np.searchsorted(chunk.places, number))) < len(chunk):
                found = self._position_in(chunk, count)
        return replace(self.cursor.place, offset=found.offset, line=found.line) if found else self.cursor.place

    def count_before(self, position: FilePosition) -> int:
        return position.line

    def chunks_of(self, stretch: Stretch) -> Iterator[Chunk]:
        content, cursor, place = self.content, self.cursor, stretch.place
        self._format = self._find_format(whole=True)
        is_last = stretch.stop >= stretch.size
        if isinstance(content.raw, ObjectReader):
            content.raw.expect(
                [(max(place.offset - _DIGEST_REACH, 0), min(stretch.stop + _DIGEST_REACH, stretch.size))]
            )
        content.limit = stretch.size
        start = content.line_start_from(place.offset)
        content.limit = content.line_start_from(stretch.stop) if not is_last else stretch.size
        cursor.place = replace(place, offset=start, line=0, known_length=start, known="0")
        cursor.digest, cursor.key, cursor.is_new = Digest.resumed(content, "0", start, start), "stretch", stretch.is_new
        yield from self.chunks(whole=content.limit == stretch.size)
        if cursor.place.offset != content.limit:  # a quoted cell has a line end in it
            raise NotShared
        cursor.place = replace(cursor.place, known=cursor.digest.hexdigest())  # even if it has only a header

    def _pointers(self) -> Iterator[Chunk]:
        """To the end of the file. Only those who read them can say what its digest is, and how many lines it has."""
        content, cursor, start, head = self.content, self.cursor, self.cursor.place, self.cursor.head
        line_bytes, offset = len(head) / max(head.count(b"\n"), 1), start.offset

        def settle(is_last: bool, reached: FilePosition) -> tuple[Moves, int]:
            before = cursor.place
            place = replace(before, offset=reached.offset, line=before.line + reached.line, retry_from=None)
            place = cursor.knowing(place, place.offset, Digest.of_sum(before.known or _NOTHING, reached.known))
            cursor.move(replace(place, is_finished=is_last and bool(content.etag)))
            cursor.await_others(not is_last)
            return cursor.position(cursor.place), before.line

        cursor.await_others(True)
        while offset < content.size:
            size = min(int(self._stretch_records() * line_bytes) + 1, _MOST_STRETCH_BYTES, content.size - offset)
            place, offset = replace(start, offset=offset), offset + size
            stretch = Stretch.of(content, place, offset, int(size / line_bytes) + 1, cursor.is_new)
            self.bytes_read = offset
            yield Pointer.to(bare_chunk(content.name, {}), stretch, partial(settle, offset == content.size))

    def _can_be_cut(self, format: TextFormat) -> bool:
        """At any line end, into stretches whose digests add up to the file's."""
        place, size = self.cursor.place, self.content.size
        has_lines = isinstance(format.frame, Lines) and format.frame.newline == NEWLINE
        adds_up = place.digest_kind == "blocks" and place.known_length in (place.offset, size)
        is_long = size - place.offset > _LEAST_CUT_BYTES
        return has_lines and adds_up and is_long and self.content.line_start_from(place.offset) == place.offset

    def _length(self) -> float:
        return self.content.length()

    def _position_in(self, chunk: Chunk, count: int) -> FilePosition:
        return position_of(FilePosition, chunk.position(count), self.cursor.key) or FilePosition(self.content.name)

    def _find_format(self, whole: bool) -> TextFormat | None:
        """None for a file that has no records yet."""
        content, settings = self.content, self._settings
        if not content.head(1)[0].strip():
            return None
        if (name := detect_format(content.head(1)[0], content.inner_name, settings.format)) in LINE_FORMATS:
            return LINE_FORMATS[name]()
        if name == JSON_ITEMS:
            return JsonItems()
        head, is_all = content.head(_HEAD_LINES if content.resumable else _PIPE_HEAD_LINES)
        return table_format(head, is_all and whole, settings, content.name)


def _text_chunks(content: Content, cursor: FileCursor, format: TextFormat, whole: bool) -> Iterator[Chunk]:
    """From the cursor to the end. Unless the file is `whole`, a last line without a line end is left for later."""
    content.seek(cursor.place.offset)
    rest, ended = np.empty(0, np.uint8), False
    chunk_bytes = int(CHUNK_BYTES * min(max(4 * content.share, 0.25), 1))
    while not ended:
        room = min(len(rest) + max(chunk_bytes, len(rest)), 2 * MAX_RECORD_BYTES)
        data = new_buffer(room)
        data[: len(rest)] = rest
        count = content.read_into(data.data[len(rest) : room])
        size, ended = len(rest) + count, not count
        frames = format.frame(data, size, ended and whole)
        if frames.used:
            yield _chunk(data, size, frames, content.name, format, cursor)
        rest = data[frames.used : size]
        is_oversized = len(rest) > MAX_RECORD_BYTES and not frames.used
        is_last = is_oversized or (ended and whole)
        if format.between_records and is_last and rest.tobytes().strip(format.between_records):
            raise Refusal(
                f"{content.name} is cut short or damaged: a record after line {cursor.place.line + 1:,} does not end, "
                f"or not within {MAX_RECORD_BYTES >> 20} MiB. Mend it, and run this again."
            )
        if is_oversized:
            chunk = _oversized(data, size, content, format, cursor, whole)
            if chunk is None:
                return
            yield chunk[0]
            rest = chunk[1]


def _chunk(data: Bytes, size: int, frames: Frames, origin: str, format: Format, cursor: FileCursor) -> Chunk:
    start, digest = cursor.place, cursor.digest.copy()
    if cursor.key:
        cursor.digest.update(data.data[: frames.used])
    end = cursor.after(start, cursor.digest, frames.used, frames.line_count)
    cursor.move(end)

    def position(count: int) -> Moves:
        if count == len(frames.starts):
            return cursor.position(end)
        length, so_far = int(frames.starts[count]), digest.copy()
        so_far.update(data.data[:length])
        return cursor.position(cursor.after(start, so_far, length, int(frames.lines[count])))

    chunk = Chunk(data, size, frames.starts, frames.ends, frames.lines + start.line + 1, origin, format, position)
    if len(chunk) and frames.ends[-1] == size:  # if it is rejected and then grows, it is read again
        chunk.if_unfinished = cursor.position(replace(end, retry_from=end.offset - size + int(frames.starts[-1])))
    return chunk


def _oversized(
    data: Bytes, size: int, content: Content, format: Format, cursor: FileCursor, whole: bool
) -> tuple[Chunk, Bytes] | None:
    """Pass over a line that is too long to hold, keeping only its start. Returns it and the bytes after it."""
    start, digest, length, block = cursor.place, cursor.digest.copy(), 0, data[:size].tobytes()
    buffer = memoryview(bytearray(CHUNK_BYTES))
    while block and b"\n" not in block:
        digest.update(block)
        length += len(block)
        block = buffer[: content.read_into(buffer)].tobytes()
    if not block and not whole:
        return None
    line, newline, rest = block.partition(b"\n")
    digest.update(line + newline)
    end = cursor.after(start, digest, length + len(line + newline), 1)
    cursor.digest = digest
    cursor.move(end)
    span = np.array([0]), np.array([size]), np.array([start.line + 1])
    chunk = Chunk(data, size, *span, content.name, format, lambda count: cursor.position(end if count else start))
    return chunk, np.frombuffer(rest, np.uint8)
