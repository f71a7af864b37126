"""Dicts or a frame as a Source."""

from collections.abc import Generator, Iterator
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Chunk
from stream_logreg.sources.memory.dicts import IN_MEMORY, dict_chunks
from stream_logreg.sources.memory.frames import frame_chunks, is_frame
from stream_logreg.sources.source import ALL_OF_IT, Needs, Source


class MemorySource(Source):
    """Like stdin, it has no position: records that are passed twice are learned twice."""

    name = IN_MEMORY

    def __init__(self, data: Any, passes: int = 1) -> None:
        self._data, self._passes, self._read = data, passes, 0
        self.replayable = hasattr(data, "__len__") and not isinstance(data, Iterator)
        if passes > 1 and not self.replayable:
            raise Refusal(
                "passes and full_batch read the records again, which an iterator does not allow. Pass a list."
            )

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        for pass_number in range(self._passes):
            for chunk in frame_chunks(self._data) if is_frame(self._data) else dict_chunks(self._data):
                chunk.pass_number, chunk.is_new = pass_number, not pass_number
                self._read += len(chunk)
                yield chunk

    def fraction(self) -> float | None:
        return self._read / max(self._passes * len(self._data), 1) if self.replayable else None
