"""Timing, comparing, refusing and surviving, through the API that the front ends call."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest

from ldsx.base.cancel import Cancelled, CancelToken
from ldsx.base.errors import LdsxError, RejectedError
from ldsx.gpu import Device, RunSettings, run_kernel
from ldsx.gpu.devices import chip_for
from ldsx.gpu.report import histogram
from ldsx.gpu.results import Difference
from tests.gpu.support import PADDED, PLAIN, kernel_file, kernel_text, run, shown, version

MIXED = kernel_file("static_and_dynamic")
SPIN = kernel_file("spin")
SCALE = kernel_text(
    "%in: memref<64xf32>, %out: memref<64xf32>",
    """%x = memref.load %in[%t] : memref<64xf32>
    %factor = arith.constant 2.0 : f32
    %y = arith.mulf %x, %factor : f32
    memref.store %y, %out[%t] : memref<64xf32>""",
)


def runners():
    """This process's children that are running a bundle: a bare Python."""
    lists = Path("/proc/self/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return [c for c in children if Path(f"/proc/{c}/cmdline").read_bytes().count(b"\0") == 1]


def test_a_result_has_times_beside_facts(gpu):
    seen = []
    result = run_kernel(*version(SCALE), on_progress=seen.append)
    timing = result.timing
    assert 0 < timing.min_us <= timing.p20_us <= timing.median_us <= timing.p80_us
    assert timing.runs == len(timing.samples_us) >= 10
    assert [(output.name, output.written) for output in result.outputs] == [
        ("in", False),
        ("out", True),
    ]
    assert {"compiling", "timing"} <= {progress.stage for progress in seen}
    for fact in (result.device.name, "median", "histogram", "registers", "occupancy", "cold cache"):
        assert fact in shown(result)
    assert json.loads(json.dumps(result.to_json()))["device"] == result.device.name


@pytest.mark.parametrize(("cache", "warming"), [("cold", []), ("warm", ["launch"])])
def test_only_the_launch_lies_between_the_events(use_standin, device_log, cache, warming):
    run(SCALE, cache=cache, runs=2)
    steps = [line.split()[0] for line in device_log()]
    one = ["flush", *warming, "record", "launch", "record"]
    assert steps[0] == "launch"
    assert steps[1:] == one * (len(steps) // len(one))
    assert steps.count("flush") > 2  # the rest warmed up


def test_versions_alternate(use_standin, device_log):
    result = run(SCALE, against=SCALE, runs=6)
    a, b, *later = [line for line in device_log() if line.startswith("launch")]
    assert later[-12:] == [a, b, b, a] * 3
    assert (result.timing.runs, result.against.timing.runs) == (6, 6)
    assert result.against.outputs_equal
    assert result.against.speedup.low <= result.against.speedup.ratio <= result.against.speedup.high


def test_different_outputs_are_reported(gpu):
    wrong = SCALE.replace("2.0", "3.0").replace("%in", "%renamed")
    result = run(SCALE, against=wrong, fills={"in": "iota"})
    assert result.against.differences == (Difference("out", 64, 63, 63, 63.0, [1], [0, 0]),)
    assert "%out differs: 63 of 64 elements, by up to 63, first at [1]" in shown(result)


def test_rounding_is_told_from_a_wrong_answer(use_standin):
    result = run(SCALE, against=SCALE.replace("2.0", "2.0000002"))
    assert result.against.outputs_equal is False
    assert "by rounding only" in shown(result)


def test_the_second_version_does_not_inherit_the_firsts_output(use_standin):
    idle = SCALE.replace("memref.store", "// memref.store")
    assert run(SCALE, against=idle).against.outputs_equal is False


def test_versions_need_the_same_arguments(use_standin):
    with pytest.raises(LdsxError, match="cannot share their inputs"):
        run(SCALE, against=SCALE.replace("<64x", "<128x"))


def test_padding_speeds_up_the_transpose(hardware):
    fills = {"in": "random:4096x4096", "out": "zeros:4096x4096"}
    result = run(PLAIN, {"grid": (128, 128, 1)}, against=PADDED, fills=fills, runs=None)
    assert result.against.outputs_equal
    assert result.against.speedup.low > 1


def test_with_no_gpu_there_are_facts_and_no_time(no_gpu):
    result = run(PLAIN, against=PADDED)
    assert "no HIP library" in result.cause
    assert (result.device, result.timing, result.against.timing) == (None, None, None)
    assert (result.facts.static_bytes, result.against.facts.static_bytes) == (
        32 * 32 * 4,
        32 * 33 * 4,
    )
    assert "µs" not in shown(result)


def test_the_chip_comes_from_the_device(use_standin):
    use_standin("gfx950")
    stated = SCALE.replace("@m", '@m [#rocdl.target<chip = "gfx942">]')
    assert run(stated).facts.target == "gfx950"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (SCALE, {"target": "gfx950"}),
        (SCALE, {"target": "gfx9-generic"}),
        (SCALE.replace("@m", '@m [#rocdl.target<chip = "gfx1100">]'), {}),
        (kernel_file("wide_load").read_text().replace("target=gfx950", ""), {}),
        (SPIN.read_text().replace("@m", '@m [#rocdl.target<chip = "gfx90a">]'), {}),
    ],
    ids=["named", "other family", "other wave size", "other ops", "already lowered"],
)
def test_wrong_chip(use_standin, source, options):
    with pytest.raises(LdsxError, match=r"wrong chip: .* is gfx942"):
        run(source, options)


