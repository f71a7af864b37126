"""What a shell and a supervisor need of the command."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from scripts.local_kafka import free_port
from stream_logreg.checkpoint.writer import CheckpointWriter
from tests.support import POINTS, ROOT, clicks, environment, run, run_json, write


def test_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version").stdout == f"stream-logreg {version}\n"


def test_bash_completes_commands_and_options():
    script = """eval "$(stream-logreg --show-completion)"
        for line in "we" "learn --checkpoint-e"; do
            COMPREPLY=(); COMP_WORDS=(stream-logreg $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _stream_logreg_completion stream-logreg; echo "${COMPREPLY[@]}"
        done"""
    env = environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}", SHELL="/bin/bash")
    result = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert result.stdout.split() == ["weights", "--checkpoint-every"], result.stderr


def test_options_come_from_variables_and_the_command_line_wins(tmp_path):
    records = [
        {"the price": each["price"], "age": each["age"], "site": each["site"], "y": each["label"]}
        for each in clicks(300)
    ]
    data, path = write(tmp_path / "data.jsonl", records), tmp_path / "model.ckpt"
    variables = {
        "LABEL": "wrong",
        "LEARN_LABEL": "y",
        "CHECKPOINT": str(path),
        "IGNORE": "the price\nsite",
        "PLAIN": "true",
    }
    variables |= {"L2": "5", "WORKERS": "tcp://10.0.0.1:80", "CROSS": ""}
    result = run("learn", data, "--l2", "0.5", env={f"STREAM_LOGREG_{name}": each for name, each in variables.items()})
    settings = run_json("status", path)["settings"]
    assert [settings[name] for name in ("label", "ignore", "plain", "l2")] == ["y", ["the price", "site"], True, 0.5]
    assert "STREAM_LOGREG_LEARN_LABEL" in result.stderr


def test_the_exit_code_says_whether_a_restart_can_help(tmp_path):
    def code(*arguments):
        return run(*arguments, fails=True, cwd=tmp_path).returncode

    assert code("learn", POINTS, "--label", "absent") == code("learn", "absent.csv") == 1
    assert code("learn", POINTS, "-c", "absent/model.ckpt", "--alpha", "-1") == 1
    assert code("learn", POINTS, "--no-such-option") == 2
    assert code("learn", f"kafka://127.0.0.1:{free_port()}/topic") == code("serve", "not-yet.ckpt", "--port", "0") == 75
    with CheckpointWriter(tmp_path / "model.ckpt"):
        assert code("learn", POINTS) == 75
