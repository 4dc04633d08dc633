"""The type of a value, where the text of its definition settles it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.names import Definition
from ldsx.syntax.ops import Op, typed_values, values_in
from ldsx.syntax.tree import Tree

_Rule = Callable[[Op, Aliases], str | None]

_SHAPE = re.compile(r"(\w+)<((?:(?:[\d?*]+|\[\d+\])x)*)(.*)>$", re.DOTALL)
_COUNTED = re.compile(r"(?:scf|affine)\.(?:for|forall|parallel)|gpu\.launch")


def type_of(definition: Definition, tree: Tree) -> str | None:
    """The type as the file spells it. None where an op's own syntax leaves it unsaid."""
    op, name = definition.op, definition.name.text
    if definition.name.kind != "value" or tree.language == "llvm":
        return None
    if definition.block:
        return next((each.type for each in definition.block.arguments if each.name == name), None)
    if op is None:
        return None
    if definition.is_argument:
        return _argument_type(op, name)
    return result_type(op, op.results.index(name), tree.chunk_at(definition.name.start).aliases)


def result_type(op: Op, index: int, aliases: Aliases) -> str | None:
    if not op.generic and (rule := _rule_for(op.name)):
        found = rule(op, aliases) if len(op.results) == 1 else None
        if found:
            return found
    listed = _after_arrow(op.body)
    return listed[index] if len(listed) >= len(op.results) else None


def _after_arrow(body: str) -> list[str]:
    parts = brackets.split(body, "->")
    if len(parts) < 2:
        return []
    results = brackets.split(parts[1], ",", ":")
    if results and results[0].startswith("("):
        return brackets.split(brackets.groups(results[0] + ")", "(")[0])
    return [_leading_type(each) for each in results]


def _leading_type(text: str) -> str:
    """The type that a text begins with, without any words or region after it."""
    word = re.match(r"[!\w$.]*", text)
    end = word.end() if word else 0
    return text[: brackets.group_end(text, end) if text.startswith("<", end) else end]


def _argument_type(op: Op, name: str) -> str | None:
    for group in brackets.groups(op.body, "("):
        for each in typed_values(group):
            if each.name == name:
                return each.type
    carried = brackets.group_after(op.body, "(?:iter_args|shared_outs)") or ""
    names = [found[0] for item in brackets.split(carried) if (found := values_in(item))]
    if name in names:
        listed = _after_arrow(op.body)
        return listed[names.index(name)] if len(listed) == len(names) else None
    if op.name == "scf.while" and name in op.arguments()[: len(op.types)]:
        return op.types[op.arguments().index(name)]
    if op.name == "scf.for" and len(parts := brackets.split(op.body, ":")) > 1:
        return _leading_type(parts[1])
    return "index" if _COUNTED.fullmatch(op.name) else None


def _first(op: Op, aliases: Aliases) -> str | None:
    return _leading_type(op.types[0]) if op.types else None


def _last(op: Op, aliases: Aliases) -> str | None:
    return _leading_type(op.types[-1]) if op.types else None


def _element(op: Op, aliases: Aliases) -> str | None:
    shaped = _SHAPE.match(aliases.expand(_last(op, aliases) or ""))
    return next(iter(brackets.split(shaped[3])), None) if shaped else None


def _truth(op: Op, aliases: Aliases) -> str | None:
    compared = aliases.expand(_last(op, aliases) or "")
    if not (shaped := _SHAPE.match(compared)):
        return "i1" if compared else None
    return f"{shaped[1]}<{shaped[2]}{', '.join(['i1', *brackets.split(shaped[3])[1:]])}>"


def _constant(op: Op, aliases: Aliases) -> str | None:
    return "i1" if op.body in ("true", "false") else _last(op, aliases)


def _always(type: str) -> _Rule:
    return lambda op, aliases: type


_RULES: tuple[tuple[str, _Rule], ...] = (
    (r"(?:arith\.cmp[if]|llvm\.[if]cmp|math\.is\w+)", _truth),
    (r"index\.(?:cmp|bool\.constant)", _always("i1")),
    (r"arith\.constant", _constant),
    (r"index\.cast[su]", _last),
    (
        r"index\.\w+|affine\.(?:apply|min|max|linearize_index)|(?:memref|tensor)\.(?:dim|rank)"
        r"|gpu\.(?:(?:thread|block|cluster|global|lane|subgroup)_id|(?:block|grid|cluster)_dim"
        r"|num_subgroups|subgroup_size)",
        _always("index"),
    ),
    (r"(?:memref|affine)\.load|tensor\.extract|llvm\.extractelement", _element),
    (r"vector\.(?:extract|fma)|math\.fpowi|llvm\.insertelement", _first),
    (
        r"(?:arith|math)\.\w+|builtin\.unrealized_conversion_cast"
        r"|memref\.(?:alloca?|get_global|\w*view|\w*cast|\w+_shape|assume_alignment|transpose)"
        r"|vector\.(?:\w*load|gather|transfer_read|insert|insert_strided_slice|broadcast|splat"
        r"|\w*cast|\w*reduction|contract|transpose|step|\w+_mask|from_elements)"
        r"|affine\.vector_load|gpu\.dynamic_shared_memory|tensor\.(?:empty|cast|\w+_slice|\w+_shape)"
        r"|llvm\.(?:mlir\.\w+|f?(?:add|sub|mul|neg)|[fsu](?:div|rem)|and|x?or|shl|[al]shr|select"
        r"|\w*ext|\w*trunc|\w+to(?:[su]i|fp|int|ptr)|\w*cast|insertvalue|freeze|atomicrmw)"
        r"|rocdl\.(?:work\w+\.\w+\.[xyz]|raw\.(?:ptr\.)?buffer\.load|readfirstlane)"
        r"|nvvm\.read\.ptx\.sreg\..*|ub\.poison",
        _last,
    ),
)
"""For custom syntax that has no `-> type`. The first match wins."""


@lru_cache(maxsize=1024)
def _rule_for(name: str) -> _Rule | None:
    return next((rule for pattern, rule in _RULES if re.fullmatch(pattern, name)), None)
