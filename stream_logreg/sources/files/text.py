"""A text file's content as Chunks of whole records, each with its exact position."""

import logging
from collections.abc import Generator, Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import JSON_ITEMS, LINE_FORMATS, detect_format, is_json_items, table_format
from stream_logreg.formats.format import Chunk, Format, Frames, TextFormat
from stream_logreg.formats.framing import Lines
from stream_logreg.formats.json.lists import JsonItems
from stream_logreg.native.arrays import Bytes, new_buffer
from stream_logreg.records.causes import MAX_RECORD_BYTES
from stream_logreg.records.positions import Moves
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.pointers import LEEWAY, Approach, Extent, Pointer
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.small import is_distinctive
from stream_logreg.sources.files.stretches import Stretch
from stream_logreg.sources.files.text_endings import seems_cut
from stream_logreg.sources.files.text_stretches import bytes_needed, can_leap, confined

log = logging.getLogger("stream_logreg")

CHUNK_BYTES = 3 << 20
_SAMPLE_BYTES = 1 << 16
# A table is judged by the first 1,000 rows that can be learned, which may have twice as many rejects among them.
# A pipe is not kept waiting for so many.
_HEAD_LINES, _PIPE_HEAD_LINES = 3100, 1100


class TextFile(OpenFile):
    unit = "line"
    format: TextFormat | None = None  # once it is found

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        content, cursor = self.content, self.cursor
        if (pointer := self._pointer_to_the_rest(may_be_finished=cursor.place.offset > 0)) is not None:
            yield pointer
            return
        if not (format := self.found_format(whole)):
            return
        if cursor.place.offset < len(format.header):
            cursor.digest.update(format.header[cursor.place.offset :])
            cursor.place = replace(cursor.place, offset=len(format.header), line=format.header_lines)
        start = cursor.place.offset
        for chunk in _text_chunks(content, cursor, format, whole):
            self.bytes_read = content.raw.tell() if content.resumable else 0
            chunk.caught_up = not content.resumable and chunk.size < CHUNK_BYTES // 4
            yield self.marked(chunk, content.size > 8 * CHUNK_BYTES, start + chunk.starts)
            # Stretches grow, so the rest may now fit.
            if (pointer := self._pointer_to_the_rest(may_be_finished=False)) is not None:
                yield pointer
                return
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

    def chunks_of(self, stretch: Stretch) -> Generator[Chunk, None, FilePosition | None]:
        if not stretch.leaps:
            return (yield from super().chunks_of(stretch))
        self.content.expect([bytes_needed(self.content, stretch)])
        self.found_format(whole=True)
        with confined(self.content, self.cursor, stretch) as self._stretch:
            yield from self.chunks(whole=self._stretch.stop == self.content.size)
        return self.cursor.place

    def _pointer_to_the_rest(self, may_be_finished: bool) -> Pointer | None:
        """None if the next records are to be read here, as are those of a tiny file."""
        if not (self._pointers and (wanted := self._pointers.records()) and is_distinctive(self.cursor.head)):
            return None
        (length, record_length), content, place = self._estimates, self.content, self.cursor.place
        if length - place.offset < 2 * record_length:
            return None
        is_long = content.is_as_stored and length / record_length > (1 + LEEWAY) * wanted
        if is_long and (format := self.found_format(whole=True)) and can_leap(content, place, format):
            return self._pointers.to(Extent(Approach.BY_LEAP, length, record_length))
        if not may_be_finished and self._pointers.can_cut(length / record_length):
            return self._pointers.to(Extent(Approach.FROM_THE_START, length, record_length))
        return None

    @cached_property
    def _estimates(self) -> tuple[float, float]:
        """Of its length and of a record's, which take no reading."""
        sample = self.cursor.head[:_SAMPLE_BYTES]
        records = sample.count(b"{") if is_json_items(sample) else max(sample.count(b"\n"), sample.count(b"\r"))
        return self.content.rough_length(), len(sample) / max(records, 1)

    def _length(self) -> float:
        return self.content.length()

    def found_format(self, whole: bool) -> TextFormat | None:
        self.format = self.format or self._find_format(whole)
        return self.format

    def _find_format(self, whole: bool) -> TextFormat | None:
        """None for a file that has no records yet."""
        content, settings = self.content, self._settings
        if not (head := content.head_past_blank_lines()).strip():
            return None
        if (name := detect_format(head.lstrip(b"\r\n"), content.inner_name, settings.format)) in LINE_FORMATS:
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
        if ended and len(frames.starts) and _leaves_last_line(data, size, frames, content, format, cursor):
            last = int(frames.starts[-1]), int(frames.lines[-1])
            frames = Frames(frames.starts[:-1], frames.ends[:-1], frames.lines[:-1], *last)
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
            if not (passed := _oversized(data, size, content, format, cursor, whole)):
                return
            chunk, rest = passed
            yield chunk


def _leaves_last_line(
    data: Bytes, size: int, frames: Frames, content: Content, format: TextFormat, cursor: FileCursor
) -> bool:
    """For a later run, if it seems to be cut. That is for a file that could still grow, and is being learned."""
    may_grow = cursor.key and content.is_as_stored and not content.etag
    if frames.ends[-1] < size or not may_grow or format.shows_cuts or not isinstance(format.frame, Lines):
        return False
    start = int(frames.starts[-1])
    if is_cut := seems_cut(content, cursor.place.offset + start, data[start:size].tobytes(), format.frame):
        log.warning(
            "The last line of %s has no line end and seems to be cut short, so it is not learned yet. "
            "If it is whole, add a line end and run this again.",
            content.name,
        )
    return is_cut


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
