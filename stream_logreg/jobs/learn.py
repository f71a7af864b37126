"""Learn some sources into a checkpoint."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from copy import copy
from typing import Any, NamedTuple

import msgspec

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.durations import parse_duration
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import ConditionCheck, FamiliarityCheck, OptionCheck, UnclearValueCheck, listed
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING, FieldReader, Purpose, changed_kind
from stream_logreg.features.report import FieldReport
from stream_logreg.guard.alarms import Guard
from stream_logreg.guard.drift import Drift
from stream_logreg.jobs.fields import model_doubts
from stream_logreg.jobs.relabel import NewLabel, OldLabelCheck, label_change
from stream_logreg.model.eviction import drop_fields
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.learner import Learner
from stream_logreg.pipeline.monitors.classes import BothClasses
from stream_logreg.pipeline.monitors.doubts import Doubts, tell, unclear_dates
from stream_logreg.pipeline.monitors.heartbeat import Heartbeat
from stream_logreg.pipeline.monitors.history import HistoryKeeper
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.monitors.order import LabelOrder
from stream_logreg.pipeline.monitors.rejects import Rejects
from stream_logreg.pipeline.plan import staged, stream_to_learn
from stream_logreg.pipeline.saver import Interval, Saver
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import position_of
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.source import Source

log = logging.getLogger("stream_logreg")

# Is given the checkpoint's summary, with `fraction` (of the input done, or None) and `sources` (their health).
OnProgress = Callable[[dict[str, Any]], None]
OpenSource = Callable[[Settings], Source]
_PROGRESS_SECONDS = 0.2
_MOST_FINDINGS, _FIRST_FINDINGS_AT = 10, 1000  # at a time, and in records


def learn(
    sources: list[str] | OpenSource,
    options: dict[str, Any],
    run: RunOptions,
    every: str | int = "30s",
    on_progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Checkpoint:
    """`options` are Settings. With no `run.checkpoint`, nothing is saved."""
    interval = parse_interval(str(every))
    if run.labels:  # these may be remembered from a backfill, and were for its files
        options = {"shuffle": False, "passes": 1} | {name: each for name, each in options.items() if each is not None}
    with CheckpointWriter(run.checkpoint) if run.checkpoint else nullcontext() as writer:
        checkpoint, remembered, has_changed = resume(writer, options)
        if run.labels:  # a join that goes on from a backfill has its labels in another source
            checkpoint.label_change = None
        with Heartbeat(checkpoint, run.checkpoint) as heartbeat:
            purpose = LEARNING if run.labels is None else Purpose(learning=True, joined=True)
            decoder = checked_decoder(checkpoint, purpose, remembered)
            if callable(sources):
                stream = staged([sources(checkpoint.settings)], checkpoint, decoder, run)
            else:
                stream = stream_to_learn(sources, checkpoint, decoder, run)
            heartbeat.stream = stream
            monitors = [*standard_monitors(checkpoint, stream, writer, on_progress), heartbeat]
            with closing(stream):
                saver = Saver(checkpoint, writer, stream, monitors, interval, has_changed)
                Learner(saver, decoder).run(stop or threading.Event())
    return checkpoint


class Resumed(NamedTuple):
    checkpoint: Checkpoint
    remembered: list[str]  # the fields that its options named before this run
    has_dropped_fields: bool


def resume(writer: CheckpointWriter | None, options: dict[str, Any]) -> Resumed:
    """The saved checkpoint with these options, or a new one."""
    if not (checkpoint := writer.read() if writer else None):
        return Resumed(Checkpoint.new(options), [], False)
    remembered = checkpoint.settings.named_fields()
    old = copy(checkpoint)
    checkpoint.take_options(options)
    checkpoint.label_change = label_change(old, checkpoint)
    _check_pins(checkpoint, set(checkpoint.settings.pinned) - set(old.settings.pinned))
    if checkpoint.settings.date_order:
        checkpoint.doubts = [doubt for doubt in checkpoint.doubts if doubt.kind != "date order"]
    description = checkpoint.description
    unused = FieldReader(checkpoint.settings, description, LEARNING).unused
    if unused and unused == description.in_use().keys():
        raise Refusal(
            "These options leave out every field that the model has. Correct them, or start a new checkpoint."
        )
    if unused:
        names = [description.fields[number - 1].name for number in sorted(unused)]
        log.info("The model no longer uses %s, whose weights are dropped.", listed(names))
        checkpoint.model, checkpoint.description = checkpoint.model.copy(), description.without(unused)
        drop_fields(checkpoint.model, unused)
        if join := position_of(JoinPosition, checkpoint.positions, JOIN):
            checkpoint.positions[JOIN] = join.renumbered(checkpoint.description.merged(checkpoint.description)[1])
    return Resumed(checkpoint, remembered, bool(unused))


def _check_pins(checkpoint: Checkpoint, names: set[str]) -> None:
    """A field that was read by its values' shapes may be pinned to what most of them were."""
    kinds = {name.casefold(): kind for name, kind in checkpoint.kinds().items()} if names else {}
    for pin in ("number", "category", "text", "date"):
        for name in names.intersection(getattr(checkpoint.settings, pin)):
            if kinds.get(name.casefold(), pin) not in (pin, "sparse"):
                raise changed_kind(name, kinds[name.casefold()], pin)


