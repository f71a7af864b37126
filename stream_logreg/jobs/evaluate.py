"""Measure a checkpoint on labelled records, without learning them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.watch import read_to_score
from stream_logreg.errors import Refusal
from stream_logreg.features.reader import Purpose
from stream_logreg.jobs.overlap import Overlap
from stream_logreg.jobs.score import JoinedScoring, Records, Scoring
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.pipeline.gate import describe_flood
from stream_logreg.pipeline.monitors.rejects import RejectReport
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import FILTERED
from stream_logreg.records.ids import id_keys
from stream_logreg.scoring.comparison import compare
from stream_logreg.scoring.evaluation import Outcomes, Ranking, all_figures, overall_figures
from stream_logreg.scoring.segments import Segments
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files.content import STDIN
from stream_logreg.stores.objects import Location

# The options that say which records there are and what their labels are, which two models must share.
_OF_RECORDS = ("format", "no_header", "encoding", "decimal", "where", "labels_where", "join_on", "time", "wait")
_OF_LABELS = ("label", "positive", "negative")


def evaluate(
    model: Location | Checkpoint,
    source: Records,
    options: dict[str, Any],
    run: RunOptions,
    threshold: float = 0.5,
    by: str | None = None,
    against: Location | Checkpoint | None = None,
) -> dict[str, Any]:
    if by and run.labels:
        raise Refusal("--by can't be used with --labels. Choose one segment at a time, with --where FIELD=VALUE.")
    if against and isinstance(source, str) and (source == STDIN or Path(source).is_fifo()):
        raise Refusal("--against reads the records twice, which a pipe does not allow. Put them in a file.")
    run, other = replace(run, until_end=True), against and _checkpoint(against)
    ours = _Pass(_checkpoint(model), source, options, run, by, keyed=bool(other))
    results = all_figures(ours.outcomes, threshold) | ours.counts | ours.overlap.figures(ours.outcomes)
    if by:
        results |= {"by": by, "segments": ours.segment_figures(threshold)}
    if other:
        shared = _OF_RECORDS + (("positive_when",) if ours.settings.positive_when else _OF_LABELS)
        their_options = options | {name: getattr(ours.settings, name) for name in shared}
        theirs = _Pass(other, source, their_options, run, by=None, keyed=True)
        _, here, there = np.intersect1d(ours.keys, theirs.keys, return_indices=True)  # each may reject some
        common = ours.outcomes.chosen(here)
        comparison = compare(common, common._replace(log_odds=theirs.outcomes.log_odds[there]), threshold)
        results["against"] = comparison | theirs.overlap.figures(theirs.outcomes)
    return results


def _checkpoint(model: Location | Checkpoint) -> Checkpoint:
    return read_to_score(model) if isinstance(model, Location) else model


class _Pass:
    """One model's pass over the records."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        source: Records,
        options: dict[str, Any],
        run: RunOptions,
        by: str | None,
        keyed: bool,
    ) -> None:
        self._scoring: Scoring | JoinedScoring = (
            JoinedScoring(checkpoint, str(source), options, run)
            if run.labels
            else Scoring(checkpoint, source, options, run, Purpose(label="needed", copied=by))
        )
        self.settings, self._by, self._segments = self._scoring.scorer.checkpoint.settings, by, Segments()
        self.overlap = Overlap(
            self._scoring.scorer.checkpoint,
            source if isinstance(source, str) else None,
            run,
            DecoderNeeds(self._scoring.scorer.decoder),
        )
        self._rejects, self._trouble, self._filtered = RejectReport(), "", 0
        parts: list[Any] = []
        for scored in filter(lambda scored: len(scored.batch), self._scoring):
            batch, rows = scored.batch, self._note(scored.batch)
            columns = scored.log_odds, batch.records["label"] > 0, batch.records["weight"]
            numbers = self._segments.numbers_in(batch)[rows] if by else rows[:0]
            parts.append([*(each[rows] for each in columns), numbers, _keys(batch, run)[rows] if keyed else rows[:0]])
        log_odds, labels, weights, self._numbers, self.keys = map(
            np.concatenate, zip(*parts or [[[]] * 5], strict=True)
        )
        self.outcomes = Outcomes(log_odds, labels, weights)
        # Figures for what is left when most records, or a whole class, were rejected would mislead.
        has_lost_a_class = self._rejects.counts["unknown label"] and (labels.all() or not labels.any())
        if self._rejects.counts.total() >= len(labels) or has_lost_a_class or not weights.any():
            raise Refusal(self._trouble or "There are no records to evaluate.")

    @property
    def counts(self) -> dict[str, Any]:
        rejects = self._rejects.counts
        joined = self._scoring.counts() if isinstance(self._scoring, JoinedScoring) else {}
        return {"rejected": rejects.total(), "rejects": dict(rejects), "filtered": self._filtered} | joined

    def segment_figures(self, threshold: float) -> list[dict[str, Any]]:
        is_id = bool(self._scoring.scorer.decoder.reader.bindings_of([self._by or ""])["is_id"][0])
        chosen = ((name, self.outcomes.chosen(rows)) for name, rows in self._segments.split(self._numbers, is_id))
        return [{"value": name} | overall_figures(each, Ranking(each), threshold) for name, each in chosen]

    def _note(self, batch: Batch) -> Integers:
        """Returns the rows that count."""
        self.overlap.note(batch)
        self._filtered += int((batch.records["cause"] == FILTERED).sum())
        if len(rows := batch.rejected()):
            self._trouble = self._trouble or describe_flood([batch], self._scoring.scorer.decoder)
            self._rejects.note(batch, rows)
        return batch.accepted()


def _keys(batch: Batch, run: RunOptions) -> Table:
    """What tells each record from the others, whichever model reads it."""
    if run.labels:
        return id_keys(batch) + batch.records["place"]
    origin = xxhash.xxh3_64_intdigest(batch.origin.encode(errors="replace")) >> 2
    return origin + batch.records["place"] + (batch.envelopes.partitions << 48 if batch.envelopes else 0)
