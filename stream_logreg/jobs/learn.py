"""Learn some sources into a checkpoint."""

import threading
from collections.abc import Callable
from contextlib import closing, nullcontext
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.durations import parse_duration
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import ConditionCheck, FamiliarityCheck, OptionCheck, UnclearValueCheck
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING, Purpose
from stream_logreg.features.report import FieldReport
from stream_logreg.jobs.monitors import OnProgress, standard_monitors
from stream_logreg.jobs.relabel import OldLabelCheck
from stream_logreg.jobs.resume import resume
from stream_logreg.pipeline.learner import Learner
from stream_logreg.pipeline.monitors.doubts import tell, unclear_dates
from stream_logreg.pipeline.monitors.heartbeat import Heartbeat
from stream_logreg.pipeline.plan import staged, stream_to_learn
from stream_logreg.pipeline.saver import Interval, Saver
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.source import Source

OpenSource = Callable[[Settings], Source]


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


def checked_decoder(checkpoint: Checkpoint, purpose: Purpose, remembered: list[str]) -> Decoder:
    decoder = Decoder(checkpoint.settings, checkpoint.description, purpose)
    report = FieldReport(decoder, checkpoint.model.learned, lambda name: tell(checkpoint, unclear_dates(name)))
    decoder.checks = [OptionCheck(decoder, remembered), ConditionCheck(decoder), FamiliarityCheck(decoder), report]
    decoder.checks.append(UnclearValueCheck())
    if checkpoint.label_change:
        decoder.checks.append(OldLabelCheck(decoder, checkpoint.label_change))
    return decoder


def parse_interval(text: str) -> Interval:
    if not text.isdecimal():
        return Interval(seconds=parse_duration(text, "--checkpoint-every"))
    if not int(text):
        raise Refusal("--checkpoint-every must be 1 record or more.")
    return Interval(records=int(text))
