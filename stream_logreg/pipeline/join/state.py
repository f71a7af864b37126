"""All that the join holds at one moment, which is its position."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from stream_logreg.checkpoint.join import (
    LABEL,
    NEVER,
    Delays,
    InputClocks,
    JoinCounts,
    JoinPosition,
    LabelFlow,
    Silence,
)
from stream_logreg.native.arrays import Table
from stream_logreg.pipeline.join.delays import Seen
from stream_logreg.pipeline.join.waiting import Segment, Waiting, restored_batch, stored_batch
from stream_logreg.records.batch import Batch, Envelopes, FieldNames
from stream_logreg.records.packing import pack
from stream_logreg.records.positions import Position


class JoinState(Position, frozen=True, eq=False):
    """Its parts are shared and never change, so making one costs little. The work is done only if it is saved."""

    counts: JoinCounts
    waiting: Waiting
    labels: Table
    seen: list[Seen]  # recent events, to tell a late label from an unmatched one
    horizon: int  # the labels of events before this may have been dropped
    unlearned: Batch  # rejects and records of weight 0 that are read, but not yet counted
    event_clocks: InputClocks | None = None
    label_clocks: InputClocks | None = None
    first_negative: str | None = None
    needs_label: bool = False
    event_silences: list[Silence] = []
    label_silences: list[Silence] = []
    lost_until: int = NEVER
    delays: Delays | None = None
    flow: LabelFlow | None = None

    def stored(self) -> JoinPosition:
        parts: dict[str, Any] = {
            "waiting": [segment.stored() for segment in self.waiting.segments],
            "unlearned": stored_batch(self.unlearned),
        }
        return JoinPosition(**msgspec.structs.asdict(self) | parts)

    @classmethod
    def restored(cls, position: Position | None, fields: FieldNames) -> JoinState:
        stored = position and position.stored()
        if not isinstance(stored, JoinPosition):
            return cls(JoinCounts(), Waiting([]), np.zeros(0, LABEL), [], NEVER, Batch.empty())
        waiting = Waiting([Segment.restored(segment, fields) for segment in stored.waiting])
        parts: dict[str, Any] = {"waiting": waiting, "unlearned": restored_batch(stored.unlearned, fields)}
        return cls(**msgspec.structs.asdict(stored) | parts)


def unlearned_of(batch: Batch) -> Batch:
    rows = batch.unlearned()
    return replace(pack(batch, rows), envelopes=batch.envelopes and Envelopes.of(batch.envelopes.partitions[rows]))
