"""What a HIP author meets first: their own names, launches and assumptions, at every level."""

import pytest

from ldsx import compare
from ldsx.base.findings import FIXABLE
from ldsx.fixes.search import PROPOSERS
from ldsx.session import Session, Settings, SourceFixes, machine_checks
from tests.producers.programs import TILED
from tests.support import ldsx, ldsx_json

ROWS = """#include <hip/hip_runtime.h>
// ldsx: block=256
// ldsx: assume n >= 1 && n <= {most}
__global__ void rows(float *o, int n) {{
  __shared__ float s[1024];
  int t = threadIdx.x;
#pragma nounroll
  for (int i = 0; i < n; ++i) s[i * 256 + t] = o[i * 256 + t];
  __syncthreads();
  o[t] = s[(n - 1) * 256 + 255 - t];
}}
"""
LAUNCHED = """#include <hip/hip_runtime.h>
__global__ void turn(float *o) {
  extern __shared__ float s[];
  s[threadIdx.x] = o[threadIdx.x];
  __syncthreads();
  o[threadIdx.x] = s[255 - threadIdx.x];
}
void start(float *o) { turn<<<1, 256, 256>>>(o); }
"""


def test_an_assumption_holds_in_every_step_and_in_the_machine_code(source):
    path = source(ROWS.format(most=4))
    report = ldsx_json("check", path, "--isa")
    assert report["kernels"][0]["verdict"] == "proved"
    assert all(each["severity"] == "note" for each in report["findings"])
    assert "No step meets" in ldsx("steps", path, "--until", "finding").stdout


@pytest.mark.parametrize(
    ("flags", "giver", "mapped"),
    [((), "the launch", "launch"), (("--dynamic", "512"), "--dynamic", "option")],
)
def test_a_dynamic_size_is_credited_to_whoever_gave_it(source, flags, giver, mapped):
    path = source(LAUNCHED)
    [finding] = ldsx_json("check", path, *flags)["findings"]
    assert finding["message"].startswith(f"{giver} gives")
    assert ldsx_json("map", path, *flags)["kernels"][0]["dynamic"]["source"] == mapped


def test_tables_have_the_kernel_s_name_as_it_is_written(source):
    path = source(TILED)
    assert compare([path]).table().rows[0][0].text == "hgemm<64, 64>"
    assert "› hgemm<64, 64> " in ldsx("steps", path).stdout


def test_a_check_says_how_to_get_a_fix_only_where_one_may_be_had(source):
    assert set(PROPOSERS) == FIXABLE
    assert "fix: add --diff" in ldsx("check", source(TILED)).stdout
    assert "fix:" not in ldsx("check", source(ROWS.format(most=4))).stdout
    assert "fix: add" not in ldsx("check", source(LAUNCHED), "--diff").stderr


def test_the_report_after_a_search_for_fixes_checks_no_machine_code_again(source, monkeypatch):
    checked, check = [], machine_checks.with_machine_code
    monkeypatch.setattr(
        machine_checks, "with_machine_code", lambda *given: checked.append(1) or check(*given)
    )
    session = Session.open(source(LAUNCHED), Settings(isa=True))
    SourceFixes(session)
    assert session.check().errors and len(checked) == 1


def test_no_step_names_a_temporary_file(source):
    steps = ldsx_json("steps", source(TILED))["steps"]
    assert not [note for step in steps for note in step["notes"] if "kernel.ll" in note]
