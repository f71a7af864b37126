"""Faults in the records that are only scored."""

import pytest

from stream_logreg.serve.models import Models
from tests.operations.feeds import QUIET_FAULTS, orders, with_columns
from tests.support import as_jsonl, learn, run, wait_for, write

FAULTS = {
    "'amount' has vanished": lambda table: table.rename_columns({"amount": "total"}),
    "'device' has vanished": lambda table: table.drop_columns("device"),
    "'amount' is far outside": QUIET_FAULTS["cents"][1],
    "'amount' is far smaller": QUIET_FAULTS["thousands"][1],
    "'weight' is far outside": QUIET_FAULTS["pounds"][1],
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    learn(write(folder / "a.jsonl", orders(20_000).to_pylist()), checkpoint=folder / "m")
    return folder / "m"


@pytest.mark.parametrize("fault", FAULTS)
def test_predict_names_a_fault_that_begins_partway(model, tmp_path, fault):
    records = orders(3000, 1).to_pylist() + FAULTS[fault](orders(500, 2)).to_pylist()
    result = run("predict", model, write(tmp_path / "a.jsonl", records))
    assert result.stderr.count("that are scored") == result.stderr.count(fault) == 1
    assert len(result.stdout.splitlines()) == 3501


def test_sound_input_and_unimportant_fields_get_no_warning(model, tmp_path):
    records = orders(3000, 1).to_pylist() + with_columns(orders(500, 2), noise=1e6).to_pylist()
    assert not run("predict", model, write(tmp_path / "a.jsonl", records)).stderr


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("fault", ["'amount' has vanished", "'amount' is far outside"])
def test_serve_warns_while_a_fault_lasts(model, fault, as_list):
    models = Models(model)

    def warnings_after(table):
        lines = as_jsonl(table.to_pylist()).splitlines()
        for body in [f"[{','.join(lines)}]"] if as_list else lines:
            models.served.for_small.answer(body.encode())
        models.refresh()
        return " ".join(models.status()["warnings"])

    wait_for(lambda: fault in warnings_after(FAULTS[fault](orders(200, 1))), 30)
    wait_for(lambda: not warnings_after(orders(200, 2)), 30)
