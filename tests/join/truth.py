"""Events that say whether they were clicked, so that the model itself shows any that was mislabelled."""

from collections import Counter

import numpy as np

from stream_logreg.model.names import names_of

START = 1_700_000_000_000  # milliseconds


def clicked_events(count=20_000, seconds=3600, longest_delay=50, rate=0.2, seed=0):
    """And their clicks, by time."""
    random = np.random.default_rng(seed)
    times = START + np.sort(random.integers(0, 1000 * seconds, count))
    delays, is_clicked = random.integers(0, 1000 * longest_delay, count), random.random(count) < rate
    events = [{"id": f"e{n}", "at": int(at), "truth": "yes" if is_clicked[n] else "no"} for n, at in enumerate(times)]
    labels = [{"id": f"e{n}", "at": int(times[n] + delays[n])} for n in np.flatnonzero(is_clicked)]
    return events, [{"id": "first", "at": START}, *sorted(labels, key=lambda label: label["at"])]


def counts_of(checkpoint, prefix):
    """How many learned records had each feature that starts so, by the rest of its name."""
    model = checkpoint.model
    pairs = zip(names_of(model, np.arange(model.size)), model.slots["count"][: model.size].tolist(), strict=True)
    return Counter({name.removeprefix(prefix): count for name, count in pairs if name.startswith(prefix)})


def false_negatives(checkpoint):
    return counts_of(checkpoint, "truth=")["yes"] - checkpoint.summary()["join"]["matched"]


def accounted(checkpoint):
    counts = checkpoint.summary()["join"]
    return sum(counts[name] for name in ("matched", "negatives", "pending", "skipped", "stragglers"))
