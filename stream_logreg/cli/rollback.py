import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg rollback clicks.ckpt --to 2h --reread")
@o.checkpoint_file
@option("--to", metavar="TIME", help="A time or an age. Default: the pinned checkpoint, or the one before.")
@o.flag("--skip/--reread", "What becomes of the records since. Default: skip under an alarm, else reread.")
def command(file: Location, to: str | None, skip: bool | None) -> None:
    """Restore a checkpoint from the history that `status` lists. Stop the learner first."""
    from stream_logreg.jobs.recover import rollback

    print(printable(rollback(file, to, skip)))
