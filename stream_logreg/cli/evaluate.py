import logging
from typing import Any

import click
from click import option

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.terminal import figure, print_json, table_lines
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg evaluate churn.ckpt holdout.csv --threshold 0.3")
@o.checkpoint_file
@o.source
@o.threshold
@option("--by", metavar="FIELD", help="Give the figures for each of its values too.")
@option("--against", type=o.CheckpointLocation(), metavar="FILE", help="Compare with another checkpoint.")
@o.as_json
@o.label
@o.where
@o.ignore
@o.syntax
@o.start
@o.kafka_config
@o.schemas
@o.join
def command(
    file: Location, source: str, threshold: float, by: str | None, against: Location | None, as_json: bool, **given: Any
) -> None:
    """Measure a checkpoint on labelled records, without learning them."""
    options, run = o.settings_among(given), o.run_options_among(given, file)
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
