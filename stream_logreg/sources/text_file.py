"""A text file's content as Chunks of whole records, each with its exact position."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_logreg.records.chunk import Bytes, Chunk, Framer, Frames, Positions, new_buffer
from stream_logreg.records.limits import MAX_RECORD_BYTES
from stream_logreg.sources.content import Content
from stream_logreg.sources.ledger import Cursor

CHUNK_BYTES = 2 << 20


def pass_header(cursor: Cursor, header: bytes, lines: int) -> None:
    if cursor.place.offset < len(header):
        cursor.digest.reset()
        cursor.digest.update(header)
        cursor.place = replace(cursor.place, offset=len(header), line=lines)


def text_chunks(content: Content, cursor: Cursor, frame: Framer, whole: bool) -> Iterator[Chunk]:
    """From the cursor to the end. Unless the file is `whole`, a last line without a line end is left for later."""
    content.seek(cursor.place.offset)
    rest, ended = np.empty(0, np.uint8), False
    while not ended:
        room = min(len(rest) + max(CHUNK_BYTES, len(rest)), 2 * MAX_RECORD_BYTES)
        data = new_buffer(room)
        data[: len(rest)] = rest
        count = content.read_into(data.data[len(rest) : room])
        size, ended = len(rest) + count, not count
        frames = frame(data, size, ended and whole)
        if frames.used:
            yield _chunk(data, size, frames, content.name, cursor)
        rest = data[frames.used : size]
        if len(rest) > MAX_RECORD_BYTES and not frames.used:
            chunk = _oversized(data, size, content, cursor, whole)
            if chunk is None:
                return
            yield chunk[0]
            rest = chunk[1]


def _chunk(data: Bytes, size: int, frames: Frames, origin: str, cursor: Cursor) -> Chunk:
    start, digest = cursor.place, cursor.digest.copy()
    if cursor.key:
        cursor.digest.update(data.data[: frames.used])
    end = cursor.after(start, cursor.digest, frames.used, frames.line_count)
    cursor.move(end)

    def position(count: int) -> Positions:
        if count == len(frames.starts):
            return cursor.position(end)
        length, so_far = int(frames.starts[count]), digest.copy()
        so_far.update(data.data[:length])
        return cursor.position(cursor.after(start, so_far, length, int(frames.lines[count])))

    return Chunk(data, size, frames.starts, frames.ends, frames.lines + start.line + 1, origin, position)


def _oversized(data: Bytes, size: int, content: Content, cursor: Cursor, whole: bool) -> tuple[Chunk, Bytes] | None:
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
    chunk = Chunk(data, size, *span, content.name, lambda count: cursor.position(end if count else start))
    return chunk, np.frombuffer(rest, np.uint8)
