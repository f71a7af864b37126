from typing import Annotated

from typer import Option

from stream_logreg.cli import options as o
from stream_logreg.sinks.text import printable

EXAMPLE = "accept clicks.ckpt"


def command(
    file: o.CheckpointFile,
    for_good: Annotated[bool, Option("--for-good", help="Raise no more alarms about that class or field.")] = False,
) -> None:
    """Lift the guard's alarms, and keep what was learned under them. The learner may be running."""
    from stream_logreg.jobs.recover import accept

    alarms = accept(file, for_good)
    for alarm in alarms:
        print(printable(f"Accepted: {alarm.message}"))
    print("Predictions use the current checkpoint again." if alarms else "There is no alarm to accept.")
