"""Threads that value numbering calls equal hold equal values when the machine code runs."""

import random
import struct

import numpy as np

from ldsx import Document, Options
from ldsx.checks.numbering.stores import store_equal_values
from tests.gpu import interpreter
from tests.gpu.mutation import assemble
from tests.sources import hip

THREADS, NAMES = 128, "abc"
LEAVES = ("T % 2", "T / 64", "T / 4 % 4", "T % 64", "n", "B", "3", *NAMES * 3)


def expression(rng, depth=2):
    if not depth:
        return f"({rng.choice(LEAVES)})"
    x, y, name = expression(rng, depth - 1), expression(rng, depth - 1), rng.choice(NAMES)
    return rng.choice(
        [
            f"({x} {rng.choice('+-*^&')} {y})",
            f"({x} & 1 ? {y} : {name})",
            f"in[{x} & 63]",
            f"({name} {rng.choice('+^-')} across({name}, {rng.choice((1, 2, 4, 32))}))",
            f"(unsigned)__builtin_amdgcn_readfirstlane({x})",
            f"(unsigned)__builtin_amdgcn_ballot_w64({x} & 1)",
            x,
        ]
    )


def statements(rng, depth=2, is_uniform=True):
    made = []
    for _ in range(rng.randint(1, 3)):
        name, value = rng.choice(NAMES), expression(rng)
        kind = rng.choice("==ilb" if depth else "=")
        if kind == "i":
            then, otherwise = (statements(rng, depth - 1, False) for _ in range(2))
            made.append(f"if ({expression(rng, 1)} & 1) {{ {then} }} else {{ {otherwise} }}")
        elif kind == "l":
            leave = f"if ({expression(rng, 1)} % 4 == 1) break;" * rng.randrange(2)
            body = statements(rng, depth - 1, False)
            made.append(
                f'_Pragma("nounroll") for (unsigned i = 0, e = {expression(rng, 1)} & 3; i < e; i++) '
                f"{{ {body} {leave} {name} += i; }}"
            )
        elif kind == "b" and is_uniform:
            made.append(
                f"other[T] = {value}; sync(); {name} = other[{expression(rng, 1)} & 127]; sync();"
            )
        else:
            made.append(f"{name} = {value};")
    return "\n".join(made)


def source(seed):
    rng = random.Random(seed)
    return f"""
#define B __builtin_amdgcn_workgroup_id_x()
#define across(v, by) (unsigned)__builtin_amdgcn_ds_bpermute((T % 64 ^ by) * 4, v)
KERNEL k(unsigned *out, const unsigned *in, unsigned n) {{
  __shared__ unsigned kept[3][{THREADS}], other[{THREADS}];
  unsigned a = {rng.choice(LEAVES[:6])}, b = in[{rng.choice(LEAVES[:6])} & 63], c = n;
  {statements(rng)}
  {" ".join(f"sync(); kept[{n}][T] = {name};" for n, name in enumerate(NAMES))}
  sync();
  for (int n = 0; n < 3; n++) out[(B * 3 + n) * {THREADS} + T] = kept[n][T];
}}"""


def executed(seed):
    """The three values of each thread, in a few runs."""
    loaded, rng, runs = (
        assemble(hip(source(seed), "-O2", form="-S")),
        np.random.default_rng(seed),
        [],
    )
    for n in rng.integers(0, 1 << 31, 3).tolist():
        out, data = np.zeros((2, 3, THREADS), "u4"), rng.integers(0, 1 << 32, 64, "u4")
        values = [
            *(struct.pack("<q", each.ctypes.data) for each in (out, data)),
            struct.pack("<I", n),
        ]
        memory = [(each.ctypes.data, each.nbytes) for each in (out, data)]
        interpreter.launch(loaded, "k", (2, 1, 1), (THREADS, 1, 1), 0, values, memory)
        runs += list(out)
    return np.array(runs)


def claims(seed):
    """How many pairs of threads were called equal, and how many that differ were tried."""
    text = hip(source(seed), "-O2")
    runs = executed(seed)
    analysis = Document(text, options=Options(block=(THREADS, 1, 1))).analysis()
    stores = [site.instr for site in analysis.sites.values() if site.kind == "store"][-3:]
    equal = different = 0
    for number, store in enumerate(stores):
        for this, by in np.ndindex(THREADS // 8, 7):
            pair = np.array([this * 7]), np.array([this * 7 ^ 1 << by])
            agree = np.array_equal(*(runs[:, number, each] for each in pair))
            claimed = store_equal_values(
                analysis, (store, pair[0]), (store, pair[1]), "one execution"
            )
            assert agree or not claimed, (seed, NAMES[number], pair)
            equal, different = equal + claimed, different + (not agree)
    return equal, different


def test_threads_that_are_called_equal_are_equal_in_every_run():
    equal, different = np.sum([claims(seed) for seed in range(25)], axis=0)
    assert equal > 2000 and different > 1000
