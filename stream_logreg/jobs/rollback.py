"""Make an earlier checkpoint the current one. The one that it replaces goes into the history."""

import shutil
import time
from dataclasses import asdict
from pathlib import Path

from stream_logreg.checkpoint.alarms import alarms_in_force, pin_of, set_alarms
from stream_logreg.checkpoint.beside import beside
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import Entry, History, is_undone
from stream_logreg.checkpoint.moments import entry_at, parse_moment, show_moment
from stream_logreg.checkpoint.store import Store
from stream_logreg.errors import Refusal
from stream_logreg.settings import option

_MOST_KEPT = 100


def rollback(path: Path, to: str | None = None, skip: bool | None = None) -> str:
    """Returns what was done, in words. By default the records since are skipped under an alarm, and else read again."""
    history = History(path)
    if not history.entries():
        read_checkpoint(path)  # which says so if the name is wrong
        raise Refusal(f"{path} has no earlier checkpoint to go back to.")
    with Store(path) as store:
        current = _read_unless_lost(path)
        entries = history.entries(Entry.of(current) if current else None)
        saved_at = entry_at(entries, parse_moment(to, "--to")).saved_at if to else _default(entries, current, path)
        if current and saved_at == current.saved_at:
            raise Refusal("That is the current checkpoint. Name an earlier one; `stream-logreg status` lists them.")
        restored = read_checkpoint(history.file(saved_at))
        if skip is None:
            skip = bool(current and alarms_in_force(current, path))
        if skip and not current:
            raise Refusal(f"The positions in {path} are lost, so --skip can't keep them. Leave it out, then `seek`.")
        what = _describe(restored, current, skip)
        if current and skip:
            restored.positions, restored.rejects = current.positions, current.rejects
            restored.notes["seeks"] = current.notes.get("seeks", [])
        record = {"at": time.time(), "to": saved_at, "skipped": skip, "what": what}
        restored.notes["rollbacks"] = [*(current or restored).notes.get("rollbacks", []), record][-_MOST_KEPT:]
        set_alarms(restored, [])
        if current:
            history.keep(Entry.of(current))
        elif path.exists():
            shutil.copy(path, beside(path, "damaged"))
        store.save(restored)
        history.thin({saved_at})
    return what


def _read_unless_lost(path: Path) -> Checkpoint | None:
    try:
        return read_checkpoint(path)
    except Refusal:
        return None


def _default(entries: list[Entry], current: Checkpoint | None, path: Path) -> float:
    """The pinned checkpoint, or else the last one that had learned less."""
    if not current:
        return entries[-1].pinned or entries[-1].saved_at
    if alarms := alarms_in_force(current, path):
        found = pin_of(alarms)
    else:
        earlier = [each for each in entries if each.learned < current.model.learned and not is_undone(each, current)]
        found = earlier[-1].saved_at if earlier else None
    if not found:
        raise Refusal(f"{path} has no earlier healthy checkpoint. --to TIME takes any that `status` lists.")
    return found


def _describe(restored: Checkpoint, current: Checkpoint | None, skip: bool) -> str:
    learned = restored.model.learned
    lines = [f"Restored the checkpoint of {show_moment(restored.saved_at or 0)}, with {learned:,} records."]
    undone = current.model.learned - learned if current else 0
    records = f"The {undone:,} records learned since" if undone > 0 else "The records since"
    if not (current or restored).positions:
        lines.append(f"{records} are skipped: their source has no position to go back to.")
    elif skip:
        lines.append(f"{records} are skipped: learning goes on from where it had got to.")
    else:
        lines.append(f"{records} will be read again, and learned as they are.")
    now = asdict((current or restored).settings)
    if changed := [option(name) for name, value in asdict(restored.settings).items() if value != now[name]]:
        lines.append(f"These options are as they were then: {', '.join(changed)}.")
    return " ".join(lines)
