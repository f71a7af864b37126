from dataclasses import asdict

import click

from stream_logreg.cli import options as o
from stream_logreg.cli.terminal import print_json, table_lines
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg fields churn.ckpt")
@o.checkpoint_file
@o.as_json
def command(file: Location, as_json: bool) -> None:
    """List each field: how it is read, how much it matters, how often it is there, and any doubt."""
    from stream_logreg.checkpoint.file import read_checkpoint
    from stream_logreg.jobs.fields import summarise_fields

    fields = summarise_fields(read_checkpoint(file))
    if as_json:
        return print_json({"fields": list(map(asdict, fields))})
    rows = [
        [
            f.name or "(sparse features)",
            f"{f.importance:.3f}",
            f"{f.presence:.1%}",
            f"{f.features:,}",
            ", ".join(f.readings),
        ]
        for f in fields
    ]
    print(*table_lines(["field", "importance", "presence", "features", "readings"], rows, left=(0, 4)), sep="\n")
    if doubts := [printable(f"{field.name!r} {doubt}") for field in fields for doubt in field.doubts]:
        print("", *doubts, sep="\n")
    return None
