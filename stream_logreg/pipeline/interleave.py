"""Mixing the records of partitions that are read in turns, so that the model does not end up tuned to the last one."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.pipeline.gate import Gate
from stream_logreg.records.batch import Batch
from stream_logreg.records.turns import Turns

_ENTRIES_AT_ONCE = 200_000


def interleaved(batches: Iterator[Batch], decoder: Decoder) -> Iterator[Batch]:
    for has_turns, alike in groupby(batches, lambda batch: batch.turn is not None):
        if has_turns:
            yield from _in_order(alike, decoder)
        else:
            yield from alike


def _in_order(batches: Iterator[Batch], decoder: Decoder) -> Iterator[Batch]:
    """Each queue has a gate of its own, or one partition's flood of rejects would pass among the others' records."""
    from stream_logreg.records.mixing import mixed  # few runs need its kernels

    turns, entries = Turns[Batch](), 0
    gates: dict[int, Gate] = defaultdict(lambda: Gate(decoder, has_learned=True))

    def ready() -> list[Batch]:
        held = (each.turn.ranks[0] for gate in gates.values() for each in gate.held if each.turn and len(each))
        parts = turns.take(min([turns.bound, *held]))
        return [mixed(parts)] if parts else []

    try:
        for batch in batches:
            assert batch.turn
            for part in gates[batch.turn.queue].let_through(batch):
                turns.add(part)
            if (entries := entries + len(batch.entries) + len(batch)) >= _ENTRIES_AT_ONCE:
                yield from ready()
                entries = 0
        for gate in gates.values():
            for part in gate.end():
                turns.add(part)
        turns.bound = math.inf
    except Refusal, OSError:
        yield from ready()  # the trouble is with what comes next
        raise
    yield from ready()
