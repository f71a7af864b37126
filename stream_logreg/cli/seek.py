from typing import Annotated

from typer import Option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.settings import RunOptions
from stream_logreg.sinks.text import printable

EXAMPLE = "seek clicks.ckpt kafka://localhost:9092/clicks --to earliest"


def command(
    file: o.CheckpointFile,
    source: o.SourceName,
    to: Annotated[
        str,
        Option(metavar="WHERE", help="earliest or latest; a time or offsets (0=15,1=20) in a topic; a file's line."),
    ],
    kafka_config: o.KafkaConfig = None,
) -> None:
    """Move a source's position, keeping the model."""
    start_compiler()
    from stream_logreg.jobs.seek import seek

    for what in seek(file, source, to, RunOptions(file, kafka_config=kafka_config)):
        print(*map(printable, what.split("\n")), sep="\n")