@pytest.mark.parametrize(
    ("options", "force", "message"),
    [
        ({"dynamic": 65536}, False, "lds-overflow"),
        ({"dynamic": 65025}, True, r"512 static \+ 65,025 dynamic .* limit of 65,536"),
        ({"dynamic": 508}, False, "dynamic-size-too-small.*force=True"),
        ({"grid": (1 << 25, 1, 1)}, True, "grid .* is too large"),
    ],
)
def test_refusals_launch_nothing(use_standin, device_log, options, force, message):
    with pytest.raises(RejectedError, match=message):
        run(MIXED, options, force=force)
    assert not device_log()


def test_a_block_that_is_too_large(use_standin):
    with pytest.raises(RejectedError, match=r"block is too large: 1024 threads, where .* 512"):
        run(PLAIN, {"block": (32, 32, 1)})


def test_unknown_sizes_are_asked_for(use_standin):
    text = MIXED.read_text().replace("// ldsx:", "//")
    with pytest.raises(LdsxError, match=r"Options\(grid=.* Options\(block="):
        run(text, {"dynamic": 512}, force=True)
    with pytest.raises(LdsxError, match=r"\(it touches 512 bytes\).*dynamic=BYTES"):
        run(text, {"grid": (2, 1, 1), "block": (128, 1, 1)})


def test_a_fault_harms_nothing_else(use_standin):
    with pytest.raises(RejectedError, match=r"faulted in @static_and_dynamic.*IllegalAddress"):
        run(MIXED, {"dynamic": 508}, force=True)
    assert run(MIXED).timing


def test_a_buffer_that_does_not_fit(use_standin):
    with pytest.raises(LdsxError, match="no 40,000,000,000 bytes free"):
        run(PLAIN, fills={"in": "random:100000x100000"})


def test_a_hang_is_reported(use_standin):
    with pytest.raises(RejectedError, match="hangs: no answer for 2 s while launching @spin"):
        run(SPIN, fills={"flag": "zeros:1xi32"}, timeout=2)
    assert not runners()


def test_cancelling_ends_the_run(use_standin):
    job, alive = CancelToken(), []

    def cancel_at_launch(progress):
        if progress.stage.startswith("launching"):
            alive.extend(runners())
            threading.Timer(0.1, job.cancel).start()

    with pytest.raises(Cancelled):
        settings = RunSettings({"flag": "zeros:1xi32"})
        run_kernel(*version(SPIN), settings, on_progress=cancel_at_launch, token=job)
    assert alive
    assert not runners()


