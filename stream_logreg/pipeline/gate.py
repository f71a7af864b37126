"""Stopping before a flood of rejects, so that the position never moves past records that could still be read.

A reject adds one to a debt and an accepted record takes one off. Records are held back while there is any debt.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed, no_such_field
from stream_logreg.features.decoder import Decoder
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records import causes
from stream_logreg.records.batch import Batch

FLOOD = 1000
FLOOD_AT_END = 100  # when the input ends, or nothing more has arrived
TRICKLE = 10  # a quiet live source is held back only by this much debt, and only until a good record comes
_MOST_HELD = 100_000


def gated(batches: Iterator[Batch], decoder: Decoder, has_learned: bool) -> Iterator[Batch]:
    held: list[Batch] = []
    debt = held_records = 0
    accepts = ends_well = False
    for batch in batches:
        rejected = batch.records["cause"] > causes.ACCEPTED
        judged = rejected[batch.records["cause"] != causes.FILTERED]
        accepts = accepts or not judged.all()
        ends_well = not judged[-1] if len(judged) else ends_well
        if not debt and not rejected.any():
            yield batch
            continue
        debts = debts_after(batch.records["cause"], debt)
        stop = int(np.argmax(debts >= FLOOD)) + 1 if (debts >= FLOOD).any() else len(batch)
        debt = int(debts[stop - 1]) if stop else debt
        if len(clear := np.flatnonzero(debts[:stop] == 0)):
            yield from held
            yield batch.part(0, clear[-1] + 1)
            held, held_records, batch = [], 0, batch.part(clear[-1] + 1, len(batch))
        if held and not len(batch) and not len(held[-1]) and not batch.save_now and batch.caught_up:
            held.pop()  # an idle source repeats itself
        held.append(batch)
        held_records += len(batch)
        if debt >= (FLOOD_AT_END if batch.caught_up else FLOOD):
            raise _flood(held, decoder)
        harmless = ends_well or (debt < TRICKLE and (accepts or has_learned))
        if not debt or (batch.caught_up and harmless) or held_records > _MOST_HELD:
            yield from held
            held, held_records = [], 0
    if held and debt >= (FLOOD_AT_END if accepts else TRICKLE if has_learned else 1):
        raise _flood(held, decoder)
    yield from held


def debts_after(verdicts: Table, debt: int) -> Integers:
    """The debt after each record, given what it was before them."""
    walk = debt + np.cumsum(np.where(verdicts > causes.ACCEPTED, 1, -1) * (verdicts != causes.FILTERED))
    return walk - np.minimum(np.minimum.accumulate(walk), 0)


def describe_flood(batches: list[Batch], decoder: Decoder) -> str:
    """The commonest cause of these batches' rejects, with examples, and the options that would have them read."""
    rejects = [(batch, row) for batch in batches for row in batch.rejected()[:FLOOD]][:FLOOD]
    cause = Counter(int(batch.records["cause"][row]) for batch, row in rejects).most_common(1)[0][0]
    rejects = [(batch, row) for batch, row in rejects if batch.records["cause"][row] == cause]
    where, label = rejects[0][0].where(rejects[0][1]), decoder.settings.label
    if cause == causes.NO_LABEL and label in decoder.reader.unmet_options():
        return no_such_field(label, decoder.scanner.names.all(), where, "label").replace("\n", " ")
    examples = list(dict.fromkeys(batch.why(row) for batch, row in rejects))
    remedy = f" See {causes.REMEDIES[cause]}." if cause in causes.REMEDIES else ""
    return f"From {where} on, most records are rejected: {listed(examples, 4, 160)}.{remedy}"


def _flood(held: list[Batch], decoder: Decoder) -> Refusal:
    return Refusal(
        f"{describe_flood(held, decoder)}\nStopped before them. Run again with corrected options, "
        "or skip them with `stream-logreg seek CHECKPOINT SOURCE --to WHERE`."
    )
