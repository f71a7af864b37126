"""What a checkpoint holds of a join. Times and waits are in milliseconds."""

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_logreg.durations import show_duration
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table
from stream_logreg.records.positions import Position
from stream_logreg.records.readings import BIN, CROSS

JOIN = "join"  # its position's key
NEVER, FOREVER = -(1 << 60), 1 << 60

# A label's true time is from `came` to `time`, which differ if its `stamp` is in doubt.
LABEL = np.dtype(
    [("id", "i8"), ("time", "i8"), ("came", "i8"), ("stamp", "i8"), ("value", "i1"), ("counted", "?")], align=True
)
_CLOCK_TIMES = (
    "time",  # the latest stamp that was believed
    *("first", "cut"),  # the first, and the same again if there were records before it
    "lifted",  # to which it has followed the others, having nothing to read
    "before",  # its time before the last jump
    *("silent_from", "backlog_until"),  # of a silence whose backlog may still be coming
)
_CLOCK_COUNTS = (
    *("steps", "longest"),  # believed records, and the longest time between two
    *("lead", "doubted"),  # believed records since the last jump, and doubted ones since the last believed
    *("backlog", "lately"),  # records since the silence, and since `backlog_until` was set
    *("heard", "returns"),  # its last record's number in the source, and how often others' have come between two
)
# The usual time between its records, in the long run and in the last few; and the usual run of others' between two.
_CLOCK_MEANS = ("gap", "recent_gap", "away")
CLOCK = np.dtype([(name, "i8") for name in _CLOCK_TIMES + _CLOCK_COUNTS] + [(name, "f8") for name in _CLOCK_MEANS])


def new_clocks(count: int) -> Table:
    clocks = np.zeros(count, CLOCK)
    clocks[list(_CLOCK_TIMES)] = NEVER
    return clocks


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class JoinCounts(Part, frozen=True):
    """docs/late-labels.md says what each means."""

    matched: int = 0
    negatives: int = 0
    pending: int = 0
    skipped: int = 0
    stragglers: int = 0
    duplicate: int = 0
    late: int = 0
    unmatched: int = 0


class StoredBatch(Part, frozen=True):
    records: Table
    entries: Table
    data: Bytes
    origin: str
    partitions: Integers | None = None

    def renumbered(self, numbers: Integers) -> StoredBatch:
        """With each field's new number. The entries of those whose number is 0 go, and any that are made from them."""
        records, entries = self.records.copy(), self.entries.copy()
        entries["field"] = numbers[entries["field"]]
        first = np.repeat(records["first"], records["stop"] - records["first"])
        is_kept, crosses = entries["field"] != 0, np.flatnonzero(entries["reading"] == CROSS)
        is_kept[crosses] &= is_kept[first[crosses] + entries["length"][crosses]]
        before = np.concatenate([[0], is_kept.cumsum()])
        for column, rows in (("start", np.flatnonzero(entries["reading"] >= BIN)), ("length", crosses)):
            entries[column][rows] = before[first[rows] + entries[column][rows]] - before[first[rows]]
        records["first"], records["stop"] = before[records["first"]], before[records["stop"]]
        return replace(self, records=records, entries=entries[is_kept])


class StoredSegment(Part, frozen=True):
    events: StoredBatch
    ids: Integers
    times: Integers


class InputClocks(Part, frozen=True):
    offsets: dict[int, int]  # at which the clocks stood so
    clocks: Table


class Silence(Part, frozen=True):
    """Of a partition, and far longer than its history explains."""

    start: int
    end: int
    is_lost: bool = False  # it was given up for good


class ShortWait(Part, frozen=True):
    missed: float  # the share of labels
    enough: int  # a wait that would do
    alarm_since: float | None  # seconds since 1970, once most have missed it
    unharmed: int  # how many events had been learned before it was too short

    @property
    def message(self) -> str:
        return (
            f"The wait is too short: {self.missed:.0%} of the labels come after it, and their events are learned as "
            f"negatives. --wait {show_duration(self.enough / 1000)} would do."
        )


class Delays(Part, frozen=True):
    """Of recent labels after their events, since the wait was last changed."""

    wait: int
    counts: Floats  # of those within the wait, and then by quarter octaves beyond it
    began: tuple[int, int]  # the labels' time, and the events learned
    was_enough: tuple[int, int]  # the same, when the wait was last long enough
    short_wait: ShortWait | None = None


class Shortfall(Part, frozen=True):
    """A time of far fewer labels than usual, in which events wait for the rest."""

    start: int  # when it was found
    owed: float  # labels
    most_owed: float
    was_usual: bool = False  # the last slice


class LabelFlow(Part, frozen=True):
    """How many labels come for the events, counted in slices of time."""

    since: int  # the open slice began
    until: int  # it has been counted
    events: int = 0
    labels: int = 0
    usual: tuple[float, float, float] = (0.0, 0.0, 0.0)  # fading sums of the slices' labels, events and lengths
    lack: float = 0.0  # the labels by which the latest slices fall short of the least that is normal
    surplus: float = 0.0  # those of a recent rush, which may have come ahead of their time
    shortfall: Shortfall | None = None


class JoinPosition(Position, frozen=True, tag="join"):
    """All that a join holds."""

    counts: JoinCounts
    waiting: list[StoredSegment]
    labels: Table
    seen: list[tuple[Integers, Integers]]
    horizon: int
    unlearned: StoredBatch
    event_clocks: InputClocks | None
    label_clocks: InputClocks | None
    first_negative: str | None
    needs_label: bool
    event_silences: list[Silence] = []
    label_silences: list[Silence] = []  # whose events are yet to be judged
    lost_until: int = NEVER  # the labels of events before this never came
    delays: Delays | None = None
    flow: LabelFlow | None = None

    def renumbered(self, numbers: Integers) -> JoinPosition:
        return replace(self, waiting=[replace(each, events=each.events.renumbered(numbers)) for each in self.waiting])
