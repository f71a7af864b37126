import sys

from stream_logreg.cli import options as o

EXAMPLE = "report churn.ckpt > churn.html"


def command(file: o.CheckpointFile) -> None:
    """Print one HTML page for a colleague: the model's quality, and its fields with their curves."""
    from stream_logreg.checkpoint.watch import read_to_score
    from stream_logreg.page.report import report

    sys.stdout.buffer.write(report(read_to_score(file), file.name).encode())
