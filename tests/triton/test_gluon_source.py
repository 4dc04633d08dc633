"""Which spellings of a layout may be edited. None of this needs Triton."""

import pytest

from ldsx.base.edits import apply_edits
from ldsx.base.origins import Origin
from ldsx.ir.triton_layouts import memdescs_in
from ldsx.producers.triton.gluon_source import GluonSource, NotPlainError
from ldsx.producers.triton.layout_model import Choice
from ldsx.syntax.aliases import Aliases

[TYPE] = memdescs_in(
    "!ttg.memdesc<2x8x64xf16, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>, #smem>",
    Aliases({}),
)
SWIZZLE, PADDING = Choice(swizzle=(8, 2, 4)), Choice(padding=((64, 8),))
PLAIN = "gl.SwizzledSharedLayout(1, 1, 1, [1, 0])"


def edited(layout, choice, before="pass", after="pass"):
    text = f"def k(S):\n    {before}\n    é = gl.allocate_shared_memory(gl.float16, [2, M, 64], {layout})\n    {after}\n"
    source = GluonSource(text)
    return apply_edits(
        text, source.with_layout(source.allocation_at(Origin("k.py", 3, 0)), choice, TYPE)
    )


@pytest.mark.parametrize(
    ("layout", "before", "choice", "written"),
    [
        (PLAIN, "pass", SWIZZLE, "Layout(8, 2, 4, [1, 0]))"),
        (
            "layout=L(max_phase=1, vec=1, per_phase=1, order=o)".replace(
                "L", "SwizzledSharedLayout"
            ),
            "pass",
            SWIZZLE,
            "(max_phase=4, vec=8, per_phase=2, order=o)",
        ),
        (
            "L",
            f"L: gl.constexpr = {PLAIN}",
            SWIZZLE,
            "L: gl.constexpr = gl.SwizzledSharedLayout(8, 2, 4, [1, 0])",
        ),
        (
            PLAIN,
            "pass",
            PADDING,
            "gl.PaddedSharedLayout.with_identity_for([[64, 8]], [M, 64], [1, 0]))",
        ),
        (
            "gl.PaddedSharedLayout([[32, 4]], bases, [], shape)",
            "pass",
            PADDING,
            "Layout([[64, 8]], bases, [], shape)",
        ),
    ],
)
def test_plain(layout, before, choice, written):
    assert written in edited(layout, choice, before)


@pytest.mark.parametrize(
    ("layout", "before", "after", "why"),
    [
        ("S", "pass", "pass", "argument"),
        ("GLOBAL", "pass", "pass", "outside"),
        ("L", f"L = {PLAIN}", "descriptor(L)", "used for more"),
        ("L", f"L = {PLAIN}", f"L = {PLAIN}", "set twice"),
        ("layout_for(M)", "pass", "pass", "not written out"),
        ("gl.SwizzledSharedLayout(V, 1, 1, [1, 0])", "pass", "pass", "has V"),
        ("gl.SwizzledSharedLayout(*numbers, [1, 0])", "pass", "pass", "not a plain number"),
    ],
)
def test_not_plain(layout, before, after, why):
    with pytest.raises(NotPlainError, match=why):
        edited(layout, SWIZZLE, before, after)
