"""All that can be said of a checkpoint without running it."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem, is_undone
from stream_logreg.checkpoint.live import read_live


def status_of(checkpoint: Checkpoint, path: Path) -> dict[str, Any]:
    """`checkpoint` is the current one, not the one that is pinned. It ends the `history`."""
    live, alarms = read_live(path), alarms_in_force(checkpoint, path)
    history = History(path).items(HistoryItem.of(checkpoint))
    details = {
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
    return checkpoint.summary() | msgspec.to_builtins(details, str_keys=True)
