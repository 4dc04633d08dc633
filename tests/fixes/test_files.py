"""What `--fix` does to a file, which files it leaves alone, and that git takes what `--diff` prints."""

import json
import os
import random
import resource
import shutil
import subprocess

import pytest

from benchmarks.inputs import generate
from ldsx import Document, LdsxError, fix_all
from ldsx.base.edits import Edit, apply_edits, chained, unified_diff
from ldsx.fixes.files import plan_fixes, remedies_in, save_fixed
from tests.kernels import CASES, mlir_opt
from tests.support import BIN, EXAMPLES, ldsx, ldsx_json

RACY = (CASES / "faults" / "mirror.mlir").read_text()
FIXED = RACY.replace("      %w =", "      gpu.barrier\n      %w =")
LOCATED = RACY.replace(
    "%s[%r] : memref<256xf32, #lds>", '%s[%r] : memref<256xf32, #lds> loc("mirror.py":31:13)'
)


def as_windows(text):
    return b"\xef\xbb\xbf" + text.rstrip().replace("\n", "\r\n").encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def git(*arguments, cwd, **keywords):
    done = subprocess.run(["git", *arguments], cwd=cwd, capture_output=True, **keywords)
    assert done.returncode == 0, done.stderr


def patch_of(*paths, cwd):
    return subprocess.run([BIN / "ldsx", "check", *paths, "--diff"], cwd=cwd, capture_output=True)


@pytest.mark.parametrize("linked", [False, True])
def test_fix_keeps_every_other_byte_and_the_files_owner_mode_and_links(tmp_path, linked):
    file = write(tmp_path / "fixed é.mlir", as_windows(RACY))
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, 1234, 4321)
    (tmp_path / "soft.mlir").symlink_to(file.name)
    if linked:
        (tmp_path / "hard.mlir").hardlink_to(file)
    before, names = file.stat(), sorted(tmp_path.iterdir())
    assert ldsx("check", "." if linked else "soft.mlir", "--fix", cwd=tmp_path).returncode == 0
    assert [name.read_bytes() for name in sorted(tmp_path.iterdir())] == [as_windows(FIXED)] * len(
        names
    )
    assert (tmp_path / "soft.mlir").is_symlink()
    for field in ("st_mode", "st_uid", "st_gid", "st_nlink"):
        assert getattr(file.stat(), field) == getattr(before, field)


@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_runs_out_of_room_loses_nothing(tmp_path, linked):
    file = write(tmp_path / "k.mlir", RACY)
    if linked:
        (tmp_path / "hard.mlir").hardlink_to(file)
    document, limits = Document.open(file), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(LdsxError, match="cannot write"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(RACY) + 4, limits[1]))
        try:
            save_fixed(file, document, FIXED)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_text() for each in tmp_path.iterdir()] == [RACY] * (1 + linked)


def test_a_file_that_changed_meanwhile_is_left_alone(tmp_path):
    document = Document.open(file := write(tmp_path / "k.mlir", RACY))
    file.write_text("newer")
    with pytest.raises(LdsxError, match="has changed"):
        save_fixed(file, document, FIXED)
    assert file.read_text() == "newer"


@pytest.mark.parametrize("in_repository", [True, False])
def test_the_patch_applies_where_ldsx_ran(tmp_path, in_repository):
    if in_repository:
        git("init", "-q", cwd=tmp_path)
    here = tmp_path / "sub folder"
    names = [
        "a.mlir",
        "deep/é 😋.mlir",
        'odd\t"name".mlir',
        os.fsdecode(b"caf\xe9.mlir"),
        "real/k.mlir",
    ]
    files = [
        write(here / name, as_windows(RACY) if n % 2 else RACY) for n, name in enumerate(names)
    ]
    (here / "link").symlink_to("real")
    paths = [
        files[0],
        f"../sub folder/{names[1]}",
        f"./{names[2]}",
        names[3],
        "link/k.mlir",
        names[4],
    ]
    git("apply", cwd=here, input=patch_of(*paths, cwd=here).stdout)
    assert [file.read_bytes() for file in files] == [
        as_windows(FIXED) if n % 2 else FIXED.encode() for n in range(len(files))
    ]


def test_a_patch_for_a_file_outside_the_folder_says_how_to_apply_it(tmp_path):
    git("init", "-q", cwd=tmp_path)
    file, here = write(tmp_path / "k.mlir", RACY), tmp_path / "sub"
    here.mkdir()
    done = patch_of("../k.mlir", cwd=here)
    assert b"git apply --unsafe-paths" in done.stderr
    git("apply", "--unsafe-paths", cwd=here, input=done.stdout)
    assert file.read_text() == FIXED


