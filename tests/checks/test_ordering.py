"""Races, waits and barriers. Which waits LLVM adds by itself was read from its ISA."""

import pytest

from tests.kernels import assert_marked, findings, kernel

FIRST = "%first = arith.andi %t, %c192 : index\n%peer = arith.xori %t, %c64 : index\n"


def fetch(buffer="%s", flag=""):
    return f"amdgpu.gather_to_lds {flag} %in[%t], {buffer}[%first] : f32, !global, !s\n"


def read(mark="", index="%peer", buffer="%s", name="%w"):
    return f"{name} = memref.load {buffer}[{index}] : !s {mark and '// ^ ' + mark}\nmemref.store {name}, %out[%t] : !global\n"


def check(body, buffers="%s: !s", **keywords):
    assert_marked(kernel(FIRST + body, buffers, **keywords), "unused-buffer")


MISSING = "error missing-wait"
STORE = "memref.store %v, %s[%t] : !s\n"


@pytest.mark.parametrize(
    ("between", "mark"),
    [
        ("gpu.barrier", ""),
        ("amdgpu.lds_barrier", ""),
        ('llvm.fence syncscope("workgroup") release\nrocdl.s.barrier', ""),
        ("rocdl.s.waitcnt 3952\nrocdl.s.barrier", ""),
        ('llvm.inline_asm has_side_effects "s_waitcnt vmcnt(0)\\0As_barrier", "" : () -> ()', ""),
        ("rocdl.s.barrier", MISSING),
        ("gpu.barrier memfence []", MISSING),
        ("rocdl.s.waitcnt 49279\nrocdl.s.barrier", MISSING),
        ("rocdl.s.barrier\nrocdl.s.waitcnt 0", MISSING),
        ("amdgpu.memory_counter_wait load(1)\nrocdl.s.barrier", MISSING),
        ("rocdl.s.waitcnt 0\nrocdl.sched.barrier 0", "error race"),
    ],
)
def test_another_waves_load_needs_its_wait_and_then_a_barrier(between, mark):
    check(fetch() + between + "\n" + read(mark))


def test_older_chips_wait_at_every_barrier():
    check(fetch() + "rocdl.s.barrier\n" + read(), chip="gfx908")


@pytest.mark.parametrize(
    ("left", "buffer", "mark"), [(1, "%s", ""), (1, "%u", MISSING), (2, "%s", MISSING)]
)
def test_a_partial_wait_completes_the_oldest_loads(left, buffer, mark):
    check(
        fetch()
        + fetch("%u")
        + f"amdgpu.memory_counter_wait load({left})\nrocdl.s.barrier\n"
        + read(mark, buffer=buffer),
        "%s: !s, %u: !s",
    )


@pytest.mark.parametrize(("chip", "mark"), [("gfx942", ""), ("gfx1030", MISSING)])
def test_global_stores_share_the_counter_only_on_gfx9(chip, mark):
    body = (
        fetch()
        + "memref.store %v, %out[%peer] : !global\namdgpu.memory_counter_wait load(1)\nrocdl.s.barrier\n"
    )
    assert_marked(
        kernel(
            FIRST.replace("c192", "c224" if mark else "c192") + body + read(mark),
            "%s: !s",
            chip=chip,
        )
    )


PIN = "rocdl.sched.barrier 0\n"
LOAD = "%x = memref.load %in[%peer] : !global\n"
USE = "memref.store %x, %out[%peer] : !global\n"
HOPED = "warning missing-wait only if LLVM does not move or merge"


@pytest.mark.parametrize(
    ("between", "use", "mark"),
    [
        (PIN + LOAD, USE, ""),
        (LOAD, USE, HOPED),
        (PIN + LOAD.replace("%peer", "%c1"), USE, HOPED),
        (PIN + LOAD, "", MISSING),
    ],
    ids=["kept", "moved", "scalar", "deleted"],
)
def test_an_ordinary_load_counts_only_if_llvm_must_keep_it_there(between, use, mark):
    wait = "amdgpu.memory_counter_wait load(1)\nrocdl.s.barrier\n"
    check(fetch() + between + wait + read(mark) + use)


def test_using_a_later_load_completes_the_earlier_one():
    later = "memref.store %x, %u[%t] : !s\nrocdl.s.waitcnt 49279\nrocdl.s.barrier\n"
    check(fetch() + PIN + LOAD + later + read(), "%s: !s, %u: !s")


@pytest.mark.parametrize(("flag", "mark"), [("", ""), ("async", MISSING + " its own wave")])
def test_a_waves_own_data_is_waited_for_unless_asynchronous(flag, mark):
    check(fetch(flag=flag) + read(mark, "%t"))


