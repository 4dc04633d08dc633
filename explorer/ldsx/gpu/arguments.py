"""A kernel's arguments, and what the file implies for each."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ldsx.ir import integers
from ldsx.kernels.bodies import body_of
from ldsx.kernels.constants import with_constants
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.kernels.launches import Launch
from ldsx.syntax.ops import attribute_in
from ldsx.syntax.types import GLOBAL, MemRef, Pointer, Scalar, Type, Vector

_ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc")
_FLY_POINTER = re.compile(r"!fly\.ptr<(\w+), *global\b")


@dataclass(frozen=True, slots=True)
class Argument:
    """One field of a form for running a kernel."""

    name: str
    type: str
    """As MLIR spells it."""
    kind: Literal["memref", "pointer", "scalar"]
    default: str | None
    """The fill that a run uses unless it is given another. None if it must be given one."""
    example: str
    """A fill of the right form, to show as a hint."""


def chosen_launch(kernel: Kernel) -> Launch | None:
    """The launch that a run copies: the first of those with the largest grid."""
    return max(kernel.launches, key=lambda each: math.prod(each.grid or (0,)), default=None)


def describe_arguments(kernel: Kernel, parameters: Sequence[Parameter]) -> tuple[Argument, ...]:
    passed = _passed_by_launch(kernel, parameters) | _iree_bindings(kernel, parameters)
    scalars = {each.name for each in parameters if isinstance(each.type, Scalar)}
    passed |= {name: str(value) for name, value in kernel.options.values if name in scalars}
    # Only the source's own parameters can be seen to be unused: lowering may have made the rest.
    unused = {each.name for each in kernel.parameters}
    unused -= {name[1:] for op in kernel.body.ops for name in op.operands}
    return tuple(
        _describe(kernel, each, passed.get(each.name), each.name not in unused)
        for each in parameters
    )


def with_plain_pointers(parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """FlyDSL's pointer types are passed as any other pointer."""
    return tuple(
        replace(each, type=Pointer(GLOBAL)) if _FLY_POINTER.match(each.spelling) else each
        for each in parameters
    )


def pointee(kernel: Kernel, name: str) -> str | None:
    """The element type behind a pointer, if it is noted or all its offsets count in one."""
    for parameter in kernel.body.signature.parameters:
        if parameter.name[1:] == name:
            if typed := _FLY_POINTER.match(parameter.type):
                return typed[1]
            if noted := attribute_in(parameter.attributes, "tt.pointee_type"):
                return noted
    offsets = (
        op for op in kernel.body.named("llvm.getelementptr") if op.operands[:1] == (f"%{name}",)
    )
    types = {op.attribute("elem_type") or "".join(op.types[-1:]) for op in offsets}
    only = kernel.body.aliases.type(types.pop()) if len(types) == 1 else None
    return only.name if isinstance(only, Scalar) and only.name != "i8" else None


def _describe(kernel: Kernel, parameter: Parameter, passed: str | None, used: bool) -> Argument:
    name, spelling = parameter.name, parameter.spelling
    match parameter.type:
        case MemRef(shape) if None in shape:
            return Argument(
                name, spelling, "memref", passed, f"random:{_shape([n or 64 for n in shape])}"
            )
        case MemRef():
            return Argument(name, spelling, "memref", "random", "zeros")
        case Pointer():
            example = f"random:1024x{pointee(kernel, name) or 'f32'}"
            return Argument(
                name, spelling, "pointer", passed or (None if used else "null"), example
            )
        case Scalar() as scalar if scalar.is_integer:
            # A random size or index would only make the kernel fault.
            default = passed or (None if used else "0")
            return Argument(name, spelling, "scalar", default, "1" if scalar.bits == 1 else "64")
        case Scalar() | Vector():
            return Argument(name, spelling, "scalar", passed or "random", "1")
    return Argument(name, spelling, "scalar", "zeros" if not used else None, "zeros")


def _passed_by_launch(kernel: Kernel, parameters: Sequence[Parameter]) -> dict[str, str]:
    """Fills for the constants that the launch passes, and for the shapes of its memrefs."""
    launch = chosen_launch(kernel)
    if launch is None:
        return {}
    around = kernel.tree.ops_at(kernel.tree.offset(launch.op))
    function = next((op for op in reversed(around) if op.is_function), None)
    if function is None:
        return {}
    aliases = kernel.body.aliases
    fills: dict[str, str] = {}
    for op, known in with_constants(body_of(function, aliases).ops, aliases):
        if op is launch.op:
            fills |= {name: str(value) for name, value in known.items()}
            break
        fill = None
        if op.name in integers.CONSTANTS and isinstance(aliases.last_type(op), Scalar):
            fill = re.split(r"[\s:)]", integers.literal(op))[0]
        elif op.name == "memref.cast" and op.types and op.operands:
            fill = _sized(aliases.type(op.types[0]), []) or fills.get(op.operands[0])
        elif op.name in _ALLOCATIONS:
            made = next((t for t in map(aliases.type, op.types) if isinstance(t, MemRef)), None)
            fill = made and _sized(made, [known[name] for name in op.operands if name in known])
        for result in op.results:
            fills.pop(result, None)
        if fill and op.results:
            fills[op.results[0]] = fill
    if launch.op.name == "gpu.launch":
        values = [f"%{parameter.name}" for parameter in parameters]
    else:
        values = list(launch.op.operands[len(launch.op.operands) - len(launch.arguments) :])
    pairs = zip(parameters, values, strict=False)
    return {parameter.name: fills[value] for parameter, value in pairs if value in fills}


def _iree_bindings(kernel: Kernel, parameters: Sequence[Parameter]) -> dict[str, str]:
    """IREE passes binding N as pointer N. A binding that is one whole memref has its shape."""
    subspans = kernel.body.named("hal.interface.binding.subspan")
    pointers = [each.name for each in parameters if isinstance(each.type, Pointer)]
    numbers = [re.search(r"\bbinding(?:\(| = )(\d+)", op.body) for op in subspans]
    if sorted(int(found[1]) for found in numbers if found) != list(range(len(pointers))):
        return {}
    fills = {}
    for op, number in zip(subspans, numbers, strict=True):
        match kernel.body.aliases.last_type(op):
            case MemRef(element=Scalar(name), strides=None) as type if number:
                if sized := _sized(type, []):
                    fills[pointers[int(number[1])]] = f"{sized}x{name}"
    return fills


def _sized(type: Type, sizes: list[int]) -> str | None:
    """A fill that carries a memref's shape, if `sizes` gives each of its `?`."""
    if not isinstance(type, MemRef) or type.shape.count(None) != len(sizes):
        return None
    given = iter(sizes)
    return f"random:{_shape([next(given) if size is None else size for size in type.shape])}"


def _shape(sizes: list[int]) -> str:
    return "x".join(map(str, sizes))
