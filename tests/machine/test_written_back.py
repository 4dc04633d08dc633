"""A store that puts back what it has just read changes nothing, in machine code as in IR."""

import pytest

from ldsx import Document
from tests.sources import hip


@pytest.mark.parametrize("words", [1, 4])
@pytest.mark.parametrize("guard", ["", "if (T < 200)"])
@pytest.mark.parametrize(("change", "races"), [("", False), ("+ 1", True)])
def test_spreading_the_first_elements_races_only_if_they_change(words, guard, change, races):
    source = f"""typedef int V __attribute__((ext_vector_type({words})));
KERNEL k(V *in, V *out) {{ __shared__ V s[256]; s[T] = in[T]; sync();
  {guard} s[T] = s[T & 31] {change}; sync(); out[T] = s[255 - T]; }}"""
    for name, form in (("k.ll", "-emit-llvm"), ("k.s", "-S")):
        document = Document(hip(source, "-O2", form=form), name)
        findings = document.check_alone(document.kernels[0], every_value=False).findings
        assert any(each.code == "race" for each in findings) == races, name