def checked_decoder(checkpoint: Checkpoint, purpose: Purpose, remembered: list[str]) -> Decoder:
    decoder = Decoder(checkpoint.settings, checkpoint.description, purpose)
    report = FieldReport(decoder, checkpoint.model.learned, lambda name: tell(checkpoint, unclear_dates(name)))
    decoder.checks = [OptionCheck(decoder, remembered), ConditionCheck(decoder), FamiliarityCheck(decoder), report]
    decoder.checks.append(UnclearValueCheck())
    if checkpoint.label_change:
        decoder.checks.append(OldLabelCheck(decoder, checkpoint.label_change))
    return decoder


def standard_monitors(
    checkpoint: Checkpoint, stream: Stream, writer: CheckpointWriter | None, on_progress: OnProgress | None = None
) -> list[Monitor]:
    path = writer.path if writer else None
    history = HistoryKeeper(checkpoint, writer) if writer else None
    monitors: list[Monitor] = [history] if history else []  # first, since it makes room on the disk
    monitors += [Rejects(checkpoint, path), BothClasses(checkpoint, stream.live)]
    if checkpoint.label_change:
        monitors.append(NewLabel(checkpoint, checkpoint.label_change))
    if not stream.live:
        monitors.append(LabelOrder(checkpoint, stream.replayable))
    monitors.append(Doubts(checkpoint, stream.replayable, all(source.replayable for source in stream.sources)))
    if path and not stream.replayable:
        monitors.append(Drift(checkpoint))
    if path and history and not checkpoint.settings.full_batch:
        monitors.append(Guard(checkpoint, path, history, live=not stream.replayable, never_ends=stream.live))
    monitors.append(Findings(checkpoint, stream.live))
    return [*monitors, Progress(checkpoint, stream, on_progress)] if on_progress else monitors


def parse_interval(text: str) -> Interval:
    if not text.isdecimal():
        return Interval(seconds=parse_duration(text, "--checkpoint-every"))
    if not int(text):
        raise Refusal("--checkpoint-every must be 1 record or more.")
    return Interval(records=int(text))


class Findings(Monitor):
    """Tells once what the reviews find: at the end or, of a source that has none, each time that its records double."""

    def __init__(self, checkpoint: Checkpoint, live: bool) -> None:
        self._checkpoint, self._told = checkpoint, set(model_doubts(checkpoint))
        self._due = _FIRST_FINDINGS_AT if live else math.inf

    def ended(self) -> None:
        self._due = 0

    def after_save(self) -> None:
        """Only a save gives the checkpoint its fields."""
        if self._checkpoint.model.learned < self._due:
            return
        self._due = 2 * self._checkpoint.model.learned
        new = [doubt for doubt in model_doubts(self._checkpoint) if doubt not in self._told]
        self._told.update(new)
        for doubt in new[:_MOST_FINDINGS]:
            log.info("%r %s", doubt.field[:60], doubt.message)


class Progress(Monitor):
    def __init__(self, checkpoint: Checkpoint, stream: Stream, on_progress: OnProgress) -> None:
        self._checkpoint, self._stream, self._on_progress = checkpoint, stream, on_progress
        self._due, self._records = 0.0, 0
        self._tell()

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        self._records += len(batch)
        if time.monotonic() >= self._due:
            self._tell()

    def ended(self) -> None:
        self._records = sys.maxsize  # a resumed shuffle passes over some
        self._tell()

    def _tell(self) -> None:
        sources = msgspec.to_builtins(self._stream.health(self._checkpoint.positions))
        fraction = self._stream.fraction(self._records)
        self._on_progress(self._checkpoint.summary() | {"fraction": fraction, "sources": sources})
        self._due = time.monotonic() + _PROGRESS_SECONDS
