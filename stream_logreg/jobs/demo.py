"""A generated click stream whose true weights are known, and change halfway."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import orjson

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.model.engine import Engine
from stream_logreg.model.sigmoid import probabilities

RECORDS, STEP = 240_000, 4000
_INTERCEPT = -0.5

# Each feature's weight before and after the drift. A tag is present or not; a number has a mean and a deviation.
TRUTH = {
    "price": (-0.04, -0.04),
    "position": (-0.25, -0.25),
    "user.visits": (0.04, 0.04),
    "tags=sale": (1.5, -1.0),
    "tags=mobile": (-1.0, 1.5),
    "tags=returning": (0.7, 0.7),
    "tags=weekend": (0.0, 0.0),
}
_NUMBERS = {"price": (30, 10), "position": (5, 2), "user.visits": (50, 15)}
_TAG_SHARE = 0.3


@dataclass
class Outcome:
    losses: list[float]  # over each step
    halfway: dict[str, float]
    final: dict[str, float]


def click_lines(seed: int = 0) -> Iterator[list[bytes]]:
    """JSON records, a step at a time."""
    random = np.random.default_rng(seed)
    tags = [name.removeprefix("tags=") for name in TRUTH if name not in _NUMBERS]
    for first in range(0, RECORDS, STEP):
        numbers = np.column_stack([random.normal(*shape, STEP).round(1) for shape in _NUMBERS.values()])
        tagged = random.random((STEP, len(tags))) < _TAG_SHARE
        weights = np.array([pair[first >= RECORDS // 2] for pair in TRUTH.values()])
        clicks = random.random(STEP) < probabilities(np.hstack([numbers, tagged]) @ weights + _INTERCEPT)
        rows = zip(numbers.tolist(), tagged.tolist(), clicks.tolist(), strict=True)
        yield [
            orjson.dumps(
                {"price": price, "position": position, "user": {"visits": visits}}
                | {"tags": [tag for tag, has in zip(tags, present, strict=True) if has], "label": int(click)}
            )
            for (price, position, visits), present, click in rows
        ]


def run_demo() -> Outcome:
    checkpoint = Checkpoint.new({})
    decoder = Decoder(checkpoint.settings, checkpoint.description, LEARNING)
    engine, format = Engine(checkpoint.model, checkpoint.settings), JsonLines()
    totals, snapshots = [0.0], []
    for lines in click_lines():
        for batch in decoder.decode(Chunk.of(lines, "the demo", format)):
            engine.learn(batch)
        totals.append(float(checkpoint.model.lifetime["loss"][0]))
        if checkpoint.model.learned in (RECORDS // 2, RECORDS):
            snapshots.append(checkpoint.weights().by_name())
    return Outcome((np.diff(totals) / STEP).tolist(), *snapshots)
