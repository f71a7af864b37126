"""What a checkpoint holds."""

from dataclasses import dataclass, field
from typing import Any

from stream_logreg.model.metrics import progressive
from stream_logreg.model.state import Model
from stream_logreg.model.weights import Weights
from stream_logreg.records.chunk import Positions
from stream_logreg.settings import Settings

JOIN = "join"  # among the positions, the key of all that a join holds


@dataclass
class Checkpoint:
    settings: Settings
    model: Model
    kinds: dict[str, str] = field(default_factory=dict)  # of each field, in the order met
    first_negative: str | None = None  # the label value that was taken as the negative one
    positions: Positions = field(default_factory=dict)
    rejects: dict[str, int] = field(default_factory=dict)  # by cause
    repeats: int = 0  # records in which a key or word came twice
    notes: dict[str, Any] = field(default_factory=dict)  # each monitor's own state, as JSON values or arrays
    saved_at: float | None = None  # seconds since 1970

    @classmethod
    def new(cls, options: dict[str, Any]) -> "Checkpoint":
        settings = Settings().updated(options, resumed=False)
        return cls(settings, Model.new(settings.alpha is None, settings.init, settings.l1 > 0))

    def take_options(self, options: dict[str, Any]) -> None:
        """Go on with these options in place of the remembered ones."""
        old, self.settings = self.settings, self.settings.updated(options)
        if (old.positive, old.negative) != (self.settings.positive, self.settings.negative):
            self.first_negative = None

    @property
    def rejected(self) -> int:
        return sum(self.rejects.values())

    def weights(self) -> Weights:
        return Weights(self.model, self.settings)

    def summary(self) -> dict[str, Any]:
        counts = {"learned": self.model.learned, "rejected": self.rejected, "features": self.model.size - 1}
        details: dict[str, Any] = {"rejects": dict(self.rejects), "repeats": self.repeats, "saved_at": self.saved_at}
        if join := self.positions.get(JOIN):
            details["join"] = dict(join["counts"] if isinstance(join, dict) else join.counts)
        return counts | progressive(self.model) | details
