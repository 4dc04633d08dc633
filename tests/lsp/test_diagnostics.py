import asyncio
import csv
import subprocess

import pytest

from benchmarks.inputs import generate
from tests.lsp.editor import FAULTS, example, started, until
from tests.support import llvm_tool

pytestmark = pytest.mark.asyncio(loop_scope="session")

EXPECTED = list(csv.DictReader((FAULTS / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))
ADD = """func.func @f(%a: f32, %n: i32) -> f32 {
  %b = arith.addf %a, %a : f32
  return %b : f32
}
"""
PULL = {"textDocument": {"diagnostic": {}}}
RACE = (FAULTS / "mirror.mlir").read_text()


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
async def test_each_labelled_fault_is_reported_and_its_twin_is_clean(editor, row):
    buffer = editor.open((FAULTS / row["file"]).read_text())
    found = {(d["code"], d["range"]["start"]["line"] + 1) for d in await buffer.diagnostics()}
    assert (row["code"], int(row["line"])) in found
    twin = (FAULTS / row["file"].replace(".mlir", ".ok.mlir")).read_text()
    buffer.splice((0, len(buffer.text), twin))
    assert await buffer.errors() == []


async def test_a_verifier_error_comes_with_its_note_and_goes_when_mended(editor):
    buffer = editor.open(ADD)
    assert await buffer.diagnostics() == []
    buffer.replace("%a, %a", "%a, %n")
    (error,) = await buffer.diagnostics()
    assert (error["code"], error["source"]) == ("invalid-ir", "ldsx")
    assert buffer.under(error["range"]) == "%n"
    assert error["relatedInformation"][0]["location"]["range"]["start"] == buffer.position(
        "%n: i32"
    )
    buffer.replace("%a, %n", "%a, %a")
    assert await buffer.diagnostics() == []


async def test_the_expected_error_action_satisfies_mlir_opt(editor):
    buffer = editor.open(ADD.replace("arith.addf %a, %a : f32", "arith.addi %a, %a : f32"))
    (action,) = await buffer.fixes((await buffer.diagnostics())[0])
    buffer.apply(action["edit"])
    # The wording of a constraint differs between versions, and its start does not.
    text = buffer.text.replace(buffer.text.split("must be")[1].split("}}")[0], "")
    subprocess.run([llvm_tool("mlir-opt"), "--verify-diagnostics"], input=text.encode(), check=True)


async def test_a_race_points_at_its_other_access_and_its_fix_clears_it(editor):
    buffer = editor.open(RACE)
    (race,) = [d for d in await buffer.diagnostics() if d["code"] == "race"]
    assert buffer.under(race["relatedInformation"][0]["location"]["range"]).startswith(
        "memref.store"
    )
    buffer.apply((await buffer.fixes(race))[0]["edit"])
    assert "gpu.barrier" in buffer.text
    assert await buffer.errors() == []


async def test_no_list_sent_for_a_version_holds_a_finding_that_the_version_lacks(editor):
    buffer = editor.open(generate(3, 500))
    await buffer.diagnostics()
    edits = [
        ("gpu.barrier\n", "\n"),
        ("arith.muli %tid", "arith.mulf %tid"),
        ("%row0 = arith.mulf", "%row0 = arith.muli"),
        ("      %acc0 =", "\n\n      %acc0 ="),
        ("%bytes = arith.constant ", "%bytes = arith.constant 1 : i32 // "),
        ("%tid = gpu.thread_id x", "%tid = gpu.thread_id y"),
    ]
    for old, new in edits:
        buffer.replace(old, new)
        final = await buffer.diagnostics()
        # The first findings are reworded once the smallest values that show them are known.
        places = [(each["code"], each["range"]) for each in final]
        assert all((d["code"], d["range"]) in places for sent in buffer.published for d in sent)


async def test_findings_in_other_kernels_do_not_blink(editor):
    buffer = editor.open(RACE + "\n// -----\n" + ADD)
    race = await buffer.errors()
    buffer.replace("%a, %a", "%a, %n")
    await buffer.diagnostics()
    assert race
    assert all("race" in [d["code"] for d in sent] for sent in buffer.published)


async def test_one_op_of_a_long_kernel_is_verified_alone_and_its_users_later(editor):
    buffer = editor.open(generate(1, 1500, one_kernel=True))
    assert await buffer.errors() == []
    buffer.replace("%row40 = arith.muli", "%row40 = arith.mulf")
    assert await buffer.errors() == [("invalid-ir", buffer.line("%row40 ="))]
    assert buffer.published[0][0]["message"] == buffer.published[-1][0]["message"]
    assert buffer.published[0][0]["range"] == buffer.published[-1][0]["range"]
    line = buffer.text.split("\n")[buffer.line("%row40 =")]
    buffer.replace(line, "%row40 = arith.constant 0 : i32")
    assert await buffer.errors() == [("invalid-ir", buffer.line("%at40 ="))]


async def test_an_ignore_comment_and_closing_both_clear(editor):
    buffer = editor.open(RACE)
    ((_, line),) = await buffer.errors()
    text = buffer.text.split("\n")[line]
    buffer.replace(text, f"{text} // ldsx: ignore[race]")
    assert await buffer.errors() == []
    buffer.close()
    await until(lambda: editor.published[-1] == {"uri": buffer.uri, "diagnostics": []})


async def test_text_that_cannot_be_read_is_one_error_and_can_be_edited_back(editor):
    buffer = editor.open("scf.execute_region {\n" * 300 + ADD)
    (error,) = await buffer.diagnostics()
    assert "nest over" in error["message"]
    buffer.splice((0, buffer.text.index("func.func"), ""))
    assert await buffer.diagnostics() == []


async def test_an_unknown_chip_is_said_once_and_the_rest_still_works(editor):
    buffer = editor.open(example("direct_load.mlir").replace("gfx942", "gfx9999"))
    assert ["unknown chip" in d["message"] for d in await buffer.diagnostics()] == [True]
    assert await buffer.ask("inlayHint", range=buffer.whole) == []
    assert "%t : i32" in await buffer.hover("%|t = ")


@pytest.mark.parametrize("refresh", [False, True])
async def test_a_client_that_pulls_is_never_pushed_to(refresh):
    workspace = {"workspace": {"diagnostics": {"refreshSupport": refresh}}}
    async with started(capabilities=PULL | workspace) as editor:
        buffer = editor.open(RACE + "\n// -----\n" + ADD.replace("%a, %a", "%a, %n"))

        async def codes():
            return {each["code"] for each in (await buffer.ask("diagnostic"))["items"]}

        seen = await codes()
        if refresh and "race" not in seen:
            await until(lambda: editor.client.diagnostic_refresh_count)
            await until(lambda: editor.analysed)
            seen = await codes()
        assert seen >= {"race", "invalid-ir"}
        buffer.replace("%a, %n", "%a, %a")
        assert "invalid-ir" not in await codes()
        assert editor.published == []


async def test_settings_apply_without_a_restart():
    async with started() as editor:
        text = (FAULTS / "two_tables.mlir").read_text() + "\n// -----\n"
        buffer = editor.open(text + ADD.replace("%a, %a", "%a, %n"))

        async def codes(**settings):
            editor.configure(**settings)
            await asyncio.sleep(0)
            return {code for code, _ in await buffer.errors()}

        assert {code for code, _ in await buffer.errors()} == {"lds-overflow", "invalid-ir"}
        assert await codes(target="gfx950") == {"invalid-ir"}  # it has 160 KiB
        assert await codes(generalFeatures=False) == {"lds-overflow"}
        assert await buffer.ask("definition", "%a, %|n") is None
        assert await codes(opt=llvm_tool("mlir-opt")) == {"lds-overflow", "invalid-ir"}
        assert "mlir-opt" in (await buffer.ask("ldsx/steps"))["toolchain"]
        assert await codes(opt="no-such-opt", block="0", target=7) == {"lds-overflow"}
        assert "no-such-opt" in buffer.published[-1][0]["message"]
        assert [m.message.split("'")[1] for m in editor.client.messages] == ["block", "target"]
