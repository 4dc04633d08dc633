"""Faults that hang on one rule of an engine, a barrier or LLVM, each beside a correct twin.

In a body, `«a@@b»` is `a` in the faulty kernel and `b` in its twin. Each case names what the faulty
one gets: a finding's severity and code, or else its verdict.
"""

import re

import pytest

from ldsx import Document
from tests.sources import hip, piped

CUDA = r"""
#define D __attribute__((device, always_inline)) inline
#define P(code, ...) asm volatile(code ::__VA_ARGS__ : "memory")
#define WARP __nvvm_bar_warp_sync(-1)
#define BLOCK __syncthreads()
#define INIT(n) if (!t) init(b, n); BLOCK
#define FETCH if (!t) expect(b, 512), bulk(s, in, 512, b)
#define FENCE P("fence.proxy.async.shared::cta;")
#define SEND(p, n) P("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;", "l"(out), "r"(at(p)), "r"(n))
#define COPIED P("cp.async.wait_all;")
#define SYNC(id, n) P("bar.sync %0, %1;", "r"(id), "r"(n))
#define ARRIVE(id, n) P("bar.arrive %0, %1;", "r"(id), "r"(n))
D unsigned at(const void *p) { return (unsigned long)(__attribute__((address_space(3))) const void *)p; }
D void init(void *b, int n) { P("mbarrier.init.shared::cta.b64 [%0], %1;", "r"(at(b)), "r"(n)); }
D void arrive(void *b) { P("mbarrier.arrive.shared::cta.b64 _, [%0];", "r"(at(b))); }
D void expect(void *b, int n) { P("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", "r"(at(b)), "r"(n)); }
D void await(void *b, int parity) { P("{ .reg .pred p; W: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra W; }", "r"(at(b)), "r"(parity)); }
D bool ready(void *b) {
  int done;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(at(b)) : "memory");
  return done;
}
D void bulk(void *to, const void *from, int n, void *b) { P("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", "r"(at(to)), "l"(from), "r"(n), "r"(at(b))); }
D void copy(void *to, const void *from) { P("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(to)), "l"(from)); }
extern "C" __attribute__((global)) void k(int *in, int *out) {
  __attribute__((shared, aligned(128))) int s[512];
  __attribute__((shared)) unsigned long b[2];
  int t = __nvvm_read_ptx_sreg_tid_x(), lane = t & 31, w = t >> 5, a = 0;
  BODY
  out[t] = a;
}"""
HIP = r"""
#define LDS(p) ((__attribute__((address_space(3))) int *)(p))
#define GLOBAL(p) ((__attribute__((address_space(1))) int *)(p))
#define AT(p) ((unsigned)(unsigned long)LDS(p))
#define P(code, ...) asm volatile(code ::__VA_ARGS__ : "memory")
#define FIRST __builtin_amdgcn_readfirstlane
#define BARE __builtin_amdgcn_s_barrier()
#define PIN(mask) __builtin_amdgcn_sched_barrier(mask)
#define FETCH(to) __builtin_amdgcn_global_load_lds(GLOBAL(in + t), LDS(to), 4, 0, 0)
#define LOADS(n) __builtin_amdgcn_s_waitcnt(0xf70 | n)
#define READ(x, p) asm volatile("ds_read_b32 %0, %1" : "=v"(x) : "v"(AT(p)) : "memory")
#define FILLED s[t] = in[t]; s[t + 256] = 1; sync()
KERNEL k(const int *__restrict in, const int *__restrict more, int *__restrict out) {
  __shared__ int s[1024];
  int t = T, a = 0;
  BODY
  out[t] = a;
}"""
LANES, LOOSE, HANG = "warning race", "warning missing-wait", "error divergent-barrier"

