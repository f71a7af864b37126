"""Whether a model is being measured on records that it has learned, which flatters it."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.model.metrics import base_log_loss, summarise
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import position_of, positions_of
from stream_logreg.scoring.evaluation import Outcomes
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import is_topic, open_source
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.kafka.address import each_topic, parse_address
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.source import Needs
from stream_logreg.stores.objects import is_object

_FLATTERS = "which flatters every figure. Use newer records, or the progressive figures in `status`."
_MUCH_BETTER, _SURE, _ENOUGH = 0.75, 5.0, 1000  # as a share of the progressive loss; standard errors; records


class Overlap:
    """Positions show it for a file or a topic. For a copy of their records, only too good a loss does."""

    def __init__(self, checkpoint: Checkpoint, name: str | None, run: RunOptions, needs: Needs) -> None:
        self._checkpoint, self._name, self._run, self._needs = checkpoint, name, run, needs
        self._read = self._in_topics = 0

    def note(self, batch: Batch) -> None:
        self._read += len(batch)
        if not batch.envelopes or self._run.labels:
            return
        reached = positions_of(TopicPosition, batch.position(len(batch)))
        for number in np.unique(batch.envelopes.partitions).tolist():
            rows = np.flatnonzero(batch.envelopes.partitions == number)
            url, partition = batch.origin_of(rows[0])
            key = parse_address(url).key
            learned = position_of(TopicPosition, self._checkpoint.positions, key)
            if learned and learned.is_same_topic(reached[key]):
                self._in_topics += int(learned.has_passed(partition or 0, batch.records["place"][rows]).sum())

    def figures(self, outcomes: Outcomes) -> dict[str, Any]:
        """`already_learned` is None where some may have been, and they can't be counted."""
        count = self._count()
        if count:
            warning = f"The model has learned {count:,} of these {self._read:,} records, {_FLATTERS}"
        elif count is None:
            warning = f"The model has learned from this source, {_FLATTERS}"
        else:
            warning = self._if_too_good(outcomes)
        return {"already_learned": count, "warning": warning or None}

    def _count(self) -> int | None:
        positions, name = self._checkpoint.positions, self._name
        if name and is_topic(name):
            is_known = any(parse_address(url).key in positions for url in each_topic(name))
            return None if self._run.labels and is_known and not self._run.start else self._in_topics
        is_stored = name and (is_object(name) or Path(name).is_file() or Path(name).is_dir())
        if not (name and is_stored and positions_of(FilePosition, positions)):
            return 0
        try:
            return max(self._records_in(name, None) - self._records_in(name, positions), 0)
        except Refusal:  # it starts as a learned file does
            return None

    def _records_in(self, name: str, positions: Any) -> int:
        if positions is None and not self._run.labels:
            return self._read
        source = open_source(name, self._checkpoint.settings, self._run, positions)
        with closing(source.read(self._needs)) as chunks:
            return sum(map(len, chunks))

    def _if_too_good(self, outcomes: Outcomes) -> str:
        recent, losses = summarise(self._checkpoint.model.recent), outcomes.losses()
        loss, rate = np.average(losses, weights=outcomes.weights), np.average(outcomes.labels, weights=outcomes.weights)
        if recent["records"] < _ENOUGH or not recent["base_log_loss"] or not 0 < rate < 1:
            return ""
        usual = recent["log_loss"] / recent["base_log_loss"] * (base_log_loss(float(rate)) or 0)
        if loss > _MUCH_BETTER * usual or usual - loss < _SURE * losses.std() / len(losses) ** 0.5:
            return ""
        return (
            f"The log loss is far below the model's own on records that were new to it ({recent['log_loss']:.4f}). "
            "If it has learned these, from another file or topic, every figure is flattered."
        )
