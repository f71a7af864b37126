import ipaddress
import re
import signal
import socket
import subprocess

import psutil

from tests.cluster.inline import assert_each_once, tagged
from tests.cluster.two_nodes import actors_under, learn_through_accidents
from tests.support import learn, learned, program, run, start, wait_for, write


def test_a_lost_worker_node_and_driver_lose_and_repeat_nothing(tmp_path):
    records = tagged(150_000)
    files = [write(tmp_path / "a.jsonl", records[:140_000]), write(tmp_path / "b.csv", records[140_000:])]
    halfway = learn_through_accidents(files, tmp_path / "m.ckpt")
    assert_each_once(tmp_path / "m.ckpt", records)

    assert 2000 < learned(halfway) < 140_000
    assert_each_once(learn(*files, checkpoint=halfway), records)


def addresses_of(processes):
    """Both ends of each of their TCP and UDP sockets, listeners included."""
    ours, found = {str(process.pid) for process in processes}, []
    for line in subprocess.run(
        [program("ss"), "-Hatunp"], capture_output=True, text=True, check=True
    ).stdout.splitlines():
        if ours & set(re.findall(r"pid=(\d+)", line)):
            _, state, _, _, local, peer = line.split()[:6]
            found += [(state, local)] + [(state, peer)] * (state == "ESTAB")
    return found


def test_a_local_ray_stays_on_loopback_and_ends_with_the_run(tmp_path):
    records, checkpoint = tagged(100_000), tmp_path / "m.ckpt"
    data = write(tmp_path / "a.jsonl", records)
    with start("learn", data, "-c", checkpoint, "--workers", 2, "--checkpoint-every", 200) as process:
        try:
            wait_for(lambda: learned(checkpoint) > 3000 or process.poll() is not None, 240)
            driver = psutil.Process(process.pid)
            assert len(actors_under(driver)) == 2
            family = driver.children(recursive=True)
            commands = " ".join(" ".join(member.cmdline()) for member in family)
            addresses = addresses_of([driver, *family])
        finally:
            process.send_signal(signal.SIGTERM)
        messages = process.communicate(timeout=120)[1]

    assert sum(state == "LISTEN" for state, _ in addresses) >= 5
    for _, address in addresses:
        assert ipaddress.ip_address(address.rpartition(":")[0].strip("[]").removeprefix("::ffff:")).is_loopback
    assert "gcs_server" in commands and "dashboard.py" not in commands  # the process that asks metadata servers
    assert process.returncode == 0 and "The same command resumes" in messages
    wait_for(lambda: not any(member.is_running() and member.status() != "zombie" for member in family))
    assert_each_once(checkpoint, records[: learned(checkpoint)])


def test_an_address_without_a_cluster_is_refused(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for scheme in ("", "ray://"):
            address = f"{scheme}127.0.0.1:{deaf.getsockname()[1]}"
            assert "HOST:PORT" in run("learn", "a.csv", "--ray", address, fails=True, cwd=tmp_path).stderr
