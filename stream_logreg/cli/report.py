import sys

import click

from stream_logreg.cli import options as o
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg report churn.ckpt > churn.html")
@o.checkpoint_file
def command(file: Location) -> None:
    """Print one HTML page for a colleague: the model's quality, and its fields with their curves."""
    from stream_logreg.checkpoint.watch import read_to_score
    from stream_logreg.page.report import report

    sys.stdout.buffer.write(report(read_to_score(file), file.name).encode())
