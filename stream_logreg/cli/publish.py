import logging
from typing import Any

import click
from click import option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.errors import Refusal


@click.command(epilog="Example: stream-logreg publish clicks.jsonl kafka://localhost:9092/clicks --rate 1000")
@click.argument("source", type=click.Path(readable=False), help="A file, a folder, or - for stdin.")
@click.argument("topic", help="kafka://host:9092/topic, made if it is missing.")
@option("--rate", type=float, metavar="N", help="Records a second. Default: no limit.")
@o.syntax
@o.kafka_config
def command(source: str, topic: str, rate: float | None, **given: Any) -> None:
    """Send each record to a topic, in order. A table's rows go as JSON objects."""
    options = o.settings_among(given)
    if rate is not None and not rate > 0:
        raise Refusal("--rate must be above 0.")
    start_compiler()
    from stream_logreg.jobs.publish import publish

    count = publish(source, topic, options, rate, o.run_options_among(given))
    logging.getLogger("stream_logreg").info(f"Published {figures.records(count)}.")
