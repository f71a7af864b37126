"""Measure a checkpoint on labelled records, without learning them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.jobs.score import score_source
from stream_logreg.model.evaluation import Evaluation
from stream_logreg.monitors.rejects import RejectReport
from stream_logreg.streams.gate import describe_flood
from stream_logreg.streams.reach import Reach


def evaluate(path: Path, source: str, options: dict[str, Any], reach: Reach, threshold: float = 0.5) -> dict[str, Any]:
    evaluation, rejects = Evaluation(threshold), RejectReport()
    trouble = ""
    for scored in score_source(path, source, options, replace(reach, until_end=True), labelled=True):
        batch = scored.batch
        if len(rows := batch.rejected()):
            trouble = trouble or describe_flood([batch], scored.decoder.schema)
            rejects.note(batch, rows)
        accepted = batch.records["cause"] == 0
        evaluation.add(scored.log_odds[accepted], batch.records["label"][accepted], batch.records["weight"][accepted])
    results = evaluation.results()
    # Figures for what is left when most records, or a whole class, were rejected would mislead.
    lost_class = results["auc"] is None and rejects.counts["unknown label"]
    if rejects.counts.total() >= evaluation.records or lost_class:
        raise Refusal(trouble or "There are no records to evaluate.")
    return results | {"rejected": rejects.counts.total(), "rejects": dict(rejects.counts)}
