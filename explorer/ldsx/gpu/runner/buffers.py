"""A buffer's contents on the host: how it is filled, laid out and summarised."""

from __future__ import annotations

import math
from zipfile import ZipFile

import numpy as np

from .elements import Array, Element, find_element
from .job import BufferReport, BufferSpec, RunnerError

RANDOM_INTEGERS_BELOW = 100


def generate(element: Element, fill: str, value: str, count: int, seed: list[int]) -> Array:
    """Stored elements. Random floats lie in [-1, 1); random integers fit every type."""
    if fill in ("zeros", "value"):
        return np.repeat(literal(element, value if fill == "value" else "0"), count)
    if fill == "iota":
        return element.encode(np.arange(count))
    generator = np.random.default_rng(seed)
    if element.is_float:
        return element.encode(generator.random(count, np.float32) * 2 - 1)
    below = 2 if element.stored.kind == "b" else RANDOM_INTEGERS_BELOW
    return element.encode(generator.integers(below, size=count, dtype=np.uint8))


def literal(element: Element, text: str) -> Array:
    """One number as the device stores it. Raises ValueError if it is none, or does not fit."""
    if element.is_float and text.startswith("0x"):  # as in MLIR, these are its bits
        return literal(Element(f"<u{element.stored.itemsize}"), text).view(element.stored)
    if element.is_float:
        number = float(text)
        if element.largest < abs(number) < math.inf:
            raise ValueError(text)
        return element.encode(np.array([number]))
    integer = int({"true": "1", "false": "0"}.get(text, text), 0)
    bits = 1 if element.stored.kind == "b" else 8 * element.stored.itemsize
    if not -(1 << (bits - 1)) <= integer < 1 << bits:  # MLIR's integers have no sign
        raise ValueError(text)
    return element.encode(np.array([integer % (1 << bits)], np.uint64))


def extent(buffer: BufferSpec) -> tuple[int, int]:
    """The half-open range of elements that the buffer's layout reaches."""
    if 0 in buffer["shape"]:
        return 0, 0
    spans = [(size - 1) * stride for size, stride in zip(buffer["shape"], buffer["strides"])]
    low, high = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
    return buffer["offset"] + low, buffer["offset"] + high + 1


def allocation_bytes(buffer: BufferSpec) -> int:
    return extent(buffer)[1] * _element_of(buffer).stored.itemsize


def _element_of(buffer: BufferSpec) -> Element:
    element = find_element(buffer["element"])
    if element is None:
        raise RunnerError("refused", f"the element type {buffer['element']} is unknown")
    return element


class HostBuffer:
    """`initial` is the whole allocation, with the gaps of a strided layout zeroed."""

    def __init__(self, buffer: BufferSpec, bundle: ZipFile, seed: list[int]) -> None:
        self.buffer, self.element = buffer, _element_of(buffer)
        self.initial = np.zeros(extent(buffer)[1], self.element.stored)
        if buffer["fill"] != "zeros":
            self.elements(self.initial)[...] = self._contents(bundle, seed)

    def numbers(self, allocation: Array) -> Array:
        """The buffer's values in its own shape. Floats that NumPy lacks become float32."""
        return self.element.decode(self.elements(allocation))

    def summarize(self, allocation: Array) -> BufferReport:
        numbers = self.numbers(allocation)
        finite = numbers[np.isfinite(numbers)]
        return BufferReport(
            name=self.buffer["name"],
            written=not np.array_equal(allocation.view("u1"), self.initial.view("u1")),
            minimum=float(finite.min()) if finite.size else None,
            maximum=float(finite.max()) if finite.size else None,
            not_finite=numbers.size - finite.size,
        )

    def changed(self, allocation: Array, before: Array | None = None) -> Array:
        """Whether each element's bits differ from those of `before`, or of its fill."""
        bits = f"u{allocation.itemsize}"
        before = self.initial if before is None else before
        return np.asarray(self.elements(allocation.view(bits)) != self.elements(before.view(bits)))

    def elements(self, allocation: Array) -> Array:
        strides = [stride * allocation.itemsize for stride in self.buffer["strides"]]
        start = allocation[self.buffer["offset"] :]
        return np.lib.stride_tricks.as_strided(start, self.buffer["shape"], strides)

    def _contents(self, bundle: ZipFile, seed: list[int]) -> Array:
        fill, source, shape = self.buffer["fill"], self.buffer["source"], self.buffer["shape"]
        if fill == "file":
            return np.frombuffer(bundle.read(source), self.element.stored).reshape(shape)
        return generate(self.element, fill, source, math.prod(shape), seed).reshape(shape)
