"""Random mixes of accesses, fences, waits and barriers: the IR's verdict against that of llc's ISA.

With a scheduling barrier after each op, LLVM can only add waits, so the two must be equal. Without
them it may also move things, and whatever it then breaks the IR's verdict must have foreseen.
"""

import os
import random
import re

import pytest

from ldsx import Document, Options
from ldsx.hardware.counters import pack_waitcnt
from ldsx.hardware.targets import find_target
from tests.sources import piped

CHIPS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250")
SEED, KERNELS = int(os.environ.get("WAITS_SEED", 1)), int(os.environ.get("WAITS_KERNELS", 24))
LDS, GLOBAL = "ptr addrspace(3)", "ptr addrspace(1)"
PIN = "call void @llvm.amdgcn.sched.barrier(i32 0)"
# LLVM also keeps a wait that covers inline assembly whenever a scalar load happens to be in flight.
UP_TO_LLVM = re.compile("LLVM may move|only if LLVM|in inline assembly")
SCOPES = ("wavefront", "workgroup", "workgroup", "agent", "workgroup-one-as", "agent-one-as")


TAGS = ("", "", ", !tbaa !2", ", !tbaa !2", ", !noalias !7", ", !alias.scope !8")
METADATA = """!0 = !{!"amdgpu-synchronize-as", !"global"}
!1 = !{!"amdgpu-synchronize-as", !"local"}
!2 = !{!3, !3, i64 0}
!3 = !{!"int", !4, i64 0}
!4 = !{!"types"}
!5 = distinct !{!5}
!6 = distinct !{!6, !5}
!7 = !{!6}
!8 = !{!9}
!9 = distinct !{!9, !5}
"""


def asm(code, constraints="", operands="", result="void"):
    return f'call {result} asm sideeffect "{code}", "{constraints}~{{memory}}"({operands})'


class Mix:
    """One kernel. Each wave writes its own part of a buffer, and reads another wave's."""

    def __init__(self, rng, chip):
        self.rng, self.target = rng, find_target(chip)
        self.is_split = self.target.generation >= 12
        self.values, self.hidden = [], []
        self.count = 0
        self.tag, self.load_tag = rng.choice(TAGS), rng.choice(["", "", ", !alias.scope !7"])
        self.other = rng.choice(["@b", "@dynamic"])  # LLVM gives scopes to several static arrays

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def somewhere(self, base):
        """Lines that make a global pointer, and its name. None is a constant away from another, as
        LLVM 22 folds that into a direct load's offset on gfx90a, which moves its destination."""
        index, name = self.name(), self.name()
        scaled = f"{index} = mul i32 %t, {self.count * 257}\n"
        return f"{scaled}{name} = getelementptr i32, {GLOBAL} {base}, i32 {index}\n", name

    def write(self, buffer):
        kinds = ["plain", "plain", "inline"] + ["direct"] * 3 * bool(self.target.transfer_sizes)
        kind, own = self.rng.choice(kinds), f"{LDS} %{buffer}.own"
        if kind == "plain":
            return f"store i32 {self.rng.randrange(99)}, {own}{self.tag}"
        if kind == "inline":
            mnemonic = "ds_store_b32" if self.target.generation >= 11 else "ds_write_b32"
            return asm(f"{mnemonic} $0, $1", "v,v,", f"{own}, i32 %t")
        made, source = self.somewhere("%from")
        if self.target.per_lane_transfers:
            intrinsic = "llvm.amdgcn.global.load.async.to.lds.b32"
            return f"{made}call void @{intrinsic}({GLOBAL} {source}, {own}, i32 0, i32 0)"
        base = f"{LDS} %{buffer}.first, i32 4"
        if self.rng.random() < 0.5:
            return f"{made}call void @llvm.amdgcn.global.load.lds({GLOBAL} {source}, {base}, i32 0, i32 0){self.load_tag}"
        offsets = f"i32 %t, i32 {self.count * 4096}, i32 0, i32 0"
        return f"call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, {base}, {offsets}){self.load_tag}"

    def read(self, buffer):
        name, peer = self.name(), f"{LDS} %{buffer}.{self.rng.choice(['peer'] * 3 + ['near'])}"
        if self.rng.random() < 0.2:
            mnemonic = "ds_load_b32" if self.target.generation >= 11 else "ds_read_b32"
            self.hidden.append(name)
            return f"{name} = " + asm(f"{mnemonic} $0, $1", "=v,v,", peer, "i32")
        return f"{name} = load i32, {peer}{self.tag}\n{self.use(name)}"

    def use(self, name):
        """Now, by arithmetic now, or at the end."""
        when, product = self.rng.randrange(3), self.name()
        if when == 0:
            made, to = self.somewhere("%to")
            return f"{made}store i32 {name}, {GLOBAL} {to}"
        self.values.append(product if when == 1 else name)
        return f"{product} = mul i32 {name}, {name}" * (when == 1)

    def traffic(self):
        name, (made, pointer) = self.name(), self.somewhere("%from")
        if self.rng.random() < 0.3:
            return f"{made}store i32 %t, {GLOBAL} {pointer}"
        return f"{made}{name} = load i32, {GLOBAL} {pointer}\n{self.use(name)}"

    def fence(self):
        rng = self.rng
        spaces = rng.choice(["", "", ", !mmra !0", ", !mmra !1"])
        ordering = rng.choice(["release", "release", "acquire", "acq_rel"])
        return f'fence syncscope("{rng.choice(SCOPES)}") {ordering}{spaces}'

    def wait(self, lds=None, count=None, inline=None):
        rng = self.rng
        lds = rng.random() < 0.5 if lds is None else lds
        count = rng.choice([0, 0, 0, 1, 2]) if count is None else count
        is_inline = rng.random() < 0.4 if inline is None else inline
        if self.is_split:
            counter = "ds" if lds else "async" if self.target.per_lane_transfers else "load"
            intrinsic = f"call void @llvm.amdgcn.s.wait.{counter}cnt(i16 {count})"
            return asm(f"s_wait_{counter}cnt {count}") if is_inline else intrinsic
        packed = pack_waitcnt(self.target, *((None, count) if lds else (count, None)))
        inline = asm(f"s_waitcnt {'lgkm' if lds else 'vm'}cnt($0)", "n,", f"i32 {count}")
        return inline if is_inline else f"call void @llvm.amdgcn.s.waitcnt(i32 {packed})"

    def barrier(self):
        if self.rng.random() < 0.25:
            return asm(r"s_barrier_signal -1\0As_barrier_wait -1" if self.is_split else "s_barrier")
        return "call void @llvm.amdgcn.s.barrier()"

    def between(self):
        rng = self.rng
        others = [self.traffic, lambda: self.write("b"), self.fence, self.fence, *[self.wait] * 3]
        return [*(rng.choice(others)() for _ in range(rng.randrange(5))), self.barrier()]

    def text(self, number, is_pinned):
        wave = self.target.wave
        start = f"""%t = call i32 @llvm.amdgcn.workitem.id.x()
%from = getelementptr i32, {GLOBAL} %in, i32 %t\n%to = getelementptr i32, {GLOBAL} %out, i32 %t
%own = add i32 %t, 0\n%peer = xor i32 %t, {wave}\n%near = xor i32 %t, 1\n%first = and i32 %t, {-wave}
"""
        for buffer, array in (("a", "@a"), ("b", self.other)):
            for place in ("own", "peer", "near", "first"):
                start += f"%{buffer}.{place} = getelementptr i32, {LDS} {array}, i32 %{place}\n"
        if self.rng.random() < 0.5:
            ops = [self.write("a"), *self.between(), self.read("a")]
        else:  # the first exchange is sound, and the buffer is filled again
            ops = [self.write("a"), self.wait(False, 0, True), self.wait(True, 0, True)]
            ops += [self.barrier(), self.read("a"), *self.between(), self.write("a")]
        for name in self.hidden:
            wait = "s_wait_dscnt 0" if self.is_split else "s_waitcnt lgkmcnt(0)"
            self.values.append(self.name())
            ops.append(f"{self.values[-1]} = " + asm(wait, "=v,0,", f"i32 {name}", "i32"))
        for name in self.values:
            made, to = self.somewhere("%to")
            ops.append(f"{made}store i32 {name}, {GLOBAL} {to}")
        body = (f"\n{PIN}\n" if is_pinned else "\n").join(["", *ops])
        arguments = f"{GLOBAL} %in, {GLOBAL} %out, ptr addrspace(8) %r"
        return f"define amdgpu_kernel void @k{number}({arguments}) #0 {{\n{start}{body}\nret void\n}}\n"


