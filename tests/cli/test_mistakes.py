"""Everyday slips, on the command line and in Python, are named."""

import pytest

from ldsx import Document, LdsxError, Lowering, Options, RunSettings
from tests.support import EXAMPLES, ldsx

TRANSPOSE = EXAMPLES / "transpose.mlir"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stpes", TRANSPOSE], "did you mean steps"),
        (["steps", TRANSPOSE, "--pass-file", "absent.py"], "absent.py"),
        (["compile", TRANSPOSE, "-o", "-"], "-o takes a file"),
        (["run", TRANSPOSE, "--arg", "inn=zeros"], "did you mean 'in'"),
    ],
)
def test_commands(arguments, cause):
    done = ldsx(*arguments)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("make", "given"),
    [
        (Options, {"block": 128}),
        (Options, {"grid": (0, 1, 1)}),
        (Options, {"dynamic": -5}),
        (Options, {"values": {"n": 4}}),
        (RunSettings, {"fills": {"n": 3}}),
    ],
)
def test_settings_of_the_wrong_form(make, given):
    with pytest.raises(LdsxError):
        make(**given)


def test_a_name_stands_for_its_kernel():
    document = Document.open(TRANSPOSE)
    assert document.check("transpose") == document.check()
    assert Lowering(document, "transpose").kernel is document.kernel()
