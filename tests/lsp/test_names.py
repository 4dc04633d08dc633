"""Names, types and tokens, against what MLIR 22 prints for the same IR."""

import subprocess

import pytest

from ldsx.syntax.mlir.value_types import type_of
from ldsx.syntax.name_lookup import names_of
from ldsx.syntax.tokens import line_tokens
from ldsx.syntax.tree import Tree
from tests.support import EXAMPLES, ROOT, llvm_tool, outside

FILES = [*sorted((ROOT / "tests/cases/kernels").glob("*.mlir")), *sorted(EXAMPLES.glob("*.mlir"))]


def printed(path, *flags):
    command = [llvm_tool("mlir-opt"), path, "--mlir-print-local-scope", *flags]
    return Tree(subprocess.run(command, capture_output=True, text=True).stdout)


def occurrences(names, kinds=("value",)):
    tree = names.tree
    for line in range(1, tree.line_count + 1):
        for token in line_tokens(tree.line_text(line), tree.language == "llvm"):
            if token.kind in kinds:
                yield names.at(tree.line_start(line) + token.start)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_each_use_finds_the_definition_and_type_that_mlir_gives_it(path):
    """With unique ids each numbered value has its own name, so a use's spelling says which one it means."""
    plain, unique = printed(path), printed(path, "--mlir-print-unique-ssa-ids")
    if not plain.text:
        pytest.skip("MLIR 22 does not read this file")
    names = names_of(plain)
    spelled = dict(zip(occurrences(names), occurrences(names_of(unique)), strict=True))
    for name, twin in spelled.items():
        definition = names.definition(name)
        assert spelled[definition.name].text == twin.text
        if definition.name == name:
            same = [n for n in spelled if n.text == name.text and names.definition(n).name == name]
            assert names.references(name) == same

    generic = printed(path, "--mlir-print-op-generic")
    results = ([op for op in tree.walk() if op.results] for tree in (plain, generic))
    known = 0
    for op, twin in zip(*results, strict=True):
        found = type_of(names.definition(names.at(plain.offset(op))), plain)
        assert found in (None, twin.types[-len(twin.results)]), op.text
        known += found is not None
    assert known > 0.8 * sum(bool(op.results) for op in plain.walk())


@pytest.mark.parametrize(
    "path", outside("real/*.mlir") + outside("seeds/*.fir"), ids=lambda p: p.name
)
def test_every_value_and_block_of_a_real_dump_is_defined(path):
    names = names_of(Tree(path.read_text()))
    assert [n for n in occurrences(names, ("value", "block")) if not names.definition(n)] == []


def test_an_unknown_op_binds_the_names_in_its_head():
    text = (
        "func.func @f(%a: i32) {\n  my.loop %a -> (%i: i32) {\n    my.use %i\n  }\n  %i = my.def\n}"
    )
    names = names_of(Tree(text))
    assert names.definition(names.at(text.index("%i\n"))).name.start == text.index("%i:")
    assert [n.start for n in names.references(names.at(text.index("%i =")))] == [text.index("%i =")]


@pytest.mark.parametrize(
    ("line", "llvm_ir", "expected"),
    [
        ('%0 = "a.b"(%x#1) {k = "//"} : memref<4x?xf32, #lds> // c', False,
         'value:%0 op:"a.b" value:%x#1 key:k string:"//" type:memref number:4x?x type:f32 attribute:#lds comment:// c'),
        ("cf.br ^bb1(%a : !llvm.ptr<3>) to @f", False,
         "op:cf.br block:^bb1 value:%a type:!llvm.ptr number:3 keyword:to symbol:@f"),
        ("  %v = load float, ptr @g, align 4, !dbg !7 ; c", True,
         "value:%v op:load type:float type:ptr symbol:@g keyword:align number:4 attribute:!dbg attribute:!7 comment:; c"),
    ],
)  # fmt: skip
def test_tokens(line, llvm_ir, expected):
    tokens = line_tokens(line, llvm_ir)
    assert " ".join(f"{t.kind}:{line[t.start : t.end]}" for t in tokens) == expected


def test_a_type_may_follow_its_keyword_on_the_next_line():
    tree = Tree("%1 = memref.cast %0 : memref<8xf32> to\n    memref<?xf32>")
    names = names_of(tree)
    assert type_of(names.definition(names.at(0)), tree) == "memref<?xf32>"


def test_a_symbol_may_take_a_name_that_another_module_has():
    text = "module @a {\n func.func private @f()\n func.func private @g()\n}\n"
    text += "module @b {\n func.func private @h()\n}\n"
    names = names_of(Tree(text))
    assert names.clash(names.at(text.index("@f")), "@h") is None
    assert names.clash(names.at(text.index("@f")), "@g").start == text.index("@g")


def test_a_search_finds_the_definition_in_a_huge_region():
    ops = "".join(f"  %v{n + 1} = arith.addi %v{n}, %v{n // 2} : i32\n" for n in range(3000))
    loop = "  scf.execute_region {\n    %v2500 = arith.constant 1 : i32\n    scf.yield\n  }\n"
    text = f"func.func @f(%v0: i32) {{\n  // %v2500 = gone\n{loop}{ops}  return\n}}\n"
    for wanted, place in (("%v2500", "%v2500 = arith.addi"), ("%v0", "%v0: i32")):
        names = names_of(Tree(text))
        use = names.at(text.index(f"addi {wanted},") + len("addi %"))
        assert names.definition(use).name.start == text.index(place)
