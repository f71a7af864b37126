"""The answers to an alarm: `accept` what was learned, or `rollback` to an earlier checkpoint."""

import errno
import logging
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem, is_undone
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.notes import Alarm, RollbackNote
from stream_logreg.checkpoint.paths import DAMAGED, beside
from stream_logreg.checkpoint.times import item_at, parse_past_time, show_time
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.records.positions import position_of
from stream_logreg.settings import option
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

_MOST_KEPT = 100


def accept(path: Location, for_good: bool = False) -> list[Alarm]:
    """Returns the alarms that were in force. Accepted `for_good`, their subjects raise no more."""
    checkpoint = read_checkpoint(path)
    if alarms := alarms_in_force(checkpoint, path):
        before = Accepted.read(path)
        unwatched = {*before.for_good, *(alarm.subject for alarm in alarms if for_good)}
        Accepted([*before.alarms, *(alarm.since for alarm in alarms)][-_MOST_KEPT:], sorted(unwatched)).write(path)
    return alarms


def rollback(path: Location, to: str | None = None, skip: bool | None = None) -> str:
    """Returns what was done, in words. By default the records since are skipped under an alarm, and else read again.

    The checkpoint that is replaced goes into the history.
    """
    if not History(path).items():
        read_checkpoint(path)  # which says so if the name is wrong
        raise Refusal(f"{path} has no earlier checkpoint to go back to.")
    with CheckpointWriter(path) as writer:
        history, current = writer.history, _read_unless_lost(path)
        items = history.items(HistoryItem.of(current) if current else None)
        saved_at = item_at(items, parse_past_time(to, "--to")).saved_at if to else _default(items, current, path)
        if current and saved_at == current.saved_at:
            raise Refusal("That is the current checkpoint. Name an earlier one; `stream-logreg status` lists them.")
        restored = read_checkpoint(history.file(saved_at))
        if skip is None:
            skip = bool(current and alarms_in_force(current, path))
        if skip and not current:
            raise Refusal(f"The positions in {path} are lost, so --skip can't keep them. Leave it out, then `seek`.")
        what = _describe(restored, current, skip)
        if current and skip:
            what += _good_records_skipped(restored, alarms_in_force(current, path))
            _take_positions(restored, current)
        restored.undone = dict((current or restored).totals() - Counter(restored.counts()))
        record = RollbackNote(time.time(), saved_at, (restored.rank, items[-1].rank), skip, what)
        restored.rollbacks = [*(current or restored).rollbacks, record][-_MOST_KEPT:]
        restored.alarms, restored.rank = [], max(item.rank for item in items)
        history.thin(items[-1], {saved_at})
        with suppress(OSError):  # on a full disk, the rollback matters more than a way to undo it
            if current:
                history.keep(items[-1], {saved_at})
            elif path.exists():
                writer.storage.link(beside(path, DAMAGED), writer.path)
        _save_even_if_full(restored, writer, current)
    return what


def _save_even_if_full(restored: Checkpoint, writer: CheckpointWriter, current: Checkpoint | None) -> None:
    """With no other room, it takes that of the checkpoint which it replaces."""
    if not writer.storage.has_locks:
        return writer.save(restored)
    original = writer.history.file(restored.saved_at or 0)
    try:
        return writer.save(restored)
    except Refusal as refusal:
        if getattr(refusal.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
    if current:
        writer.history.drop(current.saved_at or 0)
    for file in (beside(writer.path, DAMAGED), writer.path):
        file.unlink(missing_ok=True)
    log.warning("The disk is full, so the checkpoint that is replaced can't be kept.")
    try:
        writer.save(restored)
    except Refusal:
        writer.storage.link(writer.path, original)
        raise Refusal(
            f"The disk is still full, so {writer.path} is now the earlier checkpoint just as it was, with its "
            "positions. Free some room, and `seek` past any records that must not be read again."
        ) from None


def _good_records_skipped(restored: Checkpoint, alarms: list[Alarm]) -> str:
    good = min((alarm.last_seen for alarm in alarms), default=0) - restored.model.learned
    return f" About {good:,} of them came before the fault." if good > 0 else ""


def _take_positions(restored: Checkpoint, current: Checkpoint) -> None:
    restored.positions, restored.seeks = dict(current.positions), current.seeks
    restored.rejects, restored.zero_weight, restored.filtered = current.rejects, current.zero_weight, current.filtered
    if join := position_of(JoinPosition, current.positions, JOIN):  # its waiting events may have later fields
        restored.description, numbers = restored.description.merged(current.description)
        restored.positions[JOIN] = join.renumbered(numbers)


def _read_unless_lost(path: Location) -> Checkpoint | None:
    try:
        return read_checkpoint(path)
    except Refusal:
        return None


def _default(items: list[HistoryItem], current: Checkpoint | None, path: Location) -> float:
    """The pinned checkpoint, or else the last one that had learned less."""
    if not current:
        return items[-1].pinned or items[-1].saved_at
    if alarms := alarms_in_force(current, path):
        found = pin_of(alarms)
    else:
        earlier = [each for each in items if each.learned < current.model.learned and not is_undone(each, current)]
        found = earlier[-1].saved_at if earlier else None
    if not found:
        raise Refusal(f"{path} has no earlier healthy checkpoint. --to TIME takes any that `status` lists.")
    return found


def _describe(restored: Checkpoint, current: Checkpoint | None, skip: bool) -> str:
    learned = restored.model.learned
    lines = [f"Restored the checkpoint of {show_time(restored.saved_at or 0)}, with {learned:,} records."]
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
