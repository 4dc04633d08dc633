import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldsx.base.errors import LdsxError
from ldsx.toolchain.compilers import find_toolchain
from ldsx.toolchain.pipeline import Pass, parse_pipeline, pipeline_text
from ldsx.toolchain.run_line import read_run_line

EXPECTED = (
    Pass("cse"),
    Pass("a", "x=1 y={p,q}", ("gpu.module",)),
    Pass("b", "", ("gpu.module", "gpu.func")),
)


@pytest.mark.parametrize(
    "text",
    [
        "builtin.module(cse,gpu.module(a{x=1 y={p,q}},gpu.func(b)))",
        " cse ,\n gpu.module( a { x=1 y={p,q} }, gpu.func(b) ) ",
        "--cse -mlir-print-ir-after-all -o out.mlir --pass-pipeline='gpu.module(a{x=1 y={p,q}},gpu.func(b))'",
    ],
)
def test_every_form_reads_alike(text):
    assert parse_pipeline(text) == EXPECTED


def test_flags_carry_options():
    (one,) = parse_pipeline("--a='x=1 y={p q} z=\"r s\" flag empty='")
    assert one.settings == {"x": "1", "y": "{p q}", "z": '"r s"', "flag": ""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a(b", r"character 4: expected '\)'"),
        ("a{x=1", "character 2: this '{' is never closed"),
        ("a b", "expected ','"),
        ("--a file.mlir", "not a flag"),
        ("--a='x},b{'", "not one pass"),
        ("--a='", "no closing quotation"),
        ("a(" * 1000, "nested more than"),
    ],
    ids=range(7),
)
def test_a_broken_pipeline_says_where(text, cause):
    with pytest.raises(LdsxError, match=cause):
        parse_pipeline(text)


PIECES = [
    "cse",
    "a.b",
    "builtin.module",
    "(",
    ")",
    "{",
    "}",
    ",",
    " ",
    "=",
    "--",
    "-p",
    '"',
    "'",
    "\\",
    "\n",
    "é",
    "|",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_is_refused_or_survives_a_round_trip(text):
    with contextlib.suppress(LdsxError):
        read_run_line(f"// RUN: mlir-opt {text}", find_toolchain())
    try:
        passes = parse_pipeline(text)
    except LdsxError:
        return
    assert parse_pipeline(pipeline_text(passes)) == passes


def test_a_run_line_gives_its_passes_across_pipes_and_lines():
    text = "// RUN: split-file %s %t\n// RUN: mlir-opt %s -split-input-file --lower-affine \\\r\n// RUN:  -cse | mlir-opt-22 --canonicalize=top-down=false | FileCheck %s --check-prefix=A\n"
    line = read_run_line(text, find_toolchain())
    assert (
        pipeline_text(line.passes)
        == "builtin.module(lower-affine,cse,canonicalize{top-down=false})"
    )
    assert not line.left_out


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (
            "--gpu-module-to-binary='format=isa toolkit=here opts=-x l=lib.bc'",
            "gpu-module-to-binary{format=isa}",
        ),
        ("--snapshot-op-locations=filename=out --cse", "cse"),
        ("--load-pass-plugin=x.so --cse -o out", "cse"),
        ("--inline='default-pipeline=snapshot-op-locations'", "inline"),
        ("--pass-pipeline='builtin.module(transform-interpreter,xdsl:cse,cse)'", "cse"),
    ],
)
def test_a_run_line_cannot_name_a_program_or_a_file(flags, kept):
    line = read_run_line(f"// RUN: mlir-opt %s {flags}", find_toolchain())
    assert pipeline_text(line.passes) == f"builtin.module({kept})" and line.left_out
