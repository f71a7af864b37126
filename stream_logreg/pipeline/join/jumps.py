"""Whether a timestamp that jumps ahead is right. The records after it tell: after a wrong one, they come back."""

from typing import NamedTuple

from stream_logreg.checkpoint.join import NEVER
from stream_logreg.native.arrays import Integers
from stream_logreg.native.jit import inline, rare

LOOKAHEAD = 100_000  # records of the whole source, for a jump that its partition's history does not explain
_USUAL_LOOKAHEAD = 32  # of its own partition, for one that it does
_SURE_RETURN = 16  # records in a row

RIGHT, WRONG, UNDECIDED = range(3)
_SUSPECT = NEVER + 1


class Stamps(NamedTuple):
    """The records that have been read, and not yet passed on."""

    times: Integers
    partitions: Integers
    returns: Integers  # for each of the first few that is wrong, the time that its partition came back to; or NEVER


class Limits(NamedTuple):
    wait: int
    slack: int  # how far out of order a stamp may be, and be believed
    lookahead: int  # records after a jump, with no return among them, for it to be believed
    is_final: bool  # no more records can be waited for
    now: int  # by this machine's clock, with a margin; or FOREVER if that says nothing of the source's


@rare
def judge_jump(stamps: Stamps, row: int, since: int, usual: int, after_doubts: bool, limits: Limits) -> int:
    """From the clock at `since`. If it is wrong, so is the rest of its burst, and their `returns` are filled in."""
    times, partitions, returns = stamps
    top, size = times[row], times[row] - since if since > NEVER else 0
    margin, is_usual = max(limits.slack, size // 4), 0 < size <= usual
    lead, run, back, at, stop = 1, 0, NEVER, row + 1, min(row + 1 + LOOKAHEAD, len(times))
    returns[row] = _SUSPECT
    while at < stop and lead > 0 and run < _SURE_RETURN and not (is_usual and lead > _USUAL_LOOKAHEAD):
        if partitions[at] == partitions[row] and times[at] >= top - margin:
            lead, run = lead + 1, 0
            top = times[at] if top < times[at] <= top + max(usual, limits.slack) else top
            returns[at : at + 1] = _SUSPECT
        elif partitions[at] == partitions[row] and times[at] >= since - limits.wait:
            # A clock that is put right goes back by as much as it jumped, however long it was wrong.
            run += run > 0 or (not after_doubts and abs(top - times[at] - size) <= margin)
            lead, back = lead - 1, times[at]
        at += 1
    if lead <= 0 or run == _SURE_RETURN or (run and limits.is_final):
        verdict = WRONG
    elif at < stop or may_stand(times[row], since, stop - row, limits):
        verdict = RIGHT
    elif stop - row > LOOKAHEAD or limits.is_final:  # it is in the future, which only many records can bear out
        verdict = RIGHT if lead > _USUAL_LOOKAHEAD else WRONG
    else:
        verdict = UNDECIDED
    for each in range(row, min(at, len(returns))):
        if returns[each] == _SUSPECT:
            returns[each] = NEVER if verdict != WRONG else back if back > NEVER else limits.now
    return verdict


@inline
def may_stand(time: int, since: int, in_hand: int, limits: Limits) -> bool:
    """If none of the records in hand comes back."""
    return (in_hand > limits.lookahead or limits.is_final) and (time <= limits.now or since == NEVER)


@rare
def last_step_back(stamps: Stamps, slack: int, latest: Integers) -> int:
    """The last record that is out of order. No jump after it needs to be looked into."""
    found = -1
    latest[:] = NEVER
    for at in range(len(stamps.times)):
        time, partition = stamps.times[at], stamps.partitions[at]
        found = at if time < latest[partition] - slack else found
        latest[partition] = max(latest[partition], time)
    return found
