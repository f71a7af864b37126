"""What each feature adds to a scored record's log-odds."""

from typing import Any

import numpy as np

from stream_logreg.model.names import names_of
from stream_logreg.model.scoring import weight_of
from stream_logreg.model.state import Parameters
from stream_logreg.model.terms import Terms
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import item
from stream_logreg.records.readings import INTEGER, OCTAVE
from stream_logreg.scoring.scorer import Scored


def strongest(scored: Scored, count: int) -> tuple[Integers, Floats]:
    """For each record, the slots that add most either way, and what they add. 0 is no slot."""
    records = scored.batch.records
    best, added = np.zeros((len(records), count), np.int64), np.zeros((len(records), count))
    _rank(scored.terms, scored.model.parameters, best, added)
    return best, added


@kernel
def _rank(terms: Terms, state: Parameters, best: Integers, added: Floats) -> None:
    (items, edges), count = terms, best.shape[1]
    for row in range(len(best)):
        part = 0.0
        for at in range(edges[row + 1] - 1, edges[row] - 1, -1):  # backwards, so that a number takes in its curve
            term, rank = item(items, at), count
            part += weight_of(state, term.slot) * term.value
            if OCTAVE <= item(state.slots, term.slot).reading <= INTEGER:
                continue
            while rank and abs(part) > abs(added[row, rank - 1]):
                rank -= 1
                if rank + 1 < count:
                    best[row, rank + 1], added[row, rank + 1] = best[row, rank], added[row, rank]
                best[row, rank], added[row, rank] = term.slot, part
            part = 0.0


def explanations(scored: Scored, count: int) -> list[dict[str, Any]]:
    """For each record: its log-odds, what the strongest features add to them, and the `rest`, with the intercept."""
    slots, added = strongest(scored, count)
    distinct = np.unique(slots)
    names = dict(zip(distinct.tolist(), names_of(scored.model, distinct), strict=True))
    return [
        {
            "log_odds": log_odds,
            "features": [{"name": names[slot], "adds": part} for slot, part in zip(own, parts, strict=True) if slot],
            "rest": log_odds - sum(parts),
        }
        for log_odds, own, parts in zip(scored.log_odds.tolist(), slots.tolist(), added.tolist(), strict=True)
    ]
