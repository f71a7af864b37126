"""Whether a reading that costs time is worth it, by the loss that it has saved. One that is not rests for a while."""

import numpy as np

from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Integers, Table

_LEAST_EVIDENCE, _MOST_EVIDENCE = 3000.0, 30_000.0  # as sums of p(1 − p)
_LEAST_REST, _REST_PER_SLOT = 1 << 23, 32  # records
_SUMS = ("h", "es", "ex", "hss", "hsx", "hxx")


def saves_less_than(least: float, sums: Table) -> Table:
    """For each of these groups: beyond what a steeper slope would have, and for each unit of evidence."""
    slope = sums["hsx"] / np.maximum(sums["hxx"], 1e-9)
    saved = sums["es"] - slope * sums["ex"] + (sums["hss"] - slope * sums["hsx"]) / 2
    return (sums["h"] >= _LEAST_EVIDENCE) & (saved < least * sums["h"])


def rest(model: ModelState, idle: Integers) -> None:
    model.groups["retry_at"][idle] = model.learned + max(_LEAST_REST, _REST_PER_SLOT * model.size)
    start_afresh(model.groups, idle)


def end_rests(model: ModelState) -> bool:
    """Those whose time is up. Returns whether there were any."""
    retry_at = model.groups["retry_at"]
    is_due = (retry_at > 0) & (retry_at <= model.learned)
    retry_at[is_due] = 0
    return bool(is_due.any())


def prolong_rests(model: ModelState, until: int) -> None:
    retry_at = model.groups["retry_at"]
    retry_at[(retry_at > model.learned) & (retry_at < until)] = until


def start_afresh(groups: Table, chosen: Integers) -> None:
    for name in (*_SUMS, "mean", "centred_on"):
        groups[name][chosen] = 0


def fade_evidence(groups: Table) -> None:
    fading = _MOST_EVIDENCE / np.maximum(groups["h"], _MOST_EVIDENCE)
    for name in _SUMS:
        groups[name] *= fading
