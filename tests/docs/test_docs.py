"""The commands, programs and examples that the docs show do what they say."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from ldsx import Document, Options, verify_and_check
from ldsx.base.findings import CODES
from tests.kernels import kernel
from tests.support import BIN, EXAMPLES, ROOT, llvm_tool

PAGES = sorted(
    [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "vscode-extension" / "README.md"]
)


def blocks(language):
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(block, id=f"{page.stem}-{n}")
        for page in PAGES
        for n, block in enumerate(fenced.findall(page.read_text()))
    ]


@pytest.fixture
def run(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return lambda *command: subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize("block", blocks("console"))
def test_commands(run, block):
    commands = re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.MULTILINE)
    assert commands
    for command in commands:
        status = re.search(r"# exits with (\d)", command)
        done = run("bash", "-o", "pipefail", "-c", command)
        assert done.returncode == (int(status[1]) if status else 0), (command, done.stderr)
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize("block", blocks("python"))
def test_programs(run, block):
    done = run(sys.executable, "-c", block)
    assert done.returncode == 0, done.stderr


def test_the_walk_through_quotes_its_kernel_and_its_finding(run):
    page = (ROOT / "docs" / "architecture.md").read_text()
    *_, ops, finding = re.findall(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    lines = (EXAMPLES / "pipeline.mlir").read_text().splitlines()
    for number, op in (line.split(maxsplit=1) for line in ops.splitlines()):
        assert op in lines[int(number) - 1]
    assert " ".join(finding.split()) in run("ldsx", "check", "examples/pipeline.mlir").stdout


@pytest.mark.parametrize("code", CODES)
def test_each_finding_has_an_example_that_shows_it(code):
    page = (ROOT / "docs" / "findings.md").read_text()
    language, example = re.search(
        rf"### `{code}`\n.*?```(mlir|llvm)\n(.*?)```", page, re.S
    ).groups()
    globals_, _, body = example.rpartition("\n\n")
    options = Options(redundant_barriers=code == "redundant-barrier")
    text = kernel(body, around=globals_) if language == "mlir" else llvm_tool("llvm-as") and example
    report = verify_and_check(Document(text, options=options))
    assert code in [finding.code for finding in report.findings]


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
