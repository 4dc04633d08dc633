"""Opening and saving steps, and finding the passes for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.base.outputs import STEP, make_folder, write_output
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build
from ldsx.session.inputs import Input
from ldsx.session.settings import Settings
from ldsx.steps.logs.dump_tree import read_dump_tree
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.llvm_steps import LlvmSteps
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.lowering.plan import REPAIRS, choose_toolchain
from ldsx.steps.model import Step, Steps
from ldsx.toolchain.compilers import find_toolchain
from ldsx.toolchain.pipeline import pipeline_text
from ldsx.toolchain.python_passes import python_pass_names
from ldsx.toolchain.run_line import HasPasses, has_reproducer, read_reproducer, read_run_line


def open_log(log: Input, settings: Settings) -> PassLog:
    if settings.pipeline is not None:
        raise LdsxError(
            f"{log.name} is a pass log: save a step with {setting('save_step')}, "
            "and run passes on that"
        )
    return PassLog(log.text, log.name, settings.options, settings.kernel)


def open_lowering(document: Document, kernel: Kernel | None, settings: Settings) -> Lowering:
    """With LLVM's passes as steps, this compiles."""
    lowering = Lowering(
        document,
        kernel,
        pipeline=settings.pipeline,
        opt=settings.opt,
        llc=settings.llc,
        pass_files=settings.pass_files,
    )
    return LlvmSteps(lowering) if settings.llvm else lowering


def save_steps(
    steps: Steps, source: Input, folder: Path, last: int | None, unchanged_too: bool
) -> Iterator[tuple[Step, Path | None]]:
    """A pass that gave up made no text, so its step has no file."""
    make_folder(folder)
    for step in steps:
        wanted = unchanged_too or step.changed or not step.index
        path = folder / step.file_name if (step.error.invalid if step.error else wanted) else None
        if path:
            write_output(path, step.text.encode(), STEP, [source.path or "-"])
        yield step, path
        if step.index == last:
            return


def run_line_of(
    document: Document, opt: str | None, builds: Sequence[Build] = ()
) -> tuple[str, tuple[str, ...]]:
    """The passes are Triton's for a text that Triton lowers."""
    triton: HasPasses | None = getattr(builds[0], "triton", None) if builds else None
    kernel = next(iter(document.kernels), None)
    chip = kernel.target.name if kernel else document.options.target
    line = read_run_line(document.text, triton or choose_toolchain(opt, kernel), chip)
    return pipeline_text(line.passes), tuple(line.left_out)


def with_reproducer(document: Document, settings: Settings) -> Settings:
    """A crash reproducer is stepped through with its own passes, unless others are given."""
    if settings.pipeline is not None or not has_reproducer(document.text):
        return settings
    toolchain = choose_toolchain(settings.opt, next(iter(document.kernels), None))
    saved = read_reproducer(document.text, toolchain)
    return replace(settings, pipeline=pipeline_text(saved.passes)) if saved else settings


def read_for_steps(file: str | Path, settings: Settings) -> Input:
    """As `Input.read`, but a folder of `--mlir-print-ir-tree-dir` is a log."""
    log = read_dump_tree(Path(file)) if file != "-" and Path(file).is_dir() else None
    return (
        Input(str(file), log) if log else Input.read(file, settings.options.target, settings.kernel)
    )


def known_passes(settings: Settings) -> dict[str, str]:
    repairs = {name: repair.summary for name, repair in REPAIRS.items()}
    own = dict.fromkeys(python_pass_names(settings.pass_files), "")
    return find_toolchain(settings.opt).passes | repairs | own
