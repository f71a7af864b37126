"""A file's content: its bytes once decompressed and in UTF-8, without a byte-order mark."""

import codecs
import gzip
import io
import os
import select
import stat
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.sources.files.archives import decompressed
from stream_logreg.stores.objects import Version
from stream_logreg.stores.reader import ObjectReader, Span

STDIN = "-"

File = str | Version  # a path, or an object

_FIRST_READ, _LONGEST_HEAD, _SAMPLE_BYTES = 1 << 16, 32 << 20, 16 << 20
_PIPE_BYTES, _PIPE_WAIT = 1 << 20, 0.02
_OBJECTS_AHEAD = 16


class Content:
    def __init__(self, file: File | ObjectReader, encoding: str, share: float = 1.0) -> None:
        """`share` is its part of the usual memory, where several are read in turns."""
        self.share, self.encoding, self.etag, self._is_pipe = share, encoding, "", False
        self.raw: Any
        if isinstance(file, str):
            self.file: File = file
            self.name, self.path = "stdin" if file == STDIN else file, os.path.realpath(file)
            self.raw = io.FileIO(0, closefd=False) if file == STDIN else io.FileIO(Path(file))
            status = os.fstat(self.raw.fileno())
            self.size, self.written_at = status.st_size, status.st_mtime_ns
            self._is_pipe = not stat.S_ISREG(status.st_mode)
        else:
            self.raw = file if isinstance(file, ObjectReader) else ObjectReader(file, share)
            self.file = self.name, self.size, self.written_at, self.etag = self.raw.version
            self.path = self.name
        self.resumable = not self._is_pipe and file != STDIN
        if self._is_pipe:
            with suppress(OSError, ImportError):  # only Linux can widen a pipe
                from fcntl import F_SETPIPE_SZ, fcntl

                fcntl(self.raw, F_SETPIPE_SZ, _PIPE_BYTES)
        self._head, self._ended, self._is_plain = b"", False, True
        self._offset = self._mark = 0
        self.limit = 1 << 62  # the offset at which reading ends
        self._start()

    @property
    def is_as_stored(self) -> bool:
        return self._is_plain and not self._mark

    def head(self, lines: int) -> tuple[bytes, bool]:
        """The first bytes, with this many line ends if there are so many, and whether they are all. Then seek."""
        while not self._ended and len(self._head) < _LONGEST_HEAD and self._head.count(b"\n") < lines:
            if self._offset > len(self._head):
                self.seek(len(self._head))
            more = bytearray(max(len(self._head), _FIRST_READ))
            count = self._fill(memoryview(more))
            self._head += more[:count]
            self._ended = not count or (count < len(more) and not self._is_pipe)
            if self._head.startswith(codecs.BOM_UTF8) and not self._mark:
                self._head, self._mark = self._head.removeprefix(codecs.BOM_UTF8), len(codecs.BOM_UTF8)
        return self._head, self._ended

    def head_past_blank_lines(self) -> bytes:
        """The head, as far as the end of a line that has something in it."""
        head, is_all = self.head(1)
        while not is_all and len(head) < _LONGEST_HEAD and b"\n" not in head.lstrip():
            head, is_all = self.head(head.count(b"\n") + 1)
        return head

    def read_into(self, buffer: memoryview) -> int:
        """Fill the buffer, or take what a pipe has for now. 0 at the end."""
        buffer = buffer[: max(self.limit - self._offset, 0)]
        held = memoryview(self._head)[self._offset : self._offset + len(buffer)]
        buffer[: len(held)] = held
        count = len(held) + (0 if held and self._is_pipe else self._fill(buffer[len(held) :]))
        self._offset += count
        return count

    def seek(self, offset: int) -> None:
        if self._is_plain and self.resumable:
            self._reader.seek(max(offset, len(self._head)) + self._mark)
            self._offset = offset
            return
        if offset < self._offset:
            self.rewind()
        skipped = memoryview(bytearray(min(offset - self._offset, 1 << 20)))
        while self._offset < offset and self.read_into(skipped[: offset - self._offset]):
            pass

    def rewind(self) -> None:
        """Start again, and forget the head, which may have grown or been replaced."""
        self._buffered.detach().seek(0)
        self._head, self._offset, self._ended = b"", 0, False
        self._mark = 0
        self._start()
        self.head(1)

    def line_start_from(self, offset: int) -> int:
        """The first that is not before it, or else the end."""
        if not offset:
            return 0
        self.seek(at := offset - 1)
        block = bytearray(_FIRST_READ)
        while (count := self.read_into(memoryview(block))) and (found := block.find(b"\n", 0, count)) < 0:
            at += count
        return at + found + 1 if count else at

    def starts_a_line(self, offset: int) -> bool:
        """Reading goes on from that offset."""
        self.seek(max(offset - 1, 0))
        return not offset or (self.read_into(memoryview(before := bytearray(1))) == 1 and before == b"\n")

    def expect(self, spans: list[Span]) -> None:
        """The only bytes that will be read, in their order, so that an object's can be fetched early."""
        if isinstance(self.raw, ObjectReader):
            self.raw.expect(spans)

    def rough_length(self) -> float:
        """In bytes, by the head alone: an archive is taken to be packed as tightly as zlib packs that."""
        head, is_all = self.head(1)
        if is_all or not self._is_archive:
            return len(head) if is_all else self.size
        sample = head[: _FIRST_READ // 2]
        guess = self.size * len(sample) / len(zlib.compress(sample))
        # Files that are to end together are worth another request. A gzip's last number is for its last member only.
        stated = self._last_number() if self.share < 1 and isinstance(self._reader, gzip.GzipFile) else 0
        return stated if 0.6 * guess < stated < 2 * guess else guess

    def length(self) -> float:
        """In bytes. Of a large archive it is an estimate, which is the same on every run."""
        if self._is_plain:
            return self.size
        with closing(Content(self.file, self.encoding, self.share)) as again:
            again.seek(_SAMPLE_BYTES)
            return again._offset * (1 if again._offset < _SAMPLE_BYTES else self.size / again.raw.tell())

    def close(self) -> None:
        self.raw.close()

    def _last_number(self) -> int:
        at = self.raw.tell()
        self.raw.seek(self.size - 4)
        number = int.from_bytes(self.raw.read(4), "little")
        self.raw.seek(at)
        return number

    def _start(self) -> None:
        self._buffered = io.BufferedReader(self.raw)
        self._reader, self.inner_name = decompressed(self._buffered, self.name)
        self._is_archive = self._reader is not self._buffered
        if codecs.lookup(self.encoding).name not in ("utf-8", "utf-8-sig"):
            self._reader = _Recoded(self._reader, self.encoding)
        self._is_plain = self._reader is self._buffered

    def _fill(self, buffer: memoryview) -> int:
        count = 0
        try:
            while count < len(buffer) and (more := self._read_once(buffer[count:])):
                count += more
                if self._is_pipe and not _has_more(self.raw):
                    break
        except UnicodeError as error:
            raise Refusal(f"{self.name} is not {self.encoding} text. Name its encoding with --encoding.") from error
        except MemoryError, Refusal:
            raise
        except Exception as error:  # each decompressor has errors of its own
            raise Refusal(f"{self.name} is cut short or damaged ({error}). Run this again on a whole copy.") from error
        return count

    def _read_once(self, buffer: memoryview) -> int:
        if not (self._is_pipe and self._is_plain):
            return self._reader.readinto1(buffer)
        block = self._reader.read1(len(buffer))  # readinto1 would wait for more, even with bytes in hand
        buffer[: len(block)] = block
        return len(block)


def _has_more(pipe: io.FileIO) -> bool:
    try:
        return bool(select.select([pipe], [], [], _PIPE_WAIT)[0])
    except OSError:  # Windows can only wait for a socket
        return False


def opened_ahead(files: list[File], share: float) -> Iterator[str | ObjectReader]:
    """The next few objects are asked for early, or each small one would cost a round trip."""
    ahead: deque[str | ObjectReader] = deque()
    for file in files:
        ahead.append(file if isinstance(file, str) else ObjectReader(file, share))
        if len(ahead) > max(_OBJECTS_AHEAD * share, 1):
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


class _Recoded:
    def __init__(self, file: Any, encoding: str) -> None:
        self._file, self._decoder, self._ready = file, codecs.getincrementaldecoder(encoding)(), memoryview(b"")

    def readinto1(self, buffer: memoryview) -> int:
        while not self._ready and (block := self._file.read1(_FIRST_READ)):
            self._ready = memoryview(self._decoder.decode(block).encode())
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count
