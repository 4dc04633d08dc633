"""Steps follow their source: `ldsx/restartSteps`."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.editor import example

pytestmark = pytest.mark.asyncio(loop_scope="session")

TRANSPOSE = example("transpose.mlir")


class Stepping:
    def __init__(self, editor, opened, name, line):
        self.editor, self.opened = editor, opened
        index = [each["name"] for each in opened["steps"]].index(name)
        self.at = {"index": index, "from": None, "line": line}

    async def restart(self, **more):
        session = self.opened["session"]
        found = await self.editor.ask("ldsx/restartSteps", session=session, **self.at, **more)
        if found:
            self.opened, self.at = found, found["resumed"]
        return found

    async def cursor(self):
        """The step's name, and the text of the followed op's line in it."""
        session, index = self.opened["session"], self.at["index"]
        found = await self.editor.ask("ldsx/follow", session=session, **self.at, to=index)
        text = (await self.editor.ask("ldsx/stepText", uri=found["uri"]))["text"]
        return self.opened["steps"][index]["name"], text.split("\n")[found["line"]]


async def test_an_edit_keeps_the_step_and_the_op_even_through_a_broken_text(editor):
    buffer = editor.open(TRANSPOSE)
    opened = await buffer.ask("ldsx/steps")
    steps = Stepping(editor, opened, "convert-scf-to-cf", buffer.line("memref.load %tile"))
    assert await steps.restart() is None
    buffer.replace("gpu.barrier", "gpu.barrier !")
    assert (await steps.restart())["session"] != opened["session"]
    padded = "// a\n// b\n" + TRANSPOSE.replace("32x32xf32", "32x33xf32")
    buffer.splice((0, len(buffer.text), padded.replace("@transpose", "@renamed")))
    assert (await steps.restart())["kernel"] == "renamed"
    name, line = await steps.cursor()
    assert (name, "memref.load" in line, "32x33" in line) == ("convert-scf-to-cf", True, True)
    assert steps.at["line"] == buffer.line("memref.load %tile")


async def test_a_closed_file_is_compared_by_content(editor, tmp_path):
    (file := tmp_path / "k.mlir").write_text(TRANSPOSE)
    buffer = editor.open(TRANSPOSE, file.as_uri())
    steps = Stepping(
        editor, await buffer.ask("ldsx/steps"), "ISA", buffer.line("memref.load %tile")
    )
    buffer.close()
    file.write_text(TRANSPOSE)
    assert await steps.restart() is None
    file.unlink()
    with pytest.raises(JsonRpcException, match=r"k\.mlir is gone"):
        await steps.restart()
    file.write_text("\n\n" + TRANSPOSE)
    assert await steps.restart()
    name, line = await steps.cursor()
    assert (name, line.split()[0][:7]) == ("ISA", "ds_read")


async def test_llvm_s_passes_unfold_at_the_same_op_and_a_hover_blames_them(editor):
    buffer = editor.open(TRANSPOSE)
    place = "memref.lo|ad %tile"
    assert "What it did" not in await buffer.hover(place)
    opened = await buffer.ask("ldsx/steps")
    steps = Stepping(editor, opened, "ISA", buffer.line(place))
    unfolded = await steps.restart(llvm=True)
    assert (opened["llvm"], unfolded["llvm"], (await steps.cursor())[0]) == (False, True, "ISA")
    own = {each["name"]: each["index"] for each in unfolded["steps"] if each["inLlvm"]}
    ask = {"session": unfolded["session"], "lds": True}
    for name, touches in (("si-insert-waitcnts", True), ("atomic-expand", False)):
        assert (await editor.ask("ldsx/step", index=own[name], **ask))["touchesLds"] is touches
    steps.at["index"] = own["si-insert-waitcnts"]
    assert "DS_READ" in (await steps.cursor())[1]
    await editor.ask("ldsx/blame", session=unfolded["session"], line=buffer.line(place))
    assert "`amdgpu-lower-module-lds`" in await buffer.hover("%ti|le:")
