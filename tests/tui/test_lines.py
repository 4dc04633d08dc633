import pytest

from ldsx_tui.model.lines import Lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [""]),
        ("\n", [""]),
        ("a\r\nb\rc\fd", ["a", "b", "c\fd"]),
        ("a\n\n", ["a", ""]),
        ("é\n\n" * 200_000, ["é", ""] * 200_000),
        ("x" * 300_000 + "\n", ["x" * 300_000]),
    ],
    ids=range(6),
)
def test_lines_are_the_same_however_they_are_asked_for(text, expected):
    lines = Lines(text)
    assert list(lines) == lines[:] == expected
    assert (len(lines), lines[-1]) == (len(expected), expected[-1])
