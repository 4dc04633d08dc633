"""Finding a file's kernels, each with its chip, block and launches."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ldsx.base.options import Dim3, Options
from ldsx.hardware.targets import Target, find_target
from ldsx.kernels import configuration
from ldsx.kernels.bodies import Body, body_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.directives import Directives
from ldsx.kernels.launches import Launch
from ldsx.kernels.modules import Module
from ldsx.syntax.ops import Op, attribute_in, integer_in
from ldsx.syntax.tree import Tree
from ldsx.syntax.types import Type

_C_WRAPPER = "_mlir_ciface_"


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    """Without its `%`."""
    type: Type
    spelling: str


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

    @cached_property
    def is_broken(self) -> bool:
        """Its text, or a callee's, has a syntax error."""
        tree = self.tree
        extents = [tree.extent(each.op) for each in self.bodies] if tree.flaws else []
        for start, end in extents:
            first = bisect_left(tree.flaws, start, key=lambda flaw: tree.offset(flaw.span))
            if first < len(tree.flaws) and tree.offset(tree.flaws[first].span) <= end:
                return True
        return False

    @cached_property
    def callees(self) -> list[Body]:
        return self.module.callees(self.body)

    @property
    def bodies(self) -> list[Body]:
        """Its own body, then its callees'."""
        return [self.body, *self.callees]

    def body_with(self, op: Op) -> Body:
        """Its own body, or the callee's, that is or holds an op."""
        return next(
            (each for each in self.callees if op is each.op or op in each.op_set), self.body
        )

    @cached_property
    def buffers(self) -> list[Buffer]:
        """Every buffer that it owns or reaches, private ones included."""
        inner = [b for callee in self.callees for b in callee.buffers if b.kind != "argument"]
        return [*self.body.buffers, *inner, *self.module.globals_of(self.bodies)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        aliases = self.body.aliases
        return tuple(
            Parameter(each.name[1:], aliases.type(each.type), aliases.expand(each.type))
            for each in self.body.signature.parameters
        )

    @cached_property
    def attributes(self) -> str:
        """Its own attributes and those of every op around it, innermost first."""
        exports = [
            op
            for module in (self.module.parent, self.module)
            for op in (module.ops if module and "hal.executable" in str(module.op) else ())
            if op.name.endswith(".export") and op.symbol == self.name
        ]
        own = " ".join(op.body for op in (self.op, *exports))
        return f"{self.body.aliases.expand(own)} {self.module.attributes}"

    @cached_property
    def stated_chip(self) -> str | None:
        """The chip that the IR itself names."""
        return configuration.stated_chip(self.attributes)

    @property
    def target_assumed(self) -> bool:
        return not (self.options.target or self.stated_chip)

    @cached_property
    def allowed_targets(self) -> list[Target]:
        """The chips that its ops allow, the one on the file's RUN line first."""
        allowed = configuration.allowed_targets(self.bodies, self.attributes)
        hinted = configuration.run_line_chip(self.tree.text)
        return sorted(allowed, key=lambda target: target.name != hinted)

    @cached_property
    def target(self) -> Target:
        if self.options.target:
            target = find_target(self.options.target)
        elif self.stated_chip:
            start = self.tree.text.find(self.stated_chip, self.module.chunk.start)
            line = self.tree.position(start)[0] if start >= 0 else self.tree.line(self.op)
            target = find_target(self.stated_chip, f"{self.file}:{line}: ")
        else:
            target = self.allowed_targets[0]
        wave = configuration.stated_wave(self.attributes) if 10 <= target.generation <= 12 else None
        return replace(target, wave=wave) if wave and target.name != "gfx1250" else target

    @cached_property
    def stated_block(self) -> Dim3 | None:
        """The block that the kernel's own attributes require."""
        wave = configuration.stated_wave(self.attributes) or self.target.wave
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
        return self._known_block or configuration.assumed_block(self.bodies, self.attributes)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def waves(self) -> int:
        return -(-self.threads // self.target.wave)

    @cached_property
    def grid(self) -> Dim3 | None:
        stated = configuration.stated_size(
            self.attributes, "known_grid_size", "gpu.known_grid_size"
        )
        if self.options.grid or len(stated) == 3:
            return self.options.grid or (stated[0], stated[1], stated[2])
        return max((each.grid for each in self.launches if each.grid), key=math.prod, default=None)

    @cached_property
    def triton_bytes(self) -> int | None:
        """The module's `ttg.shared`, which Triton's runtime passes to every launch."""
        sizes = (attribute_in(self.attributes, key) for key in ("ttg.shared", "triton_gpu.shared"))
        return integer_in(next(filter(None, sizes), None))

    @cached_property
    def dynamic_bytes(self) -> int | None:
        """The option, `ttg.shared` or the largest launch; None where the file does not say."""
        if self.options.dynamic is not None:
            return self.options.dynamic
        sizes = [launch.dynamic_bytes for launch in self.launches]
        if self.triton_bytes is not None or not sizes or None in sizes:
            return self.triton_bytes
        return max(0, *filter(None, sizes), 0)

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
        modules = list(Module(None, None, chunk, tree.language == "llvm").walk())
        launches: dict[str, list[tuple[Module, Launch]]] = defaultdict(list)
        for module in modules:
            for launch in (each for function in module.functions for each in function.launches):
                if launch.op.name != "gpu.launch" and launch.callee:
                    launches[launch.callee[-1]].append((module, launch))
        on_device = {f.symbol for m in modules for f in m.functions if f.op.name == "gpu.func"}
        for module in modules:
            wrappers = {f for f in module.functions if (f.symbol or "").startswith(_C_WRAPPER)}
            called = {
                name for body in module.bodies if body not in wrappers for name in body.called
            }
            for function in (each for each in module.functions if each not in wrappers):
                name = function.symbol or "unnamed"
                own = tuple(each for at, each in launches[name] if _reaches(at, each, module))
                is_stub = name in on_device and "cuf.proc_attr" in function.op.text
                if is_stub and function.op.name != "gpu.func":
                    continue
                if function.marked or own or (name not in called and _has_lds(function, module)):
                    kernels.append(in_file(name, function, module, own))
                inline = [each for each in function.launches if each.op.regions]
                for count, launch in enumerate(inline):
                    outlined = f"{name}_kernel" + (f"_{count - 1}" if count else "")
                    body = body_of(launch.op, chunk.aliases)
                    kernels.append(in_file(outlined, body, module, (launch,), host=function))
    kernels.sort(key=lambda kernel: tree.offset(kernel.op))
    return _with_comments(kernels, tree, comments) if comments.settings else kernels


def _reaches(host: Module, launch: Launch, module: Module) -> bool:
    """Whether a launch's symbol path, read from its own module, leads to `module`."""
    if len(launch.callee) == 1:
        return host is module
    return module.name == launch.callee[-2] and module.parent is host


def _has_lds(function: Body, module: Module) -> bool:
    if function.op.name == "gpu.func" or function.abstract or "ttg.shared" in module.attributes:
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