def random_edits(pick, text):
    cuts = sorted(pick.sample(range(len(text) + 1), 2 * pick.randint(0, min(6, len(text) // 2))))
    spans = (
        (a, pick.choice((a, b, min(b, a + 2)))) for a, b in zip(cuts[::2], cuts[1::2], strict=True)
    )
    return [Edit(a, b, "".join(pick.choices("XY\n", k=pick.randrange(4)))) for a, b in spans]


def test_chained_edits_and_their_patch_give_what_the_edits_give(tmp_path):
    pick, patch, expected = random.Random(0), "", {}
    for number in range(300):
        text = middle = "".join(pick.choices("ab\n", k=pick.randint(8, 150)))
        edits = []
        for _ in range(3):
            more = random_edits(pick, middle)
            edits, middle = chained(edits, middle, more), apply_edits(middle, more)
        assert apply_edits(text, edits) == middle
        if middle:
            patch += unified_diff(f"{number}", text, edits)
            expected[write(tmp_path / f"{number}", text)] = middle
    git("apply", cwd=tmp_path, input=patch.encode())
    assert {file: file.read_text() for file in expected} == expected


def test_many_kernels_get_what_each_gets_alone_and_a_second_run_finds_nothing():
    document = Document(generate(2, 900))
    together, titles = fix_all(document)
    for kernel in document.kernels:
        document = fix_all(document, kernel.name)[0]
    assert len(titles) > 5 and together.text == document.text
    assert fix_all(together)[1] == []
    mlir_opt(together.text)


def test_launches_in_one_function_get_different_names():
    text = (CASES / "faults" / "reverse.mlir").read_text()
    function = text[text.index("    gpu.func") : text.index("  }\n  func.func")]
    launch = next(line for line in text.splitlines(True) if "launch_func" in line)
    for part in (function, launch):
        text = text.replace(part, part + part.replace("@reverse", "@again"))
    fixed, titles = fix_all(Document(text))
    assert len(titles) == 2 and not fixed.check().findings
    mlir_opt(fixed.text)


GENERATED = {
    "a cache entry": ("entry/k.llir", LOCATED, {"entry/k.json": json.dumps({"num_warps": 4})}),
    "a group": ("entry/k.llir", LOCATED, {"entry/__grp__k.json": "{}"}),
    "the default cache": (".triton/cache/ABC/k.llir", LOCATED, {}),
    "the chosen cache": ("chosen/ABC/k.llir", LOCATED, {}),
    "a tagged cache": ("c/d/k.mlir", LOCATED, {"c/CACHEDIR.TAG": ""}),
    "a dump": ("k.mlir", "// -----// IR Dump After CSE (cse) //----- //\n" + LOCATED, {}),
    "a marked file": ("k.mlir", "// Generated by gen.py. DO NOT EDIT.\n" + LOCATED, {}),
    "a compiler's output": ("k.mlir", LOCATED, {"mirror.py": ""}),
    "a log by its name": ("build.log", LOCATED, {}),
    "a rotated log": ("BUILD.LOG.1", LOCATED, {}),
    "a prompt before the IR": ("k.mlir", "$ python run.py\nINFO: compiled\n" + LOCATED, {}),
    "a message after the IR": ("k.txt", LOCATED + "\nDone in 3 s\n", {}),
    "a pasted log": (
        "k.mlir",
        "".join(f"\x1b[32m{line}\x1b[0m\n" for line in LOCATED.splitlines()),
        {},
    ),
}


@pytest.mark.parametrize("kind", GENERATED)
def test_what_a_compiler_made_is_never_edited_and_its_source_is_named(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "chosen"))
    name, text, others = GENERATED[kind]
    file, *_ = (write(tmp_path / n, content) for n, content in {name: text, **others}.items())
    (link := tmp_path / "link.mlir").symlink_to(file)
    document = Document.open(link)
    plan, found = (
        plan_fixes(link, document),
        remedies_in(link, document, document.check().errors[0]),
    )
    assert not (plan.edits or found.fixes)
    for words in (plan.refusal, plan.notes[0], found.advice[0].reason):
        assert "edit mirror.py:31:13" in words
    with pytest.raises(LdsxError, match="left alone"):
        save_fixed(link, document, "fixed")
    assert file.read_text() == text


LLVM_RACE = """@s = internal addrspace(3) global [256 x i32] undef
$k = comdat any
define amdgpu_kernel void @k(ptr addrspace(1) %out) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store i32 %t, ptr addrspace(3) %p
  %w = load i32, ptr addrspace(3) @s
  store i32 %w, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { nounwind }
"""


@pytest.mark.parametrize(
    ("ir", "name"), [(LOCATED, "k.mlir"), (LLVM_RACE, "k.ll")], ids=["mlir", "ll"]
)
@pytest.mark.parametrize("line", ["$ python run.py", "INFO: ok", "run.py finished", "[ 50%] Built"])
def test_ir_among_other_lines_is_a_log_but_a_split_test_is_not(ir, name, line):
    for text in (f"{line}\n{ir}", f"{ir}\n{line}\n"):
        assert "is not IR" in plan_fixes(None, Document(text)).refusal
    comment = ";" if name == "k.ll" else "//"
    assert plan_fixes(
        None, Document(f"{comment}--- {name}\n{ir}\n{comment}--- a.txt\n{line}\n")
    ).edits


def test_fix_refuses_a_cache_entry_and_a_log_with_status_2(tmp_path):
    header = "// -----// IR Dump After CSE (cse) //----- //\n"
    for name, text in ((".triton/cache/A/k.mlir", LOCATED), ("k.log", (header + LOCATED) * 2)):
        done = ldsx("check", file := write(tmp_path / name, text), "--fix")
        assert (done.returncode, file.read_text()) == (2, text)
        assert "edit mirror.py" in done.stderr


def test_a_copy_whose_source_is_elsewhere_is_fixed_with_a_reminder(tmp_path):
    plan = plan_fixes(file := write(tmp_path / "k.mlir", LOCATED), Document.open(file))
    assert plan.edits and "compiled from mirror.py" in plan.notes[0]


def test_stale_check_lines_and_described_fixes_are_reported(tmp_path):
    checks = "// RUN: FileCheck --check-prefixes=A,LDS %s\n// LDS-DAG: memref<32x32xf32, #lds>\n// CHECK: gpu.barrier\n"
    write(tmp_path / "checked.mlir", checks + (EXAMPLES / "transpose.mlir").read_text())
    shutil.copy(CASES / "meanings" / "views.mlir", tmp_path)
    stale, described, *_ = ldsx_json("check", ".", "--fix", cwd=tmp_path)["fix_notes"]
    assert "2 CHECK lines" in stale and stale.endswith("on line 2")
    assert described.startswith("views.mlir: @views: Pad or swizzle") and "Not applied" in described
