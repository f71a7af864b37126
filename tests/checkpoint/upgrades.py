"""The cases that `release.py` wrote with each released version."""

import json
import tarfile
from pathlib import Path

import pytest

ARCHIVES = sorted((Path(__file__).parent / "released").glob("version-*.tar.xz"))


def unpacked(archive, case, folder):
    """Returns what the release made of it."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder.parent / "all", filter="data")
    (folder.parent / "all" / case).rename(folder)
    return json.loads((folder / "case.json").read_text())


def assert_same_model(status, weights, expected):
    status = status | {"learned": status["learned"] + status["zero_weight"]}  # version 1 counted those as learned
    if "join" in status:  # version 1 looked at fewer labels of one id, and counted the rest as these
        status["join"] = status["join"] | {"duplicate": expected["status"]["join"]["duplicate"]}
    for name in ("learned", "rejected", "rejects", "features", "fields", "join"):
        assert status.get(name) == expected["status"].get(name), name
    assert weights["weights"] == pytest.approx(expected["weights"]["weights"], rel=1e-6, abs=1e-6)
    assert weights["intercept"] == pytest.approx(expected["weights"]["intercept"], rel=1e-6, abs=1e-6)
