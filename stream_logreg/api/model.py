"""A learned model, for reading its weights and predicting."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from stream_logreg.api.arguments import names_in
from stream_logreg.api.display import frame_of, notebook_html
from stream_logreg.api.evaluating import evaluate_records
from stream_logreg.api.matrix_rows import is_sparse
from stream_logreg.api.online import FilePath, save, unpickled
from stream_logreg.api.predictor import Predictor
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.watch import read_to_score
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed
from stream_logreg.jobs.fields import FieldSummary, summarise_fields
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.model.weights import Feature
from stream_logreg.page.report import report
from stream_logreg.pipeline.one_record import PROBABILITY
from stream_logreg.scoring.scorer import Scorer
from stream_logreg.sources.memory.dicts import dict_chunks
from stream_logreg.sources.memory.frames import frame_chunks, is_frame
from stream_logreg.stores.objects import location


def load(path: FilePath) -> Model:
    """The model in a checkpoint as it is now. A learner may go on writing the file."""
    return Model(read_to_score(location(path)))


class Model:
    """What `load` and `learn` return. It never changes, and may be pickled or shared between threads.

    Each method takes one dict, and returns one value, or many records, and returns an array. Those may be dicts,
    a pandas, Polars or Arrow frame, a NumPy array or a SciPy sparse matrix. The columns of an array or matrix are
    `fields`, unless `columns` names them. A record that the command would reject raises `Refusal`.

    >>> import stream_logreg
    >>> visits = [{"pages": 9, "from": "mail", "label": 1}, {"pages": 2, "from": "ad", "label": 0}] * 50
    >>> model = stream_logreg.learn(visits)
    >>> model.fields
    ['pages', 'from']
    >>> model.weights["from=mail"] > 0 > model.weights["from=ad"]
    True
    >>> model.predict_proba({"pages": 8, "from": "mail"}) > 0.9
    True
    >>> model.predict([{"pages": 8}, {"pages": 1}])
    array([ True, False])
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._lock = checkpoint, threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (Model, replace(self._checkpoint, model=self._checkpoint.model.trimmed()))

    def __repr__(self) -> str:
        model = self._checkpoint.model
        return f"<stream_logreg.Model: {model.size - 1:,} features, {model.learned:,} records>"

    @cached_property
    def weights(self) -> dict[str, float]:
        """By name, in the data's own units, the most influential first."""
        return self._checkpoint.weights().by_name()

    @cached_property
    def intercept(self) -> float:
        return self._checkpoint.weights().intercept

    @property
    def fields(self) -> list[str]:
        """The fields that it learned from, in the order that it met them."""
        return list(self._checkpoint.description.kinds())

    @property
    def summary(self) -> dict[str, Any]:
        """What `learn --json` prints: `learned`, `rejected`, `features`, `log_loss` and more."""
        return self._checkpoint.summary()

    def predict(self, data: Any, columns: Sequence[str] | None = None, threshold: float = 0.5) -> Any:
        """True where the probability is at least `threshold`."""
        _check_threshold(threshold)
        return self.predict_proba(data, columns) >= threshold

    def predict_proba(self, data: Any, columns: Sequence[str] | None = None) -> Any:
        """The probability of the positive class."""
        if type(data) is dict:
            return self._predictor.of_dict(data, PROBABILITY)
        chances = probabilities(self.log_odds(data, columns))
        return chances if chances.ndim else chances.item()

    def log_odds(self, data: Any, columns: Sequence[str] | None = None) -> Any:
        if isinstance(data, Mapping):
            return self._predictor.of_dict(data)
        if isinstance(data, Sequence) and len(data) and isinstance(data[0], list | tuple):
            data = np.array(data, object)
        if isinstance(data, np.ndarray) or is_sparse(data):
            return self._predictor.of_matrix(data, self._names(data, columns))
        if is_frame(data):
            return self._predictor.of_frame(data)
        if isinstance(data, str | bytes) or hasattr(data, "dtype") or not isinstance(data, Iterable):
            raise Refusal(f"Pass a dict, dicts, a frame, an array or a sparse matrix, not a {type(data).__name__}.")
        return self._predictor.of_dicts(data)

    def explain(self, data: Any, top: int = 10) -> Any:
        """Why a dict, or each of some dicts or a frame's rows, gets its probability.

        Each answer has `probability`, `log_odds`, the `top` `features` with what each `adds`, and the `rest`.
        """
        if isinstance(data, Mapping):
            return self._predictor.explained(dict_chunks([data]), top)[0]
        if names_in(data) is not None:
            raise Refusal("Pass a dict, dicts or a frame. For a file, run `stream-logreg predict --explain`.")
        return self._predictor.explained(frame_chunks(data) if is_frame(data) else dict_chunks(data), top)

    def evaluate(
        self,
        source: Any,
        *,
        threshold: float = 0.5,
        by: str | None = None,
        against: Model | FilePath | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """What `evaluate --json` prints, for a path, a topic's URL, dicts or a frame. The options are the command's."""
        _check_threshold(threshold)
        other = against._checkpoint if isinstance(against, Model) else location(against) if against else None
        return evaluate_records(self._checkpoint, source, threshold, by, other, options)

    def describe_fields(self) -> list[dict[str, Any]]:
        """What `fields --json` lists: each one's readings, importance, presence and doubts."""
        return list(map(asdict, summarise_fields(self._checkpoint)))

    def fields_frame(self) -> Any:
        """The same as a pandas frame, by name."""
        return frame_of(summarise_fields(self._checkpoint), FieldSummary)

    def weights_frame(self) -> Any:
        """A pandas frame by name, with each weight's standard error and odds ratio."""
        weights = self._checkpoint.weights()
        return frame_of(weights.features(weights.ranked()), Feature)

    def export(self, to: str, table: str = "records") -> str:
        """The text of a "python" module, an "sql" query of `table`, or "json"."""
        from stream_logreg.export.targets import export

        return export(self._checkpoint, to, table)

    def report(self) -> str:
        """One HTML page, as `stream-logreg report` prints."""
        return report(self._checkpoint)

    def _repr_html_(self) -> str:
        return notebook_html(self._checkpoint)

    def save(self, path: FilePath) -> None:
        """Write a checkpoint that the command can open. Another model's history there is set aside."""
        save(self._checkpoint, path)

    @cached_property
    def _predictor(self) -> Predictor:
        if set(self._checkpoint.description.kinds().values()) == {"sparse"}:
            raise Refusal(
                "This model's features are in Vowpal Wabbit's namespaces, which only that format can name. "
                "Score such lines with `stream-logreg predict`."
            )
        return Predictor(Scorer(self._checkpoint), self._lock)

    def _names(self, matrix: Any, columns: Sequence[str] | None) -> tuple[str, ...] | range:
        if matrix.ndim != 2:
            raise Refusal(f"An array needs a row for each record, but this one's shape is {matrix.shape}.")
        if columns is None and self._checkpoint.description.is_sparse:
            first = 0 if "0" in self.weights else 1  # as scikit-learn reads a LIBSVM file
            return range(first, first + matrix.shape[1])
        names = self.fields if columns is None else [str(name) for name in columns]
        if len(names) != matrix.shape[1] or len(set(names)) < len(names):
            raise Refusal(
                f"The data has {matrix.shape[1]:,} columns, which should be: {listed(names)}. "
                "Name each one once in `columns`."
            )
        return tuple(names)


def _check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise Refusal("The threshold must be from 0 to 1.")
