"""A worker's reading of its share of some files."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cache, lru_cache
from typing import Any

import numpy as np

from stream_logreg.checkpoint.notes import LabelGaps
from stream_logreg.cluster.pieces import FORMATS_AT_ONCE, Parts, Piece
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.formats.format import Chunk, Format, TextFormat
from stream_logreg.pipeline.gate import TRICKLE
from stream_logreg.pipeline.interleave import interleaved
from stream_logreg.pipeline.label_gate import while_labelled
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import no_position
from stream_logreg.records.turns import Turn
from stream_logreg.sources.files.content import File, opened_ahead
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.source import open_file
from stream_logreg.sources.files.stretches import Stretch
from stream_logreg.sources.files.text import TextFile
from stream_logreg.sources.files.text_stretches import lines_before
from stream_logreg.sources.files.turns import in_turns
from stream_logreg.stores.reader import ObjectReader


class FileReader:
    def __init__(self, decoder: Decoder, label_gaps: LabelGaps, fetch: Callable[[Any], Any]) -> None:
        self._decoder, self._label_gaps, self._fetch = decoder, label_gaps, fetch
        self._formats = _Formats(fetch)

    def batches(self, cuts: list[tuple[int, Any]], reached: dict[int, Any]) -> Generator[tuple[int, Batch]]:
        """Each with its cut's turn. `reached` is given what each cut is settled with, by its turn."""
        for turn, work in cuts:
            cut = _OpenCut(work if isinstance(work, list) else self._fetch(work), self._decoder, self._formats)
            mixed, settings = interleaved(cut.batches(), self._decoder), self._decoder.settings
            yield from ((turn, batch) for batch in while_labelled(mixed, settings, self._label_gaps, shuffles=False))
            reached[turn] = [place for _, place in sorted(cut.reached.items())]


class _Formats:
    """Of the latest files. A table's takes as long to find as thousands of its records take to learn."""

    def __init__(self, fetch: Callable[[Any], Format]) -> None:
        self.sent = lru_cache(maxsize=FORMATS_AT_ONCE)(fetch)
        self._found: dict[tuple, TextFormat | None] = {}

    def give_to(self, file: TextFile, stretch: Stretch) -> None:
        key = stretch.file, stretch.signs
        file.format = self._found.pop(key, None)
        self._found[key] = file.found_format(whole=True)
        if len(self._found) > FORMATS_AT_ONCE:
            del self._found[next(iter(self._found))]


class _OpenCut:
    def __init__(self, parts: Parts, decoder: Decoder, formats: _Formats) -> None:
        self._parts, self._decoder, self._formats = [part for _, part in parts], decoder, formats
        self._queues: dict[int, list[int]] = defaultdict(list)  # of the parts' numbers
        for number, (queue, _) in enumerate(parts):
            self._queues[queue].append(number)
        self.reached: dict[int, FilePosition | None] = {}  # by each stretch's number
        self._lines_before = cache(self._count_lines_before)

    def batches(self) -> Iterator[Batch]:
        """In turns, with ranks by which all the queues end together."""
        queues = list(self._queues.values())
        for number, chunk in in_turns(queues, lambda number: self._parts[number].records, self._read_queue):
            chunk.position = no_position
            for batch in self._decoder.decode(chunk):
                if batch.position(len(batch)):  # it has no position but that of an unfinished line
                    raise Refusal(f"The last line of {batch.origin} may be half written.")
                rejected = len(batch.rejected())
                if batch.turn and rejected > max(len(batch) // 2, TRICKLE):  # a gate sees only this cut's part of it
                    raise Refusal(f"Many records of {batch.origin} are rejected.")
                if rejected and len(self._parts) > 1:
                    batch.records["place"] += self._lines_before(number)
                yield batch

    def _read_queue(self, numbers: list[int], share: float) -> Generator[tuple[int, Chunk]]:
        parts = [self._parts[number] for number in numbers]
        files = opened_ahead([part.file for part in parts if isinstance(part, Stretch)], share)
        for number, part in zip(numbers, parts, strict=True):
            if isinstance(part, Piece):
                chunks = self._sent(part, share)
            else:
                chunks = self._read(number, part, next(files), share)
            yield from ((number, chunk) for chunk in chunks if len(chunk))

    def _sent(self, piece: Piece, share: float) -> Iterator[Chunk]:
        chunk = piece.whole(self._formats.sent(piece.format))
        chunk.turn = Turn((np.arange(len(chunk)) + 0.5) / len(chunk)) if share < 1 else None
        yield chunk

    def _read(self, number: int, stretch: Stretch, opened: File | ObjectReader, share: float) -> Iterator[Chunk]:
        settings = self._decoder.settings
        with closing(stretch.open(opened, settings.encoding)) as content:
            content.share = share
            cursor = FileCursor.for_another(content, stretch.place, stretch.is_new)
            file = open_file(content, cursor, settings, DecoderNeeds(self._decoder))
            if isinstance(file, TextFile):
                self._formats.give_to(file, stretch)
            self.reached[number] = yield from file.chunks_of(stretch)

    def _count_lines_before(self, number: int) -> int:
        part = self._parts[number]
        return lines_before(part, self._decoder.settings.encoding) if isinstance(part, Stretch) and part.leaps else 0
