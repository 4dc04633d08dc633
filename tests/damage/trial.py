"""Holds ldsx's readers to damaged copies of its own examples: no crash, hang or false proof.

LLVM's own readers are the oracle. What they reject is not proved, and what they accept and
print again in their own way is not proved in one form and faulty in the other.
"""

import random
import re
import signal
import subprocess
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from ldsx import LdsxError, assist, to_plain
from ldsx.draw import to_svg, to_text
from ldsx.draw.lds_map import Focus
from ldsx.session import Fixing, Input, Session, Settings
from ldsx.steps import lds_changes
from ldsx.syntax.changes import change_between
from ldsx.syntax.name_lookup import names_of
from tests.damage.mutation import damaged
from tests.kernels import CASES
from tests.sources import hip, llvm_kernel
from tests.support import EXAMPLES, llvm_tool

LANGUAGES = ("mlir", "ll", "s", "log", "assume")
_HANG_SECONDS = 30
_VIEW = 80, 1, Focus(), ()
_RACY = (1025, 1026, 1028, 1280, 2048, 4096, 1 << 20, (1 << 31) - 1)
_EXCHANGE = """KERNEL k(int *out, int n) {
  __shared__ int s[256];
  for (int i = 0; i < n; i++) {
    s[T] = out[T] + i;
    sync();
    out[T] = s[255 - T];
    sync();
  }
}"""
_FETCH = """KERNEL k(int *in, int *out) {
  __shared__ int s[2][256];
  for (int i = 0; i < 2; i++)
    __builtin_amdgcn_global_load_lds(
        in + i * 256 + T, (__attribute__((address_space(3))) void *)&s[i][T & 192], 4, 0, 0);
  asm volatile("s_waitcnt vmcnt(1)" ::: "memory");
  __builtin_amdgcn_s_barrier();
  if (T < 200) out[T] = s[0][T ^ 64];
}"""
_RACY_ABOVE_1024 = llvm_kernel(
    """  store i32 %t, ptr addrspace(3) %own
  %small = icmp sle i32 %n, 1024
  br i1 %small, label %wait, label %read
wait:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br label %read
read:
  %v = load i32, ptr addrspace(3) %mirror
  store i32 %v, ptr addrspace(1) %out"""
).replace("%all)", "%all, i32 %n)")
_CONDITIONS = (
    "n % 256 == 0 && n <= 1024",
    "(n >> 10) == 0 || n == -4",
    "!(n > 1024) && (n & 3) != 1",
    "n / 2 + 1 < 513 && 2 * n >= 0",
)
_CHAINED = re.compile(r"(?:[<>=!]=|(?<![<>])[<>](?![<>]))(?:(?!&&|\|\|).)*[<>=]")


class Failure(NamedTuple):
    seed: int
    kind: str
    detail: str
    name: str
    text: str


class _Hang(BaseException):
    pass


@cache
def originals(language):
    """Correct kernels and faulty ones, as people and compilers write them."""
    if language == "mlir":
        folders = (EXAMPLES, CASES / "faults", CASES / "meanings")
        texts = [path.read_text() for each in folders for path in sorted(each.glob("*.mlir"))]
        plain = [each for each in texts[::6] if _printed("mlir", each)]
        lowering = "--convert-scf-to-cf", "--convert-gpu-to-rocdl"
        forms = (["--mlir-print-op-generic"], ["--mlir-print-debuginfo", *lowering])
        return texts + list(filter(None, (_printed("mlir", t, *f) for t in plain for f in forms)))
    if language == "log":
        text = (EXAMPLES / "transpose.mlir").read_text()
        passes = "cse,lower-affine,gpu.module(gpu.func(convert-scf-to-cf),convert-gpu-to-rocdl)"
        flags = f"--pass-pipeline=builtin.module({passes})", "--mlir-print-ir-after-all"
        dumps = "-print-after=amdgpu-lower-module-lds,early-cse,si-insert-waitcnts"
        runs = _run("mlir-opt", text, *flags), _run("llc", hip(_EXCHANGE, "-O2"), dumps)
        return [each.stderr for each in runs]
    if language == "assume":
        return _CONDITIONS
    sources = [_EXCHANGE, _EXCHANGE.replace("sync();", "", 1), _FETCH]
    if language == "s":
        newer = [hip(each, "-O2", chip="gfx1201", form="-w") for each in sources[:2]]
        return [*(hip(each, "-O2", form="-w") for each in sources), *newer]
    made = [hip(each, "-O2", "-fno-discard-value-names") for each in sources]
    return [*made, (EXAMPLES / "extern_shared.ll").read_text(), hip(_EXCHANGE, "-O1", "-g")]


