"""The Docker image comes compiled."""

import subprocess
import sys

import pytest

from scripts.image.sitecustomize import X86_64_V3, family
from tests.support import clicks, environment, write

# The commands run in the process that has run the build's script, so a kernel that they add is one that it left out.
PROGRAM = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from scripts.image import compile_kernels
from stream_logreg.cli.main import app
from stream_logreg.native.cache import KernelCache

def loaded():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher) and type(each._cache) is KernelCache]
    return {f"{each.__module__}.{each.__name__}{kinds}" for each in kernels for kinds in each.signatures}

compile_kernels.main()
built = loaded()
assert len(built) > 20
for command in sys.argv[1:]:
    assert not app(command.split(), standalone_mode=False)
assert loaded() == built, loaded() - built
"""


def test_the_build_leaves_nothing_to_compile_for_real_topics_and_other_files(broker, tmp_path):
    events, scores = (broker.url(broker.create_topic(partitions=3)) for _ in range(2))
    write(tmp_path / "a.csv", clicks(30_000))
    commands = [
        "learn a.csv -c file.ckpt",
        f"publish a.csv {events}",
        f"learn {events} -c topic.ckpt --until-end",
        f"predict topic.ckpt {events} --to {scores} --until-end",
        "evaluate topic.ckpt a.csv",
    ]
    command = [sys.executable, "-c", PROGRAM, *commands]
    result = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("absent", "expected"), [(None, "x86-64-v3"), ("avx2", None)])
def test_only_a_processor_of_the_family_is_given_its_code(tmp_path, absent, expected):
    cpuinfo = write(tmp_path / "cpuinfo", f"model\t: 1\nflags\t\t: fpu {' '.join(X86_64_V3 - {absent})}\n")
    assert family("x86_64", cpuinfo) == expected
