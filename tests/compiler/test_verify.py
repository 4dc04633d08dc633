import re
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.inputs import generate
from ldsx.base.errors import LdsxError
from ldsx.document import Document
from ldsx.toolchain.compilers import Embedded
from ldsx.verify.verifier import Verifier
from tests.compiler.kernels import HOSTILE, KERNELS, PLAIN, function, line_of, module
from tests.support import EXAMPLES, llvm_tool, outside


def verify(text, opt=None):
    """The same by either route."""
    document = Document(text)
    found = Verifier(opt).submit(document)()
    assert found == Verifier(opt).verify(document)
    return found


def places(text):
    return [(finding.code, finding.line) for finding in verify(text)]


@pytest.mark.parametrize(
    "path",
    [*KERNELS.iterdir(), *outside("real/*.mlir"), *outside("faults/*.mlir")[:4]],
    ids=lambda p: p.name,
)
def test_valid_files_are_silent(path):
    assert verify(path.read_text()) == []


FAULTS = {
    "type": ("invalid-ir", "%x = arith.addf %t, %t : f32"),
    "undefined value": ("invalid-ir", "%x = arith.addi %t, %nothing : index"),
    "verifier": ("invalid-ir", "%x = memref.load %out[%t, %t] : memref<64xf32>"),
    "unknown op": ("invalid-ir", "%x = arith.addd %t, %t : index"),
    "misspelt dialect": ("invalid-ir", "%x = memrf.load %out[%t] : memref<64xf32>"),
    "missing callee": ("invalid-ir", "func.call @nothing() : () -> ()"),
    "parser": ("syntax", "%x = arith.addi %t %t : index"),
    "amdgpu": (
        "invalid-ir",
        "amdgpu.gather_to_lds %out[%t], %out[%t] : f32, memref<64xf32>, memref<64xf32>",
    ),
    "with a location": (
        "invalid-ir",
        '%x = memref.load %out[] : memref<64xf32> loc("other.py":900:1)',
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_where_mlir_opt_finds_it(fault):
    code, op = FAULTS[fault]
    text = "#unused = 1\n" + module(PLAIN, function(f"\n    {op}", "bad"))
    (finding,) = verify(text)
    said = subprocess.run(
        [llvm_tool("mlir-opt")], input=re.sub(r"loc\(.*", "", text), capture_output=True, text=True
    ).stderr
    assert said.startswith(f"<stdin>:{finding.line}:{finding.column}: error")
    assert (finding.code, finding.kernel) == (code, "bad")


def test_one_function_hides_no_others_errors():
    bodies = [
        "%a = tt.load %t : f32",
        "%b = arith.addi %t, (",
        "%c = arith.addf %t, %t : f32",
        "%d = arith.muli %t : index",
        "%e = fir.load %t : f32",
    ]
    text = module(*(function(f"\n{body}", f"k{n}") for n, body in enumerate(bodies)))
    expected = [("invalid-ir", "%c ="), ("syntax", "%d ="), ("not-verified", "%a =")]
    assert places(text) == [(code, line_of(text, needle)) for code, needle in expected]


def test_what_spans_functions_is_verified():
    text = (KERNELS / "reduce.mlir").read_text()
    mismatched = text.replace("args(%src : memref<16384xf32>, ", "args(")
    assert places(mismatched) == [("invalid-ir", line_of(text, "gpu.launch_func"))]
    twice = module(PLAIN, PLAIN)
    (finding,) = verify(twice)
    assert "redefinition" in finding.message and finding.related[0].line == 2
    bad_global = module(PLAIN, "memref.global @g : memref<?xf32>")
    assert [f.line for f in verify(bad_global)] == [line_of(bad_global, "memref.global")]


def test_columns_count_characters_in_any_line_ending():
    text = module(
        function('\n\t%x = arith.constant {n = "é😋"} 1 : index  %y = arith.addi %x, %no : index')
    ).replace("\n", "\r\n")
    (finding,) = verify(text)
    assert text.split("\n")[finding.line - 1][finding.column - 1 : finding.end_column - 1] == "%no"


def test_an_edit_sends_only_what_it_touched(monkeypatch):
    document, verifier = Document(generate(2, 5000)), Verifier()
    assert verifier.verify(document) == []
    sent, run = [], Embedded.run
    monkeypatch.setattr(
        Embedded,
        "run",
        lambda self, request, job: sent.append(request.text) or run(self, request, job),
    )
    broken = document.edited(document.text.replace("%at3 = arith.addi", "%at3 = arith.addf", 1))
    (first,) = verifier.verify(broken)
    assert sent and all(text.count(".func @") == 1 for text in sent)
    sent.clear()
    (moved,) = verifier.verify(broken.edited("\n\n" + broken.text))
    assert (
        not sent and moved.line == first.line + 2 == line_of(broken.text, "%at3 = arith.addf") + 2
    )


def test_a_changed_signature_or_alias_reverifies_its_users():
    document, verifier = Document.open(KERNELS / "reduce.mlir"), Verifier()
    assert verifier.verify(document) == []
    wider = document.edited(
        document.text.replace("memref<64xf32>) kernel", "memref<64xf32>, %extra: i32) kernel")
    )
    assert [f.line for f in verifier.verify(wider)] == [line_of(wider.text, "gpu.launch_func")]
    assert verifier.verify(document.edited(document.text.replace("<workgroup>", "<private>")))


@pytest.mark.parametrize(
    "row",
    Path(__file__).with_name("old_spellings.txt").read_text().splitlines(),
    ids=lambda row: row[:50],
)
def test_what_an_older_mlir_accepts_is_never_an_error(row):
    version, ops = row.split(" ", 1)
    arguments = "%m: memref<64xf32>, %v: vector<4xf32>, %f: f32, %n: i32, %i: index, %p: !llvm.ptr"
    text = module(
        f"gpu.func @k({arguments}) kernel {{\n" + ops.replace("; ", "\n") + "\ngpu.return\n}"
    )
    texts = [text]
    if older := shutil.which(f"mlir-opt-{version}"):
        texts.append(
            subprocess.run(
                [older, "--mlir-print-op-generic"],
                input=text,
                capture_output=True,
                text=True,
                check=True,
            ).stdout
        )
    assert {finding.code for each in texts for finding in verify(each)} <= {"not-verified"}


def test_fragments_and_crashes_are_not_called_invalid():
    assert places(PLAIN) == []
    assert places("%x = memref.load %a[%i] : memref<4xf32>\n") == [("not-verified", 1)]
    assert places((HOSTILE / "half_typed_fly_type.mlir").read_text()) == [("syntax", 3)]


def test_another_toolchain_gives_the_same_places():
    text = module(PLAIN, function("\n%x = arith.addf %t, %t : f32", "bad"))
    assert verify(text, llvm_tool("mlir-opt")) == verify(text)


@pytest.mark.parametrize("name", ["transpose", "softmax"])
def test_bytecode_opens_as_its_text_does(name, tmp_path):
    source, packed = KERNELS / f"{name}.mlir", tmp_path / "k.mlirbc"
    subprocess.run([llvm_tool("mlir-opt"), source, "--emit-bytecode", "-o", packed], check=True)
    offsets = [[b.offset for b in Document.open(each).map().buffers] for each in (source, packed)]
    assert offsets[0] == offsets[1]
    packed.write_bytes(packed.read_bytes()[:200])
    with pytest.raises(LdsxError, match=r"cannot read this MLIR bytecode \(written by MLIR22"):
        Document.open(packed)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("%src[%next, %t]", "%src[%next %t]", "expected"),
        ("%src[%next, %t]", "%src[%next, %zero]", "different type"),
        ("@kernels::@pipeline", "@kernels::@pipelin", "kernel function"),
    ],
)
def test_slips_in_a_direct_load_or_a_launch_are_errors(old, new, words):
    text = (EXAMPLES / "pipeline.mlir").read_text().replace(old, new)
    (found,) = Verifier().verify(Document(text))
    assert found.severity == "error"
    assert words in found.message
