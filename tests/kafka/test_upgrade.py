import msgspec
import pytest

from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint
from tests.checkpoint.upgrades import ARCHIVES, assert_same_model, unpacked
from tests.kafka.commands import topic_with
from tests.support import run, run_json


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_released_checkpoint_resumes_its_topic(broker, archive, tmp_path):
    expected, path = unpacked(archive, "topic", tmp_path / "case"), tmp_path / "case" / "m.ckpt"
    parts = [(tmp_path / "case" / name).read_bytes().splitlines() for name in ("first.jsonl", "rest.jsonl")]
    topic, url = topic_with(broker, parts[0] + parts[1])
    # The release's own broker is gone, so its offsets are given this topic's name and ids.
    checkpoint = read_checkpoint(path)
    position = checkpoint.positions.pop("kafka:clicks")
    assert position.cluster_id and position.topic_id
    checkpoint.positions[f"kafka:{topic}"] = msgspec.structs.replace(position, cluster_id=None, topic_id=None)
    write_checkpoint(path, checkpoint)
    run("learn", url, "--until-end", "-c", path)
    assert_same_model(run_json("status", path), run_json("weights", path), expected["after"])
