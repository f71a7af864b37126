import logging
import sys
from typing import Any

import click
from click import option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.signals import stop_on_signals
from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg predict churn.ckpt customers.csv --id customerID > scores.csv")
@o.checkpoint_file
@o.source
@option("--id", "id_field", metavar="FIELD", help="Copy this field into each row.")
@option("--to", metavar="TOPIC", help="Write each event's score to this topic, once.")
@option("--group", metavar="NAME", help="With --to, the group that keeps the offsets.")
@o.threshold
@option("--explain", is_flag=True, help="Add the log-odds and the features that add most.")
@o.where
@o.ignore
@o.syntax
@o.start
@o.until_end
@o.kafka_config
@o.schemas
def command(
    file: Location, source: str, id_field: str | None, to: str | None, threshold: float, explain: bool, **given: Any
) -> None:
    """Print a CSV row for each record, empty if it can't be read. Or score a topic --to another."""
    options, run = o.settings_among(given), o.run_options_among(given, file)
    start_compiler()
    if to:
        from stream_logreg.jobs.score_topic import score_topic

        written, errors = score_topic(file, source, to, options, run, id_field, threshold, explain, stop_on_signals())
        logging.getLogger("stream_logreg").info(f"Wrote {written:,} messages, of which {errors:,} are errors.")
        return
    if run.group:
        raise Refusal("--group keeps the offsets of a scores topic, and needs --to.")
    from stream_logreg.features.reader import Purpose
    from stream_logreg.jobs.score import Scoring
    from stream_logreg.pipeline.monitors.rejects import RejectReport
    from stream_logreg.sinks.predictions import PredictionRows

    scoring = Scoring(file, source, options, run, Purpose(copied=id_field, filters="where" in options))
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
