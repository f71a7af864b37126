import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.sinks.text import printable
from stream_logreg.stores.objects import Location


@click.command(epilog="Example: stream-logreg accept clicks.ckpt")
@o.checkpoint_file
@option("--for-good", is_flag=True, help="Raise no more alarms about that class or field.")
def command(file: Location, for_good: bool) -> None:
    """Lift the guard's alarms, and keep what was learned under them. The learner may be running."""
    from stream_logreg.jobs.recover import accept

    alarms = accept(file, for_good)
    for alarm in alarms:
        print(printable(f"Accepted: {alarm.message}"))
    print("Predictions use the current checkpoint again." if alarms else "There is no alarm to accept.")
