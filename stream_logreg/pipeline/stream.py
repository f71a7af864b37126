"""Sources decoded into Batches, and what the learner needs to know of them."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby

from stream_logreg.features.decoder import Decoder
from stream_logreg.features.parallel import ParallelDecoder
from stream_logreg.formats.format import Chunk
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Moves
from stream_logreg.sources.source import Health, Source


class Stream:
    """The batches of some sources, which are read in turn. They are made in a thread of their own."""

    def __init__(self, sources: list[Source], batches: Iterator[Batch]) -> None:
        self.sources, self.batches = sources, batches
        self.name, self.live = sources[-1].name, any(source.live for source in sources)
        self.replayable = all(source.replayable for source in sources)

    def fraction(self, records: int) -> float | None:
        """How much is done after so many of this run's records, where there is an end."""
        fractions = [source.fraction_after(records) for source in self.sources]
        return next((fraction for fraction in fractions if fraction != 1), fractions[-1])

    def health(self, positions: Moves) -> dict[str, Health]:
        """Of each source that can tell, by name."""
        return {source.name: health for source in self.sources if (health := source.health(positions))}

    def skipped_files(self) -> dict[str, int]:
        """By reason."""
        return dict(sum((Counter(source.skipped.counts) for source in self.sources if source.skipped), Counter[str]()))

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def verify(self) -> None:
        for source in self.sources:
            source.verify()

    def saved(self, positions: Moves) -> None:
        for source in self.sources:
            source.saved(positions)


def decoded(source: Source, decoder: Decoder) -> Generator[Batch]:
    """Where there is much to read, several threads share the work, one file at a time."""

    def in_turn(chunks: Iterator[Chunk]) -> Iterator[Batch]:
        return (batch for chunk in chunks for batch in decoder.decode(chunk))

    with closing(ParallelDecoder(decoder)) as parallel, closing(source.read(DecoderNeeds(decoder))) as all_chunks:
        for (_, is_bulk), chunks in groupby(all_chunks, lambda c: (None, True) if c.turn else (c.format, c.is_bulk)):
            yield from (parallel.decode if is_bulk else in_turn)(chunks)
