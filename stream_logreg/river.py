"""The model as a River classifier."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from river import base, utils

from stream_logreg.api.arguments import check_label_count, row_weights
from stream_logreg.api.online import FilePath, OnlineModel, save
from stream_logreg.errors import Refusal
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.pipeline.one_record import PROBABILITY
from stream_logreg.sources.memory.frames import frame_chunks, is_frame

_CLASSES: dict[Any, int] = {1: 1, 0: 0, -1: 0}  # True and False are equal to 1 and 0


class LogisticRegression(base.Classifier):
    """Logistic regression that scales numbers, encodes categories and chooses its own steps.

    Each parameter is the option of `stream-logreg learn` with the same name. Labels are booleans, 0/1 or -1/1.
    A record that the command would reject raises `stream_logreg.Refusal`, and is not learned.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = LogisticRegression()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.88
    True
    >>> model.weights["empty_server_form_handler"] < 0
    True
    """

    def __init__(
        self,
        alpha: float | None = None,
        init: float = 0.0,
        scale: str | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        bins: bool = False,
        cross: Sequence[str] | None = None,
        only: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        category: Sequence[str] | None = None,
        number: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        positive_weight: float = 1.0,
        negative_rate: float = 1.0,
        max_features: int | None = None,
        plain: bool = False,
        date: Sequence[str] | None = None,
        date_order: str | None = None,
    ) -> None:
        self.alpha, self.init, self.scale, self.l1, self.l2 = alpha, init, scale, l1, l2
        self.bins, self.cross, self.only, self.ignore = bins, cross, only, ignore
        self.category, self.number, self.text = category, number, text
        self.positive_weight, self.negative_rate, self.max_features = positive_weight, negative_rate, max_features
        self.plain, self.date, self.date_order = plain, date, date_order
        self._online = OnlineModel.new(self._get_params())

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        try:
            label = _CLASSES[y]
        except KeyError, TypeError:
            raise _unknown_label(y) from None
        self._online.learn_one(x, label, float(w))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        p = self._online.predictor.of_dict(x, PROBABILITY)
        return {False: 1.0 - p, True: p}

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> bool:
        return self._online.predictor.of_dict(x) >= 0

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """The same as `learn_one` on each row of a frame in turn. If a row is bad, none is learned."""
        _check_frame(X)
        values = np.asarray(y).tolist()
        if unknown := [value for value in values if not isinstance(value, Hashable) or value not in _CLASSES]:
            raise _unknown_label(unknown[0])
        check_label_count(len(values), len(X))
        self._online.learn(frame_chunks(X), np.array([_CLASSES[value] for value in values]), row_weights(w, len(X)))

    def predict_proba_many(self, X: Any) -> Any:
        _check_frame(X)
        p = probabilities(self._online.predictor.of_frame(X))
        return utils.dataframe.to_native_frame({False: 1.0 - p, True: p}, like=utils.dataframe.into_frame(X))

    def predict_many(self, X: Any) -> Any:
        _check_frame(X)
        return utils.dataframe.to_native_series(
            self._online.predictor.of_frame(X) >= 0, name=None, like=utils.dataframe.into_frame(X)
        )

    @property
    def weights(self) -> dict[str, float]:
        """By name, in the data's own units, the most influential first."""
        return self._online.snapshot().weights().by_name()

    @property
    def intercept(self) -> float:
        return self._online.snapshot().weights().intercept

    def save(self, path: FilePath, label: str | None = None) -> None:
        """Write a checkpoint that the command can open. `label` names the label field in the command's sources."""
        save(self._online.snapshot(), path, label)


def _check_frame(X: Any) -> None:
    if not is_frame(X):
        raise Refusal(f"Pass a pandas or Polars frame, not a {type(X).__name__}.")


def _unknown_label(y: Any) -> Refusal:
    return Refusal(f"A label must be True or False, 1 or 0, or 1 or -1, not {y!r}. Pass y == your_positive_value.")
