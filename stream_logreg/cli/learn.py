import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Argument, Option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.progress import ProgressDisplay
from stream_logreg.cli.signals import stop_on_signals
from stream_logreg.cli.terminal import print_json
from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location

EXAMPLE = "learn customers.csv --label Churn --ignore customerID -c churn.ckpt"

log = logging.getLogger("stream_logreg")


def command(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Files, folders, -, s3://bucket/prefix or kafka://host:9092/topic."),
    ],
    checkpoint: Annotated[
        Any,
        Option(
            "-c",
            "--checkpoint",
            metavar="FILE",
            parser=o.checkpoint_location,
            help="Made, or resumed. It may be at s3://.",
        ),
    ] = "model.ckpt",
    label: o.Label = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    positive_when: o.PositiveWhen = None,
    where: o.Where = None,
    weight: Annotated[str | None, Option(metavar="FIELD", help="How much each record counts.")] = None,
    only: Annotated[list[str] | None, o.many("FIELD", "Use just these fields.")] = None,
    ignore: o.Ignore = None,
    category: Annotated[list[str] | None, o.many("FIELD", "Read a field as a category.")] = None,
    number: Annotated[list[str] | None, o.many("FIELD", "Read a field as a number.")] = None,
    text: Annotated[list[str] | None, o.many("FIELD", "Read a field as words.")] = None,
    date: Annotated[list[str] | None, o.many("FIELD", "Read a field as a time.")] = None,
    date_order: Annotated[str | None, Option(metavar="ORDER", help="dmy or mdy, for dates like 03/04/2026.")] = None,
    format: o.FormatName = None,
    no_header: o.NoHeader = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    plain: Annotated[bool | None, Option("--plain", help="One weight for each number and category value.")] = None,
    alpha: Annotated[float | None, Option(metavar="A", help="One constant step. Default: chosen per feature.")] = None,
    init: Annotated[float | None, Option(metavar="W", help="Each weight's first value. Default: 0.")] = None,
    scale: Annotated[str | None, Option(metavar="HOW", help="zscore, minmax or none. With --alpha, none.")] = None,
    passes: Annotated[int | None, Option(metavar="N", help="Times through the files, in all. Default: 1.")] = None,
    shuffle: Annotated[bool | None, Option(help="Learn files in a seeded random order.")] = None,
    full_batch: Annotated[bool | None, Option("--full-batch", help="One step a pass, by the summed gradient.")] = None,
    l1: Annotated[float | None, Option(metavar="X", help="A penalty that sets weak weights to 0.")] = None,
    l2: Annotated[float | None, Option(metavar="X", help="A penalty that shrinks weights.")] = None,
    bins: Annotated[bool | None, Option("--bins", help="Add a feature for the range that each number is in.")] = None,
    cross: Annotated[list[str] | None, o.many("A,B", "Add a feature for each pair from two fields.")] = None,
    positive_weight: Annotated[float | None, Option(metavar="W", help="Count each positive W times.")] = None,
    negative_rate: Annotated[
        float | None, Option(metavar="R", help="The share of negatives that the log kept.")
    ] = None,
    max_features: Annotated[
        int | None, Option(metavar="N", help="Past it, the least useful go. Default: 4000000.")
    ] = None,
    checkpoint_every: Annotated[str, Option(metavar="WHEN", help="A time, or a number of records.")] = "30s",
    follow: Annotated[bool, Option("--follow", help="Wait for files to grow, through rotation.")] = False,
    start: o.Start = None,
    until_end: o.UntilEnd = False,
    group: Annotated[str | None, Option(metavar="NAME", help="Also commit offsets, for lag dashboards.")] = None,
    kafka_config: o.KafkaConfig = None,
    schema_registry: o.SchemaRegistry = None,
    schema: o.SchemaFile = None,
    labels: o.Labels = None,
    labels_where: o.LabelsWhere = None,
    join_on: o.JoinOn = None,
    wait: o.Wait = None,
    time: o.Time = None,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Learn in this many Ray actors.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="An existing Ray cluster. Default: a local one.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Learn records into a checkpoint. The same command resumes; options left out come from the checkpoint."""
    options, run = o.settings_among(locals()), o.run_options_among(locals(), checkpoint)
    stop = stop_on_signals()
    start_compiler()
    with ProgressDisplay() as display, _completing_advice(checkpoint, [*sources, *filter(None, [labels])]):
        if workers or ray:
            from stream_logreg.cluster.job import learn_on_cluster

            result = learn_on_cluster(sources, options, run, checkpoint_every, display, stop, workers, ray)
        else:
            from stream_logreg.jobs.learn import learn

            result = learn(sources, options, run, checkpoint_every, display, stop)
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
