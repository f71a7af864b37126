"""Joining a Ray cluster, or starting one that stays on loopback. docs/cluster.md lists what is off, and why."""

import importlib.util
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from stream_logreg.errors import Refusal, lacks_extra

# Ray has no public way to start without asking cloud metadata servers, so the way below holds for one release.
CHECKED_RELEASE = "2.61."
LOOPBACK = "127.0.0.1"

_CONNECT_SECONDS = 10
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_IGNORE_UNHANDLED_ERRORS": "1"}  # a dropped round leaves some
# Despite its name, this is what stops Ray on any system from finding its own address by a socket to a public one.
_STAY_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def require_ray(address: str | None) -> None:
    """What can be checked without the seconds that importing Ray takes."""
    if not importlib.util.find_spec("ray"):
        raise lacks_extra("ray", "Learning with --workers or --ray")
    if address and "://" in address:
        raise Refusal("--ray takes the head node's HOST:PORT, or auto, and is run on one of the cluster's nodes.")
    if address and address != "auto":
        host, _, port = address.rpartition(":")
        try:  # Ray itself would keep trying for many minutes
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except (OSError, ValueError, OverflowError) as error:
            raise Refusal(f"No Ray cluster answers at {address}. Give --ray the head node's HOST:PORT.") from error


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """To the cluster at `address`, or to one that lasts as long as the context."""
    if address is None:  # other users of this machine can reach loopback too
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    ray = _import_ray(local=address is None or address.rpartition(":")[0] in (LOOPBACK, "localhost", "[::1]"))
    with ExitStack() as stack:
        address = address or stack.enter_context(local_node()).gcs_address
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            why = str(error).strip().partition("\n")[0]
            raise Refusal(
                f"Can't join the Ray cluster at {address}: {why}\nRun this on one of its nodes, or leave --ray out."
            ) from error
        finally:
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, handler)  # Ray's own would exit without saving
        stack.callback(ray.shutdown)
        yield


@contextmanager
def local_node(head: str | None = None) -> Iterator[Any]:
    """A new cluster's head or, given a head's address, another node. Its processes die with this one."""
    ray = _import_ray(local=True)
    if not ray.__version__.startswith(CHECKED_RELEASE):
        raise Refusal(
            f"Only Ray {CHECKED_RELEASE}x is known to stay on this machine, and this is {ray.__version__}. "
            "Install that, or start a cluster yourself and name it with --ray."
        )
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class LocalNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """Even with the dashboard and usage reports off, it would ask three clouds' metadata servers."""

        def _get_unused_port(self, allocated_ports: Any = None) -> int:
            """Ray's own binds to every interface for a moment."""
            while True:
                with socket.create_server((LOOPBACK, 0)) as trial:
                    if (port := trial.getsockname()[1]) not in (allocated_ports or ()):
                        return int(port)

    # Not under TMPDIR, since the path of a Unix socket must be short.
    parent = "/tmp" if os.name == "posix" else None
    with tempfile.TemporaryDirectory(prefix="ray-", dir=parent, ignore_cleanup_errors=True) as folder:
        parameters = RayParams(
            node_ip_address=LOOPBACK,
            gcs_address=head,
            temp_dir=folder,
            num_cpus=1,  # enough for what actors reserve, and Ray starts an idle process for each
            num_gpus=0,
            resources={"TPU": 0},  # or, on a machine with one, Ray asks Google's metadata server about it
            include_dashboard=False,
            include_log_monitor=False,  # type: ignore[arg-type]
            no_monitor=True,
            dashboard_agent_listen_port=0,
        )
        node = LocalNode(parameters, head=head is None, shutdown_at_exit=False, spawn_reaper=True)
        try:
            yield node
        finally:
            _end(node)


def _end(node: Any) -> None:
    """Left to themselves, the raylet's agents would spend a minute trying to report its death."""
    import psutil  # Ray brings its own

    for started in node.all_processes["raylet"]:
        with suppress(psutil.Error):
            for child in psutil.Process(started.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
    node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)


def _import_ray(local: bool) -> Any:
    os.environ.update(_QUIET | (_STAY_LOCAL if local else {}))
    import ray

    if local:
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before
    return ray
