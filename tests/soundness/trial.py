"""Holds each `proved` of a random kernel, and of its mutants, to the interpreter."""

import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np

from ldsx import Document
from ldsx.checks.report import check_kernel
from ldsx.prove import prove
from tests.gpu.mutation import assemble
from tests.soundness.oracle import Launch, TooLong, fault_in
from tests.soundness.random_kernels import RandomKernel
from tests.sources import hip, piped

_BARRIER = re.compile(
    r"^.*(?:call void @llvm\.amdgcn\.s\.barrier|asm sideeffect \"s_waitcnt).*\n", re.M
)
_LIMIT = re.compile(r"[-+*<=>\d ()]*(?:(?:n|m|flag)\b[-+*<=>\d ()]*)+")


def versions(seed, mutants):
    """The kernel's LLVM IR, and then that IR without one or another of its barriers."""
    text = hip(RandomKernel(seed).source, "-O2", "-fno-discard-value-names")
    yield text
    barriers = list(_BARRIER.finditer(text))
    for index in np.random.default_rng(seed).permutation(len(barriers))[:mutants]:
        yield text[: barriers[index].start()] + text[barriers[index].end() :]


def contradicts(kernel, launch, fault):
    """Whether a launch that shows this fault meets what the proof requires."""
    if fault == "divergent-barrier" and kernel.file.endswith(".s"):
        return False  # the hardware counts waves, whichever lanes run, and awaits none that ends
    arguments = {"n": launch.n, "m": launch.m, "flag": launch.flag}
    limits = [each.replace("%", "") for each in kernel.requires]
    if not all(eval(each, arguments) for each in limits if _LIMIT.fullmatch(each)):
        return False
    # One on loaded data or on the grid is not checked here. It can only keep accesses inside.
    return fault != "out-of-bounds" or all(map(_LIMIT.fullmatch, limits))


def verdict_of(text, name):
    """The search for witnesses is left out: it is slow, and takes no part in a proof."""
    analysis = Document(text, name).analysis()
    return check_kernel(analysis, proof=prove(analysis, wants_witnesses=False)).kernels[0]


def _faults(assembly, seed, launches):
    loaded, rng = assemble(assembly), np.random.default_rng(seed)
    for launch in (Launch.random(rng) for _ in range(launches)):
        with suppress(TooLong):
            if fault := fault_in(loaded, launch):
                yield launch, fault


def trial(seed, launches=6, mutants=2, proves_all=True):
    """The false proofs, and how often each form was proved, with and without a fault.

    Only a kernel that shows a fault can contradict a proof. Unless it `proves_all`, it skips the rest.
    """
    false_proofs, counts = [], Counter()
    for number, text in enumerate(versions(seed, mutants)):
        assembly = piped("llc", text, "-mcpu=gfx942")
        faults = list(islice(_faults(assembly, seed, launches), 3))
        for name, form in (("k.ll", text), ("k.s", assembly)) if faults or proves_all else ():
            kernel = verdict_of(form, name)
            counts[name, kernel.verdict == "proved", bool(faults)] += 1
            if kernel.verdict == "proved":
                shown = [each for each in faults if contradicts(kernel, *each)]
                false_proofs += [(seed, number, name, kernel.requires, *each) for each in shown[:1]]
        if faults and not number:  # its mutants would show nothing new
            break
    return false_proofs, counts
