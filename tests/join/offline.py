"""Events with late labels, and their join done independently in Polars."""

import numpy as np
import polars as pl

from tests.support import clicks

START, WAIT = 1_700_000_000_000, 10_000  # milliseconds
OPTIONS = {"join_on": "id", "wait": WAIT / 1000}


def traffic(count, seed=0, jitter=0, gap=40):
    """Events, and their labels by time: early, punctual, repeated, late and stray. Equal times are common."""
    random = np.random.default_rng(seed)
    times = START + random.integers(0, gap, count).cumsum() // 10 * 10 - random.integers(0, jitter + 1, count)
    events, labels = [], []
    for number, (record, time) in enumerate(zip(clicks(count, seed), times.tolist(), strict=True)):
        for _ in range(record.pop("label") * random.choice([1, 1, 1, 2])):
            labels.append({"id": f"e{number}", "at": time + int(random.integers(-20, 150)) * WAIT // 100})
        if random.random() < 0.02:
            labels.append({"id": f"stray{number}", "at": time})
        events.append(record | {"id": f"e{number}", "at": time})
    return events, sorted((label for label in labels if label["at"] > START + WAIT), key=lambda label: label["at"])


def closing(events):
    """Records far enough on to settle everything before them: two last events, which stay pending, and a label."""
    end = max(event["at"] for event in events) + 10 * WAIT
    return [{"id": f"last{n}", "at": end} for n in range(2)], [{"id": "last0", "at": end}]


def joined(events, labels):
    """The records to learn, in order, and the counts once all is settled."""
    left, right = pl.DataFrame(events).with_row_index("row"), pl.DataFrame(labels).with_row_index("label_row")
    pairs = right.join(left.select("id", event_at="at").unique(), on="id", how="left").with_columns(
        delay=pl.col("at") - pl.col("event_at")
    )
    punctual = pairs.filter(pl.col("delay").is_between(-WAIT, WAIT))
    late = pairs.filter(pl.col("delay").is_between(WAIT, 4 * WAIT, closed="right"))
    after_start = left.filter(pl.col("at") >= right["at"].min())
    ready = after_start.filter(pl.col("at") + WAIT < right["at"].max()).sort("at", "row")
    ready = ready.with_columns(label=pl.col("id").is_in(punctual["id"].implode()).cast(pl.Int64))
    counts = {
        "matched": ready["label"].sum(),
        "negatives": len(ready) - ready["label"].sum(),
        "pending": len(after_start) - len(ready),
        "skipped": len(left) - len(after_start),
        "stragglers": 0,
        "duplicate": len(punctual) - punctual["id"].n_unique(),
        "late": len(late),
        "unmatched": len(right) - len(punctual) - len(late),
    }
    return ready.drop("row", "id", "at").to_dicts(), counts
