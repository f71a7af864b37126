"""All that can be said of a checkpoint without running it."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import read_live


def status_of(checkpoint: Checkpoint, path: Path) -> dict[str, Any]:
    live = read_live(path)
    return checkpoint.summary() | {
        "age": time.time() - (checkpoint.saved_at or 0),
        "sources": live.get("sources", {}),
        "sources_at": live.get("written_at"),
        "positions": {key: entry for key, entry in checkpoint.positions.items() if key.startswith(("file:", "kafka:"))},
        "seeks": checkpoint.notes.get("seeks", []),
        "fields": {name: kind for name, kind in checkpoint.kinds.items() if name and kind},
        "settings": asdict(checkpoint.settings),
    }
