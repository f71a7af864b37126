"""Noticing that some of the labels have stopped, as when one of several producers stalls, and waiting for them.

It goes by slices of the records' own time, so what it finds does not depend on how far either source was read when.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from stream_logreg.checkpoint.join import LabelFlow, Shortfall
from stream_logreg.native.arrays import Integers
from stream_logreg.pipeline.join.clocks import longest_hold

_FEW, _NEARLY_ALL, _MANY = 0.75, 0.9, 1.1  # times the usual number of labels
_SURE_LACK = 25  # labels, which chance gives about once in some millions
_SLICE_LABELS, _HELD_SLICE_LABELS, _SLICES_PER_WAIT = 20, 200, 8
_LEAST_KNOWN, _LABELS_REMEMBERED, _SLICES_REMEMBERED = 100, 1000, 32


class Times(NamedTuple):
    """When the events and the labels came that are yet to be counted, in order."""

    events: Integers
    labels: Integers
    has_all_events: bool  # or else there is no room to read them


def slice_end(flow: LabelFlow, wait: int) -> int:
    """A slice is long enough to expect a fair number of labels."""
    labels, _, length = flow.usual
    wanted, least = (_HELD_SLICE_LABELS, wait) if flow.shortfall else (_SLICE_LABELS, wait // _SLICES_PER_WAIT)
    return flow.since + max(int(wanted * length / (labels + _SLICE_LABELS)), least, 1)


def counted_to(flow: LabelFlow, moment: int, times: Times, wait: int) -> Iterator[tuple[LabelFlow, Shortfall | None]]:
    """The flow after each slice and at the moment, with any shortfall that has just ended."""
    while (end := slice_end(flow, wait)) <= moment:
        flow = _counted(flow, end, times)
        if flow.shortfall:
            flow, ended = _after_held_slice(flow, flow.shortfall, times.has_all_events, wait)
        elif flow.events:
            flow, ended = _after_slice(flow, wait), None
        else:  # it says nothing, and nor do the others before the next event
            following, length = times.events[times.events.searchsorted(end) :][:1], end - flow.since
            end += (int(following.min(initial=moment)) - end) // length * length
            ended = None
        flow = replace(flow, since=end, until=end, events=0, labels=0)
        yield flow, ended
    yield _counted(flow, moment, times), None


def _counted(flow: LabelFlow, until: int, times: Times) -> LabelFlow:
    events, labels = (int(t.searchsorted(until) - t.searchsorted(flow.until)) for t in (times.events, times.labels))
    return replace(flow, until=until, events=flow.events + events, labels=flow.labels + labels)


def _expected(flow: LabelFlow, has_all_events: bool = True) -> float:
    """Fewer events bring fewer labels. More need not bring more, or not at once."""
    labels, events, length = flow.usual
    by_time = labels * (flow.until - flow.since) / max(length, 1)
    return min(by_time, labels * flow.events / max(events, 1)) if has_all_events else by_time


def _after_slice(flow: LabelFlow, wait: int) -> LabelFlow:
    (labels, events, length), expected = flow.usual, _expected(flow)
    # A rush of labels must not make the usual number look like too few. If the count began with one, it begins again.
    is_known = labels >= _LEAST_KNOWN and length >= wait
    if not is_known and 2 * flow.labels + _SLICE_LABELS < expected:
        return replace(flow, usual=(flow.labels, flow.events, flow.until - flow.since), surplus=0.0)
    new = min(flow.labels, 2 * expected + _SLICE_LABELS) if labels >= _LEAST_KNOWN else flow.labels
    short = _FEW * expected - new if is_known else 0.0
    made_up = min(max(short, 0.0), flow.surplus)
    lack, kept = max(flow.lack + short - made_up, 0.0), 1 - min(new / _LABELS_REMEMBERED, 1 / _SLICES_REMEMBERED)
    if lack > _SURE_LACK:
        return replace(flow, lack=0.0, shortfall=Shortfall(flow.until, lack, lack))
    usual = kept * labels + new, kept * events + flow.events, kept * length + flow.until - flow.since
    surplus = kept * (flow.surplus - made_up) + flow.labels - new
    return replace(flow, lack=lack, surplus=surplus, usual=flow.usual if lack > _SURE_LACK / 4 else usual)


def _after_held_slice(
    flow: LabelFlow, shortfall: Shortfall, has_all_events: bool, wait: int
) -> tuple[LabelFlow, Shortfall | None]:
    """It ends once labels come as usual again, after any backlog. If it lasts too long, it is the new normal."""
    expected = _expected(flow, has_all_events)
    owed = shortfall.owed + expected - flow.labels
    most = max(expected, flow.events * flow.usual[0] / max(flow.usual[1], 1))
    is_usual = _NEARLY_ALL * expected <= flow.labels <= _MANY * most + _SLICE_LABELS
    # One slice may look usual because a backlog began within it.
    is_over = owed < shortfall.most_owed / 2 or (shortfall.was_usual and expected >= _SLICE_LABELS)
    shortfall = Shortfall(shortfall.start, owed, max(shortfall.most_owed, owed), is_usual)
    if is_usual and is_over:
        return replace(flow, shortfall=None), shortfall
    if flow.until - shortfall.start >= longest_hold(wait):
        return LabelFlow(flow.since, flow.until), shortfall
    return replace(flow, shortfall=shortfall), None
