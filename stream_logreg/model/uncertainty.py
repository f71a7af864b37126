"""How far each weight may be from the truth on a steady stream. docs/rule.md gives the reasons."""

from itertools import product

import numpy as np

from stream_logreg.model.effects import numbers_in_groups, slope_parts
from stream_logreg.model.groups import CURVE
from stream_logreg.model.metrics import summarise
from stream_logreg.model.state import FIRST_GRADIENTS, LEARNERS, RATES, ModelState
from stream_logreg.native.arrays import Floats
from stream_logreg.settings import Settings

SURE = 1.96  # standard errors either side, for 95%
_NOT_IN_JITTER = 0.5  # of the best fit's variance, since the same records cause both
_SHORTFALL = 2.0  # a large weight takes longer to get from 0
_WIDEST = 1.0  # the deviation of a weight about which nothing is known


def standard_errors(model: ModelState, settings: Settings, weights: Floats) -> Floats:
    """By slot, in scaled units, of the `weights` that `effects_of` gives. `model` is trimmed."""
    slots, groups = model.slots, model.groups
    own = _adaptive_variances(model, weights) if settings.alpha is None else _textbook_variances(model, settings)
    variances, of_slot = own.copy(), slots["group"]

    # A value is measured from its field's mean, which has errors of its own.
    shares = slots["count"] / np.maximum(np.bincount(of_slot, slots["count"], len(groups)), 1)[of_slot]
    of_mean = np.bincount(of_slot, shares**2 * own, len(groups))[of_slot] - 2 * shares * own
    variances += of_mean * (groups["is_centred"] > 0)[of_slot]

    # A number's slope has a part from each piece of its curve.
    (pieces, parts), numbers = slope_parts(model), numbers_in_groups(model)
    of_readings = np.bincount(of_slot[pieces], parts**2 * own[pieces], len(groups))
    variances[numbers] += of_readings[of_slot[numbers, None].astype(np.int64) + 1 + np.arange(len(CURVE))].sum(axis=1)
    return np.sqrt(np.maximum(variances, 0))


def _adaptive_variances(model: ModelState, weights: Floats) -> Floats:
    """The jitter that steps of the present size keep up, and the error of the best fit to so many records."""
    gradients, shares = model.slots["gradients"], model.shares
    weight = model.lifetime["weight"][0] / max(model.lifetime["records"][0], 1) or 1.0
    lengths = [np.sqrt(gradients[:, each] + FIRST_GRADIENTS) / np.float32(RATES[each]) for each in range(LEARNERS)]
    pairs = product(range(LEARNERS), repeat=2)
    jitter = weight * sum(np.float32(shares[a] * shares[b]) / (lengths[a] + lengths[b]) for a, b in pairs)
    gains = model.groups["gain"][model.slots["group"]].astype(float) ** 2
    information = gradients[:, 0] / weight**2 / np.maximum(gains, 1e-9)
    return gains * jitter + 1 / (information / (_NOT_IN_JITTER + _SHORTFALL * weights**2) + _WIDEST**-2)


def _textbook_variances(model: ModelState, settings: Settings) -> Floats:
    """It keeps no gradients, so every record is taken to be as telling as the average one."""
    slots, loss = model.slots, summarise(model.recent)["log_loss"] or 0.0
    records = slots["count"] * model.lifetime["records"][0] / max(model.learned, 1)
    jitter = 0.0 if settings.full_batch else (settings.alpha or 0) / 2
    return jitter + 1 / (records * loss / 3 + _WIDEST**-2)
