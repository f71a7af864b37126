from typing import Annotated

from typer import Option

from stream_logreg.cli import options as o
from stream_logreg.sinks.text import printable

EXAMPLE = "rollback clicks.ckpt --to 2h --reread"


def command(
    file: o.CheckpointFile,
    to: Annotated[
        str | None, Option(metavar="TIME", help="A time or an age. Default: the pinned checkpoint, or the one before.")
    ] = None,
    skip: Annotated[
        bool | None,
        Option("--skip/--reread", help="What becomes of the records since. Default: skip under an alarm, else reread."),
    ] = None,
) -> None:
    """Restore a checkpoint from the history that `status` lists. Stop the learner first."""
    from stream_logreg.jobs.recover import rollback

    print(printable(rollback(file, to, skip)))
