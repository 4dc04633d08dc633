"""A fixed kernel computes what it should, by its machine code, for inputs that no check tried."""

import functools
import struct

import numpy as np
import pytest

from ldsx import Document, Options, fix_all
from ldsx.gpu import compile_kernel
from tests.fixes.flawed_kernels import LARGEST_N, OUTPUT_SHAPE, THREADS, WORKGROUPS, FlawedKernel
from tests.gpu import interpreter

SEEDS = range(35)
ARGUMENTS = (3, 70, LARGEST_N)


def outputs(text):
    """For each argument, what all the workgroups write, with the dynamic size of its launch."""
    document = Document(text)
    kernel = document.kernel()
    loaded = interpreter.LoadedObject(compile_kernel(document, kernel)[0])
    results = np.zeros((len(ARGUMENTS), *OUTPUT_SHAPE), "i4")
    for n, out in zip(ARGUMENTS, results, strict=True):
        fields = (out.ctypes.data, out.ctypes.data, 0, *out.shape, *(s // 4 for s in out.strides))
        values = [*(struct.pack("<q", each) for each in fields), struct.pack("<i", n)]
        launch = (WORKGROUPS, 1, 1), (THREADS, 1, 1), kernel.dynamic_bytes
        interpreter.launch(loaded, "k", *launch, values, [(out.ctypes.data, out.nbytes)])
    return results


@functools.cache
def fixed_texts(seed):
    """What `fix_all` gives, and what each fix of the first finding gives alone."""
    made = FlawedKernel(seed)
    document = Document(made.text, options=Options(values=made.pins))
    conflicts = [each for each in document.check().findings if each.code == "bank-conflict"]
    fixes = document.fixes(conflicts[0]) if made.flaw == "conflict" else []
    texts = {fix_all(document)[0].text, *(fix.apply(made.text) for fix in fixes)}
    return made, sorted(texts - {made.text})


@pytest.mark.parametrize("seed", SEEDS)
def test_fixed_kernels_give_the_same_outputs(seed):
    made, texts = fixed_texts(seed)
    expected = np.delete(outputs(made.reference), made.racy_phases, axis=2) if texts else None
    for text in texts:
        assert np.array_equal(np.delete(outputs(text), made.racy_phases, axis=2), expected)


def test_those_kernels_get_every_kind_of_fix_and_some_get_none():
    results = [fixed_texts(seed) for seed in SEEDS]
    for flaw in ("conflict", "size"):
        assert {bool(texts) for made, texts in results if made.flaw == flaw} == {True, False}
    assert all(texts for made, texts in results if made.flaw == "race")
    assert {
        "%swizzled" in t for made, texts in results if made.flaw == "conflict" for t in texts
    } == {True, False}
