"""Records made from a model's own features, with the probabilities that `predict` gives them, for testing a port."""

import random
from typing import Any

from stream_logreg.export.description import Json
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.scoring.scorer import Scorer
from stream_logreg.sources.memory.dicts import dict_chunks

_RECORDS, _MOST_FIELDS, _MOST_TEXTS = 60, 200, 200
_WRITTEN = {
    "pair": "({}) and so on",
    "word": "{}, and so on",
    "host": "https://{}/a/b?c=d",
    "path": "https://example.com{}",
    "subpath": "{}/c#d",
    "query": "/a?{}=1",
    "domain": "someone@{}",
}


def vectors_for(description: Json, scorer: Scorer) -> list[Json]:
    """A record that is rejected has the probability null."""
    chance = random.Random(0)
    numbers = [{"name": name, "number": each, "weights": {}} for name, each in description["sparse"].items()]
    fields = [*description["fields"], *(each for each in numbers if not {"^", "="} & set(each["name"]))][:_MOST_FIELDS]
    choices = {field["name"]: _values(field, chance) for field in fields}
    records: list[Json] = [{}] + [
        {name: chance.choice(values) for name, values in choices.items()} for _ in range(_RECORDS)
    ]
    records += [{name: odd} for name in list(choices)[:5] for odd in ("NA", " never met ", True, "007", "12%")]
    found = [
        each for scored in scorer.of_chunks(dict_chunks(records)) for each in probabilities(scored.log_odds).tolist()
    ]
    return [{"record": record, "probability": p if p == p else None} for record, p in zip(records, found, strict=True)]


def _values(field: Json, chance: random.Random) -> list[Any]:
    values: list[Any] = []
    if number := field["number"]:
        low, high = max(number["low"], -1e4 + number["centre"]), min(number["high"], 1e4 + number["centre"])
        values += [float(f"{chance.uniform(1.1 * low - 0.1 * high, high):.6g}") for _ in range(20)]
        values += [*map(float, list(number.get("exact", ()))[:20]), 0, 1, str(values[0])]
    for reading, weights in field["weights"].items():
        texts = list(weights)[:_MOST_TEXTS]
        if reading == "hour":
            times = [chance.randrange(*each) for each in [(1, 13), (1, 29), (0, 24)] * 20]
            values += [f"2026-{m:02}-{d:02}T{h:02}:30:00+01:00" for m, d, h in zip(*[iter(times)] * 3, strict=True)]
        elif reading == "subnet":
            values += [text + (".1" if "." in text else "::1") for text in texts]
        elif reading in ("value", *_WRITTEN):
            values += [_WRITTEN.get(reading, "{}").format(chance.choice([text, text.upper()])) for text in texts]
    return values + [None] * (1 + len(values) // 10)
