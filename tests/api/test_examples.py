"""The examples in docstrings and in the library's page."""

import doctest
import importlib
import shutil

import pytest

from tests.support import POINTS, ROOT


@pytest.mark.parametrize("name", ["sources.memory.dicts", "api.model", "api.learning", "river", "sklearn"])
def test_docstring_examples_hold(name):
    result = doctest.testmod(importlib.import_module(f"stream_logreg.{name}"))
    assert result.attempted and not result.failed


def test_library_page_examples_hold(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    shutil.copy(POINTS, tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "library.md").read_text().replace("```", "")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "library.md", None, 0))
    assert result.attempted and not result.failed
