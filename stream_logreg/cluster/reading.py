"""A worker's reading of its share of some files."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from typing import Any

from stream_logreg.cluster.pieces import FORMATS_AT_ONCE
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.formats.format import Chunk
from stream_logreg.pipeline.gate import TRICKLE
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.batch import Batch
from stream_logreg.records.mixing import mixed
from stream_logreg.records.positions import no_position
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.source import open_file
from stream_logreg.sources.files.stretches import Stretch


class FileReader:
    def __init__(self, decoder: Decoder, fetch: Callable[[Any], Any]) -> None:
        self._decoder, self._fetch = decoder, fetch
        self._format = lru_cache(maxsize=FORMATS_AT_ONCE)(fetch)

    def batches(self, cuts: list[tuple[int, Any]], reached: dict[int, Any]) -> Iterator[tuple[int, Batch]]:
        """Each with its cut's turn. `reached` is given what each cut is settled with, by its turn."""
        for turn, work in cuts:
            if isinstance(work, Stretch):
                yield from ((turn, batch) for batch in self._from_stretch(turn, work, reached))
                continue
            pieces = self._fetch(work)
            batches = chain.from_iterable(self._decoded(piece.whole(self._format(piece.format))) for piece in pieces)
            yield from ((turn, batch) for batch in ([mixed(list(batches))] if pieces[0].chunk.turn else batches))

    def _from_stretch(self, turn: int, stretch: Stretch, reached: dict[int, Any]) -> Iterator[Batch]:
        settings = self._decoder.settings
        with closing(stretch.open(settings.encoding)) as content:
            file = open_file(content, FileCursor.untracked(content), settings, DecoderNeeds(self._decoder))
            for chunk in file.chunks_of(stretch):
                chunk.position = no_position
                yield from self._decoded(chunk)
        reached[turn] = file.cursor.place

    def _decoded(self, chunk: Chunk) -> Iterator[Batch]:
        for batch in self._decoder.decode(chunk):
            if batch.position(len(batch)):  # it has no position but that of an unfinished line
                raise Refusal(f"The last line of {batch.origin} may be half written.")
            if batch.turn and len(batch.rejected()) > max(len(batch) // 2, TRICKLE):  # the mix would hide a flood
                raise Refusal(f"Many records of {batch.origin} are rejected.")
            yield batch
