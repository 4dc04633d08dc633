import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.inputs import generate
from ldsx import Document, LdsxError
from ldsx.syntax.tree import Tree
from tests.kernels import CASES
from tests.support import EXAMPLES

FILES = [*EXAMPLES.glob("*.mlir"), *EXAMPLES.glob("*.ll"), *CASES.glob("meanings/*")]
SAMPLES = [path.read_text() for path in sorted(FILES)]
PIECES = [
    *'{}()[]<>"%@^#!:,= \n',
    "->",
    "//",
    "loc(",
    "// -----\n",
    "gpu.func @f() {\n",
    "}\n",
    "-1",
    "0",
    "99999999999999999999",
    "?",
    "x",
]


def shape(tree):
    ops = [(op.name, op.results, op.operands, tree.extent(op)) for op in tree.walk()]
    return ops, [(tree.offset(flaw.span), flaw.message) for flaw in tree.flaws]


@st.composite
def damaged(draw, texts):
    text = draw(st.sampled_from(texts))
    versions = [text]
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + draw(st.sampled_from(["", *PIECES]))
            + text[start + draw(st.integers(0, 12)) :]
        )
        versions.append(text)
    return versions


@given(damaged([*SAMPLES, generate(1, 300), generate(2, 1500, one_kernel=True)]))
@settings(max_examples=150)
def test_rereading_after_edits_equals_reading_afresh(versions):
    tree = None
    for text in versions:
        tree = Tree(text, tree)
    assert shape(tree) == shape(Tree(versions[-1]))


def test_a_line_cut_short_costs_only_its_own_op():
    text = (CASES / "kernels" / "matmul.mlir").read_text()
    lines, whole = text.splitlines(), Tree(text)
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith(("%", "vector.", "amdgpu.", "scf.")):
            continue
        others = {(whole.line(op), op.name) for op in whole.walk() if whole.line(op) != number}
        for cut in range(len(line) - len(line.lstrip()) + 1, len(line), 3):
            if line[:cut].rstrip().endswith("="):
                continue  # the next line may well be the rest of this op
            tree = Tree("\n".join([*lines[: number - 1], line[:cut], *lines[number:]]))
            assert others <= {(tree.line(op), op.name) for op in tree.walk()}, line[:cut]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (
            "func.func @a() {\n  scf.if %c {\n    a.b\n  return\n}\nfunc.func @b() {\n  return\n}",
            2,
            "never closed",
        ),
        ("func.func @a() {\n    a.b\n  }\n  return\n}", 3, "closes nothing"),
        ("func.func @a() {\n  scf.if %c\n    a.b\n  }\n  return\n}", 2, "expected '{'"),
        ("func.func @a() {\n  %x = a.b %y[%i : i32\n  return\n}", 2, "'[' is never closed"),
        ('func.func @a() {\n  a.b "text\n  return\n}', 2, "no closing quote"),
        ("func.func @a() {\n  %x = arith.addf %,\n  return\n}", 2, "name after '%'"),
    ],
)
def test_one_error_at_its_place(text, line, message):
    (error,) = Document(text).syntax_errors
    assert (error.line, message in error.message) == (line, True)
    assert Tree(text).chunks[0].ops[0].regions[0][0].ops[-1].name in ("func.return", "scf.if")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", " // é😋 {\n"),
        lambda text: "\n".join(line.lstrip() for line in text.split("\n")),
        lambda text: (
            "me@box:~/work$ cat k.mlir (again"
            + text[text.index("\n") :]
            + "k.mlir:3:1: warning: it's [fine\n$ \n"
        ),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no-final-newline", "comments", "no-indent", "pasted"],
)
def test_files_as_people_save_them(respell):
    text = (EXAMPLES / "pipeline.mlir").read_text()
    clean, saved = Document(text), Document(respell(text))
    assert saved.map() == clean.map()
    assert [(f.line, f.message) for f in saved.check().findings] == [
        (f.line, f.message) for f in clean.check().findings
    ]


def test_a_whole_file_on_one_line():
    text = (CASES / "meanings" / "control.mlir").read_text()
    lines = [line for line in text.splitlines() if not line.startswith("//")]
    joined = Tree("\n".join(lines[:2]) + "\n" + " ".join(lines[2:]))
    assert [(op.name, op.operands) for op in joined.walk()] == [
        (op.name, op.operands) for op in Tree(text).walk()
    ]


def test_chunks_have_their_own_aliases():
    chunk = "!t = memref<{}xf32, 3>\nfunc.func @f() {{\n  %a = memref.alloc() : !t\n  return\n}}\n"
    document = Document(chunk.format(4) + "// -----\n" + chunk.format(8))
    assert [document.map(kernel).static_bytes for kernel in document.kernels] == [16, 32]


def test_loose_ops_are_a_fragment():
    lds = Document("%a = memref.alloc() : memref<8xf16, #gpu.address_space<workgroup>>").map()
    assert (lds.name, lds.static_bytes) == ("fragment", 16)


def test_nesting_past_the_limit_is_refused():
    assert not Document("a.b {\n" * 200 + "}\n" * 200).syntax_errors
    with pytest.raises(LdsxError, match="line 201: regions nest over 200 deep"):
        Document("a.b {\n" * 10_000 + "}\n" * 10_000)


def test_doubling_aliases_do_not_explode():
    aliases = "".join(f"!t{n + 1} = !llvm.struct<(!t{n}, !t{n})>\n" for n in range(60))
    text = f"!t0 = i8\n{aliases}func.func @f() {{\n  %a = memref.alloc() : memref<4x!t60, 3>\n  return\n}}"
    assert Document(text).map().static_bytes is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.b " + "[" * 1001, "line 1: brackets nest over 1000"),
        (
            "\n%c = arith.constant " + "9" * 1001 + " : i32\na.b",
            "line 2: a number has over 1000 digits",
        ),
        ("\n" * 4_000_001, "4,000,000 lines"),
    ],
    ids=["brackets", "digits", "lines"],
)
def test_other_limits(text, cause):
    with pytest.raises(LdsxError, match=cause):
        Document(text)


def test_a_quoted_symbol():
    assert Document('gpu.func @"a b.c"(%n: index) kernel {\n  gpu.return\n}').map().name == "a b.c"


def test_a_launch_that_has_lost_its_region_is_no_kernel():
    assert Document("func.func @f() {\n  gpu.launch blocks(%x, %y\n  return\n}").kernels == []


@pytest.mark.parametrize("name", ["attributes", "no_attributes", "a.attributes"])
def test_a_name_that_ends_like_the_keyword_still_has_its_region(name):
    document = Document(f"gpu.module @{name} {{\n  gpu.func @k() kernel {{\n gpu.return\n}}\n}}")
    assert (document.check().findings, document.map().name) == ((), "k")
