"""A proof that runs out of its budget claims nothing."""

import pytest

from ldsx import Document
from ldsx.prove.expressions import solver
from ldsx.prove.requirements import Requirements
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


NESTED = """
  ROLLED for (int i = 0; i < n; ++i)
    ROLLED for (int j = 0; j < ids[i]; ++j) { s[T + m] = in[j]; sync(); a += s[255 - T + m]; sync(); }
"""


def test_with_too_many_paths_addresses_are_still_held_against_their_buffers(monkeypatch):
    text = compiled(NESTED)
    assert checked(text)[0].verdict == "proved"
    monkeypatch.setattr(exploration, "_MOST_PATHS", 1)
    report = Document(text, "k.ll").check()
    assert report.coverage.decided == report.coverage.accesses == 2
    assert report.kernels[0].requires == ("0 <= m <= 256",)
    assert report.kernels[0].verdict != "proved"


def test_what_no_run_reached_and_no_proof_ordered_is_incomplete(monkeypatch):
    racy = (
        "if (m == 77) ROLLED for (int i = 0; i < n; ++i) { sync(); s[T] = in[i]; a += s[255 - T]; }"
    )
    text = compiled(racy)
    assert checked(text)[0].verdict == "faulty"
    monkeypatch.setattr(exploration, "_MOST_PATHS", 1)
    kernel, _ = checked(text)
    assert kernel.verdict == "incomplete"
    assert "checked for overruns, but not for races" in kernel.reasons[0]


@pytest.mark.parametrize(
    "body",
    [
        "s[T + m] = in[T]; sync(); a = s[255 - T + m];",
        "s[T] = 0; s[T + 256] = 0; sync(); s[(T + m) & 511] = in[T]; sync(); a = s[T];",
        "if (T < n) s[T] = in[T]; sync(); if ((T ^ 1) + 1 < n) a = s[T ^ 1];",
    ],
)
def test_a_question_with_no_answer_proves_nothing_and_blames_nobody(monkeypatch, body):
    text = compiled(body)
    assert checked(text)[0].verdict == "proved"
    monkeypatch.setattr(solver.Solver, "is_spent", True)
    kernel, faults = checked(text)
    assert kernel.verdict in ("tested", "incomplete") and not faults
    assert "the solver used up its budget" in kernel.reasons[-1]


def test_an_overrun_is_no_fault_while_a_bound_might_have_been_found(monkeypatch):
    def unanswered(*_):
        raise solver.UnansweredError("no answer")

    monkeypatch.setattr(Requirements, "rule_out", unanswered)
    kernel, faults = checked(compiled("s[T + m / 2] = in[T]; sync(); a = s[T + m / 2];"))
    assert (kernel.verdict, faults) == ("tested", [])


def test_unrolled_accesses_that_meet_alike_are_compared_once():
    rounds = "".join(f"if (ids[{n} * 256 + T]) s[{n}] = 1;" for n in range(500))
    body = f"s[T] = 0; s[T + 256] = 0; sync(); if (n) {{ {rounds} }} sync(); a = s[T + (m & 255)];"
    assert checked(compiled(body))[0].verdict == "proved"
