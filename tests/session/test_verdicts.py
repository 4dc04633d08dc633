"""A verdict follows the findings that stand, and what could not be read."""

import ast
import re
from typing import get_args

import pytest

from ldsx import Document, LdsxError, Options, RunSettings, verify_and_check
from ldsx.base.settings import Setting, in_python
from ldsx_lsp.settings import in_editor
from ldsx_tui.keys import action_for, in_app
from tests.kernels import kernel

EXCHANGE = """
memref.store %v, %s[%t] : !s
gpu.barrier
%w = memref.load %s[%c0] : !s
memref.store %w, %out[%t] : !global
"""
RIGHT = kernel(EXCHANGE, arguments="%n2: index")
RACY = RIGHT.replace("gpu.barrier", "")
LAUNCH = """
func.func @host(%out: memref<256xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  gpu.launch blocks(%x, %y, %z) in (%a = %c1, %b = %c1, %c = %c1)
      threads(%t, %ty, %tz) in (%d = %c256, %e = %c1, %f = %c1)
      workgroup(%s: memref<256xf32, #gpu.address_space<workgroup>>) {
    memref.store %v, %s[%t] : memref<256xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %w = memref.load %s[%c0] : memref<256xf32, #gpu.address_space<workgroup>>
    memref.store %w, %out[%t] : memref<256xf32>
    gpu.terminator
  }
  return
}
"""


def twice(first, second):
    return first + second[second.index("gpu.module") :].replace("@m ", "@other ")


def ignoring(text, words, codes):
    return re.sub(rf"(?m)^.*{re.escape(words)}.*$", rf"\g<0> // ldsx: ignore{codes}", text, count=1)


INDEXED = RIGHT.replace("%w = memref.load %s[%c0]", "%b = {}\n%i = arith.index_cast %b : i32 to index\n%w = memref.load %s[%i]")  # fmt: skip
FROM_DATA = INDEXED.replace("{}", "arith.fptosi %v : f32 to i32")
UNKNOWN = INDEXED.replace("{}", '"other.pick"() : () -> i32')
SLIP = RIGHT.replace("gpu.barrier", "gpu.barier")
BROKEN = RIGHT.replace("%s[%t]", "%s[%t")
CASES = {
    "right": (RIGHT, ["proved"], []),
    "racy": (RACY, ["faulty"], ["race"]),
    "the race is ignored": (ignoring(RACY, "%w = ", "[race]"), ["tested"], []),
    "another code is ignored": (ignoring(RACY, "%w = ", "[misaligned]"), ["faulty"], ["race"]),
    "an address needs a bound": (FROM_DATA, ["proved"], []),
    "an address is unknown": (UNKNOWN, ["incomplete"], []),
    "that is ignored": (ignoring(UNKNOWN, "%w = ", ""), ["incomplete"], []),
    "the verifier rejects it": (SLIP, ["faulty"], ["invalid-ir"]),
    "the rejection is ignored": (ignoring(SLIP, "gpu.barier", ""), ["incomplete"], []),
    "a syntax error": (BROKEN, ["faulty"], ["syntax"]),
    "an error above it": ("#m = affine_map<(d0) -> (d0\n" + RIGHT, ["incomplete"], ["syntax"]),
    "an error in another part": ("#m = affine_map<(d0) -> (d0]>\nmodule {}\n// -----\n" + RIGHT, ["proved"], ["syntax"]),
    "a bad setting above it": ("// ldsx: block=many\n" + RIGHT, ["incomplete"], ["syntax"]),
    "a bad setting in it": (RACY.replace("gpu.return", "// ldsx: block=many\ngpu.return"), ["faulty"], ["race", "syntax"]),
    "a misspelt pin": ("// ldsx: %n=4\n" + RIGHT, ["incomplete"], ["syntax"]),
    "a pin": ("// ldsx: %n2=4\n" + RIGHT, ["proved"], []),
    "namesakes": (twice(RIGHT, RACY), ["proved", "faulty"], ["race"]),
    "a namesake is rejected": (twice(SLIP, RACY), ["faulty", "faulty"], ["invalid-ir", "race"]),
    "a namesake is broken": (twice(RIGHT, BROKEN), ["proved", "faulty"], ["syntax"]),
    "an unknown chip": (twice(RIGHT.replace("gfx942", "gfx9999"), RACY), ["incomplete", "faulty"], ["race"]),
    "a launch": (LAUNCH, ["proved"], []),
    "a launch is rejected": (LAUNCH.replace("gpu.barrier", "gpu.barier"), ["faulty"], ["invalid-ir"]),
    "its host is rejected": (LAUNCH.replace("constant 0 : index", "constant 0.5 : index"), ["incomplete"], ["invalid-ir"]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    text, verdicts, errors = CASES[name]
    report = verify_and_check(Document(text))
    assert [each.verdict for each in report.kernels] == verdicts
    assert list(dict.fromkeys(each.code for each in report.errors)) == errors
    assert all(bool(k.reasons) == (k.verdict == "incomplete") for k in report.kernels if k.verdict != "faulty")  # fmt: skip


@pytest.mark.parametrize("name", ["n", "n22", "n2.x", "hidden", "block_id.w"])
def test_a_pin_must_be_a_whole_name_in_the_code(name):
    document = Document(f"// %hidden\n{RIGHT}", "k.mlir", Options(values=((name, 4),)))
    for ask in (document.map, document.check, lambda: verify_and_check(document)):
        with pytest.raises(LdsxError, match=f"no %{name} to pin"):
            ask()


@pytest.mark.parametrize("name", ["n2", "in.0", "block_id.x"])
def test_arguments_their_sizes_and_ids_can_be_pinned(name):
    assert Document(RIGHT, options=Options(values=((name, 4),))).map().total_bytes == 1024


EXAMPLES = {"block": "32,8", "grid": "4", "value": "n=4", "fill": "in=iota", "target": "gfx942"}
EXAMPLES |= {"dynamic": "4096", "timeout": "120", "max_lds": "1024", "via": "ssh gpu"}


@pytest.mark.parametrize("setting", get_args(Setting))
def test_each_front_end_names_a_setting_its_own_way(setting):
    for value in ("", EXAMPLES.get(setting, "")):
        python = in_python(setting, value)
        ast.parse(f"call({python})")
        if value and python.startswith(("Options", "RunSettings")):
            assert eval(python) not in (Options(), RunSettings())
        assert "--" not in in_editor(setting, value) + in_app(setting, value)
        if key := re.match(r"the (.) key", in_app(setting, value)):
            assert action_for(key[1])


@pytest.mark.parametrize("setting", ["target", "block", "grid", "dynamic", "value"])
def test_the_editors_comment_does_what_the_apis_options_do(setting):
    comment, options = (spell(setting, EXAMPLES[setting]) for spell in (in_editor, in_python))
    text = f"{comment.strip('`')}\n{kernel(EXCHANGE, arguments='%n: index')}"
    assert Document(text).kernel().options == eval(options)
