"""What must not change a report: names, the language, and where lines break."""

import random
import re

import pytest

from ldsx import Document, Options, to_plain
from tests.ir.programs import PROGRAMS, random_program
from tests.kernels import CASES, mlir_opt
from tests.sources import hip, piped
from tests.support import EXAMPLES, ROOT

# Every word that a decoder looks for, so that each name is as misleading as it can be.
TRAPS = sorted(
    {
        word
        for path in (ROOT / "explorer/ldsx/ir").rglob("*.py")
        for quoted in re.findall(r'"[^"\n]*"', path.read_text())
        for word in re.findall(r"(?<![\w.])[a-z][\w.]{1,30}\w", quoted)
        if not word.startswith("llvm.")  # LLVM keeps these for its intrinsics
    }
)
MLIR = sorted([*EXAMPLES.glob("*.mlir"), *CASES.glob("faults/*.mlir"), *CASES.glob("meanings/*")])
NAME = re.compile(r'"[^"\n]*"|//.*|;.*|[%@^][\w$.]+|^[\w.]+(?=:)', re.MULTILINE)


def renamed(text, seed):
    rng, given = random.Random(seed), {}
    words = rng.sample(TRAPS, len(TRAPS))

    def rename(found):
        name = found[0]
        sigil, bare = (name[0], name[1:]) if name[0] in "%@^" else ("", name)
        if name[0] in '"/;' or bare.startswith(("llvm.", "__ockl")) or bare.isdecimal():
            return name
        if bare not in given:
            given[bare] = f"{words[len(given) % len(words)]}{'_' * (len(given) // len(words))}"
        return sigil + given[bare]

    return NAME.sub(rename, text)


def report(text, lines=True):
    document = Document(text, options=Options(block=None if "gpu." in text else (256, 1, 1)))
    checked = document.check()
    findings = [(f.line * lines, f.code, f.severity) for f in checked.findings]
    sizes = [document.map(kernel).static_bytes for kernel in document.kernels]
    return sorted(findings), checked.coverage, [k.verdict for k in checked.kernels], sizes


@pytest.mark.parametrize("path", MLIR, ids=lambda path: path.name)
def test_renaming_changes_nothing_in_mlir(path):
    text = re.sub(r"// ldsx:.*%.*", "", path.read_text())
    expected = report(text)
    for seed in range(4):
        assert report(renamed(text, seed)) == expected, seed


def test_the_traps_hold_the_words_that_once_misled():
    assert {"unsigned", "atomic", "cluster", "volatile", "async", "workgroup"} <= set(TRAPS)


@pytest.mark.parametrize(
    "word", ["tile.atomic", "unsigned_hi", "cluster_sum", "volatile", "kernel", "workgroup", "x"]
)
def test_one_word_in_every_name_changes_nothing(word):
    for path in MLIR[::3]:
        text = path.read_text()
        marked = re.sub(r"%([a-z][\w.]*)", rf"%{word}.\1.{word}", text)
        assert report(marked) == report(text), path.name


def compiled(seed):
    source = list(PROGRAMS.values())[seed] if seed < len(PROGRAMS) else random_program(seed)
    return hip(
        source, random.Random(seed).choice(["-O0", "-O1", "-O2"]), "-fno-discard-value-names"
    )


SEEDS = range(len(PROGRAMS) + 12)


@pytest.mark.parametrize("word", "addrspace syncscope align store define to u0xFF alias".split())
def test_a_keyword_at_the_end_of_every_name_changes_nothing_in_llvm_ir(word):
    text = compiled(3)
    marked = re.sub(r"(?<=%)[a-z][\w.]*|^[a-z][\w.]*(?=:)", rf"\g<0>.{word}", text, flags=re.M)
    piped("opt", marked, "-disable-output")
    assert report(marked) == report(text)


@pytest.mark.parametrize("seed", SEEDS)
def test_renaming_changes_nothing_in_llvm_ir(seed):
    text = re.sub(r"(?m)^\$.*| comdat(?:\(.*?\))?", "", compiled(seed))
    other = renamed(text, seed)
    piped("opt", other, "-disable-output")
    assert report(other) == report(text)


def plain_map(text):
    document = Document(text, options=Options(block=(256, 1, 1)))
    whole = to_plain(document.map())
    for part in (
        whole,
        *(each for value in whole.values() if isinstance(value, list) for each in value),
    ):
        if isinstance(part, dict):
            part.pop("line", None)
            part["reason"] = bool(part.get("reason"))
    # Importing numbers every value anew, and may reorder blocks.
    whole["private"] = sorted(each["bytes"] for each in whole["private"])
    whole["accesses"] = sorted(map(str, whole["accesses"]))
    return whole


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_llvm_ir_and_its_import_agree(seed, generic):
    text = compiled(seed)
    imported = piped("mlir-translate", text, "--import-llvm")
    imported = mlir_opt(imported, "--mlir-print-op-generic") if generic else imported
    assert report(imported, lines=False) == report(text, lines=False)
    assert plain_map(imported) == plain_map(text)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_wrapping_llvm_ir_changes_nothing(seed):
    rng, text = random.Random(seed), compiled(seed)

    def wrap(found):
        breaks = found[0][0] not in '";' and rng.random() < 0.25
        return (
            found[0].rstrip() + rng.choice(["\n    ", " ; why\n\t", "\n"]) if breaks else found[0]
        )

    wrapped = re.sub(r'"[^"\n]*"|;.*|, | = |\((?!\d+\))| to ', wrap, text)
    piped("opt", wrapped, "-disable-output")
    assert report(wrapped, lines=False) == report(text, lines=False)
