"""The command line, the server and the app say the same of the same text."""

import random
import re
import subprocess

import pytest

from tests.lsp.editor import started
from tests.support import EXAMPLES, ROOT, ldsx_json, llvm_tool
from tests.tui.support import opened

SEVERITIES = {1: "error", 2: "warning", 3: "note", "✖": "error", "▲": "warning", "•": "note"}
ON_REQUEST = "redundant-barrier"
VERDICT = re.compile(r"(?:✖|✔|\?) (faulty|proved|tested|incomplete)\b")
FLAG = re.compile(r"(?<![\w-])--[a-z]{3}")
LDS = "memref<256xf32, #gpu.address_space<workgroup>>"


def exchange(chance, name):
    """Each thread stores, and then loads what another stored."""
    attributes = chance.choice(["attributes {known_block_size = array<i32: 256, 1, 1>}"] * 3 + [""])
    body = [
        "%t = gpu.thread_id x",
        f"%shift = arith.constant {chance.choice([1, 64, 128])} : index",
        "%size = arith.constant 256 : index",
        "%sum = arith.addi %t, %shift : index",
        chance.choice(
            ["%other = arith.remui %sum, %size : index"] * 3
            + ["%other = memref.load %indices[%t] : memref<256xindex>"]
        ),
        "%v = memref.load %data[%t] : memref<256xf32>",
        f"memref.store %v, %s[%t] : {LDS}",
        "gpu.barrier",
        f"%w = memref.load %s[%other] : {LDS}",
        "memref.store %w, %data[%t] : memref<256xf32>",
        "gpu.return",
    ]
    head = f"gpu.func @{name}(%data: memref<256xf32>, %indices: memref<256xindex>)"
    return [f"  {head} workgroup(%s: {LDS}) kernel {attributes} {{", *(f"    {op}" for op in body), "  }"]  # fmt: skip


MUTATIONS = (
    ("gpu.barrier", "gpu.barier"),
    ("gpu.barrier", ""),
    ("gpu.barrier", "gpu.barier // ldsx: ignore"),
    ("gpu.barrier", "// ldsx: block=many"),
    ("gpu.barrier", "gpu.barrier // ldsx: %siz=4"),
    ("%w = memref.load", "// ldsx: ignore[race]\n    %w = memref.load"),
    ("arith.addi %t, %shift : index", "arith.addi %t, %shift : i32"),
    ("arith.remui %sum, %size", "arith.addi %sum, %size"),
    ("%s[%t]", "%s[%t"),
    ("gpu.thread_id x", "gpu.thread_id y"),
    ('"gfx942"', '"gfx9999"'),
    ("gpu.module", "#broken = affine_map<(d0) -> (d0\ngpu.module"),
)


def generated(seed):
    """Kernels in modules of their own, so that two may have one name."""
    chance, lines = random.Random(seed), []
    for number in range(chance.randint(1, 3)):
        kernel = exchange(chance, chance.choice("ab"))
        text = "\n".join([f'gpu.module @m{number} [#rocdl.target<chip = "gfx942">] {{', *kernel, "}"])  # fmt: skip
        sure = [MUTATIONS[seed % len(MUTATIONS)]] * (number == 0)
        for old, new in sure + chance.sample(MUTATIONS, chance.choice([0, 0, 1])):
            text = text.replace(old, new, 1)
        lines.append(text)
    return "\n".join(lines) + "\n"


def mutated(path, seed):
    """A real kernel that has lost a line, or has a slip in one."""
    chance, lines = random.Random(seed), path.read_text().split("\n")
    telling = [n for n, line in enumerate(lines) if re.search(r"^ .*(?:barrier|wait|store)", line)]
    at = chance.choice(telling)
    lines[at] = chance.choice(["", re.sub(r"%(\w+)", r"%no_\1", lines[at], count=1)])
    return "\n".join(lines)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """Each file, with its findings and its verdicts on the command line."""
    folder = tmp_path_factory.mktemp("kernels")
    for seed in range(len(MUTATIONS)):
        (folder / f"generated{seed}.mlir").write_text(generated(seed))
    real = [
        *sorted(EXAMPLES.glob("*.mlir"))[:3],
        *sorted(ROOT.glob("tests/cases/kernels/*.ll"))[:1],
    ]
    for seed, path in enumerate(real):
        (folder / path.name).write_text(mutated(path, seed))
    report = ldsx_json("check", folder)
    answers = {}
    for path in sorted(folder.iterdir()):
        findings, kernels = ([e for e in report[key] if e["file"] == str(path)] for key in ("findings", "kernels"))  # fmt: skip
        answers[path] = (
            sorted((each["line"], each["severity"], each["code"]) for each in findings),
            [(each["line"], each["verdict"]) for each in kernels],
        )
    return answers


