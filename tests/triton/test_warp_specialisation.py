"""A producer and a consumer in waves of their own, with a ring of mbarriers between them."""

import pytest

from tests.triton.support import faults, places

CHIPS = ["gfx1250", "sm_90"]


@pytest.mark.parametrize("chip", CHIPS)
def test_a_right_ring_is_followed_whole(desk, chip):
    desk.run("roles.py", chip, "none")
    report = desk.check("roles.py")
    assert [each["verdict"] for each in report["kernels"]] == ["tested", "tested"]
    assert not faults(report)
    for lds in desk.maps("roles.py"):
        assert {"stages", "full", "free"} <= {each["label"] for each in lds["views"]}


@pytest.mark.parametrize(
    ("chip", "fault"), [("gfx1250", "stage"), ("sm_90", "refill"), ("sm_90", "parity")]
)
def test_a_wrong_ring_races(desk, chip, fault):
    desk.run("roles.py", chip, fault)
    report = desk.check("roles.py")
    assert [each["verdict"] for each in report["kernels"]] == ["faulty", "faulty"]
    lines = {desk.line("roles.py", text) for text in (".store(gl.load", ".load(use)")}
    assert {line for _, line in places(report, "race")} <= lines
    assert all("stages" in each for each in faults(report))
