"""From a fill to what the kernel receives: a buffer and its descriptor, or a value's bytes."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.gpu.arguments import Argument, describe_arguments, pointee
from ldsx.gpu.fills import Fill, element_name, parse_fill, read_array, store
from ldsx.gpu.runner.buffers import allocation_bytes, extent, generate, literal
from ldsx.gpu.runner.elements import Array, Element, find_element
from ldsx.gpu.runner.job import BufferSpec
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.syntax.types import WORKGROUP, MemRef, Pointer, Scalar, Struct, Type, Vector, size_of

MAX_BUFFER_BYTES = 1 << 40


@record()
class BoundArgument:
    """One parameter with its fill. It has a `buffer`, or else is passed by value."""

    parameter: Parameter
    buffer: BufferSpec | None
    content: bytes
    """The value, or a buffer's elements if they come from a file."""
    descriptor: tuple[int, ...] = ()
    """A memref's offset, sizes and strides."""


def choose_fills(
    kernel: Kernel, parameters: Sequence[Parameter], given: Mapping[str, str]
) -> tuple[dict[str, str], list[Argument]]:
    """Each argument's fill, given or default, and the arguments that have neither."""
    arguments = describe_arguments(kernel, parameters)
    names = [argument.name for argument in arguments]
    for unknown in sorted(given.keys() - set(names)):
        close = difflib.get_close_matches(unknown, names, 1)
        hint = f"did you mean '{close[0]}'?" if close else f"it has {', '.join(names) or 'none'}"
        raise LdsxError(f"@{kernel.name} has no argument '{unknown}': {hint}")
    fills = {
        each.name: fill for each in arguments if (fill := given.get(each.name) or each.default)
    }
    return fills, [each for each in arguments if each.name not in fills]


def bind_arguments(
    kernel: Kernel, parameters: Sequence[Parameter], fills: Mapping[str, str], seed: int
) -> list[BoundArgument]:
    bound = []
    for position, parameter in enumerate(parameters):
        try:
            bound.append(
                _bind(kernel, parameter, parse_fill(fills[parameter.name]), [seed, position, 1])
            )
        except LdsxError as error:
            raise LdsxError(f"%{parameter.name} ({parameter.spelling}): {error}") from None
    return bound


def pack_arguments(
    bound: Sequence[BoundArgument], slots: Mapping[str, int], sizes: Sequence[int], symbol: str
) -> list[int | str]:
    """A program's arguments, in whichever calling convention gives the code object's `sizes`.

    `slots` has the job's index for each buffer, by parameter name.
    """
    attempts = []
    for bare, index_bytes in ((False, 8), (True, 8), (False, 4), (True, 4)):
        packed: list[int | bytes] = []
        for each in bound:
            if each.buffer is None:
                packed.append(
                    each.content[: index_bytes if each.parameter.spelling == "index" else None]
                )
            elif each.descriptor and not bare:
                packed += [slots[each.parameter.name]] * 2  # allocated and aligned
                packed += [
                    n.to_bytes(8, "little", signed=True)[:index_bytes] for n in each.descriptor
                ]
            else:
                packed.append(slots[each.parameter.name])
        attempts.append([8 if isinstance(value, int) else len(value) for value in packed])
        if attempts[-1] == list(sizes):
            return [value if isinstance(value, int) else value.hex() for value in packed]
    raise LdsxError(
        f"the compiled @{symbol} takes arguments of {list(sizes)} bytes, but its signature gives "
        f"{attempts[0]}, so ldsx cannot launch it"
    )


def _bind(kernel: Kernel, parameter: Parameter, fill: Fill, seed: list[int]) -> BoundArgument:
    array = read_array(fill.source) if fill.kind == "file" else None
    match parameter.type:
        case MemRef(space=space) | Pointer(space) if space == WORKGROUP:
            raise LdsxError("a launch cannot pass an address in LDS")
        case Pointer() if fill.source == "null":
            return BoundArgument(parameter, None, bytes(8))
        case Pointer():
            from_file = None if array is None else element_name(array)
            name = fill.element or pointee(kernel, parameter.name) or from_file
            shape = fill.shape or (None if array is None else array.shape)
            if name is None or shape is None:
                raise LdsxError(
                    f"a pointer has no size or type: add them, as in {fill.source}:1024xf32"
                )
            return _buffer(parameter, fill, array, name, [*shape], _strides(shape, None), 0)
        case MemRef() as memref:
            return _memref(parameter, memref, fill, array)
    return BoundArgument(parameter, None, _value(parameter.type, fill, array, seed))


