"""Runs under the real libamdhip64 and ROCr, over a stand-in for the kernel driver.

Loading, argument packing, packets and events are the runtime's own; the interpreter executes the
packets. `.ci/install-hip` installs the runtimes.
"""

import numpy as np
import pytest

from ldsx.base.errors import RejectedError
from ldsx.gpu import RunSettings, examine, find_device
from tests.gpu import standin
from tests.gpu.support import (
    PADDED,
    PLAIN,
    buffers_after,
    kernel_file,
    kernel_text,
    run,
    saved,
)

OLD, NEW = standin.REAL_VERSIONS
MIXED = kernel_file("static_and_dynamic")
# A named chip saves the trip that asks for it.
GFX942 = {"target": "gfx942"}
both_runtimes = pytest.mark.parametrize("version", standin.REAL_VERSIONS)

FROM_CLANG = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %t, ptr addrspace(1) %at
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
"""


@both_runtimes
def test_static_and_dynamic_lds_and_the_packets(real_hip, device_log, tmp_path, version):
    result = run(MIXED, via=real_hip(version), save=tmp_path, runs=2)
    assert (result.device.chip, result.device.version) == ("gfx942", version[:3])
    assert result.timing.min_us > 0
    buffers = saved(tmp_path)
    rows = buffers["in"].reshape(2, 128)
    expected = rows[:, ::-1] + 2 * np.roll(rows, -1, 1)
    np.testing.assert_allclose(buffers["out"], expected.ravel(), atol=1e-6)
    launch = "launch static_and_dynamic grid=[2, 1, 1] block=[128, 1, 1] lds=1024"
    # Between the two events lies the launch alone, and neither event has a fence.
    timed = "\n".join(["flush", "barrier none none", launch, "barrier none none"])
    log = "\n".join(device_log())
    assert log.count(timed) == log.count("flush") > 2


@both_runtimes
def test_the_runtime_fills_the_hidden_arguments(real_hip, tmp_path, version):
    """The device library reads them where the code object's version says that they are."""
    body = """%group = gpu.block_id x
    %groups = gpu.grid_dim x
    %threads = gpu.block_dim x
    %sizes = arith.muli %groups, %threads : index
    %number = arith.index_cast %sizes : index to i32
    %float = arith.sitofp %number : i32 to f32
    %x = memref.load %in[%group, %t] : memref<?x?xf32>
    %y = math.tanh %x : f32
    %z = arith.mulf %y, %float : f32
    %w = arith.addf %z, %shift : f32
    memref.store %w, %out[%group, %t] : memref<?x?xf32>"""
    text = kernel_text("%in: memref<?x?xf32>, %shift: f32, %out: memref<?x?xf32>", body, block=40)
    fills = {"in": "random:3x40", "shift": "0.5", "out": "zeros:3x40"}
    options = GFX942 | {"grid": (3, 1, 1)}
    buffers = buffers_after(text, tmp_path, options, fills=fills, via=real_hip(version))
    np.testing.assert_allclose(buffers["out"], 120 * np.tanh(buffers["in"]) + 0.5, atol=1e-4)


def test_two_versions_on_a_grid_of_two_axes(real_hip, tmp_path):
    fills = {"in": "random:64x64", "out": "zeros:64x64"}
    options = GFX942 | {"grid": (2, 2, 1)}
    result = run(PLAIN, options, PADDED, fills=fills, via=real_hip(NEW), save=tmp_path)
    assert result.against.outputs_equal
    np.testing.assert_array_equal(saved(tmp_path)["out"], saved(tmp_path)["in"].T)


def test_ir_that_states_version_6_runs_where_only_5_loads(real_hip, tmp_path):
    options, fills = GFX942 | {"block": (64, 1, 1)}, {"out": "zeros:64xi32"}
    out = buffers_after(FROM_CLANG, tmp_path, options, fills=fills, via=real_hip(OLD))["out"]
    np.testing.assert_array_equal(out, np.arange(64))


def test_a_kernel_that_names_a_generic_target_is_compiled_for_the_device(real_hip):
    text = MIXED.read_text().replace("@m", '@m [#rocdl.target<chip = "gfx9-4-generic">]')
    result = run(text, via=real_hip(OLD))
    assert (result.facts.target, result.outputs[1].written) == ("gfx942", True)


def test_a_runtime_from_before_generic_targets_is_named_as_the_cause(real_hip):
    with pytest.raises(RejectedError, match=r"HIP 6\.3 knows no generic target: .* for gfx942"):
        run(MIXED, {"target": "gfx9-4-generic"}, via=real_hip(NEW))


def test_a_fault_ends_only_the_runner(real_hip):
    with pytest.raises(RejectedError, match=r"signal 6 .*launching.*Memory access fault"):
        run(MIXED, GFX942 | {"dynamic": 508}, force=True, via=real_hip(NEW))


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_doctor_is_ready_where_the_runtime_loads_our_code(real_hip, chip):
    examination = examine(RunSettings(via=real_hip(OLD, chip)))
    [trial] = [part for part in examination.parts if part.name == "HIP trial"]
    assert examination.can_run, trial
    assert chip in trial.detail


def test_doctor_is_not_ready_where_the_runtime_rejects_it(real_hip, monkeypatch):
    """No older runtime is at hand, so the trial is made too new instead."""
    monkeypatch.setattr("ldsx.gpu.launch_plan.PORTABLE", 6)
    pipeline = "rocdl-attach-target{chip=gfx942 abi=600}"
    examination = examine(RunSettings(via=real_hip(OLD), pipeline=pipeline))
    [trial] = [part for part in examination.parts if part.name == "HIP trial"]
    assert (examination.can_compile, examination.can_run) == (True, False)
    assert "HIP 6.1 is too old for code object version 6" in trial.detail


@pytest.mark.parametrize("order", [(OLD, NEW), (NEW, OLD)])
def test_the_newer_of_two_runtimes_is_used(real_hip, order):
    first, second = map(standin.real_runtime, order)
    via = f"{real_hip(OLD)} env -u LDSX_HIP_LIBRARY ROCM_PATH='{first}' HIP_PATH='{second}'"
    assert find_device(["hip"], RunSettings(via=via)).version == NEW[:3]
