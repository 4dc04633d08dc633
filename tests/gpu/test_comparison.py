"""What `--against` says of two versions' outputs, for every kind of element."""

import numpy as np
import pytest

from ldsx.gpu.runner.buffers import HostBuffer
from ldsx.gpu.runner.comparison import agreement_of, compare
from ldsx.gpu.runner.elements import NARROW_FLOATS
from tests.gpu.support import kernel_text, run, shown

SIZE = 256
every_float = pytest.mark.parametrize("element", ["f16", "f32", "f64", *NARROW_FLOATS])
either_fill = pytest.mark.parametrize("fill", ["random", "zeros"])
VALUES = np.random.default_rng(1).uniform(0.5, 1.5, SIZE) * np.resize([1, -1], SIZE)
ALL = slice(None)


def host_buffer(element, fill="random", shape=(SIZE,), source=""):
    spec = {"name": "out", "element": element, "fill": fill, "source": source, "offset": 0}
    return HostBuffer(spec | {"shape": list(shape), "strides": [1] * len(shape)}, None, [0])


def writes(buffer, numbers, where=ALL):
    """A version of a kernel: a function of the allocation that it finds."""

    def version(allocation):
        allocation = allocation.copy()
        allocation[where] = buffer.element.encode(np.resize(numbers, allocation.size))[where]
        return allocation

    return version


def next_values(buffer, numbers, steps=1):
    """Each number's neighbour in the buffer's type, away from zero."""
    stored = buffer.element.encode(np.asarray(numbers))
    return buffer.element.decode((stored.view(f"u{stored.itemsize}") + steps).view(stored.dtype))


def agreement(buffer, *versions):
    """The same in either order."""
    found = set()
    for pair in (versions, versions[::-1]):
        outputs = [version(buffer.initial) for version in pair]
        report = compare(buffer, outputs, lambda which, fill, pair=pair: pair[which](fill))
        found.add(agreement_of([report]))
    [same] = found
    return same


@every_float
@either_fill
def test_equal_and_neighbouring_values(element, fill):
    out = host_buffer(element, fill)
    assert agreement(out, writes(out, VALUES), writes(out, VALUES)) == "equal"
    assert agreement(out, writes(out, VALUES), writes(out, next_values(out, VALUES))) == "rounding"


@every_float
@either_fill
@pytest.mark.parametrize("size", [1, 1e-4, "least"])
def test_zeros_or_nothing_are_never_rounding(element, fill, size):
    out = host_buffer(element, fill)
    least = next_values(out, [0.0])
    values = least if size == "least" else np.maximum(np.abs(VALUES) * size, least)
    for where in (ALL, slice(8)):  # the fill of the rest must not set the tolerance
        good = writes(out, values, where)
        assert agreement(out, good, writes(out, 0.0, where)) == "different"
        assert agreement(out, good, writes(out, 0.0, slice(0))) == "different"


@every_float
@pytest.mark.parametrize("wrong", [0.0, -1.0, 2.0, 0.5, np.nan, np.inf])
def test_one_wrong_element_differs(element, wrong):
    out = host_buffer(element)
    good, bad = VALUES.copy(), VALUES.copy()
    good[7], bad[7] = 1, wrong
    assert agreement(out, writes(out, good), writes(out, bad)) == "different"


@every_float
def test_an_unwritten_element_differs_however_near_its_fill(element):
    out = host_buffer(element, "value", source="1")
    near = VALUES.copy()
    near[-1] = next_values(out, [1.0])[0]
    assert agreement(out, writes(out, near), writes(out, near, slice(SIZE - 1))) == "different"
    # Whereas one that is written with its fill's value has only been rounded.
    assert agreement(out, writes(out, near), writes(out, [*near[:-1], 1.0])) == "rounding"


@every_float
@either_fill
def test_nothing_or_only_nans_is_not_equal(element, fill):
    out = host_buffer(element, fill)
    idle, nans = writes(out, 0.0, slice(0)), writes(out, np.nan)
    assert agreement(out, idle, idle) == "inconclusive"
    assert agreement(out, nans, nans) == "inconclusive"
    assert agreement(out, idle, nans) == "different"


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64", "f8E5M2"])
def test_infinities_and_nans_must_match(element):
    out = host_buffer(element)
    special = writes(out, [np.inf, -np.inf, np.nan, 1])
    assert agreement(out, special, special) == "equal"
    for other in ([out.element.largest, -np.inf], [np.inf, np.inf], [np.nan, -np.inf]):
        assert agreement(out, special, writes(out, [*other, np.nan, 1])) == "different"


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_a_large_mask_value_does_not_set_the_tolerance(element):
    out = host_buffer(element)
    masked = np.arange(SIZE) >= 50
    good, bad = (np.where(masked, -60000, VALUES * factor) for factor in (1, 1.25))
    assert agreement(out, writes(out, good), writes(out, bad)) == "different"


@either_fill
@pytest.mark.parametrize("least", [-np.inf, 0], ids=["plain", "relu"])
def test_a_sum_in_another_order_is_rounding(fill, least):
    out = host_buffer("f32", fill)
    terms = np.random.default_rng(0).standard_normal((SIZE, 4)).astype("f4")
    terms[:, 3] -= terms.sum(1) * (np.arange(SIZE) < 8)  # these cancel to almost nothing
    forward, backward = (np.maximum(t.cumsum(1)[:, -1], least) for t in (terms, terms[:, ::-1]))
    assert ((forward == 0) != (backward == 0)).any()
    assert agreement(out, writes(out, forward), writes(out, backward)) == "rounding"


@pytest.mark.parametrize(("element", "value"), [("i1", 0), ("i8", -128), ("i64", 2**62)])
@pytest.mark.parametrize("shape", [(), (4,)])
def test_integers_differ_exactly(element, value, shape):
    out = host_buffer(element, shape=shape)
    report = compare(out, [writes(out, n)(out.initial) for n in (value, value + 1)], None)
    assert (report["largest"], report["first"]) == (1, [0] * len(shape))
    assert agreement_of([report]) == "different"


def copying(element, stored):
    memref = f"memref<64x{element}>"
    body = f"""%x = memref.load %in[%t] : {memref}
    %zero = arith.constant 0.0 : {element}
    {f"memref.store {stored}, %out[%t] : {memref}" if stored else ""}"""
    return kernel_text(f"%in: {memref}, %out: {memref}", body)


@pytest.mark.parametrize("element", ["f8E5M2", "f16"])
def test_a_version_that_stores_zeros(gpu, element):
    result = run(copying(element, "%x"), against=copying(element, "%zero"))
    assert (result.against.agreement, result.against.outputs_equal) == ("different", False)
    assert "rounding" not in shown(result)


def test_two_versions_that_store_nothing(gpu):
    result = run(copying("f32", None), against=copying("f32", None))
    answer = result.to_json()["against"]
    assert (answer["agreement"], answer["outputs_equal"]) == ("inconclusive", None)
    assert "equal" not in shown(result)


def test_an_unwritten_output_is_found_by_a_second_launch(gpu, tmp_path):
    data = np.linspace(1, 2, 64, dtype="f4")
    np.save(tmp_path / "in.npy", data)
    np.save(tmp_path / "out.npy", np.nextafter(data, np.float32(3)))
    fills = {name: str(tmp_path / f"{name}.npy") for name in ("in", "out")}
    result = run(copying("f32", "%x"), against=copying("f32", None), fills=fills)
    assert result.against.agreement == "different"
    assert "the second version left 64 of them unchanged" in shown(result)
