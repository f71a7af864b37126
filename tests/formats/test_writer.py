import csv
import json
import random

from stream_logreg.jobs.publish import messages_of
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source


def test_a_tables_rows_become_the_objects_that_a_library_reads_back(tmp_path):
    chance, expected = random.Random(0), []
    for n in range(3000):
        text = "".join(chance.choices('ab"\\\n\t\x01\x7f,é日', k=chance.randrange(40))).strip()
        number = chance.choice([n, -n, chance.random(), 10.0 ** chance.randint(-30, 30), 2**53 + 2, "NA", ""])
        expected.append({'t"é': text and f"x{text}", "n": number, "last": "z"})
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["", *expected[0]], *([n, *row.values()] for n, row in enumerate(expected)), [7, "", "NA", ""]]
        )
    chunks = messages_of(open_source(str(tmp_path / "a.csv"), Settings(), RunOptions()), Settings())
    found = [
        json.loads(chunk.data[a:b].tobytes()) for chunk in chunks for a, b in zip(chunk.starts, chunk.ends, strict=True)
    ]
    assert found == [{name: value for name, value in row.items() if value not in ("", "NA")} for row in expected] + [{}]
    assert all(type(row["n"]) is int for row in found if abs(row.get("n", 0.5)) % 1 == 0 and abs(row["n"]) < 3000)
