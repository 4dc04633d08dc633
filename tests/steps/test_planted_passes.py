"""`--until`, `--blame` and `compare` name a planted pass alike, beside an older fault."""

from tests.steps.support import exchanges, planted
from tests.support import ldsx


def test_a_second_race_is_named_by_all_three_and_is_worse(tmp_path):
    text = exchanges(("a", 1, True), ("old", 1, False))
    (file := tmp_path / "k.mlir").write_text(text)
    line = next(n for n, row in enumerate(text.split("\n"), 1) if "memref.load %a[" in row)
    given, bad = (file, "--pass-file", planted(tmp_path)), "cse,xdsl:drop-first"
    until = ldsx("steps", *given, "--pipeline", bad, "--until", "finding")
    assert "Stopped at step 2, xdsl:drop-first" in until.stdout
    assert "2  xdsl:drop-first" in ldsx("steps", *given, "--pipeline", bad, "--blame", line).stdout

    def compared(old, new):
        pipelines = "--pipeline", old, "--against-pipeline", new
        return ldsx("compare", *given, *pipelines, "--fail-if-worse")

    worse = compared("cse", bad)
    assert "+ 2 xdsl:drop-first" in worse.stdout
    assert worse.returncode == 1 and "faults go from 1 to 2" in worse.stderr
    assert compared(bad, "cse").returncode == compared("cse", "canonicalize").returncode == 0
