"""An edit inside a long function is reread between its nearest cuts."""

import random

import pytest

from ldsx.syntax.tree import Tree
from tests.syntax.test_reader import shape


@pytest.mark.parametrize("seed", range(3))
def test_rereading_inside_a_long_function_equals_reading_afresh(seed):
    chance = random.Random(seed)
    ops = "".join(f"  %{n + 1} = arith.addi %{n}, %{n} : i32\n" for n in range(1100))
    text = f"func.func @f(%0: i32) {{\n{ops}  return\n}}\n"
    typed = ("", "\n", "{", "(", "0", "\n  %900 = a.b\n", "\n}\nfunc.func @g() {\n", "\n// -----\n")
    for _ in range(20):
        cut = text.index(f"  %{chance.randint(1, 10)}00 = ")
        start = cut + chance.choice([-2, -1, 0, 1, 4, 6, 500])
        edited = (
            text[:start] + chance.choice(typed) + text[start + chance.choice([0, 1, 5, 9000]) :]
        )
        tree = Tree(edited, Tree(text))
        assert shape(tree) == shape(Tree(edited))
        assert shape(Tree(text, tree)) == shape(Tree(text))
