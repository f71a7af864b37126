"""All that can be said of a checkpoint without running it."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import Entry, History, is_undone
from stream_logreg.checkpoint.live import read_live


def status_of(checkpoint: Checkpoint, path: Path) -> dict[str, Any]:
    """`checkpoint` is the current one, not the one that is pinned. It ends the `history`."""
    live, alarms = read_live(path), alarms_in_force(checkpoint, path)
    history = History(path).entries(Entry.of(checkpoint))
    return checkpoint.summary() | {
        "age": time.time() - (checkpoint.saved_at or 0),
        "sources": live.get("sources", {}),
        "sources_at": live.get("written_at"),
        "positions": {key: entry for key, entry in checkpoint.positions.items() if key.startswith(("file:", "kafka:"))},
        "seeks": checkpoint.notes.get("seeks", []),
        "alarms": [asdict(alarm) for alarm in alarms],
        "pinned": pin_of(alarms),
        "unwatched": Accepted.read(path).for_good,
        "drift": checkpoint.notes.get("drift", []),
        "history": [asdict(entry) | {"undone": is_undone(entry, checkpoint)} for entry in history],
        "rollbacks": checkpoint.notes.get("rollbacks", []),
        "fields": {name: kind for name, kind in checkpoint.kinds.items() if name and kind},
        "settings": asdict(checkpoint.settings),
    }
