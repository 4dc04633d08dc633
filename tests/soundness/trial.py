"""Holds each `proved` of a random kernel, and of its mutants, to the interpreter."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np

from ldsx import Document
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
    arguments = {"n": launch.n, "m": launch.m, "flag": launch.flag}
    limits = [each.replace("%", "") for each in kernel.requires]
    if not all(eval(each, arguments) for each in limits if _LIMIT.fullmatch(each)):
        return False
    # One on loaded data or on the grid is not checked here. It can only keep accesses inside.
    return fault != "out-of-bounds" or all(map(_LIMIT.fullmatch, limits))


def trial(seed, launches=6, mutants=2):
    """The false proofs, and how often each form got each verdict with and without a fault."""
    false_proofs, counts = [], Counter()
    for number, text in enumerate(versions(seed, mutants)):
        assembly, rng = piped("llc", text, "-mcpu=gfx942"), np.random.default_rng(seed)
        loaded, faults = assemble(assembly), []
        for launch in (Launch.random(rng) for _ in range(launches)):
            with suppress(TooLong):
                faults += [(launch, fault)] if (fault := fault_in(loaded, launch)) else []
        for name, form in (("k.ll", text), ("k.s", assembly)):
            (kernel,) = Document(form, name).check().kernels
            counts[name, kernel.verdict, bool(faults)] += 1
            if kernel.verdict == "proved":
                shown = [each for each in faults if contradicts(kernel, *each)]
                false_proofs += [(seed, number, name, kernel.requires, *each) for each in shown[:1]]
        if faults and not number:  # its mutants would show nothing new
            break
    return false_proofs, counts
