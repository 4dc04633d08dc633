"""Inline assembly and intrinsics, as clang compiles them: each fault beside its correct twin."""

import pytest

from ldsx import Document, Options, fix_all
from tests.checks.test_engines import MISSING, RACE
from tests.sources import CLEAN, INCOMPLETE, faulty, hip, judged, llvm_kernel, piped

CUDA = r"""
#define __shared__ __attribute__((shared))
#define DEVICE static __attribute__((device, always_inline)) inline
#define T __nvvm_read_ptx_sreg_tid_x()
#define PTX(code, ...) asm volatile(code ::__VA_ARGS__ : "memory")
DEVICE unsigned at(const void *p) { return (unsigned long)(__attribute__((address_space(3))) const void *)p; }
DEVICE void init(void *b, int n) { PTX("mbarrier.init.shared::cta.b64 [%0], %1;", "r"(at(b)), "r"(n)); }
DEVICE void arrive(void *b) { PTX("{ .reg .b64 s; mbarrier.arrive.shared::cta.b64 s, [%0]; }", "r"(at(b))); }
DEVICE void await(void *b, int parity) {
  PTX("{\n.reg .pred P1;\nLOOP:\nmbarrier.try_wait.parity.shared::cta.b64 P1, [%0], %1;\n@P1 bra DONE;\nbra LOOP;\nDONE:\n}", "r"(at(b)), "r"(parity));
}
DEVICE bool ready(void *b, int parity) {
  int done;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(at(b)), "r"(parity) : "memory");
  return done;
}
DEVICE bool elected() {
  int is;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(is));
  return is;
}
DEVICE void fetch(void *to, const void *from, int bytes, void *b) {
  PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", "r"(at(b)), "r"(bytes));
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", "r"(at(to)), "l"(from), "r"(bytes), "r"(at(b)));
}
extern "C" __attribute__((global, launch_bounds(160))) void k(float *in, float *out, int n) {
  __shared__ __attribute__((aligned(128))) float s[2][128];
  __shared__ unsigned long full[2], empty[2];
  int t = T; float sum = 0;
"""


def cuda(body):
    flags = "-x cuda --cuda-device-only --offload-arch=sm_90 -nogpuinc -nogpulib -O2 -S -emit-llvm"
    flags += " --cuda-feature=+ptx80"
    source = f"{CUDA}{body}\nout[t] = sum; }}"
    return "; ldsx: block=160\n" + piped("clang", source, *flags.split(), "-o", "-", "-")


RING = """if (t == 0) for (int i = 0; i < 2; i++) init(full + i, 1), init(empty + i, {readers});
__syncthreads();
if (t < 128) for (int i = 0; i < 9; i++) {{
  {wait};
  {early}; sum += s[i & 1][t ^ 64]; {late};
}} else if (elected()) for (int i = 0; i < 9; i++) {{
  {free};
  fetch(s[i & 1], in + 128 * i, 512, full + (i & 1));
}}"""
SOUND = {
    "readers": 128,
    "wait": "await(full + (i & 1), i >> 1 & 1)",
    "early": "",
    "late": "arrive(empty + (i & 1))",
    "free": "await(empty + (i & 1), ~i >> 1 & 1)",
}


@pytest.mark.parametrize(
    ("changes", "codes"),
    [
        ({}, None),
        ({"wait": "while (!ready(full + (i & 1), i >> 1 & 1))"}, None),
        ({"wait": "ready(full + (i & 1), i >> 1 & 1)"}, {"missing-wait", "race"}),
        ({"wait": "await(full + (i & 1), 0)"}, {"missing-wait", "race"}),
        ({"early": SOUND["late"], "late": ""}, {"race"}),
        ({"free": ""}, {"race", "missing-wait"}),
        ({"readers": 64}, {"race", "missing-wait"}),
        ({"readers": 160}, {"divergent-barrier"}),
        ({"free": "await(empty + (i & 1), i >> 1 & 1)"}, {"divergent-barrier"}),
    ],
    ids="sound polled ignored stale early unfreed few many inverted".split(),
)
def test_a_producer_warp_and_its_consumers(changes, codes):
    found = judged(cuda(RING.format(**SOUND | changes)))
    assert found == CLEAN if codes is None else found[1]
    assert codes is None or set(found[1]) <= {("error", code) for code in codes}


