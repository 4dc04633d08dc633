"""A kernel's arguments, and what the file implies for each."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ldsx.base.options import Dim3
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Variable
from ldsx.ir.payloads import Allocation, Binding, Constant, Conversion, Offset, Produces, Subview
from ldsx.kernels.bodies import Body, body_of
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.kernels.launches import Launch
from ldsx.syntax.types import GLOBAL, MemRef, Pointer, Scalar, Type, Vector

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


def grid_of(kernel: Kernel) -> Dim3 | None:
    """The user's or the file's, or else that of a captured launch."""
    return kernel.grid or (kernel.options.own_launch.grid if kernel.options.own_launch else None)


def describe_arguments(kernel: Kernel, parameters: Sequence[Parameter]) -> tuple[Argument, ...]:
    passed = _passed_by_launch(kernel, parameters) | _iree_bindings(kernel, parameters)
    scalars = {each.name for each in parameters if isinstance(each.type, Scalar)}
    passed |= kernel.options.own_launch.fills if kernel.options.own_launch else ()
    names = user_names(kernel)
    pinned = ((names.get(name, name), str(value)) for name, value in kernel.options.values)
    passed |= {name: value for name, value in pinned if name in scalars}
    # Only the source's own parameters can be seen to be unused: lowering may have made the rest.
    unused = {each.name for each, value in _with_values(kernel) if not value.users}
    return tuple(
        _describe(kernel, each, passed.get(each.name), each.name not in unused)
        for each in parameters
    )


def _with_values(kernel: Kernel) -> Iterator[tuple[Parameter, Variable]]:
    parameters = as_user_knows(kernel, kernel.parameters)
    return zip(parameters, kernel.body.root.arguments(), strict=False)


def user_names(kernel: Kernel) -> dict[str, str]:
    """The source's names for its arguments, by those of the text that was made from it."""
    names = kernel.options.own_launch.names if kernel.options.own_launch else ()
    return {each.name: name for each, name in zip(kernel.parameters, names, strict=False)}


def as_user_knows(kernel: Kernel, parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """With the source's names. FlyDSL's pointer types are passed as any other pointer."""
    names = dict(enumerate(user_names(kernel).values()))
    return tuple(
        replace(
            each,
            name=names.get(at, each.name),
            type=Pointer(GLOBAL) if _FLY_POINTER.match(each.spelling) else each.type,
        )
        for at, each in enumerate(parameters)
    )


def pointee(kernel: Kernel, name: str) -> str | None:
    """The element type behind a pointer, if it is noted or all its offsets count in one."""
    for parameter, value in _with_values(kernel):
        if parameter.name != name:
            continue
        if typed := _FLY_POINTER.match(parameter.spelling):
            return typed[1]
        offsets = (user.payload_if(Offset) for user in value.users if user.operands[0] is value)
        types = {offset.element for offset in offsets if offset}
        only = types.pop() if len(types) == 1 else None
        counted = only.name if isinstance(only, Scalar) and only.name != "i8" else None
        return parameter.pointee or counted
    return None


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
    host = body_of(function, kernel.body.aliases)
    if kernel.host:  # a gpu.launch is passed the values that it captures
        captured = {each.name[1:]: each for instr in kernel.body.instrs for each in instr.operands}
        passed = [captured.get(parameter.name) for parameter in parameters]
    else:
        passed = list(launch.passed)
    pairs = zip(parameters, passed, strict=False)
    return {each.name: fill for each, value in pairs if value and (fill := _fill_of(value, host))}


def _fill_of(value: Variable, host: Body) -> str | None:
    if (number := constant_of(value)) is not None:
        return str(number)
    seen = set()
    while (instr := value.definer) and value not in seen:
        seen.add(value)
        match instr.decoded.payload:
            case Constant(Scalar(), (float(real),)):
                return repr(real)
            case Allocation(type=type):
                return _sized(type, [n for n in map(constant_of, instr.operands) if n is not None])
            case Conversion(type) | Produces(type) | Subview(type=type) if _sized(type, []):
                return _sized(type, [])
        if instr.row.opcode != "identity" or not instr.operands:
            return None
        value = instr.operands[0]  # a cast may have forgotten the shape
    declared = dict(zip(host.root.arguments(), host.signature.parameters, strict=False))
    return _sized(declared[value].type, []) if value in declared else None


def _iree_bindings(kernel: Kernel, parameters: Sequence[Parameter]) -> dict[str, str]:
    """IREE passes binding N as pointer N. A binding that is one whole memref has its shape."""
    decoded = (each.payload_if(Binding) for each in kernel.body.having("opaque_value"))
    bindings = [(each.number, each.type) for each in decoded if each and each.number is not None]
    pointers = [each.name for each in parameters if isinstance(each.type, Pointer)]
    if sorted(number for number, _ in bindings) != list(range(len(pointers))):
        return {}
    fills = {}
    for number, type in bindings:
        match type:
            case MemRef(element=Scalar(name), strides=None) if sized := _sized(type, []):
                fills[pointers[number]] = f"{sized}x{name}"
    return fills


def _sized(type: Type, sizes: list[int]) -> str | None:
    """A fill that carries a memref's shape, if `sizes` gives each of its `?`."""
    if not isinstance(type, MemRef) or type.shape.count(None) != len(sizes):
        return None
    given = iter(sizes)
    return f"random:{_shape([next(given) if size is None else size for size in type.shape])}"


def _shape(sizes: list[int]) -> str:
    return "x".join(map(str, sizes))
