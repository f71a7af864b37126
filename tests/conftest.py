import gc
import json
import os
from collections import Counter

import pytest
from hypothesis import settings

from tests.support import ROOT, SHARED, lacks

# Importing, compiling and making records all allocate many objects, which the collector would walk again and again.
gc.set_threshold(50_000)

# Seeded, so that a failure repeats; no deadline, because a first example may compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Without credentials, a cloud's library asks a metadata service. So a stray URL gets these, and a closed port.
_NOWHERE = "http://127.0.0.1:1"
_GOOGLE = {"gcs_base_url": _NOWHERE, "disable_oauth": True, "client_email": "", "private_key": "", "private_key_id": ""}
for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
    del os.environ[name]
os.environ |= {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_ENDPOINT_URL": _NOWHERE}
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(_GOOGLE)}

# Workers take whole files, in this order and then by name.
_FIRST = [
    # These compile at once: two into caches of their own, and the third into the one that later tests use.
    "formats/test_fuzz.py",
    "command/test_install.py",
    "kafka/test_image.py",
    # The longest, so that none is left to run alone at the end.
    "kafka/test_three_brokers.py",
    "export/test_export.py",
    "kafka/test_schemas.py",
    "kafka/test_manual.py",
    "kafka/test_join.py",
    "kafka/test_scores.py",
    "kafka/test_cluster.py",
    "kafka/test_learn_command.py",
    "kafka/test_crashes.py",
    "serve/test_page.py",
    "lake/test_objects.py",
    "cluster/test_ray.py",
    "serve/test_service.py",
    "reading/test_follow.py",
    "model/test_quality.py",
]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a broker or a timeout."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {ROOT / "tests" / name: place for place, name in enumerate(_FIRST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_shared") and not any(SHARED.glob("*")):
        lacks("the public data sets in ../shared/data")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """Last of all, so that nobody takes a run with skips for a whole one."""
    yield
    reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in terminalreporter.stats.get("skipped", []))
    if reasons:
        terminalreporter.section("not tested", yellow=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{reason}: {count} skipped.")
