"""The weights at an earlier time, and how they have moved."""

import logging
from dataclasses import dataclass

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem
from stream_logreg.checkpoint.times import item_at, show_time
from stream_logreg.model.state import UNSCALED, ModelState
from stream_logreg.model.weights import Weights
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")


@dataclass(frozen=True)
class Move:
    """A feature that one of the two models lacks has a weight of 0 there."""

    name: str
    before: float
    after: float
    change: float


def checkpoint_at(path: Location, current: Checkpoint, moment: float, or_oldest: bool = False) -> Checkpoint:
    history = History(path)
    items = history.items(HistoryItem.of(current))
    saved_at = item_at(items, max(moment, items[0].saved_at) if or_oldest else moment).saved_at
    found = current if saved_at == current.saved_at else read_checkpoint(history.file(saved_at))
    log.info(f"Using the checkpoint of {show_time(saved_at)}, with {found.model.learned:,} records.")
    return found


def moves(before: Checkpoint, after: Checkpoint, top: int | None, match: str | None) -> list[Move]:
    """Those that change predictions most come first. Features that have not moved are left out."""
    old, new = before.weights(), after.weights()
    keys = before.model.trimmed().keys, after.model.trimmed().keys
    _, in_old, in_new = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    was = np.zeros(after.model.size)
    was[in_new] = old.values[in_old]
    gone = np.setdiff1d(_matching(old, match), in_old, assume_unique=True)
    kept = _matching(new, match)

    befores = np.concatenate([was[kept], old.values[gone]])
    afters = np.concatenate([new.values[kept], np.zeros(len(gone))])
    sizes = np.concatenate([_usual_sizes(after.model)[kept], _usual_sizes(before.model)[gone]])
    moved = np.flatnonzero(afters != befores)
    order = moved[np.argsort(-(abs(afters - befores) * sizes)[moved], kind="stable")][:top]

    is_kept = order < len(kept)
    kept_features, gone_features = new.features(kept[order[is_kept]]), old.features(gone[order[~is_kept] - len(kept)])
    rows = zip(is_kept.tolist(), befores[order].tolist(), afters[order].tolist(), strict=True)
    return [Move(next(kept_features if stays else gone_features).name, a, b, b - a) for stays, a, b in rows]


def _matching(weights: Weights, match: str | None) -> Integers:
    return np.sort(weights.ranked(None, match))


def _usual_sizes(model: ModelState) -> Floats:
    """How much one unit of each weight adds to a typical record's log-odds."""
    slots = model.trimmed().slots
    sizes, numbers = np.sqrt(slots["count"] / max(model.learned, 1)), slots["scale"] != UNSCALED
    inverses = model.scales["inverse"][slots["scale"][numbers]]
    sizes[numbers] /= np.where(inverses > 0, inverses, 1)
    return sizes
