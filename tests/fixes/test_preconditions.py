"""Each kind of fix is made where it is safe for every input, and only described where it is not."""

import pytest

from ldsx import Document, Options, fix_all
from ldsx.fixes.search import fix_kernels, remedies
from tests.checks.test_hip import compiled
from tests.checks.test_ordering import FIRST, STORE, fetch, read
from tests.kernels import kernel, mlir_opt

TILE = "memref<256x32xf32, #lds>"
RAW = "memref<?xi8, #lds>"
TO_CFG = "--convert-scf-to-cf"
FORMS = pytest.mark.parametrize(
    "form", [(), ("--mlir-print-op-generic",), (TO_CFG,)], ids=["custom", "generic", "cfg"]
)


def offered(text, code, **options):
    """The titles of the fixes for the first finding of a code, and the reasons against others."""
    document = Document(text, options=Options(**options))
    found = remedies(document, next(f for f in document.check().findings if f.code == code))
    for fix in found.fixes:
        mlir_opt(fix.apply(text))
    assert bool(found.fixes) != bool(found.advice)
    return [fix.title for fix in found.fixes], " ".join(each.reason for each in found.advice)


def kinds(text, **options):
    return {title.split()[0] for title in offered(text, "bank-conflict", **options)[0]}


def tiled(reading, tile=TILE, **keywords):
    """Each thread fills a row, with conflicts. `LOAD` then reads four elements at `%col`."""
    load = f"""%w = vector.load %s[%t, %col] : {tile}, vector<4xf32>
vector.store %w, %out[%t] : !global, vector<4xf32>"""
    body = f"""%b = gpu.block_id x
%four = vector.broadcast %v : f32 to vector<4xf32>
scf.for %j = %c0 to %c32 step %c4 {{
vector.store %four, %s[%t, %j] : {tile}, vector<4xf32>
}}
gpu.barrier
{reading.replace("LOAD", load)}"""
    return kernel(body, f"%s: {tile}", "%n: index", **keywords)


def column(formula):
    return f"%col = affine.apply affine_map<(t, b, n) -> ({formula})>(%t, %b, %n)\nLOAD"


GUARDED = "%col = arith.muli %n, %c4 : index\n%p = arith.cmpi ult, %col, %c{} : index\nscf.if %p {{\nLOAD\n}}"
BOTH = {"Pad", "Swizzle"}


@FORMS
@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        (column("(n mod 8) * 4"), BOTH),
        (column("(b mod 8) * 4"), BOTH),
        (column("(t - (t floordiv 8) * 8) * 4"), BOTH),
        (column("b mod 29"), {"Pad"}),
        (column("b mod 30"), set()),
        (column("b * 4"), set()),
        (column("(n mod 2) * 32"), set()),
        (column("-(b mod 2) * 4"), set()),
        (GUARDED.format(32), BOTH),
        (GUARDED.format(33), set()),
        ("scf.for %col = %c0 to %c29 step %c4 {\nLOAD\n}", BOTH),
        ("%end = arith.remui %n, %c64 : index\nscf.for %col = %c0 to %end step %c4 {\nLOAD\n}", set()),
        ("%end = arith.minui %n, %c32 : index\nscf.for %col = %c0 to %end step %c4 {\nLOAD\n}", BOTH),
        ("%i = arith.fptoui %v : f32 to i8\n%col = arith.index_castui %i : i8 to index\nLOAD", set()),
    ],
)  # fmt: skip
def test_elements_move_only_if_every_access_stays_in_its_row_and_group(reading, expected, form):
    assert kinds(mlir_opt(tiled(reading), *form)) == expected


def test_a_value_that_a_loop_carries_is_bounded_by_induction():
    loop = "%r = scf.for %i = %c0 to %n step %c1 iter_args(%col = %c0) -> index {{\nLOAD\n%next = arith.{} %col, %c4 : index\nscf.yield %next : index\n}}"
    assert kinds(tiled(loop.format("xori")), values=(("n", 2),)) == BOTH
    assert kinds(tiled(loop.format("addi")), values=(("n", 2),)) == set()


def test_a_pinned_value_or_a_narrowed_grid_licenses_nothing():
    assert kinds(tiled(column("n")), values=(("n", 4),)) == set()
    assert kinds("// ldsx: %n=4\n" + tiled(column("n"))) == set()
    assert kinds(tiled(column("b * 32")), grid=(1, 1, 1)) == set()