COPY = 'PTX("cp.async.ca.shared.global [%0 + 512], [%1], 4;", "r"(at(s[0] + t)), "l"(in + t));'
OUT = 'PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512; cp.async.bulk.commit_group;", "l"(out), "r"(at(s)));'
FENCE = 'PTX("fence.proxy.async.shared::cta;", "n"(0));'
SAVE = (
    "if (t < 128) s[0][t] = in[t]; {} __syncthreads(); if (t == 0) {{ "
    + OUT
    + " {} }} __syncthreads(); if (t < 128) s[0][t] = 1;"
)
DRAIN = 'PTX("cp.async.bulk.wait_group.read 0;", "n"(0));'
HAND = 'if (t >= 128) {{ for (int i = t - 128; i < 128; i += 32) s[0][i] = in[i]; PTX("bar.arrive {}, 160;", "n"(0)); }} else {{ {} sum = s[0][t]; }}'
HEARD = (
    "if (t == 0) init(full, 128); __syncthreads(); if (t < 128) {{ "
    + COPY
    + " {} await(full, 0); sum = s[1][t ^ 64]; }}"
)
ARMS = 'if (t < 64) s[0][t] = in[t]; if (t < {0}) PTX("{1} 1, 64; // low", "n"(0)); else if (t < 64) PTX("{1} 1, 64;", "n"(0)); if (t < 64) sum = s[0][t];'
PACKED = """if (t < 32) {{
  bool keep = ((int *)in)[t] != 0;
  unsigned all = __nvvm_vote_ballot_sync(-1, keep);
  if (keep) s[0][__builtin_popcount(all & ((1u << t) - 1))] = t;
  {}
  if (t < __builtin_popcount(all)) sum = s[0][t];
}}"""
MASKED = 'PTX("{{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.shared.v2.f32 [%1], {{%2, %2}}; }}", "r"((int)(t < {})), "r"(at(s[0] + 2 * t)), "f"(1.f)); __syncthreads(); sum = s[0][t & 127];'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (SAVE.format(FENCE, DRAIN), CLEAN),
        (SAVE.format(FENCE, ""), MISSING),
        (SAVE.format("", DRAIN), faulty("missing-wait", "warning")),
        (HAND.format(1, 'PTX("bar.sync 1, 160;", "n"(0));'), CLEAN),
        (HAND.format(1, 'PTX("bar.sync 2, 128;", "n"(0));'), RACE),
        (HAND.format(2, 'PTX("bar.sync 1, 160;", "n"(0));'), faulty("divergent-barrier")),
        (HEARD.format('PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(full)));'), CLEAN),
        (HEARD.format("arrive(full);"), MISSING),
        (ARMS.format(32, "bar.sync"), CLEAN),
        (ARMS.format(16, "bar.sync"), faulty("divergent-barrier")),
        (ARMS.format(16, "barrier.sync.aligned"), faulty("divergent-barrier")),
        (ARMS.format(16, "barrier.sync"), INCOMPLETE),
        (PACKED.format(""), faulty("race", "warning")),
        (PACKED.format("__nvvm_bar_warp_sync(-1);"), INCOMPLETE),
        (f"if (t < 128) {{ {COPY} if (t % 32 == 0) __nvvm_cp_async_wait_all(); }} __syncthreads(); sum = s[1][t & 127];", MISSING),
        (MASKED.format(64), CLEAN),
        (MASKED.format(129), faulty("out-of-bounds")),
        ("if (t < 32) { s[0][t] = in[t]; __nvvm_bar_warp_sync(-1); sum = s[0][0]; s[0][t] = sum; } __syncthreads(); sum += s[0][1];", faulty("race", "warning")),
    ],
)  # fmt: skip
def test_ptx(body, expected):
    assert judged(cuda(body)) == expected


