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
    assert {row["n"] for row in found if row.get("n") in (2**53 + 2, str(2**53 + 2))} == {str(2**53 + 2)}
    found = [
        row | {"n": json.loads(row["n"])} if str(row.get("n"))[0].isdigit() and isinstance(row["n"], str) else row
        for row in found
    ]
    assert found == [{name: value for name, value in row.items() if value != ""} for row in expected] + [{"n": "NA"}]
    numbers = [row["n"] for row in found if not isinstance(row.get("n", ""), str)]
    assert all(type(number) is int for number in numbers if number % 1 == 0 and abs(number) < 3000)
