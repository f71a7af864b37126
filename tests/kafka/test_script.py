import os
import socket
import subprocess
from pathlib import Path

from tests.kafka.clients import publish

SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka"


def test_start_prints_a_working_address_and_stop_ends_the_broker(broker_tools, tmp_path):
    def run(action):
        environment = os.environ | {"STREAM_LOGREG_BROKER_DIR": str(tmp_path)}
        return subprocess.check_output([SCRIPT, action], env=environment, text=True).splitlines()

    try:
        address = run("start")[-1]
        assert run("start")[-1] == address
        assert publish(f"kafka://{address}/clicks", [b"{}"]) == 1
    finally:
        run("stop")
    host, port = address.split(":")
    with socket.socket() as client:
        assert client.connect_ex((host, int(port))) != 0
