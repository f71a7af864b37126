"""One table of awkward values, as each program would hold or write it."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl

ZONE = datetime.timezone(datetime.timedelta(hours=2))
CHOICES = {
    "user_id": [12345678902, 12345678903, None, 7],
    "token_id": ["aB", "Ab", "NA", "x"],
    "os": ["IOS", "ios", "iOS\u00a0", "Android", "NA", None, "null", "?"],
    "city": ["Zürich", "ZU\u0308RICH", "New York", "new\u00a0york", "Straße", "STRASSE", "None"],
    "price": [1.5, None, -0.25, 1e-7, 3e20, 12.0],
    "member": [True, False, None],
    "seen": [datetime.datetime(2024, 1, 2, 3, 4, 5, 250_000), datetime.datetime(1969, 12, 31), None],
    "sent": [datetime.datetime(2024, 1, 2, 1, 0, tzinfo=ZONE), datetime.datetime(2024, 6, 1, 12, 30, tzinfo=ZONE)],
    "day": [datetime.date(2024, 2, 29), datetime.date(1999, 1, 1)],
    "opens": [datetime.time(9, 30), datetime.time(7, 0, 1, 500_000)],
    "rate": [0.5, 1e-5, 2.0, 1e22],
    "note": ["Café olé", "CAFE\u0301 again", "N/A", None],
}
OPTIONS = {"category": ["rate"], "text": ["note"]}
ARGUMENTS = ["--category", "rate", "--text", "note"]


def table(count=400):
    random = np.random.default_rng(0)
    rows = [{name: values[random.integers(len(values))] for name, values in CHOICES.items()} for _ in range(count)]
    rows[0] = {name: values[0] for name, values in CHOICES.items()}
    return [row | {"label": int(random.random() < 0.2 + 0.6 * (row["user_id"] == 12345678902))} for row in rows]


ROWS = table()
PANDAS = pd.DataFrame(ROWS)  # in which the ids have become floats
POLARS = pl.DataFrame(ROWS)


def as_json(row):
    return json.dumps(row, default=lambda value: value.isoformat())


def write_files(folder):
    """Each file by name."""
    (folder / "python.jsonl").write_text("".join(as_json(row) + "\n" for row in ROWS))
    PANDAS.to_csv(folder / "pandas.csv")
    PANDAS.to_parquet(folder / "pandas.parquet")
    POLARS.write_csv(folder / "polars.csv")
    POLARS.write_ndjson(folder / "polars.jsonl")
    POLARS.write_parquet(folder / "polars.parquet")
    return {path.name: path for path in folder.iterdir()}