def test_an_assumed_block_licenses_nothing():
    text = tiled(column("(t floordiv 32) * 4"), threads=None)
    assert "block size is not known" in offered(text, "bank-conflict")[1]
    assert kinds(text, block=(256, 1, 1)) == BOTH
    assert kinds(tiled(column("(t mod 8) * 4"), threads=None)) == BOTH


def test_a_promised_alignment_survives():
    text = tiled(column("0")).replace("%col] :", "%col] {alignment = 32 : i64} :")
    titles, _ = offered(
        text.replace(f"%s: {TILE}", f"%s: {TILE} {{llvm.align = 32 : i64}}"), "bank-conflict"
    )
    assert ["32 to 40" in title or "<< 3" in title for title in titles] == [True, True]


def test_padding_must_fit_every_launch_chip_and_budget():
    assert kinds(tiled(column("0")), dynamic=28 * 1024) == BOTH
    assert kinds(tiled(column("0")), dynamic=29 * 1024) == {"Swizzle"}
    dynamic = f"\n%raw = gpu.dynamic_shared_memory : {RAW}\n%z = arith.constant 0 : i8\nmemref.store %z, %raw[%t] : {RAW}"
    assert kinds(tiled(column("0") + dynamic)) == {"Swizzle"}
    halves = Document(tiled(column("0"), "memref<288x32xf32, #lds>"))
    assert "Pad" not in str(fix_kernels(halves, max_lds=288 * 128).made[0])


def test_nothing_moves_while_an_access_is_out_of_bounds():
    text = tiled(column("0") + f"\nmemref.store %v, %s[%c256, %c0] : {TILE}")
    assert "out of bounds" in offered(text, "bank-conflict")[1]


@pytest.mark.parametrize(
    ("offset", "index", "expected"),
    [("%c32768", "%t", {"Swizzle"}), ("%c32764", "%t", set()), ("%c32768", "%b", set()), ("%n", "%t", set())],
)  # fmt: skip
def test_a_view_is_swizzled_only_if_nothing_else_can_reach_its_bytes(offset, index, expected):
    other = f"""
%rare = arith.cmpi eq, %n, %c7 : index
scf.if %rare {{
%other = memref.view %raw[{offset}][] : {RAW} to !s
memref.store %v, %other[{index}] : !s
}}"""
    views = f"%raw = gpu.dynamic_shared_memory : {RAW}\n%s = memref.view %raw[%c0][] : {RAW} to {TILE}\n"
    text = tiled(column("0") + other).replace(f"workgroup(%s: {TILE})", "")
    assert kinds(text.replace("%b = gpu", views + "%b = gpu")) == expected


EXCHANGE = STORE + read()


@FORMS
@pytest.mark.parametrize(
    ("around", "safe"),
    [
        ("%p = arith.cmpi ugt, %n, %c5 : index\nscf.if %p", True),
        ("%b = gpu.block_id x\nscf.for %i = %b to %n step %c64", True),
        ("%x = memref.load %in[%n] : !global\n%p = arith.cmpf oeq, %x, %x : f32\n%q = arith.ori %p, %p : i1\n%y = arith.cmpi ult, %t, %c256 : index\nscf.if %y", True),
        ("%p = arith.cmpi ult, %t, %n : index\nscf.if %p", False),
        ("%b = gpu.block_id x\n%p = arith.cmpi uge, %t, %b : index\nscf.if %p", False),
        ("%big = arith.cmpi eq, %n, %c512 : index\n%x = arith.select %big, %c0, %t : index\n%p = arith.cmpi ult, %x, %c64 : index\nscf.if %p", False),
        ("%big = arith.cmpi eq, %n, %c512 : index\n%x = scf.if %big -> index {\nscf.yield %c1 : index\n} else {\nscf.yield %t : index\n}\nscf.for %i = %c0 to %x step %c1", False),
        ("%x = scf.for %j = %c512 to %n step %c1 iter_args(%k = %c1) -> index {\nscf.yield %t : index\n}\nscf.for %i = %c0 to %x step %c1", False),
    ],
)  # fmt: skip
@pytest.mark.parametrize("pins", [(), (("n", 512), ("arg2", 512), ("block_id.x", 0))])
def test_a_barrier_goes_only_where_all_threads_come_for_every_input(around, safe, form, pins):
    text = mlir_opt(kernel(f"{FIRST}{around} {{\n{EXCHANGE}}}", arguments="%n: index"), *form)
    pins = tuple(pin for pin in pins if f"%{pin[0]}" in text or "." in pin[0])
    titles, reasons = offered(text, "race", values=pins)
    assert (bool(titles), "only some threads" in reasons) == (safe, not safe)


