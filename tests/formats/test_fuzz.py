import os
import subprocess
import sys

from tests.support import ROOT, environment


def test_mutated_records_stay_in_bounds_and_only_valid_json_is_accepted():
    count = os.environ.get("FUZZ_RECORDS", "20000")
    command = [sys.executable, "-m", "tests.formats.fuzz", count]
    result = subprocess.run(command, cwd=ROOT, env=environment(NUMBA_BOUNDSCHECK="1"), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert result.stdout.count(count) == 4


def test_mutated_kafka_batches_stay_in_bounds():
    command = [sys.executable, "-m", "pytest", "-q", "--timeout=0", "tests/kafka/test_batch_fuzz.py"]
    result = subprocess.run(command, cwd=ROOT, env=environment(NUMBA_BOUNDSCHECK="1"), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:]