def _value(type: Type, fill: Fill, array: Array | None, seed: list[int]) -> bytes:
    size = size_of(type)
    if size and fill.kind == "zeros":
        return bytes(size)
    name, lanes = _scalars_of(type)
    element = _checked(name, fill)
    if array is None:
        stored = generate(element, fill.kind, fill.source, math.prod(lanes), seed)
    else:
        stored = store(_reshaped(array, lanes), element, name)
    return stored.tobytes().ljust(size or 0, b"\0")


def _memref(parameter: Parameter, type: MemRef, fill: Fill, array: Array | None) -> BoundArgument:
    if type.map:
        raise LdsxError("its layout is an affine map: write it as strided<[...]>")
    name, lanes = _scalars_of(type.element)
    if fill.element not in (None, name):
        raise LdsxError(f"its elements are {name}, not {fill.element}")
    given = fill.shape
    if given is None and array is not None and None in type.shape:
        given = array.shape[: array.ndim - len(lanes)]
    shape = given or tuple(size for size in type.shape if size is not None)
    if len(shape) != len(type.shape) or any(
        wanted not in (None, size) for wanted, size in zip(type.shape, shape, strict=True)
    ):
        example = "x".join(str(size or 64) for size in type.shape)
        problem = f"the shape {list(given)} does not fit" if given else "it needs a shape"
        raise LdsxError(f"{problem}: give one like that of random:{example}")
    strides = _strides(shape, type.strides)
    offset = type.offset
    if offset is None:
        offset = sum(
            (1 - n) * stride for n, stride in zip(shape, strides, strict=True) if stride < 0
        )
    # An element that is a vector becomes one more dimension of scalars.
    step = (size_of(type.element) or 0) // _checked(name, fill).stored.itemsize
    all_strides = [*(stride * step for stride in strides), *_strides(lanes, None)]
    bound = _buffer(parameter, fill, array, name, [*shape, *lanes], all_strides, offset * step)
    return BoundArgument(parameter, bound.buffer, bound.content, (offset, *shape, *strides))


def _buffer(
    parameter: Parameter,
    fill: Fill,
    array: Array | None,
    name: str,
    shape: list[int],
    strides: list[int],
    offset: int,
) -> BoundArgument:
    element = _checked(name, fill)
    buffer = BufferSpec(
        name=parameter.name,
        element=name,
        shape=shape,
        strides=strides,
        offset=offset,
        fill=fill.kind,
        source=fill.source if fill.kind == "value" else "",
    )
    if extent(buffer)[0] < 0:
        raise LdsxError("its layout reaches below its start")
    if (
        max(allocation_bytes(buffer), math.prod(shape), *map(abs, strides), *shape)
        > MAX_BUFFER_BYTES
    ):
        raise LdsxError("it is over the limit of 1 TiB")
    content = b"" if array is None else store(_reshaped(array, shape), element, name).tobytes()
    return BoundArgument(parameter, buffer, content)


def _strides(shape: Sequence[int], stated: Sequence[int | None] | None) -> list[int]:
    """Each `?`, from the last to the first, is the smallest stride beyond all that are known."""
    strides = list(stated or [None] * len(shape))
    if len(strides) != len(shape):
        raise LdsxError("its layout has the wrong number of strides")
    for axis in reversed(range(len(shape))):
        if strides[axis] is None:
            spans = (n * abs(stride) for n, stride in zip(shape, strides, strict=True) if stride)
            strides[axis] = max(spans, default=1)
    return [stride or 0 for stride in strides]


def _scalars_of(type: Type) -> tuple[str, tuple[int, ...]]:
    """The scalar that a value is made of, and how many of it."""
    match type:
        case Scalar(name):
            return name, ()
        case Vector((count,), Scalar(name, bits)) if bits >= 8:
            return name, (count,)
        case Struct((Scalar(name), Scalar(other))) if name == other:  # a complex number
            return name, (2,)
    raise LdsxError("ldsx cannot fill a value of this type")


def _checked(name: str, fill: Fill) -> Element:
    """The element of that name, once the fill is known to suit it."""
    element = find_element(name)
    if element is None:
        raise LdsxError(f"ldsx cannot fill elements of type {name}")
    if fill.kind == "value":
        try:
            literal(element, fill.source)
        except ValueError:
            raise LdsxError(
                f"'{fill.source}' is not zeros, iota, random, a .npy file, "
                f"or a number that fits {name}"
            ) from None
    return element


def _reshaped(array: Array, shape: Sequence[int]) -> Array:
    if array.shape != tuple(shape) and (array.ndim > 1 or array.size != math.prod(shape)):
        raise LdsxError(f"the file has shape {list(array.shape)}, not {list(shape)}")
    return array.reshape(shape)