def test_a_tensor_maps_first_bytes_are_checked_and_the_rest_is_unknown():
    body = """if (t == 0) init(full, 1); __syncthreads();
    if (t == 0) {{
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;", "r"(at(full)));
      for (int i = 0; i < 2; i++) PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {{%2}}], [%3];", "r"(at(s[i])), "l"(in), "r"(i), "r"(at(full)));
    }}
    await(full, {}); sum = s[1][t & 127];"""
    assert [judged(cuda(body.format(parity))) for parity in (0, 1)] == [INCOMPLETE, MISSING]


def test_the_fix_for_cp_async_commits_and_waits():
    text = cuda(f"if (t < 128) {{ {COPY} }} __syncthreads(); sum = s[1][t & 127];")
    mended = fix_all(Document(text))[0].text
    assert "cp.async.wait_group 0" in " ".join(piped("llc", mended, "-mcpu=sm_90").split())
    assert judged(mended) == CLEAN


def amd(body, chip="gfx942"):
    return hip(
        f"""KERNEL k(float *in, float *out) {{
  __shared__ __attribute__((aligned(16))) float s[512]; __shared__ unsigned long bar; float v;
  unsigned own = (unsigned long)(s + T), first = __builtin_amdgcn_readfirstlane(own), peer = own ^ 256;
  {body}
  out[T] = v; }}""",
        "-O2",
        chip=chip,
    )


def asm(code, *inputs, out=""):
    return f'asm volatile("{code}" : {out} : {", ".join(inputs)} : "memory");'


READ = asm(
    r"ds_read_b32 %0, %1 offset:%2\ns_waitcnt lgkmcnt(0)", '"v"(peer)', '"n"(1024)', out='"=v"(v)'
)
WRITE = asm("ds_write2st64_b32 %0, %1, %1 offset1:4", '"v"(own)', '"v"(1.f)')
FETCH = asm("s_mov_b32 m0, %0", '"s"(first)') + asm("s_add_u32 m0, %0, m0", '"n"(1024)')
FETCH += asm("global_load_lds_dword %0, off", '"v"(in + T)')
BARE = "__builtin_amdgcn_s_barrier();"
DRAINED, TIED = asm(r"s_waitcnt lgkmcnt(0)\ns_barrier"), asm("s_waitcnt lgkmcnt(0)", out='"+v"(v)')
UNFENCED = faulty("unfenced-barrier", "warning")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (WRITE + asm("s_waitcnt lgkmcnt(0)") + BARE + READ, CLEAN),
        (WRITE + asm("s_waitcnt lgkmcnt(1)") + BARE + READ, UNFENCED),
        (WRITE + asm(r"ds_swizzle_b32 v9, v9\ns_waitcnt lgkmcnt(1)") + BARE + READ, CLEAN),
        (WRITE + "sync();" + READ, UNFENCED),
        (WRITE + READ, RACE),
        (WRITE + DRAINED + READ.replace("lgkmcnt", "vmcnt"), faulty("missing-wait", "warning")),
        (WRITE + DRAINED + READ.replace("lgkmcnt", "vmcnt") + TIED, CLEAN),
        (FETCH + asm("s_waitcnt vmcnt(0)") + BARE + READ, CLEAN),
        (FETCH + "sync();" + READ, MISSING),
        (FETCH + asm(r"global_load_dword v9, %0, off\ns_waitcnt vmcnt(1)", '"v"(in)') + BARE + READ, CLEAN),
        (asm(r"1:\nds_write_b32 %0, %0\ns_cbranch_scc1 1b", '"v"(own)') + "sync();" + READ, INCOMPLETE),
    ],
)  # fmt: skip
def test_amd(body, expected):
    assert judged(amd(body)) == expected


