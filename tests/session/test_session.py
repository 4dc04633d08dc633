"""What a session keeps, and how its work is stopped."""

from itertools import count

import pytest

from ldsx import Options
from ldsx.base.cancel import Cancelled, CancelToken
from ldsx.session import Input, Session
from tests.support import EXAMPLES

PIPELINE = EXAMPLES / "pipeline.mlir"


class Impatient(CancelToken):
    def __init__(self, looks):
        super().__init__()
        self.looks = looks

    def check(self):
        self.looks -= 1
        self.cancelled |= self.looks < 0
        super().check()


def test_checking_can_be_stopped_anywhere_and_leaves_nothing_half_made():
    expected = Session.open(PIPELINE).check()
    assert expected.errors
    for doubling in count(1):
        session = Session.open(PIPELINE)
        try:
            with session.working(Impatient(2**doubling)):
                list(session.survey.advance(session.survey.kernels, 60, 0))
        except Cancelled:
            assert session.survey.waiting(0) and session.check() == expected
        else:
            break
    assert doubling > 2, "the analysis itself must look at the token"


def test_closing_stops_later_work():
    session = Session.open(PIPELINE)
    session.close()
    with pytest.raises(Cancelled), session.working():
        session.check()


def test_work_is_kept_until_the_text_or_the_options_change():
    session = Session.open(PIPELINE)
    lds, survey = session.document.map(), session.survey
    stepped = session.changed(pipeline="cse")
    assert stepped.document.map() is lds and stepped.survey is survey
    other = session.changed(options=Options(target="gfx950"))
    assert other.document.map().target == "gfx950" and other.survey is not survey


def test_a_text_becomes_a_log_when_its_second_header_is_typed():
    text = "// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n"
    session = Session(Input("k", text + text.replace("Dump", "Dmp")))
    assert session.document and not session.is_log
    edited = session.edited(text + text)
    assert edited.document and edited.is_log
