"""Cuts a file down to one kernel and what it needs, by deleting everything else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ldsx.base.edits import Edit
from ldsx.kernels.bodies import Body
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.modules import Module
from ldsx.kernels.usage import Usage
from ldsx.syntax.ops import Op
from ldsx.syntax.references import aliases_needed, reachable, symbols_named
from ldsx.syntax.tree import Chunk, Tree
from ldsx.toolchain.dialects import foreign_dialects
from ldsx.toolchain.symbols import name_defined_by, symbols_used
from ldsx.toolchain.traced_text import TracedText, edited


def cut_kernel(kernel: Kernel, *, foreign_hosts: bool) -> TracedText:
    """The kernel, its callees and globals, the kernels that move its buffers, and its launches.

    A host function in a dialect that upstream lacks is kept only with `foreign_hosts`.
    """
    tree, root = kernel.tree, ancestors(kernel.module)[-1]
    if tree.language == "llvm":
        return _cut_llvm(kernel)
    hosts = [kernel.host.op] if kernel.host else _hosts(kernel, foreign_hosts)
    own = {launch.op for launch in kernel.launches}
    other_launches = [
        op
        for host in hosts
        for op in host.walk()
        if op.name in ("gpu.launch", "gpu.launch_func") and op not in own and not op.results
    ]
    kept = _closure(tree, root, [kernel.op, *hosts, *_neighbours(kernel)], set(other_launches))
    edits = [_removal(tree, op) for op in other_launches]
    edits += _unwanted(tree, root, kept, set(ancestors(kernel.module)))
    edits += _outside(tree, root.chunk)
    remains = edited(tree.text, [*edits, *_alias_removals(tree, root.chunk, set())]).text
    needed = set(aliases_needed(remains, root.chunk.aliases.values.get))
    return edited(
        tree.text,
        [
            *edits,
            *_alias_removals(tree, root.chunk, needed),
        ],
    )


def _cut_llvm(kernel: Kernel) -> TracedText:
    """Only functions and LDS go. What metadata or another global names must stay."""
    tree = kernel.tree
    is_lds = kernel.module.globals.__contains__
    ops = [op for op in kernel.module.ops if op.regions or is_lds(op.symbol or "")]
    spans = {op.symbol: tree.extent(op) for op in ops if op.symbol and not op.symbol.isdecimal()}

    def named_in(text: str) -> list[str]:
        return [name[1:].strip('"') for name in symbols_named(text)]

    rest = edited(tree.text, (Edit(*span) for span in spans.values())).text
    code = "\n".join(line for line in rest.split("\n") if not line.startswith(";"))
    seeds = [op.symbol or "" for op in (kernel.op, *_neighbours(kernel))] + named_in(code)
    kept = set(reachable(seeds, lambda name: named_in(tree.text[slice(*spans.get(name, (0, 0)))])))
    unwanted = (span for name, span in spans.items() if name not in kept)
    return edited(tree.text, (_line_removal(tree.text, *span) for span in unwanted))


def without_prose(tree: Tree, chunk: Chunk) -> TracedText:
    """One whole chunk."""
    return edited(tree.text, _outside(tree, chunk))


def ancestors(module: Module) -> list[Module]:
    """The module, then each around it, ending with the top of the chunk."""
    return [module, *ancestors(module.parent)] if module.parent else [module]


def ops_around(kernel: Kernel) -> list[str]:
    """The names of the module ops that hold a kernel, innermost first."""
    return [module.op.name for module in ancestors(kernel.module) if module.op]


def _hosts(kernel: Kernel, foreign_too: bool) -> list[Op]:
    tree, hosts = kernel.tree, []
    for launch in kernel.launches:
        for op in tree.ops_at(tree.offset(launch.op)):
            if op.is_function and (foreign_too or _is_plain(tree, op)):
                hosts.append(op)
    return list(dict.fromkeys(hosts))


def _is_plain(tree: Tree, function: Op) -> bool:
    start, end = tree.extent(function)
    broken = any(start <= tree.offset(flaw.span) <= end for flaw in tree.flaws)
    return not broken and not foreign_dialects([function])


def _neighbours(kernel: Kernel) -> Iterator[Op]:
    """The functions that decide with this kernel where its globals go, or whether they stay."""
    module = kernel.module

    def reaches_by_call(body: Body) -> bool:
        return bool(module.globals_of(module.callees(body)))

    if reaches_by_call(kernel.body):
        yield from (f.op for f in module.functions if f.marked and reaches_by_call(f))
    for buffer in module.globals_of([kernel.body]):
        if kernel.body.usage_of_global(buffer.name) in (Usage.READ, Usage.WRITTEN):
            yield from (body.op for body in module.addressed_by[buffer.name])


def _closure(tree: Tree, root: Module, seeds: list[Op], ignored: set[Op]) -> set[Op]:
    homes: dict[Op, Module] = {}
    tables: dict[Module, dict[str, list[Op]]] = {}

    def lookup(module: Module, symbol: str) -> list[Op]:
        if module not in tables:
            tables[module] = defaultdict(list)
            inner = {child.op for child in module.children}
            for op in module.ops:
                tables[module][(op not in inner and name_defined_by(op)) or ""].append(op)
        return tables[module].get(symbol, [])

    def named_by(op: Op) -> Iterator[Op]:
        if op not in homes:
            return
        holes = [_removal(tree, inner) for inner in op.walk() if inner in ignored]
        start, end = tree.extent(op)
        holes = [Edit(max(0, hole.start - start), hole.end - start) for hole in holes]
        names = symbols_used(edited(tree.text[start:end], holes).text)
        for module in reachable([homes[op]], lambda m: (c for c in m.children if c.name in names)):
            yield from (each for name in names for each in lookup(module, name))

    for module in root.walk():
        homes.update(dict.fromkeys(module.ops, module))
    return set(reachable(seeds, named_by))


def _unwanted(tree: Tree, module: Module, kept: set[Op], path: set[Module]) -> Iterator[Edit]:
    """Removals, each taking the comments above its op too."""
    children = {child.op: child for child in module.children}
    top_level = module.op is None
    previous: Op | None = None
    run_start: int | None = None
    for op in module.ops:
        child = children.get(op)
        holds = child and (child in path or any(not kept.isdisjoint(m.ops) for m in child.walk()))
        if op in kept or holds or (not child and _is_structure(op, kept)):
            if previous and run_start is not None:
                yield Edit(run_start, tree.extent(previous)[1])
            run_start = None
            if child:
                yield from _unwanted(tree, child, kept, path)
        elif top_level:  # aliases may lie between these ops
            yield _removal(tree, op)
        elif run_start is None:
            run_start = tree.extent(previous)[1] if previous else _removal(tree, op).start
        previous = op
    if previous and run_start is not None:
        yield Edit(run_start, tree.extent(previous)[1])


def _is_structure(op: Op, kept: set[Op]) -> bool:
    if op.name.endswith(".export"):
        return any(each.is_function and each.symbol == op.symbol for each in kept)
    return op.name.endswith("_end")


def _removal(tree: Tree, op: Op) -> Edit:
    return _line_removal(tree.text, *tree.extent(op))


def _line_removal(text: str, start: int, end: int) -> Edit:
    """Takes the line break before the text too, if the text starts its line."""
    newline = text.rfind("\n", max(0, start - 500), start)
    return Edit(start if newline < 0 or text[newline:start].strip() else newline, end)


def _outside(tree: Tree, chunk: Chunk) -> list[Edit]:
    prose = (Edit(*tree.extent(op)) for op in chunk.prose)
    return [Edit(0, chunk.start), *prose, Edit(chunk.end, len(tree.text))]


def _alias_removals(tree: Tree, chunk: Chunk, keep: Iterable[str]) -> Iterator[Edit]:
    for alias in chunk.definitions:
        if alias.name not in keep:
            start = tree.offset(alias.span)
            yield _line_removal(tree.text, start, start + alias.span.end - alias.span.start)
