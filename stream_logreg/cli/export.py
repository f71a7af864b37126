import sys

import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg export churn.ckpt --to python > churn_model.py")
@o.checkpoint_file
@option("--to", required=True, metavar="TARGET", help="python, sql or json.")
@option("--table", default="records", show_default=True, metavar="NAME", help="The table or view that the SQL scores.")
def command(file: Location, to: str, table: str) -> None:
    """Print the model as a Python module, one SQL query or JSON, which score as `predict` does."""
    start_compiler()
    from stream_logreg.checkpoint.watch import read_to_score
    from stream_logreg.export.targets import export

    sys.stdout.buffer.write(export(read_to_score(file), to, table).encode())