def module(chip, is_pinned):
    rng = random.Random(f"{SEED} {chip} {is_pinned}")
    kernels = "".join(Mix(rng, chip).text(number, is_pinned) for number in range(KERNELS))
    return f"""target triple = "amdgcn-amd-amdhsa"
@a = addrspace(3) global [128 x i32] poison, align 16
@b = addrspace(3) global [128 x i32] poison, align 16
@dynamic = external addrspace(3) global [0 x i32], align 16
{kernels}
attributes #0 = {{ "target-cpu"="{chip}" "amdgpu-flat-work-group-size"="128,128" }}
{METADATA}"""


def hazards(text, name):
    """For each kernel, the messages about the hardware, and those that rest on what LLVM may choose."""
    document = Document(text, name, Options(block=(128, 1, 1), dynamic=512))
    found = {each.name: ([], []) for each in document.kernels}
    reports = (document.check_alone(each, every_value=False) for each in document.kernels)
    for each in (finding for report in reports for finding in report.findings):
        assert each.code not in ("not-analysed", "out-of-bounds"), each.message
        if each.code in ("race", "missing-wait", "unfenced-barrier") and " of " in each.message:
            found[each.kernel][bool(UP_TO_LLVM.search(each.message))].append(each.message)
    return found


def source_of(text, kernel):
    return re.search(rf"@{kernel}\(.*?%b.first[^\n]*(.*?)ret void", text, re.DOTALL)[1]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_waits_that_llvm_adds_are_those_that_ldsx_expects(chip):
    text = module(chip, is_pinned=True)
    said, compiled = hazards(text, "k.ll"), hazards(piped("llc", text, f"-mcpu={chip}"), "k.s")
    assert 0 < sum(bool(each) for each, _ in compiled.values()) < KERNELS
    for kernel, (sure, unsure) in said.items():
        is_faulty = bool(compiled[kernel][0])
        assert bool(sure) <= is_faulty <= bool(sure or unsure), (source_of(text, kernel), sure)


@pytest.mark.parametrize("chip", CHIPS)
def test_nothing_that_llvm_breaks_by_moving_it_is_clean_in_ir(chip):
    text = module(chip, is_pinned=False)
    said, compiled = hazards(text, "k.ll"), hazards(piped("llc", text, f"-mcpu={chip}"), "k.s")
    for kernel, (found, _) in compiled.items():
        assert any(said[kernel]) or not found, (source_of(text, kernel), found)
