"""All that the join holds at one moment, which is its position in the checkpoint."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Envelopes, Integers, Table
from stream_logreg.records.fields import FieldTable
from stream_logreg.records.packing import pack
from stream_logreg.streams.join.labels import LABEL, Seen
from stream_logreg.streams.join.stamps import NEVER
from stream_logreg.streams.join.waiting import Segment, Waiting

_COUNTS = ("matched", "negatives", "pending", "skipped", "stragglers", "duplicate", "late", "unmatched")


@dataclass(frozen=True, eq=False)
class State:
    """Its parts are shared and never change, so making one costs little. The work is done only if it is saved."""

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_COUNTS, 0))
    waiting: Waiting = field(default_factory=lambda: Waiting([]))
    labels: Table = field(default_factory=lambda: np.zeros(0, LABEL))
    seen: list[Seen] = field(default_factory=list)  # recent events, to tell a late label from an unmatched one
    horizon: int = NEVER  # the labels of events before this may have been dropped
    rejects: Batch = field(default_factory=Batch.empty)  # read, but not yet counted
    feeds: dict[str, Any] = field(default_factory=dict)
    first_negative: str | None = None

    def stored(self) -> dict[str, Any]:
        rejects = self.rejects
        return vars(self) | {
            "waiting": [segment.stored() for segment in self.waiting.segments],
            "rejects": {
                "arrays": [rejects.records, rejects.entries, rejects.data],
                "origin": rejects.origin,
                "partitions": rejects.envelopes and rejects.envelopes.partitions,
            },
        }

    @classmethod
    def restored(cls, stored: "dict[str, Any] | State | None", fields: FieldTable) -> "State":
        if stored is None:
            return cls()
        stored = stored.stored() if isinstance(stored, State) else stored
        (records, entries, data), partitions = stored["rejects"]["arrays"], stored["rejects"]["partitions"]
        records = records.copy()
        records["noted_field"] = 0  # the label source's fields are numbered anew in each run
        parts: dict[str, Any] = {
            "waiting": Waiting([Segment.restored(segment, fields) for segment in stored["waiting"]]),
            "rejects": Batch(records, entries, data, fields, stored["rejects"]["origin"], envelopes=_only(partitions)),
        }
        return cls(**stored | parts)


def rejects_of(batch: Batch) -> Batch:
    rows = batch.rejected()
    rejects = pack(batch, rows)
    rejects.envelopes = batch.envelopes and _only(batch.envelopes.partitions[rows])
    return rejects


def _only(partitions: Integers | None) -> Envelopes | None:
    """A reject's report needs its partition, and nothing else of its envelope."""
    return None if partitions is None else Envelopes(partitions, *[np.zeros_like(partitions)] * 3)