def test_a_loop_that_each_thread_starts_elsewhere_may_still_be_uniform():
    loop = FIRST + "scf.for %i = %t to %c{} step %c256 {{\n" + EXCHANGE + "}}"
    assert offered(kernel(loop.format(512)), "race")[0]
    assert not offered(kernel(loop.format(500)), "race")[0]


def test_a_loop_that_the_run_took_once_gets_a_barrier_for_its_next_trip_too():
    text = kernel(
        f"{FIRST}scf.for %i = %c0 to %n step %c512 {{\n{EXCHANGE}}}", arguments="%n: index"
    )
    fixed = fix_all(Document(text))[0].text
    assert not Document(fixed, options=Options(values=(("n", 2000),))).check().findings


@pytest.mark.parametrize(("other_caller", "inside"), [(False, True), (True, False)])
def test_a_barrier_goes_into_a_function_only_if_all_its_calls_are_uniform(other_caller, inside):
    callee = """func.func @swap(%s: !s, %v: f32, %t: index) -> f32 {
%c64 = arith.constant 64 : index
memref.store %v, %s[%t] : !s
%peer = arith.xori %t, %c64 : index
%w = memref.load %s[%peer] : !s
return %w : f32
}"""
    call = "%w = func.call @swap(%s, %v, %t) : (!s, f32, index) -> f32\nmemref.store %w, %out[%t] : !global\n"
    rare = f"gpu.barrier\n%p = arith.cmpi ugt, %t, %n : index\nscf.if %p {{\n{call.replace('%w', '%x')}}}"
    text = kernel(call + rare * other_caller, arguments="%n: index", around=callee)
    assert bool(offered(text, "race")[0]) == inside


def test_no_barrier_joins_a_staggered_schedule_or_splits_a_split_one():
    stagger = "%late = arith.cmpi {}, %t, %c128 : index\nscf.if %late {{\namdgpu.lds_barrier\n}}\n"
    text = kernel(
        FIRST + stagger.format("uge") + EXCHANGE + stagger.format("ult").replace("%late", "%early")
    )
    assert "which barriers meet" in offered(text, "race")[1]
    split = f"{FIRST}rocdl.s.barrier.signal id = -1\n{EXCHANGE}rocdl.s.barrier.wait id = -1"
    assert "split barrier" in offered(kernel(split, chip="gfx1201"), "race")[1]


def test_tightening_a_wait_keeps_its_other_counters():
    text = kernel(FIRST + fetch() + "rocdl.s.waitcnt 3843\nrocdl.s.barrier\n" + read())
    assert fix_all(Document(text))[0].text == text.replace("3843", "3840")  # expcnt(0) stays


@pytest.mark.parametrize(("condition", "left"), [("%c1, %c0", 1), ("%n, %c0", 0)])
def test_a_wait_counts_on_no_load_that_an_input_can_skip(condition, left):
    later = f"%p = arith.cmpi ne, {condition} : index\nscf.if %p {{\namdgpu.gather_to_lds %in[%t], %next[%first] : f32, !global, !s\n}}\n"
    body = (
        FIRST + fetch() + later + "amdgpu.memory_counter_wait load(2)\nrocdl.s.barrier\n" + read()
    )
    text = kernel(body, "%s: !s, %next: !s", "%n: index")
    assert offered(text, "missing-wait")[0][0].endswith(f"leave {left} in flight")


def loosely_waited(between, reading=None, wait="amdgpu.memory_counter_wait load(5)"):
    body = f"{FIRST}%b = gpu.block_id x\n{fetch()}{between}{wait}\nrocdl.s.barrier\n"
    return kernel(body + (reading or read()), "%s: !s, %next: !s", "%n: index")


ORDINARY = "%x = memref.load %in[%b] : !global\n"


@pytest.mark.parametrize(
    ("between", "left"),
    [
        (ORDINARY, 0),
        ("memref.store %v, %out[%t] : !global\n", 0),
        (fetch("%next"), 1),
        (ORDINARY + fetch("%next"), 1),
        (fetch("%next") + ORDINARY, 0),
    ],
)
def test_a_wait_counts_on_no_ordinary_load_or_store(between, left):
    titles, _ = offered(loosely_waited(between), "missing-wait")
    assert titles[0].endswith(f"leave {left} in flight")


