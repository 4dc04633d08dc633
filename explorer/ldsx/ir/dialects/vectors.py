"""Vectors and structs: the ops that build them, take them apart and reduce them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import accumulate, pairwise

from ldsx.base.arrays import np
from ldsx.ir.dialects.shared import Decode, operands, permutation, produces
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import (
    Arithmetic,
    Constant,
    Contraction,
    Immediate,
    Position,
    Rearrangement,
)
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.ops import integers_in
from ldsx.syntax.types import Vector, element_of

MAX_VECTOR = 4096
_REDUCTIONS = {"minsi": "smin", "maxsi": "smax", "minui": "umin", "maxui": "umax"}


def vector_type(form: Form, position: int = -1) -> Vector:
    """One of the vector types that an op spells."""
    vectors = [each for each in form.types if isinstance(each, Vector)]
    require(-len(vectors) <= position < len(vectors), "a vector type is missing")
    require(math.prod(vectors[position].shape) <= MAX_VECTOR, "its vector is huge")
    return vectors[position]


def _numbers(form: Form, attribute: str, group: int = -1) -> list[int]:
    spelled = form.attribute(attribute)
    listed = form.indices(attribute, group, 0) if spelled is None else integers_in(spelled)
    numbers = [each for each in listed if isinstance(each, int)]
    require(len(numbers) == len(listed), "a position is not a number")
    return numbers


def _rearranging(arrange: Callable[..., np.ndarray], sources: int = 1) -> Decode:
    """`arrange` moves the places of the operands' elements as the op moves the elements."""

    def decode(form: Form) -> Rearrangement:
        vectors = sum(isinstance(each, Vector) for each in form.types)
        shapes = [vector_type(form, n if vectors > n else 0).shape for n in range(sources)]
        if form.name == "vector.interleave":
            shapes = shapes[:1] * 2
        counts = [math.prod(shape) for shape in shapes]
        runs = zip(pairwise(accumulate(counts, initial=0)), shapes, strict=True)
        try:
            places = arrange(form, *(np.arange(*run).reshape(shape) for run, shape in runs))
        except (ValueError, IndexError) as error:
            raise UnreadableError("its shapes do not agree") from error
        return Rearrangement(places.shape, tuple(places.ravel().tolist()), tuple(counts))

    return decode


def _window(form: Form, sizes: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(at, at + n) for at, n in zip(_numbers(form, "offsets"), sizes, strict=False))


def _inserted_slice(form: Form, new: np.ndarray, into: np.ndarray) -> np.ndarray:
    into[_window(form, (1,) * (into.ndim - new.ndim) + new.shape)] = new
    return into


