"""A proof that runs out of its budget claims nothing."""

from ldsx.prove.running import exploration
from tests.prove.kernels import checked, compiled

WANDERING = "unsigned at = 0; ROLLED for (int j = 0; j < n; ++j) { s[T + at % 2 * 256] = in[j]; at = at * 5 + 1; } s[T] = 1; sync(); a = s[255 - T];"


def test_wrong_guesses_about_a_loop_count_against_the_budget(monkeypatch):
    text = compiled(WANDERING)
    assert checked(text)[0].verdict == "proved"
    monkeypatch.setattr(exploration, "MOST_WORK", 1)
    kernel, faults = checked(text)
    assert (kernel.verdict, faults) == ("tested", [])
    assert "used up the budget" in kernel.reasons[0]