@pytest.mark.parametrize("pins", [(), (("n", 0),)])
@pytest.mark.parametrize("value", ["%n", "%b"])
@pytest.mark.parametrize(
    "reading",
    [
        "%m = arith.select %p, %next, %s : !s\n" + read(buffer="%m"),
        read() + "scf.if %p {\n" + read(buffer="%next", name="%y") + "}",
    ],
)
def test_a_wait_leaves_nothing_in_flight_that_another_input_reads(reading, value, pins):
    text = loosely_waited(fetch("%next"), f"%p = arith.cmpi eq, {value}, %c3 : index\n{reading}")
    assert "load(0)" in fix_all(Document(text, options=Options(values=pins)))[0].text


def test_a_wait_that_an_input_can_skip_is_not_the_one_to_tighten():
    wait = "%p = arith.cmpi ne, %n, %c3 : index\nscf.if %p {\namdgpu.memory_counter_wait load(5)\n}"
    fixed = fix_all(Document(loosely_waited("", wait=wait)))[0].text
    assert not Document(fixed, options=Options(values=(("n", 3),))).check().errors


ASSEMBLY = 'llvm.inline_asm has_side_effects "{}", "v" %at : (i32) -> ()'


@pytest.mark.parametrize(
    "around", ["{}", "%p = arith.cmpi eq, %n, %c7 : index\nscf.if %p {{\n{}\n}}"]
)
@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ASSEMBLY.format("ds_read_b32 v0, $0"), set()),
        (ASSEMBLY.format(r"s_nop 0\0Aflat_load_dword v0, v[0:1]"), set()),
        (ASSEMBLY.format(".long 0xd86c0000, 0"), set()),
        (ASSEMBLY.format(r"s_waitcnt lgkmcnt(0)\0Av_mov_b32 v0, $0"), BOTH),
        ("func.call @outside(%at) : (i32) -> ()", set()),
        ("func.call @inside(%at) : (i32) -> ()", BOTH),
        ('"vendor.peek"(%at) : (i32) -> ()', set()),
        ("%q = llvm.inttoptr %at : i32 to !llvm.ptr<3>\nllvm.store %v, %q : f32, !llvm.ptr<3>", set()),
    ],
)  # fmt: skip
def test_nothing_moves_beside_an_op_that_may_find_lds_by_itself(op, expected, around):
    functions = "func.func private @outside(i32)\nfunc.func @inside(%a: i32) {\nreturn\n}"
    reading = f"{column('0')}\n%at = arith.constant 160 : i32\n{around.format(op)}"
    document = Document(tiled(reading, around=functions))
    found = remedies(
        document, next(f for f in document.check().findings if f.code == "bank-conflict")
    )
    assert {fix.title.split()[0] for fix in found.fixes} == expected
    assert bool(found.advice) != bool(expected)


def test_a_wait_is_not_encoded_for_an_assumed_chip():
    text = """@s = internal addrspace(3) global [256 x i32] undef
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(3) @s, i32 %t
  call void @llvm.amdgcn.load.to.lds(ptr addrspace(1) %out, ptr addrspace(3) %p, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.s.barrier()
  %w = load i32, ptr addrspace(3) @s
  store i32 %w, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
"""
    assert "for each chip" in str(fix_kernels(Document(text)).described[0])
    assert "vmcnt(0)" in str(fix_kernels(Document(text, options=Options("gfx942"))).made[0])
    assert "s.waitcnt" in fix_all(Document(text, options=Options("gfx942")))[0].text


def launched(body, passed="%n"):
    text = kernel(f"%raw = gpu.dynamic_shared_memory : {RAW}\n{body}", "", "%n: index")
    head, module = text.split("gpu.module", 1)
    return f"""{head}module attributes {{gpu.container_module}} {{
gpu.module{module}
func.func @main(%in: !global, %n: index) {{
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  gpu.launch_func @m::@k blocks in (%n, %c1, %c1) threads in (%c256, %c1, %c1) args(%in : !global, %in : !global, {passed} : index)
  return
}}
}}"""


SIZED = f"%d = memref.view %raw[%c16][%n] : {RAW} to memref<?xf32, #lds>\nscf.for %i = %t to %n step %c256 {{\nmemref.store %v, %d[%i] : memref<?xf32, #lds>\n}}"
BYTES = "%z = arith.constant 0 : i8\n{}memref.store %z, %raw[{}] : " + RAW
RARE = f"\n%p = arith.cmpi eq, %n, %c7 : index\nscf.if %p {{\n%far = memref.view %raw[%c4096][] : {RAW} to !s\nmemref.store %v, %far[%t] : !s\n}}"
NEAR = f"%d = memref.view %raw[%c0][] : {RAW} to !s\nmemref.store %v, %d[%t] : !s"


