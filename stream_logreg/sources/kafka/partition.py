"""One partition's records between the fetch and the chunk."""

from collections import deque
from collections.abc import Iterator

from stream_logreg.sources.kafka.position import PartitionPosition
from stream_logreg.sources.kafka.runs import Oversized, Run, Unreadable, read_runs


class Partition:
    def __init__(self, number: int, position: PartitionPosition, stop: int | None) -> None:
        self.number = number
        self.taken = position  # after what has gone into chunks
        self.read = position  # after what is in `runs`
        self.runs: deque[Run] = deque()
        self.fault: Unreadable | Oversized | None = None  # what follows `runs`
        self.end: int | None = None  # as the last fetch gave it; None if that failed or brought nothing
        self.doubted_since: float | None = None  # when a leader began to deny that it has `read`
        self.confirmed = False  # The broker checks a saved offset only when it is fetched.
        self._stop = stop
        self._unread: Iterator[Run] | None = None
        self._size = 0

    @property
    def exhausted(self) -> bool:
        """Nothing more is to be fetched."""
        at_stop = self.confirmed and self._stop is not None and self.read.offset >= self._stop
        return at_stop or self.fault is not None

    @property
    def behind(self) -> bool:
        """More records are known to follow those in `runs`."""
        return not self.exhausted and self.end is not None and self.read.offset < self.end

    def needs_fetch(self, size: int) -> bool:
        """Unpack what is already here until about `size` bytes wait, and say whether that fell short."""
        while self._unread and self._size < size:
            try:
                run = next(self._unread)
            except StopIteration:
                self._unread = None
            except (Unreadable, Oversized) as fault:
                # Its traceback would keep the unpacked bytes alive.
                fault.__context__ = None
                self._unread, self.fault = None, fault.with_traceback(None)
            else:
                self.runs.append(run)
                self.read = run.after
                self._size += _size_of(run)
        return self._size < size and not self.exhausted

    def receive(self, fetched: bytes | memoryview, aborted: list[tuple[int, int]], end: int) -> None:
        self.confirmed = True
        self.end, self.doubted_since = end, None
        if fetched:
            self._unread = read_runs(fetched, aborted, self.read, self._stop)

    def take(self, count: int) -> list[Run]:
        """Remove the next `count` records, and any gap after them."""
        taken = []
        while self.runs and len(self.runs[0].records) <= count:
            taken.append(self.runs.popleft())
            count -= len(taken[-1].records)
        if count:
            taken.append(self.runs[0].first(count))
            self.runs[0] = self.runs[0].without_first(count)
        if taken:
            self.taken = taken[-1].after
            self._size = sum(map(_size_of, self.runs))
        return taken


def _size_of(run: Run) -> int:
    if not len(run.records):
        return 0
    first, last = run.records[0], run.records[-1]
    return int(last["value_start"] + last["value_size"] - first["key_start"])
