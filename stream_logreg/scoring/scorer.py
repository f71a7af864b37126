"""Records to log-odds, by one checkpoint."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import msgspec
import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.fields import NO_FIELD, FieldTable
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import Chunk
from stream_logreg.model.engine import Engine
from stream_logreg.model.importance import important_among, presence
from stream_logreg.model.scoring import has_known_field
from stream_logreg.model.state import ModelState
from stream_logreg.model.terms import Terms
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.records.batch import Batch
from stream_logreg.scoring.numeric_fields import with_numeric_fields

_LEAST_EXPECTED = 0.99  # the chance that some records would have had a field, for its absence to be news


@dataclass
class Scored:
    batch: Batch
    model: ModelState
    terms: Terms
    log_odds: Floats  # NaN for a reject
    checkpoint: Checkpoint

    def without_known_fields(self) -> Integers:
        """The records that are rejected, or are scored by the intercept alone."""
        found = np.empty(len(self.batch), bool)
        _find_known(self.batch.records, self.batch.entries, self.terms, self.model.slots, found)
        return np.flatnonzero(~found)


class Scorer:
    """It never changes the model. It is for one thread at a time, but for `of_batch`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        purpose: Purpose | None = None,
        engine: Engine | None = None,
        fields: FieldTable | None = None,
    ) -> None:
        """Scorers may share an `engine`. With a learner's, and its `fields`, the scores follow what it learns."""
        self.checkpoint, self.engine = checkpoint, engine or Engine(checkpoint.model, checkpoint.settings)
        description = with_numeric_fields(checkpoint.description, self.engine.model)
        if not checkpoint.settings.positive:  # 0 or -1, whichever the scored source has
            description = msgspec.structs.replace(description, negative=None)
        self.decoder = Decoder(checkpoint.settings, description, purpose or Purpose(), fields)
        self.important = lru_cache(maxsize=64)(self._find_important)

    def of_batch(self, batch: Batch) -> Scored:
        terms, log_odds = self.engine.score(batch)
        log_odds[batch.rejected()] = np.nan
        return Scored(batch, self.engine.model, terms, log_odds, self.checkpoint)

    def of_chunks(self, chunks: Iterable[Chunk], *checks: Check) -> Iterator[Scored]:
        self.decoder.checks = list(checks)
        return (self.of_batch(batch) for chunk in chunks for batch in self.decoder.decode(chunk))

    @cached_property
    def of_text(self) -> Callable[[bytes, int], float | None]:
        """Is given one JSON record, and LOG_ODDS or PROBABILITY. None says that it must go through `of_chunks`."""
        from stream_logreg.pipeline.one_record import OneRecord  # the command does without its kernel

        return OneRecord(self.decoder, self.engine).take

    @cached_property
    def presence(self) -> Floats:
        """By field, and 0 for one that the options leave out."""
        shares = presence(self.engine.model, len(self.decoder.fields))
        shares[[NO_FIELD, *self.decoder.reader.unused]] = 0
        return shares

    def important_absent(self, is_seen: Table, records: int) -> list[str]:
        """The fields that matter and that so many records should have had, given which of them they did have."""
        if is_seen[1:].all():
            return []
        is_missed = ~is_seen & (1 - (1 - self.presence) ** records >= _LEAST_EXPECTED)
        return list(map(self.decoder.fields.names.name, self.important(tuple(np.flatnonzero(is_missed).tolist()))))

    def _find_important(self, fields: tuple[int, ...]) -> list[int]:
        return sorted(important_among(self.engine.model, dict.fromkeys(fields, self.engine.model.learned)))


@kernel
def _find_known(records: Table, entries: Table, terms: Terms, slots: Table, found: Table) -> None:
    for row in range(len(records)):
        found[row] = has_known_field(records[row], entries, terms.items[terms.edges[row] : terms.edges[row + 1]], slots)
