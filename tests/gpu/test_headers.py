"""Every ctypes signature and constant, against the vendors' own headers."""

import ctypes
import subprocess

import pytest

from ldsx.gpu.runner import hip
from ldsx.gpu.runner.cuda import Cuda
from ldsx.gpu.runner.driver import INT, POINTER
from ldsx.gpu.runner.hip import Hip
from tests.gpu import standin

# Prints a function's result and arguments as the ABI sees them: a pointer, or an integer's size.
DESCRIBE = r"""
#include <cstddef>
#include <cstdio>
#include <type_traits>
template <class T> void type() {
  if (std::is_pointer_v<T>) printf(" pointer");
  else if (std::is_enum_v<T>) printf(" int%zu", sizeof(T));
  else if (std::is_integral_v<T>) printf(" %s%zu", std::is_signed_v<T> ? "int" : "uint", sizeof(T));
  else printf(" other");
}
template <class R, class... A> void describe(R (*)(A...)) { type<R>(); (type<A>(), ...); puts(""); }
"""


def spelling(ctype):
    if ctype is POINTER:
        return "pointer"
    return f"{'int' if ctype(-1).value < 0 else 'uint'}{ctypes.sizeof(ctype)}"


def printed(tmp_path, flags, header, statements):
    source = tmp_path / "describe.cpp"
    source.write_text(f"{header}\n{DESCRIBE}\nint main() {{ {' '.join(statements)} }}")
    program = tmp_path / "describe"
    subprocess.run(["g++", "-std=c++17", "-w", *flags, source, "-o", program], check=True)
    return [line.split() for line in subprocess.check_output(program, text=True).splitlines()]


def check_driver(tmp_path, driver, flags, header, functions):
    """`functions` maps a name to the ctypes of its result and arguments."""
    statements = [f"describe(decltype(+{name})());" for name in functions]
    statements += [f'printf("%d\\n", int({name}));' for name in driver.CONSTANTS]
    found = printed(tmp_path, flags, header, statements)
    ours = [list(map(spelling, types)) for types in functions.values()]
    ours += [[str(value)] for value in driver.CONSTANTS.values()]
    names = [*functions, *driver.CONSTANTS]
    assert dict(zip(names, found, strict=True)) == dict(zip(names, ours, strict=True))


def signatures(driver):
    return {name: [INT, *types] for name, types in driver.FUNCTIONS.values()}


# HIP 6 renamed one function, and C++ also gets a template named hipMalloc.
HIP_HEADER = """
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR < 6
#define hipGetDevicePropertiesR0600 hipGetDeviceProperties
#endif
template <class... A> auto untemplated(hipError_t (*f)(void **, A...)) { return f; }
#define hipMalloc untemplated<size_t>(hipMalloc)
"""


def test_hip_signatures_and_constants(tmp_path):
    functions = signatures(Hip) | {"hipGetErrorName": [POINTER, INT]}
    check_driver(tmp_path, Hip, standin.hip_flags(), HIP_HEADER, functions)


def test_hip_device_properties_fit(tmp_path):
    fields = "sizeof(P), offsetof(P, name), sizeof(P::name), offsetof(P, gcnArchName)"
    statements = ["using P = hipDeviceProp_t;", f'printf("%zu %zu %zu %zu", {fields});']
    [numbers] = printed(tmp_path, standin.hip_flags(), HIP_HEADER, statements)
    size, name_offset, name_size, arch_offset = map(int, numbers)
    assert (name_offset, name_size) == (0, hip.NAME_BYTES)
    assert hip.NAME_BYTES <= arch_offset < size <= hip.PROPERTIES_BYTES


def test_cuda_signatures_and_constants(tmp_path):
    check_driver(tmp_path, Cuda, standin.cuda_flags(), "#include <cuda.h>", signatures(Cuda))


@pytest.mark.parametrize(
    ("constants", "functions"),
    [({"hipMemcpyHostToDevice": 2}, {}), ({}, {"hipMalloc": [INT, POINTER, INT]})],
)
def test_a_wrong_entry_is_noticed(tmp_path, constants, functions):
    wrong = type("Wrong", (), {"CONSTANTS": constants})
    with pytest.raises(AssertionError):
        check_driver(tmp_path, wrong, standin.hip_flags(), HIP_HEADER, functions)
