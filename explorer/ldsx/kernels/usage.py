"""How a function uses a pointer, which decides whether LLVM's optimiser keeps its buffer."""

from __future__ import annotations

import re
from collections import defaultdict
from enum import Flag, auto
from functools import lru_cache

from ldsx.ir.memory_ops import access_of, meaning_of
from ldsx.syntax.ops import Op


class Usage(Flag):
    NONE = 0
    READ = auto()
    WRITTEN = auto()
    ESCAPES = auto()
    """It goes where the optimiser does not follow: a call, a select, a direct load, an atomic."""


_SAME_MEMORY = re.compile(
    r"memref\.(?:\w*view|\w*cast|\w+_shape|reshape|transpose|assume_alignment|extract_strided\w+)"
    r"|llvm\.(?:getelementptr|bitcast|addrspacecast|insertvalue|extractvalue)"
    r"|builtin\.unrealized_conversion_cast"
)
_NO_ACCESS = ("memref.dealloc", "memref.dim", "memref.rank")
_PURE = re.compile(
    r"(?:arith|math|index)\..*|affine\.(?:apply|min|max|\w+_index)"
    r"|vector\.(?:extract\w*|insert\w*|broadcast|\w*cast|shuffle|\w*reduction|\w+_elements|fma)"
    r"|llvm\.(?:f?(?:add|sub|mul|neg)|[fsu](?:div|rem)|and|x?or|shl|[al]shr|[if]cmp|select|\w*ext"
    r"|\w*trunc|\w+to(?:[su]i|fp)|bitcast|(?:insert|extract)\w+|shufflevector|getelementptr)"
)


@lru_cache(maxsize=1024)
def is_pure(name: str) -> bool:
    return bool(_PURE.fullmatch(name))


class Uses:
    """Who uses each value. Sibling regions that reuse a name share an entry."""

    def __init__(self, ops: list[Op]) -> None:
        self.users: dict[str, list[Op]] = defaultdict(list)
        for op in ops:
            for name in op.operands:
                self.users[name].append(op)

    def usage(self, pointer: str) -> Usage:
        usage, todo, seen = Usage.NONE, [pointer], {pointer}
        while todo and usage != Usage.READ | Usage.WRITTEN:
            name = todo.pop()
            for op in self.users.get(name, ()):
                if access := access_of(meaning_of(op)):
                    usage |= self._accessed(op, name, *access)
                    if usage == Usage.READ | Usage.WRITTEN:
                        break
                elif _SAME_MEMORY.fullmatch(op.name):
                    todo += [result for result in op.results if result not in seen]
                    seen.update(op.results)
                elif op.name not in _NO_ACCESS:
                    return usage | Usage.ESCAPES
        return usage

    def _accessed(self, op: Op, name: str, kind: str, position: int) -> Usage:
        plain = op.name.partition(".")[0] != "rocdl" and not re.search("volatile|atomic", op.body)
        if kind == "atomic" or not plain or op.operands[position : position + 1] != (name,):
            return Usage.ESCAPES
        if kind == "store":
            return Usage.WRITTEN
        return Usage.READ if not op.results or self._is_live(op) else Usage.NONE

    def _is_live(self, op: Op) -> bool:
        todo, seen = [op], {op}
        while todo:
            for result in todo.pop().results:
                for user in self.users.get(result, ()):
                    if not is_pure(user.name):
                        return True
                    if user not in seen:
                        seen.add(user)
                        todo.append(user)
        return False
