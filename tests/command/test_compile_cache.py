import subprocess
import sys

import grimp
import pytest

from stream_logreg.native.jit import modules_behind
from tests.support import ROOT, clicks, environment, write


def test_a_kernels_key_covers_all_that_its_module_imports():
    graph = grimp.build_graph("stream_logreg", exclude_type_checking_imports=True, cache_dir=None)
    kernels = [path for path in (ROOT / "stream_logreg").rglob("*.py") if "\n@kernel" in path.read_text()]
    assert len(kernels) > 20

    def at_top(module):
        lines = (
            (ROOT / f"{module.replace('.', '/')}.py").read_text().splitlines()
            if not graph.find_children(module)
            else []
        )
        for imported in graph.find_modules_directly_imported_by(module) if lines else ():
            details = graph.get_import_details(importer=module, imported=imported)
            if any(not lines[each["line_number"] - 1].startswith(" ") for each in details):
                yield imported

    for path in kernels:
        behind = modules_behind(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert behind and behind >= {imported for module in behind for imported in at_top(module)}


@pytest.mark.parametrize(
    ("harm", "suffix"), [("cut", "nbi"), ("flip", "nbi"), ("flip", "nbc"), ("swap", "nbc"), ("folder", "nbc")]
)
def test_a_damaged_cache_is_compiled_again(tmp_path, harm, suffix):
    program = """
from stream_logreg.formats.framing import Lines
from stream_logreg.native.arrays import buffer_of
from stream_logreg.formats import framing
print(Lines()(buffer_of(b"a\\nbc\\n"), 5, True).ends.tolist(), sum(framing._frame.stats.cache_hits.values()))
"""

    def outcome():
        return subprocess.check_output([sys.executable, "-c", program], env=environment(NUMBA_CACHE_DIR=str(tmp_path)))

    assert outcome() == b"[1, 4] 0\n"
    (file,), (other,) = (list(tmp_path.rglob(f"*.{each}")) for each in (suffix, {"nbi": "nbc", "nbc": "nbi"}[suffix]))
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 0xFF
    file.write_bytes({"cut": file.read_bytes()[:-50], "flip": content, "swap": other.read_bytes()}.get(harm, b""))
    if harm == "folder":
        file.unlink()
        file.mkdir()
    assert (outcome(), outcome()) == (b"[1, 4] 0\n", b"[1, 4] %d\n" % (harm != "folder"))


def test_a_cached_kernel_can_be_called_by_one_that_is_compiled_later(tmp_path):
    (tmp_path / "pair.py").write_text("""
import sys
from stream_logreg.native.jit import inline, kernel
@kernel
def square(x): return x * x
@inline
def cube(x): return x * square(x)
@kernel
def both(x): return square(x) + cube(x)
print(globals()[sys.argv[1]](3), *(sum(each.stats.cache_hits.values()) for each in (square, both)))
""")

    def outcome(name):
        variables = environment(NUMBA_CACHE_DIR=str(tmp_path))
        return subprocess.check_output([sys.executable, "pair.py", name], env=variables, cwd=tmp_path, text=True)

    assert list(map(outcome, ["square", "both", "both"])) == ["9 0 0\n", "36 1 0\n", "36 0 1\n"]


def test_the_second_compiler_makes_the_very_kernels_that_a_run_needs(tmp_path):
    program = """
import sys
from pathlib import Path
from stream_logreg.cli import usual_kernels
from stream_logreg.formats.json.scanner import scan_json
from stream_logreg.formats.tables.scanner import _scan
from stream_logreg.guard.gaps import watch
from stream_logreg.guard.sampling import gather
from stream_logreg.jobs.learn import learn
from stream_logreg.model import lookup, rule, tally
from stream_logreg.settings import RunOptions
kernels = scan_json, _scan, watch, gather, lookup.find_terms, rule.learn, tally.tally
usual_kernels.main()
print(*(len(each.signatures) for each in kernels))
learn(sys.argv[1:], {}, RunOptions(Path("m.ckpt")))
print(*(len(each.signatures) for each in kernels))
"""
    files = write(tmp_path / "a.jsonl", clicks(500)), write(tmp_path / "b.csv", clicks(500, 1))
    said = subprocess.check_output([sys.executable, "-c", program, *files], env=environment(), cwd=tmp_path)
    assert said.split() == [b"1"] * 14