@pytest.mark.parametrize(
    "body", [WRITE + BARE + READ, f"s[256 + T] = in[T]; {BARE} v = s[511 - T];"]
)
def test_llvm_honours_the_fix_for_a_bare_barrier(body):
    mended = fix_all(Document(amd(body)))[0].text
    optimised = piped("opt", mended, "-O3", "-S")
    assert judged(mended) == judged(optimised) == CLEAN
    listing = Document(piped("llc", optimised, "-mcpu=gfx942"), "k.s", Options(block=(256, 1, 1)))
    assert not [each for each in listing.check().findings if each.is_fault]


LDS = "(__attribute__((address_space(3))) {} *)"
IN_LDS = f"""if (T == 0) bar = 255ul << 32 | 255; sync();
__builtin_amdgcn_global_load_async_to_lds_b32((__attribute__((address_space(1))) int *)(in + T), {LDS.format("int")}(s + T), 0, 0);
{{}};
while ((*(volatile unsigned long *)&bar >> 29 & 1) == {{}}) __builtin_amdgcn_s_sleep(1);
v = s[255 - T];"""
BEHIND = f"__builtin_amdgcn_ds_atomic_async_barrier_arrive_b64({LDS.format('long')}&bar)"
AT_ONCE = f"__builtin_amdgcn_ds_atomic_barrier_arrive_rtn_b64({LDS.format('long')}&bar, 1)"


@pytest.mark.parametrize(
    ("arrival", "parity", "expected"),
    [(BEHIND, 0, CLEAN), (BEHIND, 1, MISSING), (AT_ONCE, 0, MISSING)],
)
def test_a_barrier_in_lds(arrival, parity, expected):
    assert judged(amd(IN_LDS.format(arrival, parity), "gfx1250")) == expected


@pytest.mark.parametrize(("members", "expected"), [(8, CLEAN), (4, RACE)])
def test_amds_named_barriers(members, expected):
    bar = "ptr addrspace(3) @bar"
    body = f"""call void @llvm.amdgcn.s.barrier.init({bar}, i32 {members})
call void @llvm.amdgcn.s.barrier.join({bar})
call void @llvm.amdgcn.s.barrier()
store i32 %t, ptr addrspace(3) %own
fence syncscope("workgroup") release
call void @llvm.amdgcn.s.barrier.signal.var({bar}, i32 0)
call void @llvm.amdgcn.s.barrier.wait(i16 1)
%w = load i32, ptr addrspace(3) %mirror
store i32 %w, ptr addrspace(1) %out"""
    named = '@bar = internal addrspace(3) global target("amdgcn.named.barrier", 0) poison'
    text = llvm_kernel(body, named, "gfx1250")
    assert "s_barrier_join" in piped("llc", text, "-mcpu=gfx1250")
    assert judged(text) == expected


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ('!{!"AMD clang version 20.0.0git"}', MISSING),
        ('!{!"clang version 22.1.0"}', CLEAN),
        ('!{!"AMD clang version 20.0.0git"}\n!1 = !{i32 2, i32 0}', CLEAN),
    ],
    ids=["old", "new", "only its libraries"],
)
def test_a_fence_completes_direct_loads_from_llvm_22(nodes, expected):
    body = """call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %out, ptr addrspace(3) %own, i32 4, i32 0, i32 0)
fence syncscope("workgroup") release
call void @llvm.amdgcn.s.barrier()
%w = load i32, ptr addrspace(3) %mirror
store i32 %w, ptr addrspace(1) %out"""
    text = llvm_kernel(body, f"!llvm.ident = !{{!0}}\n!0 = {nodes}")
    assert judged(text) == expected
    assert any("LLVM is 22" in each for each in Document(text).check().assumptions) == (
        "!1" in nodes
    )
