"""From one kernel, or two versions of it, to the bundle that runs them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.base.records import record
from ldsx.document import Document
from ldsx.gpu.argument_packing import BoundArgument, bind_arguments, choose_fills, pack_arguments
from ldsx.gpu.bundle import describe_job, write_bundle
from ldsx.gpu.compiled_kernel import CompiledKernel, build, facts_of
from ldsx.gpu.devices import chips_that_run
from ldsx.gpu.launch_checks import as_launched, launch_sizes, refuse_faulty
from ldsx.gpu.results import Comparison, RunResult
from ldsx.gpu.runner.job import BufferSpec, Program
from ldsx.gpu.settings import RunSettings
from ldsx.kernels.kernel import Kernel
from ldsx.steps.lowering.object_version import PORTABLE

Version = tuple[Document, Kernel]


@record()
class LaunchPlan:
    bundle: bytes
    builds: list[CompiledKernel]
    """Each kernel's options hold the sizes of its launch."""
    buffers: list[BufferSpec]


def make_bundle(
    document: Document,
    kernel: Kernel,
    settings: RunSettings | None = None,
    *,
    against: Version | None = None,
    token: CancelToken | None = None,
) -> tuple[bytes, RunResult]:
    """A file that `python3 FILE` runs on a GPU of the kernel's target, and the facts of it."""
    versions = [(document, kernel)]
    if against:
        versions.append((against[0], against[1].with_options(Options(kernel.target.name))))
    plan = plan_launch(versions, settings or RunSettings(), token or CancelToken())
    first, *others = map(facts_of, plan.builds)
    return plan.bundle, RunResult(first, against=Comparison(others[0]) if others else None)


def plan_launch(
    versions: Sequence[Version], settings: RunSettings, token: CancelToken, load_only: bool = False
) -> LaunchPlan:
    builds = [_checked_build(*version, settings, token) for version in versions]
    fills, unfilled = choose_fills(builds[0].kernel, builds[0].parameters, settings.fills)
    builds = [replace(b, kernel=b.kernel.with_options(launch_sizes(b, unfilled))) for b in builds]
    first = builds[0]
    bound = bind_arguments(first.kernel, first.parameters, fills, settings.seed)
    buffers: list[BufferSpec] = []
    members: dict[str, bytes] = {}
    for each in bound:
        if each.buffer:
            buffers.append(buffer := each.buffer.copy())
            if buffer["fill"] == "file":
                buffer["source"] = f"inputs/{len(buffers) - 1}.bin"
                members[buffer["source"]] = each.content
    slots = {buffer["name"]: index for index, buffer in enumerate(buffers)}
    target = first.kernel.target
    programs = []
    for index, built in enumerate(builds):
        member = f"code/{index}.{'hsaco' if target.is_amd else 'ptx'}"
        members[member] = built.code
        place = f" in {Path(built.kernel.file).name}" if len(builds) > 1 else ""
        arguments = _shared_arguments(first, bound, built)
        programs.append(_program(built, f"@{built.kernel.name}{place}", member, arguments, slots))
    described = describe_job(
        ["hip" if target.is_amd else "cuda"], target.name, programs, buffers, settings
    )
    if target.is_amd:
        described["runs_on"] = list(chips_that_run(target))
    if load_only:
        described["load_only"] = True
    return LaunchPlan(write_bundle(described, members), builds, buffers)


def _checked_build(
    document: Document, kernel: Kernel, settings: RunSettings, token: CancelToken
) -> CompiledKernel:
    kernel = as_launched(kernel, settings.fills)
    verdict = None if settings.force else refuse_faulty(document, kernel)
    # Old runtimes refuse the newer version that a file may state, and no launch needs it.
    built = build(document, kernel, settings, token, newest_version=PORTABLE)
    return replace(built, verdict=verdict)


def _program(
    built: CompiledKernel,
    label: str,
    member: str,
    bound: list[BoundArgument],
    slots: Mapping[str, int],
) -> Program:
    return Program(
        label=label,
        symbol=built.symbol,
        code=member,
        grid=list(built.kernel.grid or ()),
        block=list(built.kernel.block),
        static_bytes=built.metadata.static_bytes,
        dynamic_bytes=built.kernel.dynamic_bytes or 0,
        arguments=pack_arguments(bound, slots, built.metadata.argument_sizes, built.symbol),
    )


def _shared_arguments(
    first: CompiledKernel, bound: list[BoundArgument], other: CompiledKernel
) -> list[BoundArgument]:
    """The first version's arguments in the other's order: by name, or else by position."""
    by_name = {each.parameter.name: each for each in bound}
    in_order = [by_name[each.name] for each in other.parameters if each.name in by_name]
    for candidate in (in_order, bound):
        if [each.parameter.type for each in candidate] == [each.type for each in other.parameters]:
            return candidate
    ours, theirs = (", ".join(p.spelling for p in each.parameters) for each in (first, other))
    raise LdsxError(
        f"the two versions cannot share their inputs: {first.kernel.file} takes ({ours}), "
        f"and {other.kernel.file} takes ({theirs})"
    )