def test_saving_never_overwrites_an_input(use_standin, tmp_path):
    fills = {name: str(tmp_path / f"{name}.npy") for name in ("in", "out")}
    for path in fills.values():
        np.save(path, np.full(64, 0.1))
    result = run(SCALE, fills=fills, save=tmp_path)
    assert all((np.load(path) == 0.1).all() for path in fills.values())
    np.testing.assert_allclose(np.load(result.outputs[1].path), 0.2)


@pytest.mark.parametrize("name", ["out.npy", "out.out.npy"])
def test_saving_replaces_only_arrays(use_standin, device_log, tmp_path, name):
    folder = tmp_path / "saved"
    folder.mkdir()
    np.save(tmp_path / "data.npy", np.ones(64))
    (folder / name).write_text("notes")
    if name == "out.out.npy":  # which is used where out.npy is an input, by whatever name
        (folder / "out.npy").hardlink_to(tmp_path / "data.npy")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    settings = {"fills": {"in": str(tmp_path / "data.npy")}, "save": folder}
    with pytest.raises(LdsxError, match=f"{name} exists and is not a NumPy array") as caught:
        run(SCALE, **settings)
    assert (caught.value.exit_status, device_log()) == (2, [])
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    (folder / name).write_text("")
    np.save(folder / "in.npy", np.zeros(3))
    run(SCALE, **settings)
    assert (np.load(folder / name) == 2).all()
    assert (np.load(folder / "in.npy") == np.load(tmp_path / "data.npy")).all()


def test_a_time_comes_with_what_the_check_could_say(use_standin):
    gather = """%i = memref.load %in[%t] : memref<64xi32>
    %made = llvm.inline_asm "v_and_b32 $0, 63, $1", "=v,v" %i : (i32) -> i32
    %at = arith.index_cast %made : i32 to index
    %tile = memref.alloc() : memref<128xi32, #gpu.address_space<workgroup>>
    memref.store %i, %tile[%at] : memref<128xi32, #gpu.address_space<workgroup>>"""
    unfollowed = kernel_text("%in: memref<64xi32>", gather)
    result = run(unfollowed)
    assert result.timing
    assert result.to_json()["verdict"] == "incomplete"
    assert f"check incomplete: {result.facts.reasons[0][:20]}" in shown(result)
    assert "check proved" in shown(run(MIXED))
    forced = run(MIXED, force=True)
    assert (forced.facts.verdict, "check skipped" in shown(forced)) == (None, True)


@pytest.mark.parametrize("chip", ["gfx942", "gfx950"])
def test_generic_code_runs_on_its_family(use_standin, chip):
    use_standin(chip)
    result = run(SCALE, {"target": "gfx9-4-generic"}, fills={"in": "iota"})
    assert (result.facts.target, result.outputs[1].maximum) == ("gfx9-4-generic", 126)


@pytest.mark.parametrize(
    ("source", "chip", "compiled_for"),
    [
        *((SCALE, chip, chip) for chip in ("gfx803", "gfx1010", "gfx1102", "gfx1251", "sm_89")),
        (SCALE, "sm_130", "sm_120"),
        (kernel_file("mfma"), "gfx940", "gfx940"),
        (kernel_file("mfma"), "gfx1102", None),
        (kernel_file("global_load"), "gfx803", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_a_kernel_that_names_no_chip_is_compiled_for_any_that_has_its_ops(
    source, chip, compiled_for
):
    device = Device("hip" if chip.startswith("gfx") else "cuda", "", None, "GPU", chip, None)
    if compiled_for:
        assert chip_for(version(source)[1], device) == compiled_for
    else:
        with pytest.raises(LdsxError, match="wrong chip"):
            chip_for(version(source)[1], device)


def test_the_histogram_sets_stragglers_apart():
    samples = [10.0] * 8 + [11.0] * 4 + [12.0] * 2 + [500.0]
    assert histogram(samples).plain == "10.00 █       ▄      ▂ 12.00 +1 slower"
