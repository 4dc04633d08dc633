"""Finding a file's kernels, each with its chip, block and launches."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ldsx.base.cancel import give_way
from ldsx.base.errors import LdsxError
from ldsx.base.options import Dim3, Options
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.hardware.targets import Target, find_target
from ldsx.ir.declarations import Attributes, Global
from ldsx.ir.decode import GLOBALS, decoders_for, meaning_of
from ldsx.ir.instr import Instr
from ldsx.kernels import configuration
from ldsx.kernels.bodies import Body
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.directives import Directives
from ldsx.kernels.launches import Launch
from ldsx.kernels.modules import Module
from ldsx.syntax.locations import argument_origin, origin_of
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.tree import Tree
from ldsx.syntax.types import Type

if TYPE_CHECKING:
    from ldsx.ir.demand import Demand

_WRAPPER, _BODY = "_mlir_ciface_", "__clang_ocl_kern_imp_"
"""Prefixes of the functions that a compiler makes beside a kernel, to call it or hold its body."""


@record(frozen=True)
class Parameter:
    name: str
    """Without its `%`."""
    type: Type
    spelling: str
    pointee: str | None = None


@dataclass(frozen=True, eq=False)
class Kernel:
    """A `gpu.func`, a `gpu.launch` body, or any other entry point that owns or reaches LDS."""

    name: str
    """A `gpu.launch` has the name that outlining gives it: its function's, then `_kernel`."""
    body: Body
    module: Module
    launches: tuple[Launch, ...]
    options: Options
    """The caller's options over the file's comments."""
    tree: Tree
    file: str
    comments: Directives
    host: Body | None = None
    """The function around a `gpu.launch`."""

    @property
    def op(self) -> Op:
        return self.body.op

    def with_options(self, options: Options) -> Kernel:
        return replace(self, options=options.over(self.options))

    @property
    def is_machine_code(self) -> bool:
        return self.tree.language == "amdgcn"

    @cached_property
    def with_data(self) -> Kernel:
        """The kernel to run where stored values matter. `body.twin_of` gives its instrs."""
        body = self.body.with_data
        return self if body is self.body else replace(self, body=body)

    @cached_property
    def _flaws(self) -> list[int]:
        """The offsets of the syntax errors in its text, or in a callee's."""
        tree, found = self.tree, list[int]()
        for start, end in (tree.extent(each.op) for each in self.bodies if tree.flaws):
            first, last = (
                bisect_left(tree.flaws, at, key=lambda flaw: tree.offset(flaw.span))
                for at in (start, end + 1)
            )
            found += (tree.offset(flaw.span) for flaw in tree.flaws[first:last])
        return found

    @property
    def is_broken(self) -> bool:
        return bool(self._flaws)

    def line_that_cuts_buffers(self, drops_some: bool) -> int | None:
        """A syntax error that leaves its buffers in doubt. Where some look unused, any does."""
        tree, chunk = self.tree, self.module.chunk
        for offset in self._flaws:
            op = tree.ops_at(offset)[-1]
            opcode = meaning_of(op)[1].opcode
            if drops_some or op.regions or opcode in ("allocate", "address_of", "call", "unknown"):
                return tree.position(offset)[0]
        uses_globals = tree.flaws and any(body.addressed for body in self.bodies)
        for offset in (tree.offset(flaw.span) for flaw in tree.flaws if uses_globals):
            around = tree.ops_at(offset) if chunk.start <= offset < chunk.end else None
            if around is not None and not any(op.is_function for op in around):
                names = {name for body in self.bodies for name in body.addressed}
                is_global = around and around[-1].name in GLOBALS and around[-1].symbol in names
                if is_global or names - self.module.declared.keys() - self.module.by_symbol.keys():
                    return tree.position(offset)[0]
        return None

    @property
    def abstract(self) -> str | None:
        """Why this stage of lowering is too early to check, and what to open instead."""
        return next(filter(None, (body.abstract for body in self.bodies)), None)

    @cached_property
    def callees(self) -> list[Body]:
        return self.module.callees(self.body)

    @property
    def bodies(self) -> list[Body]:
        """Its own body, then its callees'."""
        return [self.body, *self.callees]

    @cached_property
    def demands(self) -> dict[Instr, Demand]:
        """Its loads of which some threads may make no use."""
        from ldsx.ir.demand import demands_in

        bodies = [each for each in self.bodies if each.with_data is each]
        regions = (region for body in bodies for region in body.root.regions[:1] if region)
        return {load: how for each in regions for load, how in demands_in(each).items()}

    def body_with(self, op: Op) -> Body:
        """Its own body, or the callee's, that is or holds an op."""
        return next(
            (each for each in self.callees if op is each.op or op in each.op_set), self.body
        )

    def origin_of(self, place: Op | Span) -> Origin | None:
        """Where an op came from; for a span, the argument or the op that it lies in."""
        if isinstance(place, Op):
            return origin_of(place, self.body.aliases)
        around = self.tree.ops_at(self.tree.offset(place))[-1:]
        own = around and around[0].regions and argument_origin(place, self.body.aliases)
        return own or (origin_of(around[0], self.body.aliases) if around else None)

    def instr_of(self, op: Op) -> Instr | None:
        return self.body_with(op).instr_of(op)

    @cached_property
    def buffers(self) -> list[Buffer]:
        """Every buffer that it owns or reaches, private ones included."""
        inner = [b for callee in self.callees for b in callee.buffers if b.kind != "argument"]
        return [*self.body.buffers, *inner, *self.module.globals_of(self.bodies)]

    @property
    def tables(self) -> list[Global]:
        """The constants whose contents it may read."""
        named = (self.module.declared.get(name) for body in self.bodies for name in body.addressed)
        return [each for each in named if each and each.contents]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        declared = self.body.signature.parameters
        return tuple(Parameter(p.name[1:], p.type, p.spelling, p.pointee) for p in declared)

    @cached_property
    def attributes(self) -> Attributes:
        """Its own, over those of IREE's export of it and of every op around it."""
        found = self.body.attributes
        for module in (self.module.parent, self.module):
            is_executable = module and module.op and module.op.name.startswith("hal.executable")
            for op in module.ops if module and is_executable else ():
                if op.name.endswith(".export") and op.symbol == self.name:
                    found = found.over(decoders_for("mlir").attributes_of(op, self.body.aliases))
        return found.over(self.module.attributes)

    @property
    def stated_chip(self) -> str | None:
        """The chip that the IR itself names."""
        return self.attributes.chip

    @property
    def target_assumed(self) -> bool:
        return not (self.options.target or self.stated_chip)

    @cached_property
    def allowed_targets(self) -> list[Target]:
        """The chips that its ops allow, the one on the file's RUN line first."""
        if self.is_machine_code:
            from ldsx.ir.decoders.amdgcn import likely_chip

            return [find_target(likely_chip(self.op))]
        allowed = configuration.allowed_targets(self.bodies, self.attributes)
        hinted = configuration.run_line_chip(self.tree.text)
        return sorted(allowed, key=lambda target: target.name != hinted)

    @cached_property
    def target(self) -> Target:
        chosen = find_target(self.options.target) if self.options.target else None
        target = chosen or self._own_target
        if self.is_machine_code:
            # Its instructions, and what they count on, mean this only on their own generation.
            if self.stated_chip and target.generation != self._own_target.generation:
                target = self._own_target
        elif target.fixed_wave:
            return target
        wave = self.attributes.wave or target.wave
        return target if wave == target.wave else replace(target, wave=wave)

    @cached_property
    def _own_target(self) -> Target:
        if not self.stated_chip:
            return self.allowed_targets[0]
        try:
            return find_target(self.stated_chip)
        except LdsxError:  # only now is it worth searching the text for its place
            start = self.tree.text.find(self.stated_chip, self.module.chunk.start)
            line = self.tree.position(start)[0] if start >= 0 else self.tree.line(self.op)
            return find_target(self.stated_chip, f"{self.file}:{line}: ")

    @cached_property
    def stated_block(self) -> Dim3 | None:
        """The block that the kernel's own attributes require."""
        wave = self.attributes.wave or self.target.wave
        return configuration.stated_block(
            self.attributes, wave, "global_smem" in self.body.addressed
        )

    @cached_property
    def _known_block(self) -> Dim3 | None:
        launched = [
            b for launch in self.launches if (b := configuration.as_block(launch.block or ()))
        ]
        return self.options.block or self.stated_block or max(launched, key=math.prod, default=None)

    @property
    def block_assumed(self) -> bool:
        return self._known_block is None

    @cached_property
    def block(self) -> Dim3:
        likely = self._known_block or self.options.likely_block
        return likely or configuration.assumed_block(self.bodies, self.attributes)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def waves(self) -> int:
        return -(-self.threads // self.target.wave)

    @cached_property
    def grid(self) -> Dim3 | None:
        stated = self.attributes.grid
        if self.options.grid or len(stated) == 3:
            return self.options.grid or (stated[0], stated[1], stated[2])
        return max((each.grid for each in self.launches if each.grid), key=math.prod, default=None)

    @property
    def triton_bytes(self) -> int | None:
        return self.attributes.triton_bytes

    @cached_property
    def dynamic_bytes(self) -> int | None:
        """The option, `ttg.shared` or the largest launch; None where the file does not say."""
        if self.options.dynamic is not None:
            return self.options.dynamic
        sizes = [launch.dynamic_bytes for launch in self.launches]
        if self.triton_bytes is not None or not sizes or None in sizes:
            return self.triton_bytes
        return max(0, *filter(None, sizes), 0)

    @property
    def has_dynamic_lds(self) -> bool:
        """For machine code: it surely has some, which its descriptor does not tell."""
        return bool(self.dynamic_bytes) or self.body.declares_dynamic

    @cached_property
    def pinned(self) -> dict[str, int]:
        """Values by `%name`: the user's, and arguments on which every launch agrees."""
        known = {}
        for position, parameter in enumerate(self.body.signature.parameters):
            passed = {launch.arguments[position : position + 1] for launch in self.launches}
            if len(passed) == 1 and (only := passed.pop()) and only[0] is not None:
                known[parameter.name] = only[0]
        return known | {f"%{name}": value for name, value in self.options.values}


def find_kernels(tree: Tree, file: str, options: Options, comments: Directives) -> list[Kernel]:
    in_file = partial(Kernel, options=options, tree=tree, file=file, comments=comments)
    kernels: list[Kernel] = []
    for chunk in tree.chunks:
        modules = list(Module(None, None, chunk).walk())
        launches: dict[str, list[tuple[Module, Launch]]] = defaultdict(list)
        for module in modules:
            for launch in (each for function in module.functions for each in function.launches):
                if launch.op.name != "gpu.launch" and launch.callee:
                    launches[launch.callee[-1]].append((module, launch))
        on_device = {f.symbol for m in modules for f in m.functions if f.op.name == "gpu.func"}
        for module in modules:
            wrappers = {f for f in module.functions if _twin_of(f, _WRAPPER) in f.called}
            called = {
                name for body in module.bodies if body not in wrappers for name in body.called
            }
            if any(body.calls_indirectly for body in module.bodies):
                called |= {function.symbol or "" for function in module.address_taken}
            for function in (each for each in module.functions if each not in wrappers):
                give_way()
                name = function.symbol or "unnamed"
                own = tuple(each for at, each in launches[name] if _reaches(at, each, module))
                is_stub = name in on_device and function.attributes.is_host_stub
                if is_stub and function.op.name != "gpu.func":
                    continue
                if function.marked or own or (name not in called and _is_entry(function, module)):
                    kernels.append(in_file(name, function, module, own))
                for count, (launch, body) in enumerate(function.launched.items()):
                    outlined = f"{name}_kernel" + (f"_{count - 1}" if count else "")
                    kernels.append(in_file(outlined, body, module, (launch,), host=function))
    kernels.sort(key=lambda kernel: tree.offset(kernel.op))
    return _with_comments(kernels, tree, comments) if comments.settings else kernels


def _reaches(host: Module, launch: Launch, module: Module) -> bool:
    """Whether a launch's symbol path, read from its own module, leads to `module`."""
    if len(launch.callee) == 1:
        return host is module
    return module.name == launch.callee[-2] and module.parent is host


def _twin_of(function: Body, prefix: str) -> str:
    """The name that follows the prefix in its own; empty if it has no such prefix."""
    name = function.symbol or ""
    return name.removeprefix(prefix) if name.startswith(prefix) else ""


def _is_entry(function: Body, module: Module) -> bool:
    """Whether a function that nothing marks, launches or calls is checked as a kernel."""
    if _twin_of(function, _BODY) in module.by_symbol or not _has_lds(function, module):
        return False
    if function.op.name != "llvm.func" or module.globals_of_kernels is None:
        return True
    # LLVM keeps an exported helper after inlining it. Its LDS is checked where the kernels use it.
    reached = module.globals_of([function, *module.callees(function)])
    return not module.globals_of_kernels.issuperset(reached)


def _has_lds(function: Body, module: Module) -> bool:
    is_triton = module.attributes.triton_bytes is not None
    if function.op.name == "gpu.func" or function.abstract or is_triton:
        return True
    bodies = [function, *module.callees(function)]
    owns = any(buffer.kind != "private" for body in bodies for buffer in body.buffers)
    return owns or bool(module.globals_of(bodies))


def _with_comments(kernels: list[Kernel], tree: Tree, comments: Directives) -> list[Kernel]:
    """A comment in a kernel is that kernel's. Others are everyone's, and the nearest above wins."""
    inside: dict[Op, Options] = {}
    shared = []
    ops = {kernel.op for kernel in kernels}
    for offset, options in comments.settings:
        if owner := next((op for op in tree.ops_at(offset) if op in ops), None):
            inside[owner] = options.over(inside.get(owner, Options()))
        else:
            shared.append((offset, options))
    above = Options()
    for _, options in shared:
        above = above.over(options)
    found = []
    shared.reverse()
    for kernel in kernels:
        while shared and shared[-1][0] < tree.offset(kernel.op):
            above = shared.pop()[1].over(above)
        own = inside.get(kernel.op, Options()).over(above)
        found.append(replace(kernel, options=kernel.options.over(own)))
    return found
