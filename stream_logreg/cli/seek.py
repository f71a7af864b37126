from typing import Any

import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg seek clicks.ckpt kafka://localhost:9092/clicks --to earliest")
@o.checkpoint_file
@o.source
@option(
    "--to",
    required=True,
    metavar="WHERE",
    help="earliest or latest; a time or offsets (0=15,1=20) in a topic; a file's line.",
)
@o.kafka_config
def command(file: Location, source: str, to: str, **given: Any) -> None:
    """Move a source's position, keeping the model."""
    start_compiler()
    from stream_logreg.jobs.seek import seek

    for what in seek(file, source, to, o.run_options_among(given, file)):
        print(*map(printable, what.split("\n")), sep="\n")
