"""The settings that the model's kernels go by."""

import math

import numpy as np

from stream_logreg.model.scaling import METHODS
from stream_logreg.model.state import LEARNERS, RATES
from stream_logreg.native.arrays import Table
from stream_logreg.settings import Settings

_NAME_BYTES_EACH, _LEAST_NAME_BYTES = 64, 16 << 20

RULE = np.dtype(
    [
        ("rates", "f8", LEARNERS),
        *((name, "f8") for name in ("l1", "l2", "positive_weight", "largest", "init", "offset")),
        *((name, "i8") for name in ("scaling", "adaptive", "full_batch", "most_slots", "most_name_bytes")),
    ]
)


def rule_of(settings: Settings) -> Table:
    """With --alpha the blend is the first learner alone. With --full-batch that one stands still during a pass,
    while the second sums the steps that it would have taken."""
    alpha, adaptive = settings.alpha, settings.alpha is None
    rates = RATES if adaptive else (0, alpha, 0, 0) if settings.full_batch else (alpha, 0, 0, 0)
    # A bound on unscaled numbers keeps G and θ·x finite. The textbook rule has no G, and is barely bounded.
    largest = 1e10 if adaptive else 1e150
    numbers = (
        settings.l1,
        settings.l2,
        settings.positive_weight,
        largest,
        settings.init,
        math.log(settings.negative_rate),
    )
    bounds = settings.max_features + 1, max(_NAME_BYTES_EACH * settings.max_features, _LEAST_NAME_BYTES)
    return np.array([(rates, *numbers, METHODS[settings.scaling], adaptive, settings.full_batch, *bounds)], RULE)
