"""All that can be said of a checkpoint without running it."""

import time
from dataclasses import asdict
from typing import Any

import msgspec

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem, is_undone
from stream_logreg.checkpoint.live import read_live
from stream_logreg.jobs.state import advice_under_alarm, learner_state, overall_state, warnings_of
from stream_logreg.stores.objects import Location


def status_of(checkpoint: Checkpoint, path: Location) -> dict[str, Any]:
    """`checkpoint` is the current one, not the one that is pinned. It ends the `history`."""
    live, alarms = read_live(path, checkpoint.model_id), alarms_in_force(checkpoint, path)
    history, learner = History(path).items(HistoryItem.of(checkpoint)), learner_state(checkpoint, live)
    state, summary = overall_state(learner, alarms), checkpoint.summary()
    # For a moment after a save, the learner's report is older than the checkpoint.
    is_ahead = learner.is_running and live.summary and live.summary["learned"] >= summary["learned"]
    unsaved = live.summary if is_ahead else summary if learner.is_running else None
    details = {
        "state": state.name,
        "why": state.why,
        "learner": learner.name,
        "warnings": warnings_of(checkpoint, unsaved or summary, live, learner),
        "advice": advice_under_alarm(path, pin_of(alarms) is not None) if alarms else [],
        "live": unsaved,
        "predicts": checkpoint.target(),
        "age": time.time() - (checkpoint.saved_at or 0),
        "sources": live.sources,
        "sources_at": live.written_at,
        "positions": {key: position for key, position in checkpoint.positions.items() if position.describe(key)},
        "seeks": checkpoint.seeks,
        "alarms": alarms,
        "pinned": pin_of(alarms),
        "unwatched": Accepted.read(path).for_good,
        "drift": checkpoint.drift,
        "history": [asdict(item) | {"undone": is_undone(item, checkpoint)} for item in history],
        "rollbacks": checkpoint.rollbacks,
        "fields": checkpoint.kinds(),
        "settings": checkpoint.settings,
    }
    return summary | msgspec.to_builtins(details, str_keys=True)
