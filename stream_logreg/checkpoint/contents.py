"""What a checkpoint holds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import msgspec

from stream_logreg.checkpoint.join import JOIN, ShortWait
from stream_logreg.checkpoint.notes import (
    Alarm,
    Doubt,
    DriftNote,
    Gaps,
    LabelChange,
    LabelCounts,
    LabelGaps,
    Levels,
    RollbackNote,
    SeekNote,
)
from stream_logreg.durations import show_duration
from stream_logreg.features.description import Description, Kind
from stream_logreg.model.metrics import progressive
from stream_logreg.model.state import ModelState
from stream_logreg.model.weights import Weights
from stream_logreg.records.positions import Positions
from stream_logreg.settings import USUAL_POSITIVES, Settings


@dataclass
class Checkpoint:
    settings: Settings
    model: ModelState
    model_id: str  # the same in all the checkpoints of one model
    description: Description = field(default_factory=Description)
    positions: Positions = field(default_factory=dict)
    rejects: dict[str, int] = field(default_factory=dict)  # by cause
    repeats: int = 0  # records in which a key or word came twice
    zero_weight: int = 0  # records that were passed over for that
    filtered: int = 0  # records that a condition left out
    skipped_files: dict[str, int] = field(default_factory=dict)  # in the latest run, by reason
    saved_at: float | None = None  # seconds since 1970
    rank: float = 0.0  # orders a model's saves: as `saved_at`, but it rises even when the clock steps back

    alarms: list[Alarm] = field(default_factory=list)
    drift: list[DriftNote] = field(default_factory=list)
    seeks: list[SeekNote] = field(default_factory=list)
    rollbacks: list[RollbackNote] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)  # that the model alone does not show
    label_counts: LabelCounts | None = None
    label_change: LabelChange | None = None  # until the next save
    label_gaps: LabelGaps = field(default_factory=LabelGaps)
    gaps: Gaps | None = None
    levels: Levels | None = None
    undone: dict[str, int] = field(default_factory=dict)  # what rollbacks have taken off the `counts`

    @classmethod
    def new(cls, options: dict[str, Any]) -> Checkpoint:
        settings = Settings().updated(options, resumed=False)
        return cls(settings, ModelState.new(settings.alpha is None, settings.init, settings.l1 > 0), uuid4().hex)

    def take_options(self, options: dict[str, Any]) -> None:
        """Go on with these options in place of the remembered ones."""
        old, self.settings = self.settings, self.settings.updated(options)
        if (old.positive, old.negative) != (self.settings.positive, self.settings.negative):
            self.description = msgspec.structs.replace(self.description, negative=None)
        if old.positive_when != self.settings.positive_when:
            self.label_gaps = LabelGaps()

    @property
    def rejected(self) -> int:
        return sum(self.rejects.values())

    @property
    def short_wait(self) -> ShortWait | None:
        delays = getattr(self.positions.get(JOIN), "delays", None)
        return delays.short_wait if delays else None

    def kinds(self) -> dict[str, Kind]:
        return self.description.kinds(self.model.trimmed().slots)

    def note(self, doubt: Doubt) -> bool:
        """Returns whether it is new."""
        others = [each for each in self.doubts if (each.field, each.kind) != (doubt.field, doubt.kind)]
        is_new, self.doubts = len(others) == len(self.doubts), [*others, doubt]
        return is_new

    def target(self) -> str:
        """What a positive is, in words."""
        settings = self.settings
        join = self.positions.get(JOIN)
        if settings.positive_when:
            positive = " and ".join(settings.positive_when)
        else:
            may_be_absent = join and not getattr(join, "needs_label", True)
            *others, last = (settings.positive or USUAL_POSITIVES) + ["absent"] * bool(may_be_absent)
            values = f"{', '.join(others)} or {last}" if others else last
            positive = f"{settings.label or 'the label'} is {values}"
        if join and settings.wait:
            wait = show_duration(settings.wait)
            return f"a label with the event's {settings.join_on} comes within {wait}, in which {positive}"
        return positive

    def weights(self) -> Weights:
        return Weights(self.model, self.settings)

    def counts(self) -> dict[str, int]:
        """Those that only a rollback lowers."""
        joined = self.summary().get(JOIN, {})
        counts = {f"join {name}": count for name, count in joined.items() if name != "pending"}
        return (
            counts
            | {f"rejects {cause}": count for cause, count in self.rejects.items()}
            | {"learned": self.model.learned}
        )

    def totals(self) -> Counter[str]:
        """The same with what has been undone, and so they never fall."""
        totals = Counter(self.counts())
        totals.update(self.undone)
        return totals

    def summary(self) -> dict[str, Any]:
        counts = {"learned": self.model.learned, "rejected": self.rejected, "features": self.model.size - 1}
        details = {"rejects": dict(self.rejects), "repeats": self.repeats, "zero_weight": self.zero_weight}
        details |= {"filtered": self.filtered, "skipped_files": dict(self.skipped_files)}
        joined = getattr(self.positions.get(JOIN), "counts", None)  # stored, or at work
        short_wait = self.short_wait and self.short_wait.message
        join = {"join": msgspec.structs.asdict(joined), "short_wait": short_wait} if joined else {}
        return counts | progressive(self.model) | details | join | {"saved_at": self.saved_at}
