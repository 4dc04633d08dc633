"""Findings and the map's parts point at the user's own source, through `loc(...)` and `!dbg`."""

import pytest

from ldsx import Document, to_plain
from ldsx.syntax.locations import origin_in
from tests.kernels import kernel, mlir_opt
from tests.sources import hip, piped

SOURCE = """#line 1 "tiles.hip"
DEVICE inline float peek(float *p, int i) { return p[i]; }
KERNEL k(float *o) {
  __shared__ float s[256];
  s[T] = o[T];
  o[T] = peek(s, 255 - T);
}"""


def place(origin):
    return origin.file.rpartition("/")[2], origin.line


@pytest.mark.parametrize("imported", [False, True])
def test_debug_info_gives_the_line_and_its_callers(imported):
    text = hip(SOURCE, "-O2", "-g")
    if imported:
        text = piped("mlir-translate", text, "--import-llvm", "--mlir-print-debuginfo")
    document = Document(text)
    (race,) = document.check().errors
    assert place(race.origin) == ("tiles.hip", 1)
    assert [place(each) for each in race.origin.callers] == [("tiles.hip", 5)]
    assert place(race.related[0].origin) == ("tiles.hip", 4)
    lds = document.map()
    assert place(lds.origin) == ("tiles.hip", 2)
    assert place(lds.buffers[0].origin) == ("tiles.hip", 3)
    assert [each.origin.line for each in lds.accesses] == [4, 1]


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",), ("--mlir-print-local-scope",)])
def test_locations_point_back_at_the_text_that_mlir_read(flags):
    text = kernel("memref.store %v, %s[%t] : !s\n%w = memref.load %s[%c0] : !s")
    (own,) = Document(text).check().errors
    printed = Document(mlir_opt(text, "--mlir-print-debuginfo", *flags))
    (race,) = printed.check().errors
    assert (own.origin, race.origin.line) == (None, own.line)
    assert race.related[0].origin.line == own.related[0].line
    assert to_plain(race)["origin"]["file"] == "<stdin>"
    assert printed.map().origin.line == Document(text).map().line


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ('loc("a.py":3:4)', ["a.py:3:4"]),
        ('loc("tile"("a at b.py":3:4 to 5:1))', ["a at b.py:3:4"]),
        ('loc(callsite("f"("a.py":1:2) at callsite("b.py":3:4 at "c.py":5:6)))', ["a.py:1:2", "b.py:3:4", "c.py:5:6"]),
        ('loc(fused<"meta [x]">[unknown, "\\C3\\A9.py":7:8, "b.py":1:1])', ["é.py:7:8"]),
        ("loc(unknown)", []),
        ('loc("only a name")', []),
    ],
)  # fmt: skip
def test_each_form_of_location(location, expected):
    origin = origin_in(location)
    assert [str(each) for each in ((origin, *origin.callers) if origin else ())] == expected
