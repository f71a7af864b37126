"""Real databases. Each takes a table's columns as text or as an Arrow table, and gives a query's probabilities."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tests.support import program


def in_duckdb(query, table):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 2}) as database:
        database.register("records", table)
        return [
            row[0] for row in database.sql(f"SELECT probability FROM ({query}) ORDER BY stream_logreg_row").fetchall()
        ]


@contextmanager
def postgres():
    """On a socket in a folder of its own. It won't run as root."""
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, "nobody")
        tools = Path(program("pg_ctl", "PostgreSQL")).resolve().parent

        def call(tool, *words, **options):
            return subprocess.run(
                [tools / tool, *words], check=True, cwd=folder, stdout=subprocess.PIPE, **user, **options
            )

        call("initdb", "-D", "data", "-U", "test", "-E", "UTF8", "--locale=C", "--no-sync")
        call("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")

        def score(query, table):
            kinds = {"string": "text", "double": "float8", "int64": "bigint", "bool": "boolean", "null": "text"}
            kinds |= {"list<item: string>": "text[]", "timestamp[us]": "timestamp", "date32[day]": "date"}
            columns = ", ".join(
                '"' + each.name.replace('"', '""') + f'" {kinds[str(each.type)]}' for each in table.schema
            )
            rows = "".join(
                "\t".join(map(_copied, [n, *row.values()])) + "\n" for n, row in enumerate(table.to_pylist())
            )
            script = f"CREATE TEMP TABLE records (nth int, {columns});\nCOPY records FROM STDIN;\n{rows}\\.\n"
            script += f"SELECT probability FROM ({query}) AS scored ORDER BY nth;"
            psql = [program("psql"), "-h", folder, "-U", "test", "postgres", "-qAtX", "-v", "ON_ERROR_STOP=1"]
            result = subprocess.run(psql, input=script.encode(), stdout=subprocess.PIPE, check=True)
            return [float(line) if line else None for line in result.stdout.decode().split("\n")[:-1]]

        try:
            yield score
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def _copied(value):
    if isinstance(value, list):
        value = "{" + ",".join(f'"{item}"' for item in value) + "}"
    return r"\N" if value is None else str(value).translate({92: r"\\", 9: r"\t", 10: r"\n", 13: r"\r"})