ON_NVIDIA = {
    "one lane arrives": (LANES, "INIT(1); if (!w) { s[t] = in[t]; «@@WARP;» if (!lane) arrive(b); } else await(b, 0), a = s[lane];"),
    "one lane waits": (LANES, "INIT(1); FETCH; if (!lane) await(b, 0); «@@WARP;» a = s[t];"),
    "one lane reports copies": (LANES, """INIT(«4@@128»); copy(s + t, in + t);
        if («!lane@@1») P("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(b))); await(b, 0); a = s[t ^ 64];"""),
    "a wait joins no lanes": (LANES, "INIT(1); FETCH; s[256 + t] = in[t]; await(b, 0); «@@WARP;» a = s[t] + s[256 + (t ^ 1)];"),
    "one lane sends": (LANES, "s[t] = in[t]; FENCE; «@@WARP;» if (!lane) SEND(s + t, 128);"),
    "a copy starts early": (LANES, """copy(s + t, in + t); COPIED; WARP; a = s[t ^ 1];
        «copy(s + t, in); WARP;@@WARP; copy(s + t, in);» COPIED; WARP; a += s[t ^ 1];"""),
    "an atomic of another lane": (LANES, 's[t] = in[t]; «@@WARP;» P("red.shared.add.u32 [%0], 1;", "r"(at(s + (t ^ 1)))); BLOCK; a = s[t];'),
    "two copies": (LOOSE, "copy(s + t, in + t); «@@COPIED;» copy(s + t, in); COPIED; BLOCK; a = s[t ^ 64];"),
    "two bulk copies": (LOOSE, "INIT(1); if (!t) expect(b, 1024), bulk(s, in, 512, b), bulk(s + «64@@128», in, 512, b); await(b, 0); a = s[t];"),
    "one thread's fence": (LOOSE, "s[t] = in[t]; if («t == 127@@1») FENCE; BLOCK; if (!t) SEND(s, 512);"),
    "a fence for global memory": (LOOSE, 's[t] = in[t]; P("fence.proxy.async.«global@@shared::cta»;"); BLOCK; if (!t) SEND(s, 512);'),
    "an unfenced atomic": (LOOSE, "s[t] = 0; FENCE; BLOCK; __nvvm_atom_add_gen_i(s + (t & 7), in[t]); «@@FENCE;» BLOCK; if (!t) SEND(s, 512);"),
    "a single try": ("tested", 'INIT(1); FETCH; «if@@while» (!ready(b)) «P("nanosleep.u32 20;")@@»; a = s[t];'),
    "a few tries": ("tested", "INIT(1); FETCH; for (int i = 0; «i < 4@@»; i++) if (ready(b)) break; a = s[t];"),
    "two numbers": (HANG, 's[t] = in[t]; P("bar.sync %0;", "r"(«w >> 1@@1»)); a = s[t ^ 32];'),
    "two numbers, by intrinsic": (HANG, "s[t] = in[t]; __nvvm_bar_sync(«w >> 1@@1»); a = s[t ^ 32];"),
    "a number on each side": ("tested", 's[t] = in[t]; if (w < 2) P("bar.sync 1;"); else { out[t] = 1; P("barrier.sync «2@@1»;"); } a = s[t ^ 64];'),
    "with and without a count": ("error race", 's[t] = in[t]; if (w < 2) { P("bar.sync 0;"); a = s[t ^ 64]; } else { ARRIVE(0, 128); «s[t]++;@@» }'),
    "any two warps": ("incomplete", "s[t] = in[t]; SYNC(«1@@1 + (w >> 1)», 64); a = s[t ^ 32];"),
    "two counts": ("incomplete", "s[t] = in[t]; if (!w) ARRIVE(1, «96@@64»); else if (w == 1) { SYNC(1, 64); a = s[lane]; }"),
    "half a warp": ("incomplete", "s[t] = in[t]; if (w < 2) { SYNC(1, «48@@64»); a = s[t ^ 32]; }"),
    "too few arrivals": ("incomplete", "INIT(«32@@64»); if (w < 2) s[t] = in[t], arrive(b); await(b, 0); a = s[lane];"),
    "too few bytes": ("incomplete", "INIT(1); if (!t) expect(b, «512@@1024»), bulk(s, in, 512, b), bulk(s + 128, in, 512, b); await(b, 0); a = s[t];"),
    "a producer runs ahead": ("incomplete", """if (!t) init(b, 32), init(b + 1, 32); BLOCK;
        if (w == 1) for (int i = 0; i < 3; i++) { «@@if (i) await(b + 1, ~i & 1);» s[32 * i + lane] = in[t]; arrive(b); }
        if (w == 0) for (int i = 0; i < 3; i++) { await(b, i & 1); a += s[32 * i + lane]; «@@arrive(b + 1);» }"""),
    "a relaxed arrival": ("tested", 's[t] = in[t]; P("barrier.cluster.arrive«.relaxed@@».aligned; barrier.cluster.wait.aligned;"); a = s[t ^ 64];'),
    "absent lanes": ("tested", "s[t] = in[t]; BLOCK; if (lane < 16) __nvvm_bar_warp_sync(«-1@@0xffff»), a = s[t ^ 1]; BLOCK; a += s[t ^ 64];"),
    "invalidated early": ("error race", 'INIT(128); arrive(b); await(b, 0); «@@BLOCK;» if (!t) P("mbarrier.inval.shared.b64 [%0];", "r"(at(b)));'),
    "all ones": ("error race", """s[t] = 0; BLOCK; P("{ .reg .pred p; setp.eq.u32 p, %1, 0xffffffff; @p st.shared.b32 [%0], %1; }", "r"(at(s + 64)), "r"(t - 1));
        «@@BLOCK;» a = s[t];"""),
    "a relaxed flag": ("error race", """if (!t) s[0] = 0; BLOCK; if (!t) P("st«@@.relaxed.cta».shared.b32 [%0], 1;", "r"(at(s)));
        asm volatile("ld.relaxed.cta.shared.b32 %0, [%1];" : "=r"(a) : "r"(at(s)) : "memory");"""),
}  # fmt: skip
NAMED = r"""if (t < 32) P("s_mov_b32 m0, 0x80001\ns_barrier_init m0"); {}; P("s_barrier_join 1"); s[t] = in[t];
    P("{}s_barrier_signal 1\ns_barrier_wait 1"); a = s[t ^ 32];"""
