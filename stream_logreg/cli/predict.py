import logging
import sys
from typing import Annotated

from typer import Option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.signals import stop_on_signals
from stream_logreg.errors import Refusal

EXAMPLE = "predict churn.ckpt customers.csv --id customerID > scores.csv"


def command(
    file: o.CheckpointFile,
    source: o.SourceName,
    id_field: Annotated[str | None, Option("--id", metavar="FIELD", help="Copy this field into each row.")] = None,
    to: Annotated[str | None, Option(metavar="TOPIC", help="Write each event's score to this topic, once.")] = None,
    group: Annotated[str | None, Option(metavar="NAME", help="With --to, the group that keeps the offsets.")] = None,
    threshold: o.Threshold = 0.5,
    explain: Annotated[bool, Option("--explain", help="Add the log-odds and the features that add most.")] = False,
    where: o.Where = None,
    ignore: o.Ignore = None,
    format: o.FormatName = None,
    no_header: o.NoHeader = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    start: o.Start = None,
    until_end: o.UntilEnd = False,
    kafka_config: o.KafkaConfig = None,
    schema_registry: o.SchemaRegistry = None,
    schema: o.SchemaFile = None,
) -> None:
    """Print a CSV row for each record, empty if it can't be read. Or score a topic --to another."""
    options, run = o.settings_among(locals()), o.run_options_among(locals(), file)
    start_compiler()
    if to:
        from stream_logreg.jobs.score_topic import score_topic

        written, errors = score_topic(file, source, to, options, run, id_field, threshold, explain, stop_on_signals())
        logging.getLogger("stream_logreg").info(f"Wrote {written:,} messages, of which {errors:,} are errors.")
        return
    if group:
        raise Refusal("--group keeps the offsets of a scores topic, and needs --to.")
    from stream_logreg.features.reader import Purpose
    from stream_logreg.jobs.score import Scoring
    from stream_logreg.pipeline.monitors.rejects import RejectReport
    from stream_logreg.sinks.predictions import PredictionRows

    scoring = Scoring(file, source, options, run, Purpose(copied=id_field, filters=bool(where)))
    rows, rejects = PredictionRows(id_field, scoring.source.has_envelopes, threshold, explain), RejectReport()
    header = rows.header()
    for scored in scoring:
        rejects.note(scored.batch, scored.batch.rejected())
        sys.stdout.buffer.writelines([header, rows.of(scored)])
        sys.stdout.buffer.flush()
        header = b""
    sys.stdout.buffer.write(header)
    if rejects.counts:
        logging.getLogger("stream_logreg").warning(f"{figures.records(rejects.counts.total())} could not be scored.")
