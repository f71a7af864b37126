import grimp

from stream_logreg.native.jit import modules_behind
from tests.support import ROOT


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