@pytest.mark.parametrize(
    ("wait", "buffer", "mark"),
    [
        ("rocdl.wait.asyncmark 1", "%s", ""),
        ("rocdl.wait.asyncmark 1", "%u", MISSING),
        ("", "%s", MISSING),
    ],
)
def test_asyncmark_completes_all_but_the_last_groups(wait, buffer, mark):
    groups = "".join(fetch(name, "async") + "rocdl.asyncmark\n" for name in ("%s", "%u"))
    check(f"{groups}{wait}\ngpu.barrier\n" + read(mark, buffer=buffer), "%s: !s, %u: !s")


SIGNAL, WAIT = "rocdl.s.barrier.signal id = -1\n", "rocdl.s.barrier.wait id = -1\n"


def test_split_barriers_order_what_precedes_the_signal_before_what_follows_the_wait():
    drained = STORE + 'llvm.fence syncscope("workgroup") release\n'
    check(drained + SIGNAL + WAIT + read(), chip="gfx1201")
    check(drained + SIGNAL + read("error race") + WAIT, chip="gfx1201")
    check(SIGNAL + drained + WAIT + read("error race"), chip="gfx1201")
    check(
        drained
        + WAIT.strip()
        + " // ^ error divergent-barrier none of them has signalled\n"
        + read(),
        chip="gfx1201",
    )


def test_a_bare_barrier_does_not_order_stores():
    check(STORE + "rocdl.s.barrier // ^ warning unfenced-barrier\n" + read())
    wait = STORE + "amdgpu.memory_counter_wait ds(0)\n"
    check(wait + "rocdl.s.barrier // ^ warning unfenced-barrier LLVM may move\n" + read())
    check(wait + 'llvm.fence syncscope("wavefront") release\nrocdl.s.barrier\n' + read())


@pytest.mark.parametrize(("chip", "mark"), [("gfx942", ""), ("gfx1100", "error race")])
def test_lanes_of_one_wave_need_no_barrier(chip, mark):
    check(STORE + "%near = arith.xori %t, %c32 : index\n" + read(mark, "%near"), chip=chip)


def test_atomics_may_overlap_each_other_but_not_a_read():
    add = STORE + "gpu.barrier\n%a = memref.atomic_rmw addf %v, %s[%c0] : (f32, !s) -> f32\n"
    check(add + "gpu.barrier\n" + read())
    check(add + read("error race", "%c0"))


@pytest.mark.parametrize(
    ("value", "mark"),
    [
        ("arith.constant 1.5 : f32", ""),
        ("arith.sitofp %number : i32 to f32", "// ^ error race with another value"),
        ("arith.mulf %v, %v : f32", "// ^ warning race with data from another address"),
        ("arith.mulf %near, %near : f32", ""),
        ('"my.op"(%v) : (f32) -> f32', "// ^ note not-analysed only if their values differ"),
    ],
)
def test_waves_that_store_through_one_op_race_only_with_different_values(value, mark):
    setup = f"%lane = arith.remui %t, %c64 : index\n%number = arith.index_cast %t : index to i32\n%near = memref.load %in[%lane] : !global\n%x = {value}\n"
    check(f"{setup}memref.store %x, %s[%lane] : !s {mark}\ngpu.barrier\n" + read(index="%lane"))


def test_one_pointer_for_every_wave_makes_them_overwrite_each_other():
    load = "amdgpu.gather_to_lds %in[%t], %s[%c0] : f32, !global, !s // ^ error race from another source\n"
    check(load + "gpu.barrier\n" + read(index="%c0"))


def test_one_missing_barrier_is_one_finding():
    check(
        STORE + read("error race") + read(index="%first", name="%x") + read(index="%c0", name="%y")
    )


def test_a_ping_pong_schedule_may_offset_whole_waves():
    skew = "%late = arith.cmpi uge, %t, %c128 : index\n%soon = arith.cmpi ult, %t, %c128 : index\n"
    skew += "scf.if %late {\n  rocdl.s.barrier\n}\n"
    rejoin = "scf.if %soon {\n  rocdl.s.barrier\n}\n"
    check(skew + STORE + "amdgpu.lds_barrier\n" + read() + rejoin)
    across = "%far = arith.xori %t, %c128 : index\n" + read("error race", "%far")
    check(skew + STORE + "amdgpu.lds_barrier\n" + across + rejoin)


def test_threads_that_have_returned_are_not_awaited():
    body = "%in_range = arith.cmpi ult, %t, %c100 : index\ncf.cond_br %in_range, ^work, ^leave\n^leave:\ngpu.return\n^work:\n"
    check(body + STORE + "gpu.barrier\n" + read(index="%c0"))


def test_the_witness_names_threads_waves_and_bytes():
    (race,) = findings(kernel(FIRST + STORE + read()))
    assert (race.witness.threads, race.witness.waves, race.witness.start, race.witness.end) == (
        (0, 64),
        (0, 1),
        256,
        260,
    )
