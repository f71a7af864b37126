"""What each stage of `learn` takes for a record, when one thread runs them in turn."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import Row, fresh_checkpoint, warm
from scripts.benchmarks.shapes import data_file
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.features.reader import LEARNING
from stream_logreg.jobs.learn import checked_decoder, learn
from stream_logreg.jobs.monitors import standard_monitors
from stream_logreg.jobs.resume import resume
from stream_logreg.model.engine import Engine
from stream_logreg.native.memory import keep_freed_memory
from stream_logreg.pipeline.gate import Gate
from stream_logreg.pipeline.plan import stream_to_learn
from stream_logreg.pipeline.saver import Interval, Saver
from stream_logreg.settings import RunOptions


def measure(folder: Path, records: int) -> Iterator[Row]:
    """The rate is that of the learner's own thread, which no number of cores can pass."""
    keep_freed_memory()  # as the command does
    for shape in ("clicks", "dense"):
        learn([str(data_file(folder, shape, 30_000, "jsonl"))], {}, RunOptions(fresh_checkpoint(folder)))  # to compile
        seconds = _stage_seconds(warm(data_file(folder, shape, records, "jsonl")), fresh_checkpoint(folder))
        note = ", ".join(f"{stage} {1e9 * taken / records:.0f} ns" for stage, taken in seconds.items())
        yield Row(f"{shape}, jsonl", records, records / (seconds["learn"] + seconds["monitors"]), note=note)


def _stage_seconds(data: Path, path: Path) -> Counter[str]:
    seconds, last = Counter[str](), time.thread_time()

    def done(stage: str) -> None:
        nonlocal last
        seconds[stage] += (now := time.thread_time()) - last
        last = now

    with CheckpointWriter(path) as writer:
        checkpoint = resume(writer, {}).checkpoint
        decoder, engine = checked_decoder(checkpoint, LEARNING, []), Engine(checkpoint.model, checkpoint.settings)
        stream = stream_to_learn([str(data)], checkpoint, decoder, RunOptions(path))
        saver = Saver(checkpoint, writer, stream, standard_monitors(checkpoint, stream, writer), Interval())
        gate = Gate(decoder, has_learned=False)
        for chunk in stream.sources[0].read():
            done("read")
            for scanned in decoder.scan(chunk):
                done("scan")
                for batch in (each for whole in decoder.finish(scanned) for each in gate.let_through(whole)):
                    done("extract")
                    log_odds = engine.learn(batch)
                    done("learn")
                    saver.note(batch, log_odds)
                    done("monitors")
    return seconds