def _shuffled(form: Form, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pool, mask = np.concatenate(np.atleast_1d(first, second)), np.array(_numbers(form, "mask"), int)
    return np.where((mask < 0).reshape(-1, *[1] * (pool.ndim - 1)), -1, pool[mask])


def _shuffle_vector(form: Form) -> Position:
    """LLVM IR has the mask as a third operand."""
    fixed = _numbers(form, "mask") if form.operand_count == 2 else []
    return Position(tuple(fixed), vector_type(form, 0))


def _position(first: int) -> Decode:
    def decode(form: Form) -> Position:
        steps: tuple[Immediate, ...]
        if form.name.endswith("element"):
            steps = operands(form, first)
        else:
            steps = form.indices("static_position", 0, first)
        return Position(steps, vector_type(form, 0 if first == 1 else -1))

    return decode


def _reduction(form: Form) -> Arithmetic:
    kind = re.search(r"(?:<|reduce\.)(\w+)", f"{form.name} {form.attribute('kind') or form.text}")
    name = kind[1] if kind else ""
    return Arithmetic(_REDUCTIONS.get(name, name), element_of(form.type(-1)))


def _step(form: Form) -> Constant:
    type = vector_type(form)
    return Constant(type, tuple(range(math.prod(type.shape))))


def _mask(form: Form) -> Position:
    bounds: tuple[Immediate, ...] = operands(form, 0) or tuple(_numbers(form, "mask_dim_sizes"))
    require(len(bounds) == max(1, len(vector_type(form).shape)), "a bound is missing")
    return Position(bounds, vector_type(form))


def _shape(form: Form, position: int) -> tuple[int, ...]:
    type = form.type(position)
    return type.shape if isinstance(type, Vector) else ()


def _contraction(form: Form) -> Contraction:
    listed = brackets.split((form.attribute("indexing_maps") or "")[1:-1])
    maps = [tuple(axis or 0 for axis in permutation(form, each)) for each in listed]
    require(len(maps) == 3, "it has no three indexing maps")
    return Contraction(tuple(maps), tuple(_shape(form, n) for n in range(3)), maps[2])


def _outer_product(form: Form) -> Contraction:
    left, right = _shape(form, 0), _shape(form, 1)
    both = (0, 1)[: 1 + len(right)]
    return Contraction(((0,), both[1:], both), (left, right, left + right), both)


def _multi_reduction(form: Form) -> Contraction:
    shape, reduced = _shape(form, 0), _numbers(form, "reduction_dims")
    kept = tuple(axis for axis in range(len(shape)) if axis not in reduced)
    return Contraction(
        (tuple(range(len(shape))), kept), (shape, tuple(shape[n] for n in kept)), kept
    )


def _field(form: Form) -> Position:
    return Position(tuple(_numbers(form, "position")))


def _moving(
    names: str, arrange: Callable[..., np.ndarray], flags: str = "", sources: int = 1
) -> Row:
    return Row(names, "rearrange", _rearranging(arrange, sources), taint="carried", flags=flags)


_SLICE = "offsets sizes strides"

ROWS = (
    Row("vector.broadcast vector.splat", "broadcast", produces, taint="carried"),
    Row("vector.step llvm.intr.stepvector", "constant", _step),
    Row("vector.from_elements", "assemble", produces, taint="carried"),
    Row("vector.to_elements", "scatter_elements", taint="carried"),
    _moving("vector.shape_cast", lambda form, places: places.reshape(vector_type(form).shape)),
    _moving(
        "vector.transpose",
        lambda form, places: places.transpose(_numbers(form, "permutation")),
        "permutation",
    ),
    _moving(
        "vector.extract_strided_slice",
        lambda form, places: places[_window(form, tuple(_numbers(form, "sizes")))],
        _SLICE,
    ),
    _moving("vector.insert_strided_slice", _inserted_slice, _SLICE, 2),
    _moving("vector.shuffle", _shuffled, "mask", 2),
    _moving(
        "vector.interleave",
        lambda form, a, b: np.stack([a, b], -1).reshape(vector_type(form).shape),
        sources=2,
    ),
    Row("llvm.shufflevector", "shuffle_vector", _shuffle_vector, taint="carried", flags="mask"),
    Row(
        "vector.extract vector.extractelement llvm.extractelement",
        "extract",
        _position(1),
        taint="carried",
        flags="static_position",
    ),
    Row(
        "vector.insert vector.insertelement",
        "insert",
        _position(2),
        "pure",
        "carried",
        "static_position",
    ),
    Row("llvm.insertelement", "insert", _position(2), taint="carried", swapped=True),
    Row(
        r"vector.reduction llvm\.intr\.vector\.reduce\..*",
        "reduce",
        _reduction,
        "pure",
        "reduced",
        "kind",
    ),
    Row("vector.create_mask vector.constant_mask", "mask", _mask, flags="mask_dim_sizes"),
    Row("vector.contract", "opaque_value", _contraction, taint="contracted", flags=None),
    Row("vector.outerproduct", "opaque_value", _outer_product, taint="contracted", flags=None),
    Row("vector.multi_reduction", "opaque_value", _multi_reduction, taint="contracted", flags=None),
    Row("vector.deinterleave vector.scan vector.matrix_multiply", "opaque_value", flags=None),
    Row("llvm.insertvalue", "insert_field", _field, "alias", "carried", "position", swapped=True),
    Row("llvm.extractvalue", "extract_field", _field, "alias", "carried", "position"),
)
