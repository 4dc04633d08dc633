import asyncio
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.editor import example, started
from tests.support import llvm_tool

pytestmark = pytest.mark.asyncio(loop_scope="session")

TEXT = """#map = affine_map<(d0) -> (d0 + 1)>
module @outer {
  module @inner {
    func.func private @g(index) -> index
  }
  func.func private @g(index) -> index
  func.func @f(%n: index, %flag: i1) -> index {
    %c0 = arith.constant {note = "é😋 %n"} 0 : index // %n
    %r:2 = scf.for %i = %c0 to %n step %n iter_args(%a = %c0, %b = %n) -> (index, index) {
      %x = affine.apply #map(%i)
      scf.yield %x, %a : index, index
    }
    scf.if %flag {
      %x = func.call @g(%r#1) {note = "é😋"} : (index) -> index
      %y = arith.addi %x, %x : index
    }
    cf.br ^exit(%r#0 : index)
  ^exit(%last: index):
    return %last : index
  }
}
"""
BROKEN = TEXT.replace("    scf.if", "    %oops = my.op %r#0, (\n    scf.if").removesuffix("}\n")


async def places(buffer, method, place, **params):
    return [each["range"]["start"] for each in await buffer.ask(method, place, **params)]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, BROKEN])
@pytest.mark.parametrize(
    ("use", "definition"),
    [
        ("to %|n", "%n: index"),
        ("#map(%|i)", "%i = "),
        ("yield %|x", "%x = affine"),
        ("addi %|x", "%x = func.call"),
        ("%x, %|a :", "%a = %c0"),
        ("@g(%r#|1)", "%r:2"),
        ("br ^e|xit", "^exit(%last"),
        ("return %l|ast", "%last: index"),
        ("apply #m|ap", "#map = "),
    ],
)
async def test_definition(editor, text, use, definition):
    buffer = editor.open(text)
    assert await places(buffer, "definition", use) == [buffer.position(definition)]


async def test_a_symbol_is_looked_up_in_the_nearest_module(editor):
    buffer = editor.open(TEXT)
    assert [p["line"] for p in await places(buffer, "definition", "call @|g")] == [5]
    buffer.replace("call @g", "call @inner::@g")
    assert [p["line"] for p in await places(buffer, "definition", "::@|g")] == [3]


async def test_an_op_leads_to_its_source(editor, tmp_path):
    (tmp_path / "k.py").write_text("\n" * 20)
    text = '%a = tt.get_program_id x : i32 loc(#loc)\n#loc = loc("k.py":12:4)\n'
    buffer = editor.open(text, (tmp_path / "k.mlir").as_uri())
    (found,) = await buffer.ask("definition", "tt.g|et")
    assert found["uri"] == (tmp_path / "k.py").as_uri()
    assert found["range"]["start"] == {"line": 11, "character": 3}


async def test_references_skip_comments_strings_and_namesakes(editor):
    buffer = editor.open(TEXT)
    everything, uses = ({"context": {"includeDeclaration": flag}} for flag in (True, False))
    assert [p["line"] for p in await places(buffer, "references", "%|n:", **everything)] == [
        6,
        8,
        8,
        8,
    ]
    assert [p["line"] for p in await places(buffer, "references", "addi %|x", **uses)] == [14, 14]
    assert [h["kind"] for h in await buffer.ask("documentHighlight", "yield %|x")] == [3, 2]


@pytest.mark.parametrize("place", ["%|n:", "addi %|x", "%|r:2", "br ^|exit", "call @|g", "#|map ="])
async def test_a_rename_leaves_what_mlir_reads_the_same(editor, place):
    def printed(text):
        command = [llvm_tool("mlir-opt"), "--mlir-print-local-scope"]
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout

    buffer = editor.open(TEXT)
    buffer.apply(await buffer.ask("rename", place, newName="fresh"))
    assert buffer.text.count("fresh") > 1
    assert printed(buffer.text).replace(b"@fresh", b"@g") == printed(TEXT)
    assert await buffer.errors() == []


@pytest.mark.parametrize(
    ("place", "name", "why"),
    [("%|c0 =", "%x", "in use"), ("addi %|x", "n", "in use"), ("%|n:", "a b", "not a legal")],
)
async def test_a_rename_that_would_change_the_meaning_is_refused(editor, place, name, why):
    with pytest.raises(JsonRpcException, match=why):
        await editor.open(TEXT).ask("rename", place, newName=name)


