"""Any run of edits gives the same answers as opening the final text."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.inputs import generate
from ldsx.syntax.changes import change_between
from ldsx.syntax.tree import Tree
from tests.lsp.editor import FAULTS, example

TEXTS = [
    generate(5, 260),
    example("launch_sizes.mlir").replace("\n", "\r\n"),
    example("direct_load.mlir") + "// -----\n" + (FAULTS / "mirror.mlir").read_text(),
    example("extern_shared.ll"),
]
SNIPPETS = [
    *("{", "}", "(", '"', "%", "@", " ", "\n", "1", "é😋", "// ", "gpu.barrier\n", "\n// -----\n"),
    *("func.func @new() {\n", "%v00 = arith.constant 0 : i32\n", "// ldsx: block=64\n", ""),
]


def random_splice(rng, text):
    """One edit, and the one that undoes it."""
    start = rng.randrange(len(text) + 1)
    if rng.random() < 0.5:  # whole lines
        start = text.rfind("\n", 0, start) + 1
        end = text.find("\n", start) + 1 or len(text)
        new = rng.choice(
            ["", text[start:end] * 2, rng.choice(text.splitlines(keepends=True) or [""])]
        )
    else:
        end, new = min(len(text), start + rng.choice([0, 0, 1, 5, 200])), rng.choice(SNIPPETS)
    # No position lies between the halves of a CRLF.
    start, end = (at - (text[at - 1 : at + 1] == "\r\n") for at in (start, end))
    return (start, end, new), (start, start + len(new), text[start:end])


async def answers(buffer, offsets):
    found = [await buffer.diagnostics()]
    for method in ("documentSymbol", "foldingRange", "semanticTokens/full", "codeLens"):
        found.append(await buffer.ask(method))
    found.append(await buffer.ask("inlayHint", range=buffer.whole))
    for offset in offsets:
        found += [await buffer.ask(m, offset) for m in ("hover", "definition", "completion")]
        found.append(await buffer.ask("references", offset, context={"includeDeclaration": True}))
    assert "ldsx failed" not in str(found)
    return str(found).replace(buffer.uri, "")


@pytest.mark.asyncio(loop_scope="session")
@pytest.mark.parametrize("seed", range(16))
async def test_edits_give_the_same_answers_as_opening_the_result(editor, seed):
    rng = random.Random(seed)
    buffer = editor.open(TEXTS[seed % len(TEXTS)])
    for _ in range(rng.randint(3, 12)):
        edit, undo = random_splice(rng, buffer.text)
        if rng.random() < 0.5:
            buffer.splice(edit)
        elif rng.random() < 0.5:
            buffer.splice(edit, undo)
        else:
            buffer.splice(edit)
            await buffer.diagnostics()
            buffer.splice(undo)
    offsets = [rng.randrange(len(buffer.text)) for _ in range(6)]
    offsets += rng.sample([at + 1 for at, c in enumerate(buffer.text) if c in "%@"], 4)
    fresh = editor.open(buffer.text)
    assert await answers(buffer, offsets) == await answers(fresh, offsets)
    buffer.close()
    fresh.close()


def shape(tree):
    return (
        [(op.name, op.text, tree.extent(op), tree.line(op)) for op in tree.walk()],
        [(tree.offset(flaw.span), flaw.message) for flaw in tree.flaws],
        [(chunk.start, chunk.end, chunk.aliases.values) for chunk in tree.chunks],
        tree.line_count,
    )


@pytest.mark.parametrize("text", [*TEXTS, generate(2, 900, one_kernel=True), ""], ids=len)
def test_a_tree_reread_is_the_tree_read_afresh(text):
    rng, tree = random.Random(len(text)), Tree(text)
    for _ in range(60):
        (start, end, new), _ = random_splice(rng, text)
        text = text[:start] + new + text[end:]
        tree = Tree(text, tree)
        assert shape(tree) == shape(Tree(text))


@settings(max_examples=200)
@given(st.text("abé\n", max_size=12), st.text("abé\n", max_size=12), st.sampled_from([0, 70_000]))
def test_a_change_turns_one_text_into_the_other_and_is_tight(old, new, padding):
    old, new = ("a" * padding + text + "b" * padding for text in (old, new))
    start, old_end, new_end = change_between(old, new)
    assert old[:start] + new[start:new_end] + old[old_end:] == new
    if start < min(old_end, new_end):
        assert old[start] != new[start]
        assert old[old_end - 1] != new[new_end - 1]
