"""The shape of the code: no import circle, no crowded folder, and a lint that can fail."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support import ROOT

PACKAGES = ("ldsx", "ldsx_cli", "ldsx_lsp", "ldsx_tui")


def test_no_import_circle_even_for_types():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_no_front_end_imports_over_18_core_modules():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    core = {"ldsx", *graph.find_descendants("ldsx")}
    for package in PACKAGES[1:]:
        imports = map(graph.find_modules_directly_imported_by, graph.find_descendants(package))
        assert 0 < len(core & set().union(*imports)) <= 18, package


def test_no_folder_of_code_has_over_24_files():
    tops = ("explorer", "cli", "lsp", "tui", "tests", "benchmarks")
    folders = {path.parent for top in tops for path in (ROOT / top).rglob("*.py")}
    sizes = {folder: sum(each.is_file() for each in folder.iterdir()) for folder in folders}
    assert {folder: size for folder, size in sizes.items() if size > 24} == {}


def test_the_lint_refuses_op_text_above_the_ir_layer(tmp_path):
    rule = tmp_path / "rule.py"
    lines = ["'atomic' in op.body", "op.text", "op.attribute('kind')", "op.name"]
    body = "".join(f"    print({line})\n" for line in lines)
    rule.write_text(f"from ldsx.syntax.ops import Op\ndef check(op: Op) -> None:\n{body}")
    done = subprocess.run(
        [sys.executable, "-m", "mypy", rule], cwd=ROOT, capture_output=True, text=True
    )
    refused = [line.split(":")[1] for line in done.stdout.splitlines() if "Instr" in line]
    assert refused == ["3", "4", "5"], done.stdout
