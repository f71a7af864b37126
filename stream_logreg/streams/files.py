"""Files as a stream: each in turn, from where the checkpoint left it, for as many passes as were asked."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from stream_logreg.errors import Refusal
from stream_logreg.formats.detect import detect_format
from stream_logreg.formats.format import Format
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Chunk, Positions
from stream_logreg.sources.content import STDIN, Content
from stream_logreg.sources.ledger import Cursor, Ledger
from stream_logreg.sources.text_file import CHUNK_BYTES, pass_header, text_chunks
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder, Scanned
from stream_logreg.streams.opening import open_format
from stream_logreg.streams.stream import Stream


class FileStream(Stream):
    def __init__(self, paths: list[str], decoder: Decoder, positions: Positions | None, passes: int = 1) -> None:
        """Without `positions`, every file is read whole, even one that repeats another."""
        self._paths, self._decoder, self._passes = paths, decoder, passes
        self._ledger = None if positions is None else Ledger(positions)
        self.replayable = all(path != STDIN and Path(path).is_file() for path in paths)
        self._total = passes * sum(Path(path).stat().st_size for path in paths) if self.replayable else 0
        self._done = 0
        self._reader: FileReader | None = None
        if passes > 1 and not self.replayable:
            raise Refusal("--passes and --full-batch read their input again, which a pipe does not allow. Name a file.")

    def batches(self) -> Iterator[Batch]:
        with closing(self.readers()) as readers:
            for reader in readers:
                yield from reader.batches(whole=True)

    def readers(self) -> Generator["FileReader", None, None]:
        """Each is closed when the next is asked for."""
        for pass_number, path in ((number, path) for number in range(self._passes) for path in self._paths):
            with closing(Content(path, self._decoder.settings.encoding)) as content:
                is_last = pass_number == self._passes - 1
                cursor = self._ledger.open(content, pass_number, is_last) if self._ledger else Cursor.untracked(content)
                if cursor:
                    self._reader = FileReader(content, cursor, self._decoder)
                    yield self._reader
                self._done, self._reader = self._done + content.size, None

    def fraction(self) -> float | None:
        reader = self._reader
        return (self._done + (reader.bytes_read if reader else 0)) / self._total if self._total else None


class FileReader:
    def __init__(self, content: Content, cursor: Cursor, decoder: Decoder) -> None:
        self.content, self.cursor, self._decoder = content, cursor, decoder
        self.bytes_read = 0
        self.format: Format | None = None

    def batches(self, whole: bool) -> Iterator[Batch]:
        """What there is after the cursor. A file that is not yet `whole` can be asked again when it has grown."""
        if self.cursor.is_new and self.format is None:
            self._decoder.report.expect_familiar()
        for batch in self._parquet_batches() if self.format_name() == "parquet" else self._text_batches(whole):
            batch.pass_number = self.cursor.place.pass_number
            yield batch

    def format_name(self) -> str:
        return detect_format(self.content.head(1)[0], self.content.name, self._decoder.settings.format)

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        if self.format is None and self.content.head(1)[0].strip():
            self.format = open_format(self.format_name(), self.content, self._decoder, whole)
        if self.format is None:
            return
        pass_header(self.cursor, self.format.header, self.format.header_lines)
        for chunk in text_chunks(self.content, self.cursor, self.format.frame, whole):
            self.bytes_read = self.content.raw.tell() if self.content.resumable else 0
            yield chunk

    def _text_batches(self, whole: bool) -> Iterator[Batch]:
        chunks, is_large = self.chunks(whole), self.content.size > 8 * CHUNK_BYTES
        scanned = in_background(self._scanned(in_background(chunks))) if is_large else self._scanned(chunks)
        for chunk, cells in scanned:
            for batch in self._decoder.finish(chunk, cells):
                batch.caught_up = not self.content.resumable and chunk.size < CHUNK_BYTES // 4
                yield self._allowing_retry(batch, chunk)

    def _scanned(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Chunk, Scanned]]:
        for chunk in chunks:
            assert self.format
            yield chunk, self._decoder.scan(chunk, self.format.scan)

    def _allowing_retry(self, batch: Batch, chunk: Chunk) -> Batch:
        """A rejected last line with no line end may be half written. If it grows, it is read again."""
        if not (length := batch.open_reject_length(chunk.size)):
            return batch
        place = self.cursor.place
        end = self.cursor.position(replace(place, retry_from=place.offset - length))
        return replace(batch, position=lambda count: end if count == len(batch) else batch.position(count))

    def _parquet_batches(self) -> Iterator[Batch]:
        from stream_logreg.streams.columns import parquet_batches  # pyarrow is slow to import

        for batch, fraction in parquet_batches(self.content, self.cursor, self._decoder):
            self.bytes_read = int(fraction * self.content.size)
            yield batch