async def test_llvm_ir_labels_and_values(editor):
    text = "define i32 @f(i32 %a) {\nentry:\n  br label %next\nnext:\n  %p = phi i32 [ %a, %entry ]\n  ret i32 %p\n}\n"
    buffer = editor.open(text)
    assert await places(buffer, "definition", "[ %|a") == [buffer.position("%a) {")]
    buffer.apply(await buffer.ask("rename", "label %n|ext", newName="done"))
    assert buffer.text == text.replace("next", "done")
    assert [each["name"] for each in await buffer.ask("documentSymbol")] == ["f"]


@pytest.mark.parametrize("text", [TEXT, BROKEN])
async def test_outline_and_folding(editor, text):
    buffer = editor.open(text)
    alias, outer = await buffer.ask("documentSymbol")
    assert (alias["name"], buffer.under(outer["selectionRange"])) == ("#map", "@outer")
    assert [each["name"] for each in outer["children"]] == ["inner", "g", "f"]
    folds = {(f["startLine"], f["endLine"]) for f in await buffer.ask("foldingRange")}
    assert (buffer.line("scf.if"), buffer.line("%y = ")) in folds
    assert (buffer.line("^exit(%last"), buffer.line("return")) in folds


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("%z = arith.addi %", ["%x", "%i", "%a", "%c0", "%n"], ["%y", "%r", "%z", "%last"]),
        ("func.call @", ["@g", "@f", "@inner"], []),
        ("func.call @inner::@", ["@g"], ["@f"]),
        ("%z = affine.apply #", ["#map"], []),
        ("%z = arith.mu", ["arith.muli", "arith.mulf"], ["scf.for"]),
        ("amd", ["amdgpu", "scf.for"], []),
        ("%z = arith.constant 0 : ", ["i32", "index"], ["%x"]),
        ("// ldsx: target=", ["gfx950"], []),
    ],
)
async def test_completion_on_a_half_typed_line(editor, typed, offered, withheld):
    buffer = editor.open(TEXT.replace("      scf.yield", f"      {typed}\n      scf.yield"))
    labels = [item["label"] for item in (await buffer.ask("completion", f"{typed}|\n"))["items"]]
    assert set(offered) <= set(labels)
    assert not set(withheld) & set(labels)


async def test_completion_puts_the_nearest_value_first_with_its_type(editor):
    first = (await editor.open(TEXT).ask("completion", "yield %|x"))["items"][0]
    assert (first["label"], first["detail"]) == ("%x", "index")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_positions_after_wide_characters(encoding):
    async with started(capabilities={"general": {"positionEncodings": [encoding]}}) as editor:
        assert editor.capabilities["positionEncoding"] == encoding
        line = '  %b = "arith.negf"(%a) {n = "é😋\u2028\f"} : (f32) -> f32 %c = arith.addf %b, %a : f32'
        text = f"func.func @f(%a: f32) {{\r\n{line}\r\n  return\r\n}}"
        buffer = editor.open(text.replace("\f", "") + "\r\n// \f\r\n#x = 1")
        assert "arith.negf" in await buffer.hover("addf %|b")
        buffer.replace("#x", "#y")
        buffer.replace("%b, %a :", "%b, %nothing :")
        (error,) = await buffer.diagnostics()
        assert buffer.under(error["range"]) == "%nothing"
        assert [each["name"] for each in await buffer.ask("documentSymbol")] == ["f", "#y"]
        legend = editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"]
        data, row, column, tokens = (await buffer.ask("semanticTokens/full"))["data"], 0, 0, {}
        for down, right, length, kind, _ in zip(*[iter(data)] * 5, strict=True):
            row, column = row + down, right + (0 if down else column)
            start, end = ({"line": row, "character": column + n} for n in (0, length))
            tokens[buffer.under({"start": start, "end": end})] = legend[kind]
        assert (tokens["arith.addf"], tokens["%nothing"], tokens["f32"]) == (
            "macro",
            "variable",
            "type",
        )


async def test_a_request_is_answered_for_the_text_that_it_was_asked_about(editor):
    buffer = editor.open(TEXT)
    expected = buffer.position("%last: index")
    asked = asyncio.ensure_future(buffer.ask("definition", "return %l|ast"))
    for _ in range(2):
        await asyncio.sleep(0)
    buffer.splice((0, 0, "\n\n"))
    assert (await asked)[0]["range"]["start"] == expected


async def test_bad_requests_get_errors_and_the_server_goes_on(editor):
    with pytest.raises(JsonRpcException, match="is not open"):
        await editor.ask("ldsx/map", textDocument={"uri": "untitled:none"})
    with pytest.raises(JsonRpcException, match="expired"):
        await editor.ask("ldsx/step", session=10**6, index=0)
    buffer = editor.open(example("transpose.mlir"))
    far = {"line": 10**6, "character": 10**6}
    assert await buffer.ask("hover", position=far) is None
    assert await editor.open("").ask("ldsx/map") is None
