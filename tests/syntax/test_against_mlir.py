"""For whatever MLIR parses, the ops agree, and both of its prints give the same answers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ldsx import Document, LdsxError, to_plain
from ldsx.syntax.tree import Tree
from tests.kernels import CASES
from tests.support import EXAMPLES, outside

OWN = [
    *EXAMPLES.glob("*.mlir"),
    *CASES.glob("faults/*.mlir"),
    *CASES.glob("meanings/*.mlir"),
    *CASES.glob("kernels/*.mlir"),
]
CORPORA = {"own": OWN, "outside": outside("public/*/*.mlir") + outside("real/*.mlir")}
# MLIR adds a module around loose ops, and terminators that custom syntax leaves out.
IMPLICIT = re.compile(r"builtin\.module|.*\.(?:yield|in_parallel|reduce|module_end)$")


@pytest.fixture(scope="module", params=CORPORA)
def parsed(request):
    pytest.importorskip("flydsl")
    chunks = [
        (path.name, chunk)
        for path in sorted(CORPORA[request.param])
        for chunk in re.split(r"(?m)^// -----$", path.read_text())
    ]
    if not chunks:
        pytest.skip("the outside cases are absent")
    command = [sys.executable, "-P", Path(__file__).with_name("mlir_outline.py")]
    done = subprocess.run(
        command,
        input=json.dumps([text for _, text in chunks]),
        capture_output=True,
        text=True,
        check=True,
    )
    found = [
        (name, text, seen)
        for (name, text), seen in zip(chunks, json.loads(done.stdout), strict=True)
        if seen
    ]
    assert len(found) > 30
    return found


def explicit(ops):
    return [op for op in ops if not IMPLICIT.match(op[0])]


def test_ops_results_and_operands_agree(parsed):
    for name, text, seen in parsed:
        for form in (text, seen["custom"], seen["generic"]):
            tree = Tree(form)
            assert not tree.flaws, name
            ours = [[op.name, len(op.results), len(op.operands)] for op in tree.walk()]
            for mine, theirs in zip(explicit(ours), explicit(seen["ops"]), strict=True):
                if form is text and not mine[1]:
                    mine[1] = theirs[1]  # a result need not be named
                if mine[0].startswith("affine.") and form is not seen["generic"]:
                    mine[2] = min(mine[2], theirs[2])  # a subscript may name an operand twice
                assert mine == theirs, name


def without_names(value):
    named = (
        "line",
        "name",
        "label",
        "buffers",
        "buffer",
        "names",
        "reason",
        "relative_to",
        "unknown",
    )
    if isinstance(value, dict):
        return {
            k: without_names(v)
            for k, v in value.items()
            if k not in named or (k == "buffers" and "launches" in value)
        }
    return [without_names(item) for item in value] if isinstance(value, list) else value


def answers(text):
    document = Document(text)
    try:
        maps = [without_names(to_plain(document.map(kernel))) for kernel in document.kernels]
    except LdsxError:
        return "unknown chip"
    return maps, sorted((f.code, f.severity) for f in document.check().findings)


def test_both_prints_give_the_same_map_and_findings(parsed):
    for name, _, seen in parsed:
        if "reuse_shared" not in name:  # seconds of whole-tile vector copies, and no new syntax
            assert answers(seen["generic"]) == answers(seen["custom"]), name
