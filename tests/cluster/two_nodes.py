"""A real two-node Ray cluster on loopback, and the accidents that a run on it must survive."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil

from tests.support import environment, learned, start, wait_for

_TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
_NODE = """
import sys
from stream_logreg.cluster.runtime import local_node
with local_node(*sys.argv[1:]) as node:
    print(node.gcs_address, flush=True)
    sys.stdin.read()
"""


@contextmanager
def node(*head):
    """Yields its address and its process, whose descendants are the node."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", _NODE, *head], env=environment(**_TOKEN), text=True, **pipes
    ) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, psutil.Process(process.pid)


def actors_under(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * " ".join(child.cmdline()).startswith("ray::ShareLearner")
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def learn_through_accidents(arguments, checkpoint):
    """Kill a worker, a node and then the driver, each after some progress, and run again with fewer workers."""
    with ExitStack() as stack:
        address, head = stack.enter_context(node())
        _, second = stack.enter_context(node(address))
        command = ["learn", *arguments, "-c", checkpoint, "--ray", address]
        driver = start(*command, "--workers", 3, "--checkpoint-every", 300, env=_TOKEN)
        stack.callback(driver.kill)

        def goes_on():
            enough = max(learned(checkpoint), 2000) + 1500
            wait_for(lambda: learned(checkpoint) >= enough or driver.poll() is not None, 240)
            assert driver.poll() is None, driver.stderr.read()

        goes_on()
        assert actors_under(head) and actors_under(second), (actors_under(head), actors_under(second))
        kill(actors_under(head)[:1])
        goes_on()
        kill(second.children(recursive=True))
        goes_on()
        assert len(actors_under(head)) == 3, actors_under(head)
        os.kill(driver.pid, signal.SIGKILL)
        messages = driver.communicate()[1]
        assert messages.count("was lost") >= 2, messages
        halfway = checkpoint.with_name("halfway.ckpt")
        halfway.write_bytes(checkpoint.read_bytes())

        again = start(*command, "--workers", 2, env=_TOKEN)
        stack.callback(again.kill)
        messages = again.communicate(timeout=240)[1]
        assert again.returncode == 0, messages
        assert "without the workers" not in messages
        return halfway
