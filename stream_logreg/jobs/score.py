"""Score a source's records with a checkpoint."""

import copy
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.watch import Watcher
from stream_logreg.features.checks import ConditionCheck, OptionCheck
from stream_logreg.features.decoder import Check
from stream_logreg.features.reader import Purpose
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.stream import decoded
from stream_logreg.records.positions import move, position_of
from stream_logreg.scoring.coverage import Coverage
from stream_logreg.scoring.input_watch import InputWatch
from stream_logreg.scoring.scorer import Scored, Scorer
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.source import Source
from stream_logreg.stores.objects import Location

Records = str | Callable[[Settings], Source]  # a source's name, or what opens it


class Scoring:
    """Every record of one source, rejects included.

    Given a path or its Watcher, a live one is scored by each checkpoint that lands.
    One that is `lasting` stops for no record, and does not wait for a checkpoint to load.
    """

    def __init__(
        self,
        model: Location | Watcher | Checkpoint,
        source: Records,
        options: dict[str, Any],
        run: RunOptions,
        purpose: Purpose,
        lasting: bool = False,
    ) -> None:
        self._options, self._purpose, self._lasting = options, purpose, lasting
        if isinstance(model, Location):
            model = Watcher(model)
        self._watcher = model if isinstance(model, Watcher) else None
        checkpoint = model.checkpoint if isinstance(model, Watcher) else model
        self.scorer = _scorer_of(checkpoint, options, purpose)
        settings = self.scorer.checkpoint.settings
        self.source = source(settings) if callable(source) else open_source(source, settings, run)
        self._coverage = Coverage(self.scorer, is_endless=self.source.live, refuses=not lasting)
        excused = checkpoint.settings.named_fields() + ([purpose.copied] if lasting and purpose.copied else [])
        self._watch = InputWatch(self.scorer)
        _add_checks(self.scorer, excused, self._coverage, self._watch)

    def __iter__(self) -> Generator[Scored]:
        if self.source.live:
            yield from in_background(self._following())
        else:
            batches = in_background(decoded(self.source, self.scorer.decoder))
            yield from in_background(map(self.scorer.of_batch, batches))
        self.scorer.decoder.end()

    def _following(self) -> Iterator[Scored]:
        loading: Future[Scorer | None] | None = None
        with closing(self.source.read()) as chunks, ThreadPoolExecutor(1, "checkpoints") as loader:
            for chunk in chunks:
                if self._watcher and not loading and self._watcher.may_have_changed():
                    loading = loader.submit(self._next_scorer, self._watcher)
                if loading and (loading.done() or not self._lasting):
                    if scorer := loading.result():
                        self._coverage.follow(scorer)
                        self._watch.follow(scorer)
                        self.scorer, scorer.decoder.checks = scorer, [self._coverage, self._watch]
                    loading = None
                yield from map(self.scorer.of_batch, self.scorer.decoder.decode(chunk))

    def _next_scorer(self, watcher: Watcher) -> Scorer | None:
        return _scorer_of(watcher.checkpoint, self._options, self._purpose) if watcher.refresh() else None


class JoinedScoring:
    """The events of one source with their late labels, from the start of both."""

    def __init__(self, checkpoint: Checkpoint, source: str, options: dict[str, Any], run: RunOptions) -> None:
        from stream_logreg.pipeline.join.setup import joined_stream  # its many kernels are slow to import

        self.scorer = _scorer_of(checkpoint, options | {"shuffle": False, "passes": 1}, Purpose(joined=True))
        self._joining = replace(self.scorer.checkpoint, positions={})
        # A label field that the model's own join needed is needed here too.
        join, label = position_of(JoinPosition, checkpoint.positions, JOIN), self._joining.settings.label
        excused = [
            name for name in checkpoint.settings.named_fields() if not (join and join.needs_label and name == label)
        ]
        _add_checks(self.scorer, excused, Coverage(self.scorer))
        self._stream = joined_stream([source], str(run.labels), self._joining, self.scorer.decoder, run)

    def __iter__(self) -> Iterator[Scored]:
        for batch in in_background(self._stream.batches):
            move(self._joining.positions, batch.position(len(batch)))
            if len(batch):
                yield self.scorer.of_batch(batch)
        self.scorer.decoder.end()

    def counts(self) -> dict[str, Any]:
        summary = self._joining.summary()
        return {name: summary[name] for name in (JOIN, "short_wait")}


def _scorer_of(checkpoint: Checkpoint, options: dict[str, Any], purpose: Purpose) -> Scorer:
    checkpoint = copy.copy(checkpoint)
    checkpoint.take_options(options)
    return Scorer(checkpoint, purpose)


def _add_checks(scorer: Scorer, excused: list[str], *checks: Check) -> None:
    """The input need not have the `excused` fields that options name."""
    decoder = scorer.decoder
    decoder.checks = [
        OptionCheck(decoder, excused),
        *[ConditionCheck(decoder)] * decoder.reader.purpose.applies_where,
        *checks,
    ]
