"""Score a source's records with a checkpoint, or measure it on labelled ones."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_logreg.checkpoint.join import JOIN, JoinPosition
from stream_logreg.checkpoint.watch import Watcher, read_to_score
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import ConditionCheck, OptionCheck
from stream_logreg.features.reader import Purpose
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.gate import describe_flood
from stream_logreg.pipeline.monitors.rejects import RejectReport
from stream_logreg.pipeline.stream import decoded
from stream_logreg.records.causes import FILTERED
from stream_logreg.records.positions import move, position_of
from stream_logreg.scoring.coverage import Coverage
from stream_logreg.scoring.evaluation import Evaluation
from stream_logreg.scoring.scorer import Scored, Scorer
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import open_source


class Scoring:
    """Every record of one source, rejects included. A live one is scored by each new checkpoint as it lands."""

    def __init__(self, path: Path, source: str, options: dict[str, Any], run: RunOptions, purpose: Purpose) -> None:
        self._options, self._purpose, self._watcher = options, purpose, Watcher(path)
        remembered = self._watcher.checkpoint.settings.named_fields()
        self.scorer = self._new_scorer()
        self.source = open_source(source, self.scorer.checkpoint.settings, run)
        self._coverage = Coverage(self.scorer, is_endless=self.source.live)
        self.scorer.decoder.checks = [OptionCheck(self.scorer.decoder, remembered), self._coverage]
        if purpose.filters or purpose.label == "needed":
            self.scorer.decoder.checks.append(ConditionCheck(self.scorer.decoder))

    def __iter__(self) -> Iterator[Scored]:
        if self.source.live:
            yield from in_background(self._following())
        else:
            batches = in_background(decoded(self.source, self.scorer.decoder))
            yield from in_background(map(self.scorer.of_batch, batches))
        self.scorer.decoder.end()

    def _following(self) -> Iterator[Scored]:
        with closing(self.source.read()) as chunks:
            for chunk in chunks:
                if self._watcher.refresh():
                    self.scorer = self._new_scorer()
                    self._coverage.follow(self.scorer)
                    self.scorer.decoder.checks = [self._coverage]
                yield from map(self.scorer.of_batch, self.scorer.decoder.decode(chunk))

    def _new_scorer(self) -> Scorer:
        self._watcher.checkpoint.take_options(self._options)
        return Scorer(self._watcher.checkpoint, self._purpose)


class JoinedScoring:
    """The events of one source with their late labels, from the start of both."""

    def __init__(self, path: Path, source: str, options: dict[str, Any], run: RunOptions) -> None:
        from stream_logreg.pipeline.join.setup import joined_stream  # its many kernels are slow to import

        checkpoint = read_to_score(path)
        remembered, join = checkpoint.settings.named_fields(), position_of(JoinPosition, checkpoint.positions, JOIN)
        checkpoint.take_options(options | {"shuffle": False, "passes": 1})
        self.scorer = Scorer(checkpoint, Purpose(joined=True))
        decoder, self._joining = self.scorer.decoder, replace(checkpoint, positions={})
        # A label field that the model's own join needed is needed here too.
        remembered = [
            name for name in remembered if not (join and join.needs_label and name == checkpoint.settings.label)
        ]
        decoder.checks = [OptionCheck(decoder, remembered), ConditionCheck(decoder), Coverage(self.scorer)]
        self._stream = joined_stream([source], str(run.labels), self._joining, decoder, run)

    def __iter__(self) -> Iterator[Scored]:
        for batch in in_background(self._stream.batches):
            move(self._joining.positions, batch.position(len(batch)))
            if len(batch):
                yield self.scorer.of_batch(batch)
        self.scorer.decoder.end()

    def counts(self) -> dict[str, Any]:
        return {name: self._joining.summary()[name] for name in (JOIN, "short_wait")}


def evaluate(
    path: Path, source: str, options: dict[str, Any], run: RunOptions, threshold: float = 0.5
) -> dict[str, Any]:
    evaluation, rejects, trouble = Evaluation(threshold), RejectReport(), ""
    run, filtered = replace(run, until_end=True), 0
    scoring = (
        JoinedScoring(path, source, options, run)
        if run.labels
        else Scoring(path, source, options, run, Purpose(label="needed"))
    )
    for scored in scoring:
        batch, accepted = scored.batch, scored.batch.accepted()
        filtered += int((batch.records["cause"] == FILTERED).sum())
        if len(rows := batch.rejected()):
            trouble = trouble or describe_flood([batch], scoring.scorer.decoder)
            rejects.note(batch, rows)
        evaluation.add(scored.log_odds[accepted], batch.records["label"][accepted], batch.records["weight"][accepted])
    results = evaluation.results()
    # Figures for what is left when most records, or a whole class, were rejected would mislead.
    lost_class = results["auc"] is None and rejects.counts["unknown label"]
    if rejects.counts.total() >= evaluation.records or lost_class:
        raise Refusal(trouble or "There are no records to evaluate.")
    results |= {"rejected": rejects.counts.total(), "rejects": dict(rejects.counts), "filtered": filtered}
    return results | (scoring.counts() if isinstance(scoring, JoinedScoring) else {})