ON_AMD = {
    "a scalar load": ("gfx942", LOOSE, "FETCH(s + (t & 192)); PIN(0); a = more[«FIRST(t >> 6)@@t»]; PIN(0); LOADS(1); BARE; a *= s[255 - t];"),
    "a mask that lets loads by": ("gfx942", LOOSE, "FETCH(s + (t & 192)); PIN(«0x7ff@@0»); a = more[t]; LOADS(1); BARE; a *= s[255 - t];"),
    "a fence that LLVM drops": ("gfx942", LOOSE, r"""P("s_mov_b32 m0, %1\nglobal_load_lds_dword %0, off", "v"(in + more[t]), "s"(FIRST(AT(s + (t & 192)))));
        «@@P("s_waitcnt vmcnt(0)");» __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); BARE; a = s[255 - t];"""),
    "a loose count": ("gfx942", LOOSE, """FILLED; int x, y; READ(x, s + 255 - t); READ(y, s + 511 - t);
        asm volatile("s_waitcnt lgkmcnt(«2@@1»)" : "+v"(x) :: "memory"); out[256 + t] = x;"""),
    "a use inside": ("gfx942", "tested", r"""FILLED;
        asm volatile("ds_read_b32 %0, %1\n«@@s_waitcnt lgkmcnt(0)\n»v_add_u32 %0, %0, %0\ns_waitcnt lgkmcnt(0)" : "=&v"(a) : "v"(AT(s + t)) : "memory");"""),
    "M0 is overwritten": ("gfx942", "incomplete", """int w = FIRST(t & 192); «@@FETCH(s + 256 + w);» P("s_mov_b32 m0, %0", "s"(AT(s + w))); «FETCH(s + 256 + w);@@»
        P("global_load_lds_dword %0, off", "v"(in + t)); P("s_waitcnt vmcnt(0)"); sync(); a = s[255 - t] + s[511 - t];"""),
    "EXEC stays narrow": ("gfx942", "tested", r"""P("s_mov_b64 exec, «1@@-1»"); P("ds_write_b32 %0, %1", "v"(AT(s + t)), "v"(t));
        P("s_mov_b64 exec, -1\ns_waitcnt lgkmcnt(0)"); sync(); a = s[255 - t];"""),
    "a bare named barrier": ("gfx1250", "warning unfenced-barrier", NAMED.format("sync()", r"«@@s_wait_dscnt 0\n»")),
    "not yet set up": ("gfx1250", "incomplete", NAMED.format("«@@sync()»", r"s_wait_dscnt 0\n")),
    "a copy overtakes a store": ("gfx1250", LOOSE, """s[t] = 0; «@@P("s_wait_dscnt 0");»
        __builtin_amdgcn_global_load_async_to_lds_b32(GLOBAL(in + t), LDS(s + (t ^ 1)), 0, 0); __builtin_amdgcn_s_wait_asynccnt(0); sync(); a = s[t ^ 32];"""),
}  # fmt: skip


def outcomes(source, body, compiled):
    """Of the faulty kernel, and of its twin."""
    for side in (1, 2):
        own = re.sub("«(.*?)@@(.*?)»", rf"\{side}", body)
        report = Document(compiled(source.replace("BODY", own))).check()
        faults = {f"{each.severity} {each.code}" for each in report.findings if each.is_fault}
        yield faults or {report.kernels[0].verdict}


def for_nvidia(source):
    flags = "-x cuda --cuda-device-only --offload-arch=sm_90 -nogpuinc -nogpulib -O2 -S -emit-llvm"
    flags += " --cuda-feature=+ptx80 -o - -"
    return "; ldsx: block=128\n" + piped("clang", source, *flags.split())


@pytest.mark.parametrize("name", ON_NVIDIA)
def test_on_nvidia(name):
    expected, body = ON_NVIDIA[name]
    assert [*outcomes(CUDA, body, for_nvidia)] == [{expected}, {"proved"}]


@pytest.mark.parametrize("name", ON_AMD)
def test_on_amd(name):
    chip, expected, body = ON_AMD[name]
    found = outcomes(HIP, body, lambda source: hip(source, "-O2", chip=chip))
    assert [*found] == [{expected}, {"proved"}]