def _run(tool, text, *flags):
    command = [llvm_tool(tool), *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")


def _printed(language, text, *flags, chip="gfx942"):
    """As LLVM reads it and prints it again; None if it is rejected."""
    if language == "mlir":
        done = _run("mlir-opt", text, "--split-input-file", *flags)
    elif language == "ll":
        done = _run("opt", text, "-S", "-passes=verify")
    else:
        done = _run("llvm-mc", text, "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}")
    comments = "".join(f"{each}\n" for each in re.findall(r"(?://|;) ldsx: (?!ignore).*", text))
    return None if done.returncode else comments + done.stdout


@contextmanager
def _deadline():
    def hang(*_):
        raise _Hang

    before = signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _ask_as_an_editor(document, offsets):
    names = names_of(document.tree)
    assist.outline(names), assist.folds(document.tree)
    for offset in offsets:
        assist.describe(names, offset), assist.complete(names, offset)
        assist.tokens_in(document.text[offset : offset + 200], document.tree.language)
        if name := names.at(offset):
            names.references(name)
        with suppress(LdsxError):
            assist.rename(names, offset, "other")
        with suppress(LdsxError):
            assist.explain(document, names, offset)
    with suppress(LdsxError):
        assist.hints(document, 0, len(document.text))


def _ask_everything(session, offsets):
    """The report, or None if the text is refused with a clear error."""
    try:
        report = session.check()
    except LdsxError as error:
        assert "\n" not in str(error), error
        return None
    lines = session.input.text.count("\n") + session.input.text.count("\r") + 1
    assert all(1 <= each.line <= lines for each in report.findings), report.findings
    with suppress(LdsxError):
        for document, kernel, lds in session.maps():
            to_plain(lds)
            to_text(picture := assist.PlacedKernel(document, kernel).pictures(*_VIEW).map)
            to_svg(picture, "dark")
    with suppress(LdsxError):
        if session.is_log:
            for step in (steps := session.steps):
                assert step.ops >= 0 and isinstance(lds_changes(step), list)
                assert steps.diff(step.index).after == step.text
            assert all(line > 0 for line in steps.follow(0, 3, len(steps) - 1))
        else:
            _ask_as_an_editor(session.document, offsets)
            for finding in report.findings[:1]:
                Fixing(session).remedies(finding)
    return report


def _is_proved(report):
    verdicts = {each.verdict for each in report.kernels} if report else None
    return verdicts == {"proved"} and not report.errors


def _false_proof(language, original, text, report):
    if language == "assume":
        condition = text.partition("\n")[0].removeprefix("; ldsx: assume ")
        if report.kernels[0].requires or _CHAINED.search(condition):
            return None  # C has no chains
        asked = (f"#undef n\n#define n {n}\n#if {condition}\n{n}\n#endif\n" for n in _RACY)
        done = _run("clang", "".join(asked), "-E", "-P", "-x", "c", "-")
        allowed = [] if done.returncode else done.stdout.split()
        return f"it allows n = {allowed[0]}, which races" if allowed else None
    chip = re.search(r"gfx\w+|$", original)[0]
    if language == "log" or not _accepts(language, original, chip):
        return None
    if (printed := _printed(language, text, chip=chip)) is None:
        # Another MLIR may read it, and locations mean nothing; but no fault may get lost so.
        is_doubted = "loc(" in text or any(e.code == "not-verified" for e in report.findings)
        is_excused = language == "mlir" and is_doubted and not _faults(original, language)
        return None if is_excused else "LLVM rejects it"
    faults = [] if "ldsx: " in text else _faults(printed, language)
    return f"as LLVM prints it, it has a {faults[0].code}" if faults else None


def _faults(text, language):
    return [e for e in Session(Input(f"k.{language}", text)).check().findings if e.is_fault]


@cache
def _accepts(language, text, chip):
    return _printed(language, text, chip=chip) is not None


def trial(language, seeds, more=()):
    """The failures, and how many mutants had each outcome. `more` are further texts to damage."""
    failures, counts = [], Counter()
    for seed in seeds:
        chance = random.Random(f"{language} {seed}")
        original = chance.choice(more or originals(language))
        text, name = damaged(original, chance), f"k.{language}"
        if language == "assume":
            text, name = f"; ldsx: assume {text}\n{_RACY_ABOVE_1024}", "k.ll"
        at = min(change_between(original, text).start, len(text))
        offsets = [at, min(at + 2, len(text)), *(chance.randint(0, len(text)) for _ in range(3))]
        try:
            with _deadline(), Session(Input(name, text), Settings()) as session:
                report = _ask_everything(session, offsets)
                why = _is_proved(report) and _false_proof(language, original, text, report)
            counts["proved" if _is_proved(report) else "other" if report else "refused"] += 1
            failures += [Failure(seed, "false proof", why, name, text)] if why else []
        except (Exception, _Hang) as error:
            kind = "hang" if isinstance(error, _Hang) else "crash"
            failures.append(Failure(seed, kind, traceback.format_exc(-3), name, text))
    return failures, counts
