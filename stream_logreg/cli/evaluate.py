from typing import Any

from stream_logreg.cli import figures
from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.terminal import figure, print_json, table_lines

EXAMPLE = "evaluate churn.ckpt holdout.csv --threshold 0.3"


def command(
    file: o.CheckpointFile,
    source: o.SourceName,
    threshold: o.Threshold = 0.5,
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
    from stream_logreg.jobs.score import evaluate

    results = evaluate(file, source, options, run, threshold)
    (print_json if as_json else _print_report)(results)


def _print_report(results: dict[str, Any]) -> None:
    filtered = f", filtered {results['filtered']:,}" * bool(results["filtered"])
    print(f"{results['records']:,} records, rejected {figures.rejects(results)}{filtered}\n{figures.overall(results)}")
    if "join" in results:
        print(*filter(None, [figures.counts(results["join"]), results["short_wait"]]), sep="\n")
    precision, recall = figure(results["precision"], ".1%"), figure(results["recall"], ".1%")
    print(f"\nAt threshold {results['threshold']:g}: precision {precision}, recall {recall}")
    tn, fp, fn, tp = (f"{count:,.0f}" for count in results["confusion"].values())
    print(*table_lines(["", "predicted 0", "predicted 1"], [["actual 0", tn, fp], ["actual 1", fn, tp]]), sep="\n")
    rows = [
        [f"{b['from']:.1f} to {b['to']:.1f}", f"{b['records']:,.0f}", f"{b['predicted']:.2%}", f"{b['observed']:.2%}"]
        for b in results["calibration"]
    ]
    print("", *table_lines(["probability", "records", "predicted", "observed"], rows), sep="\n")
