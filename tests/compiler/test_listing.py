import random

from ldsx.base.edits import Edit
from ldsx.toolchain.line_map import LineMap
from ldsx.toolchain.traced_text import edited, from_located


def test_a_line_map_answers_as_a_dict_does():
    rng = random.Random(0)
    packed, plain = LineMap(), {}
    for _ in range(500):
        line = rng.randrange(1, 700)
        packed[line] = plain[line] = tuple(rng.sample([*range(1, 9), 1 << 40], rng.randrange(3)))
    assert packed == plain and len(packed) == len(plain)
    assert packed.get(0) is packed.get(-1) is packed.get(10_000) is None
    assert packed.made_from({0, 2, 5}) == sorted(n for n in plain if {2, 5} & set(plain[n]))


def test_an_edit_of_a_long_text_moves_the_origins_after_it():
    text = "".join(f"line {n}\n" for n in range(1, 30_001))
    at = text.index("line 20000\n")
    listing = edited(text, [Edit(at, at + len("line 20000\n"), "a\nb\n", source=0)])
    rows = enumerate(listing.text.splitlines(), 1)
    assert listing.origins == {n: (int(row[5:] or 1),) for n, row in rows}


def test_a_long_print_loses_its_locations_and_keeps_them_as_origins():
    numbers = range(1, 10_001)
    ops = "".join(f"  op{n} loc(#loc{n})\n" for n in numbers)
    aliases = "".join(f'#loc{n} = loc("-":{n + 5}:3)\n' for n in numbers)
    fused = '#loc = loc("-":2:1)\n#loc10001 = loc(fused[#loc, #loc7])\n'
    listing = from_located(f"module {{\n{ops}}} loc(#loc10001)\n{aliases}{fused}\n".encode())
    assert listing.text == "module {\n" + "".join(f"  op{n}\n" for n in numbers) + "}\n"
    assert listing.origins == {1: (2, 12)} | {n + 1: (n + 5,) for n in numbers}
