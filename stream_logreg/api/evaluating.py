"""`Model.evaluate`: the command, called from Python."""

import logging
import os
from collections.abc import Iterator
from typing import Any

from stream_logreg.api.arguments import names_in
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.durations import with_wait_in_seconds
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.jobs.score import Records
from stream_logreg.settings import RunOptions
from stream_logreg.sources.memory.source import MemorySource
from stream_logreg.stores.objects import Location


def evaluate_records(
    checkpoint: Checkpoint,
    source: Any,
    threshold: float,
    by: str | None,
    against: Location | Checkpoint | None,
    options: dict[str, Any],
) -> dict[str, Any]:
    of_run = {
        name: options.pop(name, None) for name in ("start", "schema_registry", "schema", "labels", "kafka_config")
    }
    given: dict[str, Any] = {name: os.fspath(value) for name, value in of_run.items() if value is not None}
    names = names_in(source)
    if (names and len(names) > 1) or (not names and given):
        raise Refusal("Name one file, folder or topic. The options for topics and late labels need one too.")
    data = list(source) if against and isinstance(source, Iterator) else source  # it is read twice
    records: Records = names[0] if names else lambda _: MemorySource(data)
    results = evaluate(checkpoint, records, with_wait_in_seconds(options), RunOptions(**given), threshold, by, against)
    if results["warning"]:
        logging.getLogger("stream_logreg").warning(results["warning"])
    return results
