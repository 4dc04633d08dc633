"""Host code in LLVM IR, edited so that the optimiser brings out what each launch passes."""

from __future__ import annotations

import re

from ldsx.syntax import brackets

CONFIGURED = "@ldsx.configured"
"""It is called before each launch, with the grid's sizes, the block's and the dynamic size."""
STUB = "__device_stub__"

_FUNCTION = re.compile(
    r'(?ms)^define (?P<kind>[^@\n]*)(?P<name>@"[^"\n]+"|@[\w$.]+)(?P<head>[^\n]*) \{$'
    r"(?P<body>.*?)^\}"
)
_SYMBOL = re.compile(r'@"[^"\n]+"|@[\w$.]+')
_LINKAGE = re.compile(r"\b(?:internal|linkonce_odr|weak_odr|dso_local|hidden|protected) ")
_GROUP = re.compile(r"(?m)^attributes (#\d+) = .*\b(?:noinline|optnone)\b")
_PUSH = re.compile(
    r"(?m)^declare [^@\n]*(@__(?:hip|cuda)PushCallConfiguration|@cudaConfigureCall)"
    r"\(i64[^,]*, i32[^,]*, i64[^,]*, i32[^,]*, i64[^,]*, ptr.*"
)
# On x86-64 a `dim3` is passed as x and y in one integer, and then z.
_UNPACKING = rf"""declare void {CONFIGURED}(i32, i32, i32, i32, i32, i32, i64) nomerge nounwind
define internal i32 \1(i64 %g, i32 %gz, i64 %b, i32 %bz, i64 %bytes, ptr %stream) alwaysinline {{
  %gx = trunc i64 %g to i32
  %gh = lshr i64 %g, 32
  %gy = trunc i64 %gh to i32
  %bx = trunc i64 %b to i32
  %bh = lshr i64 %b, 32
  %by = trunc i64 %bh to i32
  call void {CONFIGURED}(i32 %gx, i32 %gy, i32 %gz, i32 %bx, i32 %by, i32 %bz, i64 %bytes)
  ret i32 0
}}"""
_MOST_COPIED = 2_000_000
"""The characters that inlining may add for one function."""


def exposing_launches(ir: str) -> str:
    """Stubs lose their bodies, so that a launch stays one call. In a whole program, what launches
    a kernel is inlined into its callers, whose constants it then has."""
    functions = {each["name"]: each for each in _FUNCTION.finditer(ir)}
    inlined = _launchers(functions, set(_GROUP.findall(ir))) if "@main" in functions else set()

    def edited(function: re.Match[str]) -> str:
        kind, name, head = _LINKAGE.sub("", function["kind"]), function["name"], function["head"]
        if STUB in name:
            return f"declare {kind}{name}{head[: _end_of_parameters(head)]} nomerge nounwind"
        if name not in inlined:
            return function[0]
        head = re.sub(r" comdat(?:\(.*?\))?", "", re.sub(r" #\d+", r"\g<0> alwaysinline", head))
        return f"define internal {kind}{name}{head} {{{function['body']}}}"

    return _PUSH.sub(_UNPACKING, _FUNCTION.sub(edited, ir))


def parameters_of_stubs(ir: str) -> dict[str, list[str]]:
    """Their names. A struct may have become several."""
    return {
        each["name"]: [p.split()[-1][1:] for p in listed(each["head"])]
        for each in _FUNCTION.finditer(ir)
        if STUB in each["name"]
    }


def listed(call: str) -> list[str]:
    """What stands in the brackets that it starts with."""
    return [each for each in brackets.split(call[1 : _end_of_parameters(call) - 1]) if each.strip()]


def _end_of_parameters(head: str) -> int:
    depth = 0
    for bracket in re.finditer(r'"[^"]*"|[()]', head):
        depth += (bracket[0] == "(") - (bracket[0] == ")")
        if not depth:
            return bracket.end()
    return len(head)


def _launchers(functions: dict[str, re.Match[str]], never_inlined: set[str]) -> set[str]:
    """Those that `main` reaches, and that lead to a launch."""
    sizes: dict[str, int] = {}
    """With their callees inlined; 0 for one that launches nothing."""

    def size_of(name: str, depth: int) -> int:
        if name not in sizes:
            sizes[name] = 0  # ends a recursion
            body = functions[name]["body"]
            used = (each for each in _SYMBOL.findall(body) if each in functions and depth)
            inner = sum(size_of(each, depth - 1) for each in used)
            if inner or "CallConfiguration" in body or "ConfigureCall" in body:
                sizes[name] = (inner + len(body)) * (STUB not in name)
        return sizes[name]

    size_of("@main", 50)
    return {
        name
        for name, size in sizes.items()
        if 0 < size < _MOST_COPIED
        and name != "@main"
        and never_inlined.isdisjoint(re.findall(r"#\d+", functions[name]["head"]))
    }
