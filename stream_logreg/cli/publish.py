import logging
from typing import Annotated

from typer import Argument, Option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.errors import Refusal
from stream_logreg.settings import RunOptions

EXAMPLE = "publish clicks.jsonl kafka://localhost:9092/clicks --rate 1000"


def command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, a folder, or - for stdin.")],
    topic: Annotated[str, Argument(metavar="TOPIC", help="kafka://host:9092/topic, made if it is missing.")],
    rate: Annotated[float | None, Option(metavar="N", help="Records a second. Default: no limit.")] = None,
    format: o.FormatName = None,
    no_header: o.NoHeader = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    kafka_config: o.KafkaConfig = None,
) -> None:
    """Send each record to a topic, in order. A table's rows go as JSON objects."""
    options = o.settings_among(locals())
    if rate is not None and not rate > 0:
        raise Refusal("--rate must be above 0.")
    start_compiler()
    from stream_logreg.jobs.publish import publish

    count = publish(source, topic, options, rate, RunOptions(kafka_config=kafka_config))
    logging.getLogger("stream_logreg").info(f"Published {figures.records(count)}.")
