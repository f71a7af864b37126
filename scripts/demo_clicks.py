"""Print the demo's clicks as JSON lines, without end. Their true weights change every 120,000 records."""

import itertools
import signal
import sys

from stream_logreg.jobs.demo import click_lines

if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when the reader does
    for seed in itertools.count():
        for lines in click_lines(seed=seed):
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
