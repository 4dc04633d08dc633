"""One kernel of TritonGPU IR, cut out of its file for Triton."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ldsx.base.edits import Edit, apply_edits
from ldsx.base.options import Options, OwnLaunch
from ldsx.base.origins import Origin
from ldsx.base.tensors import OriginKey, Tensor, key_of
from ldsx.document import Document
from ldsx.hardware.targets import find_target
from ldsx.ir.triton_gpu import TritonModule, triton_modules, without_locations
from ldsx.producers.triton.compiler import INPUT, Chip, Compiled, Stage, Triton
from ldsx.producers.triton.tensors import tensors_in
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

SHARED = "ttg.shared"
_USUAL_CHIP = "gfx942"
_CHIP_IN_RUN_LINE = re.compile(r"RUN:.*?=[\"']?(gfx\w+)")


class TritonKernel:
    def __init__(
        self,
        module: TritonModule,
        op: Op,
        target: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """`target` overrides the module's. `options` are Triton's own."""
        self.module, self.op, self.name = module, op, op.symbol or "unnamed"
        self._target, self._options = target, options or {}

    @classmethod
    def all_in(cls, tree: Tree) -> list[TritonKernel]:
        return [cls(module, op) for module in triton_modules(tree) for op in module.kernels]

    def for_chip(
        self, target: str | None, options: Mapping[str, Any] | None = None
    ) -> TritonKernel:
        return TritonKernel(self.module, self.op, target, options)

    def edited(self, edits: Iterable[Edit]) -> TritonKernel:
        """The same kernel, once its file is changed."""
        tree = self.module.tree
        at = [each.op for each in self.all_in(tree)].index(self.op)
        twin = self.all_in(Tree(apply_edits(tree.text, edits), tree))[at]
        return twin.for_chip(self._target, self._options)

    @cached_property
    def stated_target(self) -> str | None:
        """As in `hip:gfx942` or `cuda:90`."""
        return (self.module.attribute("ttg.target") or "").strip('"') or None

    @property
    def is_for_amd(self) -> bool:
        return (self._target or self.stated_target or "hip:").startswith(("hip:", "gfx"))

    @cached_property
    def named_chip(self) -> str | None:
        hinted = _CHIP_IN_RUN_LINE.search(self.module.tree.text)
        stated = (self.stated_target or "").partition(":")[2]
        return self._target or stated or (hinted and hinted[1])

    @cached_property
    def chip(self) -> Chip:
        name, integer = self.named_chip or _USUAL_CHIP, self.module.integer
        sizes = {"num_warps": integer("ttg.num-warps"), "num_ctas": integer("ttg.num-ctas")}
        wave = integer("ttg.threads-per-warp") or (64 if name.startswith("gfx9") else 32)
        return Chip(name, wave, {**self._options, **sizes})

    @cached_property
    def argument_names(self) -> dict[str, str]:
        """By their names in the LLVM IR, which are their positions."""
        return {str(at): e.name[1:] for at, e in enumerate(self.module.parameters(self.op))}

    @cached_property
    def promises(self) -> tuple[str, ...]:
        """Triton compiles for the arguments that it saw, such as multiples of 16."""
        return tuple(f"%{at} % {n} == 0" for at, n in self.module.divisors(self.op).items())

    @cached_property
    def text(self) -> str:
        """Its file without the other kernels. Every line keeps its number."""
        tree, chunk = self.module.tree, self.module.chunk
        others = [tree.extent(each) for each in self.module.kernels if each is not self.op]
        cuts = [(0, chunk.start), *others, (chunk.end, len(tree.text))]
        return apply_edits(
            tree.text, (Edit(a, b, "\n" * tree.text.count("\n", a, b)) for a, b in cuts)
        )

    def compile(
        self,
        triton: Triton,
        until: Stage,
        *,
        dump: bool = False,
        pipeline: Sequence[str] | None = None,
    ) -> Compiled:
        """All that Triton makes of it has this file's lines as its locations."""
        text = (
            self.module.with_only_names(self.text, INPUT) if dump else without_locations(self.text)
        )
        return triton.compile(text, self.chip, until, dump=dump, pipeline=pipeline)

    def tensors(self, placed: str | None, *, own_lines: bool) -> tuple[Tensor, ...]:
        return tuple(tensors_in(self.module, self.op, placed, own_lines))

    def options_of(self, compiled: Compiled) -> Options:
        """For the text of one of its own compiles."""
        waves = self.module.integer("ttg.total-num-warps") or self.chip.options["num_warps"]
        return Options(
            find_target(self.chip.name).name,
            (waves * self.chip.wave, 1, 1) if waves else None,
            dynamic=compiled.shared,
            dynamic_source=SHARED,
            assume=self.promises,
            own_launch=OwnLaunch(tuple(self.argument_names.values())),
            tensors=self.tensors(compiled.placed, own_lines=True),
        )

    def document_of(self, compiled: Compiled, options: Options) -> Document:
        """Its LLVM IR. `options` name values as that does."""
        name = f"{self.name}.llir"
        return Document(compiled.llir or "", name, options.over(self.options_of(compiled)))

    def ops_at(self, origin: Origin | None) -> list[Op]:
        """The op that something in one of its own compiles was lowered from, if it says."""
        frames = (origin, *origin.callers) if origin else ()
        own = (self.module.op_on(each.line) for each in frames if each.file.endswith(INPUT))
        return list(filter(None, own))[:1]

    def number_of(self, op: Op) -> int:
        """Its place among the module's ops, which adding a wait does not change."""
        waits = {wait for wait, _ in self.module.waits()}
        return sum(each not in waits for each in self.module.ops[: self.module.ops.index(op)])

    def lines_at(self, origin: Origin | None) -> tuple[int, ...]:
        return tuple(map(self.module.tree.line, self.ops_at(origin)))

    def ops_from(self, origin: Origin | None) -> list[Op]:
        """The ops with this place in the source. Those that access a tensor come first."""
        key = key_of(origin)
        return self._by_origin.get(key) or self._by_origin.get(key[:1], [])

    @cached_property
    def _by_origin(self) -> dict[OriginKey, list[Op]]:
        users = [user.op for each in self.module.allocations for user in each.users]
        found = defaultdict[OriginKey, list[Op]](list)
        for op in dict.fromkeys([*users, self.op, *self.op.walk()]):
            if key := key_of(self.module.origin(op)):
                for each in {key, key[:1]}:
                    found[each].append(op)
        return dict(found)
