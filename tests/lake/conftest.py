import uuid

import pytest

from scripts.local_store import LocalStore
from stream_logreg.stores.clients import client_for
from tests.lake.proxy import Proxy
from tests.support import program


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    server = LocalStore(program("minio", "MinIO"), tmp_path_factory.mktemp("store"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def proxy(store, monkeypatch):
    """Every request of a test, and of the commands that it runs, goes through it."""
    with Proxy(store.port) as proxy:
        for name, value in store.variables(proxy.port).items():
            monkeypatch.setenv(name, value)
        client_for.cache_clear()
        yield proxy
    client_for.cache_clear()


@pytest.fixture
def prefix(proxy):
    return f"s3://lake/{uuid.uuid4().hex[:8]}"
