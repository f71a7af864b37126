import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click import option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.progress import ProgressDisplay
from stream_logreg.cli.signals import stop_on_signals
from stream_logreg.cli.terminal import print_json
from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")


@click.command(epilog="Example: stream-logreg learn customers.csv --label Churn --ignore customerID -c churn.ckpt")
@click.argument(
    "sources",
    nargs=-1,
    required=True,
    type=click.Path(readable=False),
    metavar="SOURCE...",
    help="Files, folders, -, s3://bucket/prefix or kafka://host:9092/topic.",
)
@option(
    "-c",
    "--checkpoint",
    type=o.CheckpointLocation(),
    default="model.ckpt",
    show_default=True,
    metavar="FILE",
    help="Made, or resumed. It may be at s3://.",
)
@o.label
@o.where
@option("--weight", metavar="FIELD", help="How much each record counts.")
@o.many("--only", "FIELD", "Use just these fields.")
@o.ignore
@o.many("--category", "FIELD", "Read a field as a category.")
@o.many("--number", "FIELD", "Read a field as a number.")
@o.many("--text", "FIELD", "Read a field as words.")
@o.many("--date", "FIELD", "Read a field as a time.")
@option("--date-order", metavar="ORDER", help="dmy or mdy, for dates like 03/04/2026.")
@o.syntax
@o.flag("--plain", "One weight for each number and category value.")
@option("--alpha", type=float, metavar="A", help="One constant step. Default: chosen per feature.")
@option("--init", type=float, metavar="W", help="Each weight's first value. Default: 0.")
@option("--scale", metavar="HOW", help="zscore, minmax or none. With --alpha, none.")
@option("--passes", type=int, metavar="N", help="Times through the files, in all. Default: 1.")
@o.flag("--shuffle/--no-shuffle", "Learn files in a seeded random order.")
@o.flag("--full-batch", "One step a pass, by the summed gradient.")
@option("--l1", type=float, metavar="X", help="A penalty that sets weak weights to 0.")
@option("--l2", type=float, metavar="X", help="A penalty that shrinks weights.")
@o.flag("--bins", "Add a feature for the range that each number is in.")
@o.many("--cross", "A,B", "Add a feature for each pair from two fields.")
@option("--positive-weight", type=float, metavar="W", help="Count each positive W times.")
@option("--negative-rate", type=float, metavar="R", help="The share of negatives that the log kept.")
@option("--max-features", type=int, metavar="N", help="Past it, the least useful go. Default: 4000000.")
@option("--checkpoint-every", default="30s", show_default=True, metavar="WHEN", help="A time, or a number of records.")
@option("--follow", is_flag=True, help="Wait for files to grow, through rotation.")
@o.start
@o.until_end
@option("--group", metavar="NAME", help="Also commit offsets, for lag dashboards.")
@o.kafka_config
@o.schemas
@o.join
@option("--workers", type=click.IntRange(1), metavar="N", help="Learn in this many Ray actors.")
@option("--ray", metavar="ADDRESS", help="An existing Ray cluster. Default: a local one.")
@o.as_json
def command(
    sources: tuple[str, ...],
    checkpoint: Location,
    checkpoint_every: str,
    workers: int | None,
    ray: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn records into a checkpoint. The same command resumes; options left out come from the checkpoint."""
    options, run = o.settings_among(given), o.run_options_among(given, checkpoint)
    stop = stop_on_signals()
    start_compiler()
    with ProgressDisplay() as display, _completing_advice(checkpoint, [*sources, *filter(None, [run.labels])]):
        if workers or ray:
            from stream_logreg.cluster.job import learn_on_cluster

            result = learn_on_cluster(list(sources), options, run, checkpoint_every, display, stop, workers, ray)
        else:
            from stream_logreg.jobs.learn import learn

            result = learn(list(sources), options, run, checkpoint_every, display, stop)
    summary = result.summary()
    _report(summary, summary["learned"] - (display.learned_before or 0), checkpoint, stop.is_set())
    if as_json:
        print_json(summary)


@contextmanager
def _completing_advice(checkpoint: Location, sources: list[str]) -> Iterator[None]:
    """Fill in the `seek` command that a stop advises, since those that stop don't know the arguments."""
    try:
        yield
    except Refusal as refusal:
        message = str(refusal)
        if len(sources) == 1:
            message = message.replace("seek CHECKPOINT SOURCE ", f"seek CHECKPOINT {shlex.quote(sources[0])} ")
        refusal.args = (message.replace("seek CHECKPOINT ", f"seek {shlex.quote(str(checkpoint))} "),)
        raise


def _report(summary: dict[str, Any], new: int, path: Location, stopped: bool) -> None:
    total = f" ({summary['learned']:,} in all)" if new != summary["learned"] else ""
    log.info(
        f"Learned {figures.records(new)}{total}, with {summary['features']:,} features: {figures.overall(summary)}."
    )
    if summary["records"] < summary["learned"]:
        log.info("Those figures are from the first pass. To see what later passes did, `evaluate` on other records.")
    if summary["rejected"]:
        log.warning(f"Rejected {figures.rejects(summary)}. The latest are in {path}.rejects.jsonl.")
    if summary.get("short_wait"):
        log.warning(summary["short_wait"])
    if summary["skipped_files"]:
        log.info(f"Skipped {figures.skipped_files(summary)}.")
    if summary["filtered"]:
        log.info(f"{figures.records(summary['filtered'], 'was', 'were')} filtered out.")
    if summary["zero_weight"]:
        log.info(f"{figures.records(summary['zero_weight'], 'was', 'were')} passed over for a weight of 0.")
    if summary["repeats"]:
        log.info(
            f"{figures.records(summary['repeats'])} repeated a key or word. Each counted once, with its last value."
        )
    saved = f"Saved {path}." if summary["saved_at"] else "Nothing is saved yet."
    log.info(f"{saved} The same command resumes." if stopped else saved)
