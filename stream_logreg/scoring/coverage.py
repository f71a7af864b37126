"""Whether the input to be scored has the model's fields. Without them, each record would get the base rate."""

import logging

import numpy as np

from stream_logreg.features.bindings import LOOSE, NEW
from stream_logreg.features.checks import have_little_in_common, listed, unfamiliar
from stream_logreg.features.decoder import Check
from stream_logreg.features.fields import NUMBER
from stream_logreg.formats.format import Chunk, Scanned
from stream_logreg.records.batch import Batch
from stream_logreg.scoring.scorer import Scorer

log = logging.getLogger("stream_logreg")

_USUAL_PRESENCE = 0.5
ENOUGH_RECORDS = 20  # to tell input that does not fit from a few odd records
_LONG_RUN = 1000  # records
_ENTRIES_GLANCED_AT = 4096


class Coverage(Check):
    """Refuses input that does not fit, and names the important fields that it lacks throughout."""

    def __init__(self, scorer: Scorer, is_endless: bool = False, refuses: bool = True) -> None:
        self._is_endless, self._refuses, self._fits = is_endless, refuses, False
        self._records = 0
        self._empty_run = 0  # the latest records in a row that had none of the model's fields
        self._origin, self._has_warned = "", False
        self._is_seen = np.zeros(0, bool)
        self.follow(scorer)

    def follow(self, scorer: Scorer) -> None:
        """Go on with a later checkpoint, whose new fields are taken as seen."""
        seen, self._scorer = self._is_seen[: len(scorer.decoder.fields)], scorer
        self._is_seen = np.full(len(scorer.decoder.fields), bool(len(seen)))
        self._is_seen[: len(seen)] = seen

    @property
    def needs_bindings(self) -> bool:
        return self._refuses and (not self._fits or self._is_endless)

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        if not (accepted := len(batch.accepted())):
            return
        self._origin, self._records = self._origin or batch.origin, self._records + accepted
        self._empty_run = 0 if len(batch.entries) else self._empty_run + accepted
        if self._refuses and (not self._fits or (self._is_endless and self._empty_run >= _LONG_RUN)):
            self._check_fit(scanned, batch)
        for entries in (batch.entries[:_ENTRIES_GLANCED_AT], batch.entries[_ENTRIES_GLANCED_AT:]):
            if not self._has_warned and (self._records == accepted or self.absent()):
                self._is_seen[entries["field"]] = True
        if self._is_endless and self._records >= _LONG_RUN:
            self.ended()

    def opened(self, chunk: Chunk) -> None:
        self._fits &= not (self._origin and chunk.is_new and chunk.origin != self._origin)

    def ended(self) -> None:
        if not self._has_warned and (absent := self.absent()):
            log.warning(absence_warning(absent, self._origin))
        self._has_warned = True

    def absent(self) -> list[str]:
        return self._scorer.important_absent(self._is_seen, self._records)

    def _check_fit(self, scanned: Scanned, batch: Batch) -> None:
        scorer, by_use = self._scorer, self._scorer.decoder.names_by_use(scanned)
        known, strange = [name for use in range(NUMBER, LOOSE) for name in by_use[use]], by_use[NEW]
        fields = [
            field.name
            for number, field in scorer.checkpoint.description.in_use().items()
            if number not in scorer.decoder.reader.unused
        ]
        if not have_little_in_common(len(known), len(known) + len(strange), len(fields)):
            self._fits = bool(known)
            return
        # A model of sparse keys has no fields that records must have, so any that it knows will do.
        is_sparse = bool(scorer.presence.max() < _USUAL_PRESENCE)
        has_features = len(scorer.of_batch(batch).without_known_fields()) < len(batch)
        self._fits = has_features and (is_sparse or "" in fields)
        if not self._fits and (not is_sparse or self._records >= ENOUGH_RECORDS):
            raise unfamiliar(batch.origin, known + strange, fields)


def absence_warning(fields: list[str], origin: str) -> str:
    names = listed(list(map(repr, fields)), 10, 200)
    return f"No record of {origin} has {names}, which the model depends on. Check the names of its fields."