def test_the_inputs_meet_every_verdict_and_the_verifier(checked):
    verdicts = {verdict for _, kernels in checked.values() for _, verdict in kernels}
    codes = {code for findings, _ in checked.values() for *_, code in findings}
    assert verdicts >= {"faulty", "proved", "incomplete"}
    assert codes >= {"invalid-ir", "syntax", "race", "not-analysed"}


async def in_editor(buffer):
    diagnostics = await buffer.diagnostics()
    assert not any(FLAG.search(each["message"]) for each in diagnostics), diagnostics
    lenses = ((e["range"]["start"]["line"], e["command"]["title"]) for e in await buffer.ask("codeLens"))  # fmt: skip
    return (
        sorted((d["range"]["start"]["line"] + 1, SEVERITIES[d["severity"]], d["code"]) for d in diagnostics if d["code"] != ON_REQUEST),
        [(line + 1, said[1]) for line, title in lenses if (said := VERDICT.search(title))],
    )  # fmt: skip


async def test_the_server_agrees_whether_a_text_is_opened_or_typed(checked):
    async with started() as editor:
        typed = editor.open("")
        for path, expected in checked.items():
            assert await in_editor(editor.open(path.read_text(), path.as_uri())) == expected, path
            typed.splice((0, len(typed.text), path.read_text()))
            assert await in_editor(typed) == expected, path


async def test_the_app_agrees(checked):
    folder = next(iter(checked)).parent
    async with opened(next(iter(checked)), (160, 60), folder) as user:
        await user.press("escape", "z")
        for path, (findings, verdicts) in checked.items():
            await user.press("o")
            await user.type(f"{path.name}\n")
            shown = []
            for line, _ in verdicts:
                await user.type(f":{line}\n")
                shown.append((line, VERDICT.search(user.rows[0])[1]))
            assert shown == verdicts, path
            await user.press("!")
            rows = re.findall(r"(?m)^[ ▶]([✖▲•]) +(\d+) ([\w-]+)", user.pane)
            assert sorted((int(n), SEVERITIES[mark], code) for mark, n, code in rows if code != ON_REQUEST) == findings, path  # fmt: skip
            assert not FLAG.search(user.pane)
            await user.press("m")


async def test_a_log_of_two_compiles_is_faulty_if_the_first_is(tmp_path):
    right = "\n".join(["gpu.module @m {", *exchange(random.Random(3), "k"), "}"])
    command = [llvm_tool("mlir-opt"), "--cse", "--canonicalize", "--mlir-print-ir-after-all"]
    logs = (
        subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr
        for text in (right.replace("gpu.barrier", ""), right)
    )
    path = tmp_path / "two.log"
    path.write_text("".join(logs))
    report = ldsx_json("check", path)
    verdicts = [(each["line"], each["verdict"]) for each in report["kernels"]]
    assert [verdict for _, verdict in sorted(verdicts)] == ["faulty", "proved"]
    findings = sorted((each["line"], each["severity"], each["code"]) for each in report["findings"])
    async with started() as editor:
        assert await in_editor(editor.open(path.read_text())) == (findings, sorted(verdicts))
    async with opened(path) as user:
        assert "✖ faulty" in user.rows[0]
        await user.press("N", "!")
        assert "✔ proved · log: 1 faulty" in user.rows[0] and "Other dumps" in user.pane
        await user.press("}")
        assert "✖ faulty" in user.rows[0] and "race" in user.pane
