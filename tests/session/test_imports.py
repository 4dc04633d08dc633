"""The front ends reach the core through a few doors."""

import grimp
import pytest

FRONT_ENDS = ("ldsx_cli", "ldsx_lsp", "ldsx_tui")


@pytest.fixture(scope="module")
def imports():
    """Each module's direct imports, those for type checking included."""
    graph = grimp.build_graph("ldsx", *FRONT_ENDS, cache_dir=None)
    return {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}


def package(module):
    return module.partition(".")[0]


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_front_end_imports_few_core_modules(imports, front_end):
    own = (imported for name, imported in imports.items() if package(name) == front_end)
    core = sorted({each for imported in own for each in imported if package(each) == "ldsx"})
    assert 0 < len(core) <= 18, core
