import logging
from typing import Annotated, Any

from typer import Option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.terminal import figure, print_json, table_lines
from stream_logreg.sinks.text import printable

EXAMPLE = "evaluate churn.ckpt holdout.csv --threshold 0.3"


def command(
    file: o.CheckpointFile,
    source: o.SourceName,
    threshold: o.Threshold = 0.5,
    by: Annotated[str | None, Option(metavar="FIELD", help="Give the figures for each of its values too.")] = None,
    against: Annotated[
        Any, Option(metavar="FILE", parser=o.checkpoint_location, help="Compare with another checkpoint.")
    ] = None,
    as_json: o.AsJson = False,
    label: o.Label = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    positive_when: o.PositiveWhen = None,
    where: o.Where = None,
    ignore: o.Ignore = None,
    format: o.FormatName = None,
    no_header: o.NoHeader = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    start: o.Start = None,
    kafka_config: o.KafkaConfig = None,
    schema_registry: o.SchemaRegistry = None,
    schema: o.SchemaFile = None,
    labels: o.Labels = None,
    labels_where: o.LabelsWhere = None,
    join_on: o.JoinOn = None,
    wait: o.Wait = None,
    time: o.Time = None,
) -> None:
    """Measure a checkpoint on labelled records, without learning them."""
    options, run = o.settings_among(locals()), o.run_options_among(locals(), file)
    start_compiler()
    from stream_logreg.jobs.evaluate import evaluate

    results = evaluate(file, source, options, run, threshold, by, against)
    if as_json:
        print_json(results)
    else:
        parts = [_overall, _choices, _calibration, *[_segments] * bool(by), *[_comparison] * bool(against)]
        print("\n\n".join("\n".join(part(results)) for part in parts), flush=True)
    for name, warning in ((file, results["warning"]), (against, results.get("against", {}).get("warning"))):
        if warning:
            logging.getLogger("stream_logreg").warning(f"{name}: {warning}")


def _overall(results: dict[str, Any]) -> list[str]:
    filtered = f", filtered {results['filtered']:,}" * bool(results["filtered"])
    lines = [
        f"{figures.records(results['records'])}, rejected {figures.rejects(results)}{filtered}",
        figures.overall(results),
        f"average precision {figure(results['average_precision'])} (by chance {results['positive_rate']:.4f})",
    ]
    if "join" in results:
        lines += filter(None, [figures.counts(results["join"]), results["short_wait"]])
    return lines


def _choices(results: dict[str, Any]) -> list[str]:
    tn, fp, fn, tp = (f"{count:,.0f}" for count in results["confusion"].values())
    rows = [
        [f"{row['threshold']:.15g}", *_shares(row, "flagged", "precision", "recall")] for row in results["thresholds"]
    ]
    precision, recall = figure(results["precision"], ".1%"), figure(results["recall"], ".1%")
    return [
        f"At threshold {results['threshold']:g}: precision {precision}, recall {recall}",
        *table_lines(["", "predicted 0", "predicted 1"], [["actual 0", tn, fp], ["actual 1", fn, tp]]),
        "",
        *table_lines(["threshold", "flagged", "precision", "recall"], rows),
    ]


def _calibration(results: dict[str, Any]) -> list[str]:
    rows = [
        [f"{row['from']:.3g} to {row['to']:.3g}", f"{row['records']:,.0f}", *_shares(row, "predicted", "observed")]
        for row in results["calibration"]
    ]
    return table_lines(["probability", "records", "predicted", "observed"], rows)


def _segments(results: dict[str, Any]) -> list[str]:
    measures = "log_loss", "base_log_loss", "auc", "average_precision"
    rows = [
        [
            row["value"],
            f"{row['records']:,}",
            *_shares(row, "predicted_rate", "positive_rate"),
            *(figure(row[m]) for m in measures),
        ]
        for row in results["segments"]
    ]
    header = "records", "predicted", "observed", "log loss", "base rate", "AUC", "average precision"
    return table_lines([printable(results["by"]), *header], rows)


def _comparison(results: dict[str, Any]) -> list[str]:
    against, rows = results["against"], []
    for name, called in {"log_loss": "log loss", "auc": "AUC", "average_precision": "average precision"}.items():
        if row := against.get(name):
            winner = "this one" if (row["difference"] < 0) == (name == "log_loss") else "the other"
            verdict = "no clear difference" if row["low"] <= 0 <= row["high"] else f"{winner} is better"
            interval = f"{row['low']:+.4f} to {row['high']:+.4f}"
            rows.append(
                [called, figure(row["this"]), figure(row["other"]), f"{row['difference']:+.4f}", interval, verdict]
            )
    header = f"on {figures.records(against['records'])}", "this", "other", "difference", "95% interval", ""
    return table_lines(header, rows, left=(0, 5))


def _shares(row: dict[str, Any], *names: str) -> list[str]:
    return [figure(row[name], ".2%" if not 0 < (row[name] or 0) < 0.001 else ".4%") for name in names]