@pytest.mark.parametrize("pins", [(), (("n", 256),)])
@pytest.mark.parametrize(
    ("text", "size"),
    [
        (launched(SIZED), None),
        (launched(SIZED, "%c256"), 1040),
        (launched(NEAR + RARE), 5120),
        (launched(BYTES.format("", "%t")), 256),
        (launched(BYTES.format("%i = arith.addi %t, %n : index\n", "%i")), None),
        (launched(BYTES.format("", "%t") + RARE), None),
    ],
)
def test_a_launch_gets_a_size_only_if_it_is_enough_for_every_input(text, size, pins):
    titles, _ = offered(text, "dynamic-size-missing", values=pins)
    assert [int(title.split()[3]) for title in titles] == [size] * bool(size)


def test_a_size_that_follows_an_argument_is_given_as_a_formula():
    assert "at least 16 + 4 * %n bytes" in str(fix_kernels(Document(launched(SIZED))).described[0])


@pytest.mark.parametrize(("step", "kept"), [(4, 8), (2, 8), (1, 4)])
def test_a_weaker_promise_is_true_for_every_input(step, kept):
    body = f"""{STORE}gpu.barrier
%odd = arith.cmpi eq, %n, %c7 : index
%i = arith.select %odd, %c{2 + step}, %c2 : index
%w = vector.load %s[%i] {{alignment = 16 : i64}} : !s, vector<4xf32>
vector.store %w, %out[%t] : !global, vector<4xf32>"""
    text = kernel(body, arguments="%n: index")
    assert offered(text, "misaligned", values=(("n", 0),))[0][0].startswith(f"Promise {kept}-byte")


HIP = """
KERNEL k(int *data, int n) {
  __shared__ int s[256];
  int t = __builtin_amdgcn_workitem_id_x(), last = n;
  CHANGE;
  for (int i = 0; i < last; ++i) {
    s[t] = data[t] + i;
    data[t] = s[255 - t];
    sync();
  }
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("change", "safe"),
    [("", True), ("if (n == 7) last = t", False), ("if (n < 9 && t < 5) last = 2", False)],
)
def test_uniformity_is_followed_through_clangs_variables(level, change, safe):
    text = compiled(level, source=HIP.replace("CHANGE", change))
    outcome = fix_kernels(Document(text))
    assert (bool(outcome.made), bool(outcome.described)) == (safe, not safe)


@pytest.mark.parametrize(("index", "size"), [("%i", 1024), ("%j", None)])
def test_a_size_is_bounded_through_pointers_too(index, size):
    body = f"""%g = llvm.mlir.addressof @g : !llvm.ptr<3>
%i = arith.index_cast %t : index to i32
%j = arith.index_cast %n : index to i32
%p = arith.cmpi ult, %t, %n : index
scf.if %p {{
%at = llvm.getelementptr %g[0, {index}] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<0 x f32>
llvm.store %v, %at : f32, !llvm.ptr<3>
}}"""
    array = "llvm.mlir.global external @g() {addr_space = 3 : i32} : !llvm.array<0 x f32>\n"
    text = launched(body).replace("  gpu.func", array + "  gpu.func")
    text = text.replace(f"%raw = gpu.dynamic_shared_memory : {RAW}", "")
    titles, _ = offered(text, "dynamic-size-missing")
    assert [int(title.split()[3]) for title in titles] == [size] * bool(size)


@pytest.mark.parametrize(("dynamic", "raised"), [(0, True), (65536 - 2064, False)])
def test_a_buffer_is_aligned_only_if_all_still_fits(dynamic, raised):
    first = "memref<260xf32, #lds>"
    body = f"""{STORE}memref.store %v, %a[%t] : {first}
gpu.barrier
%x = memref.load %a[%t] : {first}
memref.store %x, %in[%t] : !global
%w = vector.load %s[%c0] {{alignment = 32 : i64}} : !s, vector<8xf32>
vector.store %w, %out[%t] : !global, vector<8xf32>"""
    text = kernel(body, f"%a: {first} {{llvm.align = 64 : i64}}, %s: !s")
    (title,), _ = offered(text, "misaligned", dynamic=dynamic)
    assert title.startswith("Align %s to 32" if raised else "Promise 16-byte")
