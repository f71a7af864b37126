"""The one state that `status`, the page and the metrics give, and what else an operator should know."""

import shlex
import time
from typing import Any, NamedTuple

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import LiveReport
from stream_logreg.checkpoint.notes import Alarm
from stream_logreg.durations import show_duration
from stream_logreg.records import causes
from stream_logreg.sources.files.position import FollowPosition
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.stores.objects import Location

STATES = "learning", "idle", "finished", "stopped", "broker away", "alarm"
LEARNING, IDLE, FINISHED, STOPPED, BROKER_AWAY, ALARM = STATES

_SILENT_SECONDS, _IDLE_SECONDS, _STUCK_SECONDS = 8, 5, 60
_MANY_REJECTS, _ENOUGH_RECORDS = 0.05, 1000
_FRESH_NOTE_RECORDS = 100_000


class State(NamedTuple):
    name: str
    why: str

    @property
    def is_running(self) -> bool:
        return self.name in (LEARNING, IDLE, BROKER_AWAY)


def learner_state(checkpoint: Checkpoint, live: LiveReport) -> State:
    """Whatever the guard says."""
    if not live.written_at:
        is_endless = any(isinstance(each, TopicPosition | FollowPosition) for each in checkpoint.positions.values())
        return State(STOPPED if is_endless else FINISHED, "No learner has reported beside this checkpoint.")
    if live.ending:
        why = live.why or "It reached the end of its input."
        return State(live.ending, f"The learner {live.ending} {_since(live.written_at)} ago. {why}")
    if abs(time.time() - live.written_at) > _SILENT_SECONDS:
        silence = f"The learner has not reported for {_since(live.written_at)}"
        return State(STOPPED, f"{silence}: it was killed or is frozen, or its machine is down. Start it again.")
    for name, health in live.sources.items():
        if health.is_away:
            return State(BROKER_AWAY, f"The learner keeps its place and is retrying {name}: {health.note}.")
    if not live.read_at:
        return State(IDLE, "The learner is running, and has had no record yet.")
    if time.time() - live.read_at > _IDLE_SECONDS:
        return State(IDLE, f"The learner is running, and has had no record for {_since(live.read_at)}.")
    return State(LEARNING, "Records are arriving and being learned.")


def overall_state(learner: State, alarms: list[Alarm]) -> State:
    if not alarms:
        return learner
    return State(ALARM, " ".join([alarms[0].message, *[learner.why] * (learner.name != LEARNING)]))


def advice_under_alarm(path: Location, is_pinned: bool) -> list[dict[str, str]]:
    """What fits when, with the safe choice first."""
    file = shlex.quote(str(path))
    mending = "Mend it. Once the learner is past the bad records, stop it, run this, and start it again."
    undoing = f"stream-logreg rollback {file}" + ("" if is_pinned else " --to TIME")
    return [
        {"when": "If the feed is broken", "then": mending, "command": undoing},
        {
            "when": "If the change was meant",
            "then": "Run this. Predictions then come from the model that has learned it.",
            "command": f"stream-logreg accept {file}",
        },
    ]


def warnings_of(checkpoint: Checkpoint, summary: dict[str, Any], live: LiveReport, learner: State) -> list[str]:
    """What is wrong, short of an alarm."""
    found = [_poor_model(summary["recent"]), _many_rejects(summary, live), summary.get("short_wait")]
    for name, health in live.sources.items() if learner.is_running else ():
        if health.note and not health.is_away:
            found.append(f"{name}: {health.note}.")
        elif health.lag and live.read_at and time.time() - live.read_at > _STUCK_SECONDS and not health.is_away:
            found.append(f"Nothing has been learned for {_since(live.read_at)}, though {name} has records waiting.")
    found += [f"{doubt.field!r} {doubt.message}" for doubt in checkpoint.doubts]
    found += [f"Drift: {note.message}" for note in checkpoint.drift[-1:] if _is_fresh(note.learned, summary)]
    return list(filter(None, found))


def model_warnings(checkpoint: Checkpoint) -> list[str]:
    """Those that the checkpoint alone shows."""
    return warnings_of(checkpoint, checkpoint.summary(), LiveReport(), State(FINISHED, ""))


def _poor_model(recent: dict[str, Any]) -> str | None:
    loss, base = recent["log_loss"], recent["base_log_loss"]
    if not base or loss <= base:
        return None
    return f"The model is worse than guessing the base rate: its recent log loss is {loss:.4f}, against {base:.4f}."


def _many_rejects(summary: dict[str, Any], live: LiveReport) -> str | None:
    is_recent = live.recent_records >= _ENOUGH_RECORDS and not live.ending
    counts = live.recent_rejects if is_recent else summary["rejects"]
    share = sum(counts.values()) / max(
        live.recent_records if is_recent else summary["learned"] + summary["rejected"], 1
    )
    if share < _MANY_REJECTS:
        return None
    cause = max(counts, key=counts.__getitem__)
    remedy = {causes.NAMES[each]: f" See {text}." for each, text in causes.REMEDIES.items()}.get(cause, "")
    return f"{share:.0%} of {'recent' if is_recent else 'all'} records were rejected, mostly for: {cause}.{remedy}"


def _is_fresh(learned: int, summary: dict[str, Any]) -> bool:
    return bool(summary["learned"] - learned < _FRESH_NOTE_RECORDS)


def _since(moment: float) -> str:
    return show_duration(time.time() - moment)
