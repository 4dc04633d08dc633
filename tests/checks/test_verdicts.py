"""Dynamic arrays that alias, assumed blocks, abstract stages and syntax errors in the buffer list."""

import pytest

from ldsx import Document
from tests.kernels import kernel
from tests.sources import CLEAN, INCOMPLETE, faulty, hip, judged


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("body", "is_fault"),
    [
        ("a[T] = o[T]; sync(); b[T] = T; sync(); o[T] = a[255 - T] + b[T];", True),
        ("a[T + 200] = o[T]; sync(); b[T] = T; sync(); o[T] = a[T + 200];", True),
        ("a[T] = o[T]; b[T + 256] = T; sync(); o[T] = a[255 - T] + b[511 - T];", False),
        ("a[T] = o[T]; sync(); o[T] = a[255 - T]; sync(); b[T] = T; sync(); o[T] += b[255 - T];", False),
        ("a[T] = o[T]; sync(); o[T] = b[255 - T];", False),
        ("a[T] = o[T]; sync(); b[T] += 1; sync(); o[T] = a[255 - T];", False),
    ],
)  # fmt: skip
def test_dynamic_arrays_may_share_bytes_but_not_destroy_them(body, is_fault, level):
    source = (
        f"KERNEL k(float *o) {{ extern __shared__ float a[]; extern __shared__ int b[]; {body} }}"
    )
    expected = faulty("aliased-dynamic", "warning") if is_fault else CLEAN
    assert judged(hip(source, level), dynamic=2048) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        # A larger block overruns the buffer, and a smaller one reads unwritten bytes too.
        ("%w = memref.load %s[%t] : !s", faulty("uninitialized-read")),
        # One wave has no race, but reads what nothing wrote.
        ("memref.store %v, %s[%t] : !s\n%i = arith.subi %c255, %t : index\n%w = memref.load %s[%i] : !s", faulty("race")),
        # One wave is right.
        ("memref.store %v, %s[%t] : !s\n%w = memref.load %s[%c0] : !s", faulty("race", "warning")),
    ],
)  # fmt: skip
def test_only_a_block_that_works_excuses_an_error(body, expected):
    text = kernel(f"{body}\nmemref.store %w, %out[%t] : !global", threads=None)
    assert judged(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        """func.func @k(%m: memref<64xf32>) {
          %t = iree_codegen.load_from_buffer %m : memref<64xf32> -> tensor<64xf32>
          return
        }""",
        """module attributes {ttg.shared = 1024 : i32, "ttg.num-warps" = 4 : i32} {
          tt.func @k(%x: tensor<256xf32>) {
            %m = ttg.local_alloc %x {allocation.offset = 0 : i32} : (tensor<256xf32>) -> !ttg.memdesc<256xf32>
            tt.return
          }
        }""",
    ],
)
def test_an_abstract_stage_is_not_checked(text):
    document = Document(text)
    (verdict,) = document.check().kernels
    assert (verdict.verdict, verdict.checked) == ("incomplete", False)
    assert document.map().touched_bytes is None and document.map().unknown


GUARDED = """memref.store %v, %s[%t] : !s
%first = memref.load %in[%c0] : !global
%zero = arith.constant 0.0 : f32
%flag = {}
scf.if %flag {{
  gpu.barrier
}}
{}
%w = memref.load %s[%c0] : !s
memref.store %w, %out[%t] : !global"""


@pytest.mark.parametrize(
    ("flag", "alone"),
    [
        ('"vendor.pick"() : () -> i1', INCOMPLETE),
        ("arith.cmpf ogt, %first, %zero : f32", faulty("race", "warning")),
    ],
)
def test_a_barrier_that_may_be_skipped_is_not_relied_on(flag, alone):
    assert judged(kernel(GUARDED.format(flag, ""))) == alone
    assert judged(kernel(GUARDED.format(flag, "gpu.barrier"))) == CLEAN


TWO_BUFFERS = kernel(
    """memref.store %v, %s[%t] : !s
memref.store %v, %b[%t] : !s
%x = memref.load %s[%t] : !s
%y = memref.load %b[%t] : !s
%z = arith.addf %x, %y : f32
memref.store %z, %out[%t] : !global""",
    buffers="%s: memref<256xf32, #lds>, %b: memref<256xf32, #lds>",
)


@pytest.mark.parametrize(
    ("old", "new", "total"),
    [
        ("#lds>, %b:", "#lds> %b:", None),
        ("%b: memref", "%b memref", None),
        ("%b: memref<256xf32, #lds>", "%b: memref<256xf32, #lds", None),
        (", %b: memref<256xf32, #lds>", ", ", None),
        ("workgroup(%s", "workgrup(%s", None),
        ("%y = memref.load %b[%t]", "%y = memref.load [%t", None),
        ("%z, %out[%t]", "%z, %out[%t", 2048),
    ],
)
def test_a_syntax_error_never_gives_a_wrong_total(old, new, total):
    document = Document(TWO_BUFFERS.replace(old, new))
    maps = [(lds.total_bytes, bool(lds.unknown)) for lds in map(document.map, document.kernels)]
    assert maps == [(total, total is None)] or (document.syntax_errors and not maps)
