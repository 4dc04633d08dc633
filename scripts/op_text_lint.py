"""A mypy plugin: above `ldsx.ir`, an op's text may be read only to edit, cut or show it."""

from collections.abc import Callable

from mypy.plugin import AttributeContext, MethodContext, Plugin
from mypy.types import Type

_OP = "ldsx.syntax.ops.Op."
_TEXT = frozenset(
    _OP + name for name in "text body generic types attribute integer location operands".split()
)
_MAY_READ = (
    "ldsx.syntax.",
    "ldsx.ir.",
    # These edit the text, or cut it up for a compiler.
    "ldsx.fixes.",
    "ldsx.toolchain.",
    "ldsx.verify.",
    "ldsx.steps.lowering.repairs.",
    "ldsx.steps.lowering.iree.",
    "ldsx.steps.lowering.plan.",
)


def _check(context: AttributeContext | MethodContext) -> None:
    if not f"{context.api.tree.fullname}.".startswith(_MAY_READ):
        context.api.fail("Ask the op's Instr for its meaning, not its text", context.context)


def _attribute(context: AttributeContext) -> Type:
    _check(context)
    return context.default_attr_type


def _method(context: MethodContext) -> Type:
    _check(context)
    return context.default_return_type


class _Lint(Plugin):
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        return _attribute if fullname in _TEXT else None

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        return _method if fullname in _TEXT else None


def plugin(version: str) -> type[Plugin]:
    return _Lint
