"""The first findings come at once, and the verdict firms up behind them."""

import pytest

from tests.lsp.editor import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


def kernel(body):
    return f"""; ldsx: target=gfx942 block=256
@s = internal addrspace(3) global [256 x float] poison, align 4
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr float, ptr addrspace(3) @s, i32 %t
  store float 1.0, ptr addrspace(3) %own
{body}
  %p = getelementptr float, ptr addrspace(3) @s, i32 %i
  %v = load float, ptr addrspace(3) %p
  store float %v, ptr addrspace(1) %out
  ret void
}}
"""


BARRIER = """  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""


async def test_a_requirement_can_be_written_down(editor):
    buffer = editor.open(kernel(f"{BARRIER}\n  %i = and i32 %n, 1023"))
    await buffer.diagnostics()
    status = await buffer.ask("ldsx/status")
    assert (status["verdict"], status["isFinal"], len(status["requires"])) == ("proved", True, 1)
    assert (await buffer.ask("codeLens"))[0]["command"]["title"].endswith("✔ proved")
    (action,) = await buffer.fixes({"range": status["range"], "message": ""})
    buffer.apply(action["edit"])
    assert f"; ldsx: assume {status['requires'][0]}\ndefine" in buffer.text
    assert await buffer.errors() == []
    status = await buffer.ask("ldsx/status")
    assert (status["verdict"], status["requires"]) == ("proved", [])


async def test_a_race_for_one_value_comes_second_and_can_be_assumed_away(editor):
    flip = "  %is = icmp eq i32 %n, 77\n  %far = xor i32 %t, 128\n  %i = select i1 %is, i32 %far, i32 %t"
    buffer = editor.open(kernel(flip))
    (race,) = [each for each in await buffer.diagnostics() if each["code"] == "race"]
    assert not any(each["code"] == "race" for each in buffer.published[0])
    (action,) = [each for each in await buffer.fixes(race) if "assume n != 77" in each["title"]]
    buffer.apply(action["edit"])
    assert not [each for each in await buffer.diagnostics() if each["code"] == "race"]


async def test_a_needless_barrier_gets_a_note_last(editor):
    buffer = editor.open(kernel(f"{BARRIER}\n  %i = add i32 %t, 0"))
    await buffer.diagnostics()
    (note,) = await until(
        lambda: [d for d in buffer.published[-1] if d["code"] == "redundant-barrier"], 10
    )
    assert (note["range"]["start"]["line"], note["tags"]) == (buffer.line("  call void @llvm"), [1])
