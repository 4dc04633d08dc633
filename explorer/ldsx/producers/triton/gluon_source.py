"""Where a layout or a wait stands in Gluon's source, if it is plain there. Nothing is run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import accumulate

from ldsx.base.edits import Edit
from ldsx.base.origins import Origin
from ldsx.ir.triton_layouts import MemDesc
from ldsx.producers.triton.layout_model import Choice

_ALLOCATE, _WAIT, _COMMIT = "allocate_shared_memory", "wait_group", "commit_group"
_SWIZZLED, _PADDED = "SwizzledSharedLayout", "PaddedSharedLayout"
_IDENTITY = "with_identity_for"


class NotPlainError(Exception):
    """Why the source cannot be edited."""


def spelled(choice: Choice, type: MemDesc) -> str:
    """As Gluon writes it. A padded layout keeps its bases."""
    assert type.layout
    order, pairs = list(type.layout.order), [list(pair) for pair in choice.padding]
    if choice.swizzle:
        return f"{_SWIZZLED}({', '.join(map(str, choice.swizzle))}, {order})"
    if not order:
        return f"{_PADDED}({pairs}, ...)"
    return f"{_PADDED}.{_IDENTITY}({pairs}, {list(type.shape[-len(order) :])}, {order})"


class GluonSource:
    def __init__(self, text: str) -> None:
        self._text, self._lines = text, re.split(r"(?<=\n)", text)
        self._starts = [0, *accumulate(map(len, self._lines))]
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            raise NotPlainError("ldsx's Python cannot parse the file") from None
        self._nodes = list(ast.walk(tree))

    def allocation_at(self, origin: Origin) -> ast.Call | None:
        return self._call_at(origin, _ALLOCATE)

    def layout_of(self, allocation: ast.Call) -> ast.Call:
        """The call that makes its layout: its own argument, or a name that only tensors use."""
        layout = _argument(allocation, 2, "layout")
        if isinstance(layout, ast.Name):
            layout = self._value_of(layout, allocation)
        if _callee(layout) == "constexpr" and isinstance(layout, ast.Call):
            layout = _argument(layout, 0, "value")
        if not isinstance(layout, ast.Call) or _callee(layout) not in (
            _SWIZZLED,
            _PADDED,
            _IDENTITY,
        ):
            raise NotPlainError(f"the layout on line {allocation.lineno} is not written out there")
        return layout

    def with_layout(self, allocation: ast.Call, choice: Choice, type: MemDesc) -> list[Edit]:
        layout = self.layout_of(allocation)
        pairs = str([list(pair) for pair in choice.padding])
        if _callee(layout) != _SWIZZLED:
            return [self._literal(_argument(layout, 0, "interval_padding_pairs"), pairs, layout)]
        if choice.swizzle:
            old = (
                _argument(layout, *each) for each in enumerate(("vec", "per_phase", "max_phase"))
            )
            numbers = zip(old, choice.swizzle, strict=True)
            return [self._literal(node, str(number), layout) for node, number in numbers]
        shape, order = _argument(allocation, 1, "shape"), _argument(layout, 3, "order")
        is_own = layout is _argument(allocation, 2, "layout") and isinstance(
            layout.func, ast.Attribute
        )
        if not (is_own and order and type.layout and isinstance(shape, ast.List | ast.Tuple)):
            raise NotPlainError(
                "a padded layout needs the tensor's shape, which is not written there"
            )
        tile = ", ".join(map(self._source, shape.elts[-type.layout.rank :]))
        module = self._source(layout.func).removesuffix(_SWIZZLED)
        new = f"{module}{_PADDED}.{_IDENTITY}({pairs}, [{tile}], {self._source(order)})"
        return [Edit(*self._span(layout), new)]

    def with_groups(self, origin: Origin, groups: int) -> Edit:
        if not (wait := self._call_at(origin, _WAIT)):
            raise NotPlainError(f"Triton made this wait itself, for line {origin.line}")
        counts = [*wait.args, *(each.value for each in wait.keywords)]
        return self._literal(counts[0] if len(counts) == 1 else None, str(groups), wait)

    def with_wait_before(self, origin: Origin, groups: int) -> Edit:
        statements = (e for e in self._nodes if isinstance(e, ast.stmt) and _spans(e, origin.line))
        statement = max(statements, key=lambda each: (each.lineno, each.col_offset), default=None)
        if statement is None or hasattr(statement, "body"):
            raise NotPlainError(f"line {origin.line} is no simple statement")
        start, line_start = self._span(statement)[0], self._starts[statement.lineno - 1]
        siblings = (e for e in self._calls(self._function_around(statement)) if _is_group(e))
        if (sibling := next(siblings, None)) is None:
            raise NotPlainError(f"this function does not show how it spells {_WAIT}")
        is_alone = not any(map(_is_group, self._calls(statement)))
        if (indent := self._text[line_start:start]).strip() or not is_alone:
            raise NotPlainError(f"line {statement.lineno} does more than this read")
        name = self._source(sibling.func).removesuffix(_callee(sibling)) + _WAIT
        line_end = "\r\n" if "\r\n" in self._text else "\n"
        return Edit(start, start, f"{name}({groups}){line_end}{indent}")

    def _value_of(self, name: ast.Name, allocation: ast.Call) -> ast.expr | None:
        function = self._function_around(allocation)
        inside = list(ast.walk(function))
        if any(isinstance(each, ast.arg) and each.arg == name.id for each in inside):
            raise NotPlainError(f"{name.id} is an argument, which the kernel's callers give")
        names = [each for each in inside if isinstance(each, ast.Name) and each.id == name.id]
        if not any(isinstance(each.ctx, ast.Store) for each in names):
            raise NotPlainError(f"{name.id} is set outside the kernel, where others may use it")
        allocations = (each for each in self._calls(function) if _callee(each) == _ALLOCATE)
        layouts = {_argument(each, 2, "layout") for each in allocations}
        others = [each for each in names if each not in layouts]
        for each in inside if len(others) == 1 else ():
            if isinstance(each, ast.AnnAssign) and each.target is others[0]:
                return each.value
            if isinstance(each, ast.Assign) and each.targets == others:
                return each.value
        raise NotPlainError(f"{name.id} is set twice, or used for more than a tensor's layout")

    def _literal(self, node: ast.expr | None, new: str, call: ast.Call) -> Edit:
        parts = ast.walk(node) if node else [call]
        if not all(isinstance(e, ast.Constant | ast.List | ast.Tuple | ast.Load) for e in parts):
            shown = self._source(node or call)
            raise NotPlainError(f"line {call.lineno} has {shown}, and not a plain number")
        assert node
        return Edit(*self._span(node), new)

    def _call_at(self, origin: Origin, callee: str) -> ast.Call | None:
        """Releases before 3.8 give the column of some later part of the call."""
        calls = (each for each in self._nodes if isinstance(each, ast.Call))
        found = [each for each in calls if _callee(each) == callee and _spans(each, origin.line)]
        if len(found) > 1:
            found = [
                e for e in found if (e.lineno, e.col_offset + 1) == (origin.line, origin.column)
            ]
        return found[0] if len(found) == 1 else None

    def _function_around(self, node: ast.stmt | ast.expr) -> ast.AST:
        functions = (each for each in self._nodes if isinstance(each, ast.FunctionDef))
        around = (each for each in functions if _spans(each, node.lineno))
        return max(around, key=lambda each: each.lineno, default=self._nodes[0])

    def _calls(self, node: ast.AST) -> Iterator[ast.Call]:
        return (each for each in ast.walk(node) if isinstance(each, ast.Call))

    def _span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:  # Python's columns count bytes
            before = self._lines[line - 1].encode(errors="replace")[:column]
            return self._starts[line - 1] + len(before.decode())

        assert node.end_lineno and node.end_col_offset is not None
        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def _source(self, node: ast.expr) -> str:
        return self._text[slice(*self._span(node))]


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _callee(node: ast.expr | None) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _is_group(call: ast.Call) -> bool:
    return _callee(call) in (_WAIT, _COMMIT)


def _argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    if any(isinstance(each, ast.Starred) for each in call.args[: position + 1]):
        return None
    named = (each.value for each in call.keywords if each.arg == name)
    return call.args[position] if position < len(call.args) else next(named, None)
