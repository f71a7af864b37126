import sys
from typing import Annotated

from typer import Option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler

EXAMPLE = "export churn.ckpt --to python > churn_model.py"


def command(
    file: o.CheckpointFile,
    to: Annotated[str, Option(metavar="TARGET", help="python, sql or json.")],
    table: Annotated[str, Option(metavar="NAME", help="The table or view that the SQL scores.")] = "records",
) -> None:
    """Print the model as a Python module, one SQL query or JSON, which score as `predict` does."""
    start_compiler()
    from stream_logreg.checkpoint.watch import read_to_score
    from stream_logreg.export.targets import export

    sys.stdout.buffer.write(export(read_to_score(file), to, table).encode())
