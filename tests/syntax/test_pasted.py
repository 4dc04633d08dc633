"""Files as they are pasted give the clean file's result, or a message that names the cause."""

import re
import subprocess

import pytest

from ldsx import Document, LdsxError
from ldsx.session import Input, Session
from ldsx.syntax.source import decode, why_not_editable
from tests.kernels import CASES
from tests.support import EXAMPLES, ldsx, llvm_tool

RACY = CASES / "faults" / "mirror.mlir"
PREFIXES = [
    "2026-03-01T12:00:00.1234567Z ",
    "build\tRun tests\t2026-03-01T12:00:00.1234567Z ",
    "2026-03-01T12:00:00.123456Z 01E ",
    "[2026-03-01T12:00:00.123Z] ",
    "12:00:00 ",
    "#14 3.141 ",
    "[rank0]: ",
    "[default3]:",
    "[1,0]<stderr>:",
    "(Worker_TP0 pid=4242) ",
    " 7: ",
    "2026-03-01T12:00:00Z \x1b[36m(train pid=7, ip=10.0.0.1)\x1b[0m [rank1]: ",
]


def prefixed(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.fixture(scope="module")
def texts():
    command = [llvm_tool("mlir-opt"), RACY, "-cse", "-canonicalize", "-mlir-print-ir-after-all"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return [RACY.read_text(), (EXAMPLES / "extern_shared.ll").read_text() + "\n5:\n", log]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_known_prefix_is_taken_away(texts, prefix):
    for text in (*texts, texts[0].replace("\n", "\r\n")):
        assert decode(prefixed(text, prefix).encode(), "k") == text
        assert decode(text.encode(), "k") == text


def test_colours_are_taken_away_even_inside_a_name(texts):
    for text in texts:
        coloured = re.sub(r"\w+", lambda word: f"\x1b[1;38;5;33m{word[0]}\x1b[m\x1b[K", text)
        assert decode(coloured.encode(), "k") == text


def test_another_ranks_remarks_are_blanked_but_its_ir_is_refused():
    lines = prefixed(RACY.read_text(), "[rank1]: ").splitlines(keepends=True)
    noisy = "".join([*lines[:9], "[rank10]: loss = 0.3 {\n", *lines[9:]])
    assert [(f.code, f.line) for f in Document(decode(noisy.encode(), "k")).check().findings] == [
        ("race", 13)
    ]
    mixed = "".join(line + line.replace("rank1", "rank2") for line in lines)
    with pytest.raises(LdsxError, match=r"k:\d+: the lines of several ranks are mixed"):
        decode(mixed.encode(), "k")


@pytest.mark.parametrize(
    ("prefix", "cause"),
    [("web-1  | ", "such as 'web-1  |'"), ("> ", "such as '>'"), ("12:00:00 ", "a timestamp")],
)
def test_a_text_that_still_has_a_prefix_is_refused(texts, prefix, cause):
    for text in texts:
        with pytest.raises(LdsxError, match=re.escape(cause)):
            Session(Input("k", prefixed(text, prefix))).check()


@pytest.mark.parametrize(
    "line", ["affine.for %iN = max #map(%n) to 4 {}", "^bbN: %vN = a.b", "// CHECK: %vN = a.b"]
)
def test_what_ir_has_before_a_definition_is_no_prefix(line):
    body = "\n".join(line.replace("N", str(n)) for n in range(9))
    assert not Document(f"func.func @f(%n: index) {{\n{body}\nreturn\n}}").syntax_errors


@pytest.mark.parametrize("prefix", ["12:00:00 ", "\x1b[0m"])
def test_the_cleaned_text_is_checked_and_never_written_back(tmp_path, prefix):
    (path := tmp_path / "mirror.mlir").write_text(pasted := prefixed(RACY.read_text(), prefix))
    assert why_not_editable(path) and not why_not_editable(RACY)
    clean = ldsx("check", "mirror.mlir", cwd=RACY.parent)
    assert ldsx("check", "mirror.mlir", cwd=tmp_path).stdout == clean.stdout
    assert ldsx("check", path, "--fix").returncode
    assert path.read_text() == pasted


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-stop-after=finalize-isel"], "machine IR"),
        (["-mtriple=nvptx64", "-mcpu=sm_80"], "PTX"),
    ],
)
def test_code_that_is_not_read_is_named_and_never_passed(flags, cause):
    kernel = b"define void @k(ptr addrspace(3) %p) {\nstore i32 1, ptr addrspace(3) %p\nret void\n}"
    made = subprocess.run([llvm_tool("llc"), *flags], input=kernel, capture_output=True, check=True)
    with pytest.raises(LdsxError, match=f"{cause}, which ldsx does not read"):
        Document(decode(made.stdout, "k"))
