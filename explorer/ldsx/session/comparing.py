"""Measures each version or config of some kernels, for a `Comparison`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ldsx.base.cancel import token_in_force
from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.findings import Report
from ldsx.base.options import Options
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.builds import Build
from ldsx.producers.kinds import kind_of_folder
from ldsx.session.assembly import isa_in, producers_assembly
from ldsx.session.comparison import ComparedKernel, Comparison
from ldsx.session.inputs import Input
from ldsx.session.session import Session
from ldsx.session.settings import Settings
from ldsx.session.stepping import read_for_steps
from ldsx.steps.arguments import same_values
from ldsx.steps.changes import barriers_in
from ldsx.steps.divergence import Divergence, first_divergence
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.lowering.resources import Resources
from ldsx.steps.machine_findings import machine_document, machine_kernel
from ldsx.steps.model import has_known_chip
from ldsx.steps.workgroup_cycles import Cycles, workgroup_cycles
from ldsx.trace.analysis import Analysis

_LONGEST_TITLE = 48


@dataclass(eq=False)
class _Contender:
    row: ComparedKernel
    analysis: Analysis
    """Of its IR, after any passes that the user gave; or of its machine code, if that is all."""
    build: Build | None = None
    lowering: Lowering | None = None
    machine: Kernel | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    """The user's names for its arguments, by those of `analysis`."""

    def note(self, *notes: str) -> None:
        self.row = replace(self.row, notes=(*self.row.notes, *notes))


def compare(
    inputs: Iterable[str | Path | Session],
    options: Options | None = None,
    *,
    settings: Settings | None = None,
    against: Settings | None = None,
) -> Comparison:
    """A row for each kernel of each input: a file, a log, a folder or a Triton cache.

    `settings` say how a path is opened and lowered. With `against`, the one input is also lowered
    that way. Two lowerings, or two logs, are searched for the first step that differs.
    """
    settings = settings or Settings()
    settings = replace(settings, options=options) if options else settings
    versions = [_sessions(each, settings) for each in inputs]
    titles: Sequence[str | None] = [None] * len(versions)
    if against:
        if len(versions) != 1 or len(versions[0]) != 1 or versions[0][0].is_log:
            raise LdsxError("two lowerings are compared for one file of IR: give just that")
        first = versions[0][0]
        versions.append(
            [Session(first.input, replace(against, options=first.settings.options), first)]
        )
        titles = _titles(first.settings, against)
    contenders = [
        each
        for version, (sessions, title) in enumerate(zip(versions, titles, strict=True))
        for session in sessions
        for each in _contenders(session, version, title, among_many=len(sessions) > 1)
    ]
    if not contenders:
        raise LdsxError("there is no kernel to compare")
    _name_configs(contenders)
    scenario, level = _count_cycles(contenders)
    order = {
        name: at for at, name in enumerate(dict.fromkeys(each.row.name for each in contenders))
    }
    rows = tuple(sorted((each.row for each in contenders), key=lambda row: order[row.name]))
    logs = [each[0] for each in versions if len(each) == 1 and each[0].is_log]
    are_logs = len(logs) == len(versions) == 2
    difference = first_divergence(logs[0].steps, logs[1].steps) if are_logs else None
    difference = _first_difference(contenders) if against else difference
    return Comparison(rows, difference, bool(against or are_logs), scenario, level)


def _sessions(given: str | Path | Session, settings: Settings) -> list[Session]:
    if isinstance(given, Session):
        return [given]
    try:
        return [Session(read_for_steps(given, settings), settings)]
    except LdsxError:
        if not Path(given).is_dir() or kind_of_folder(Path(given)):
            raise
    if not (files := Input.files_in(Path(given))):
        raise LdsxError(f"{given}: no IR, machine code or cache entry is in this folder")
    return [Session.open(file, settings) for file in files]


def _titles(*both: Settings) -> list[str]:
    """Each lowering is named by what differs."""
    parts = [
        (each.pipeline or "default passes", each.opt or "embedded", each.llc or "own back end")
        for each in both
    ]
    varied = [at for at in range(3) if parts[0][at] != parts[1][at]] or [0]
    titles = [" ".join(each[at] for at in varied) for each in parts]
    if max(map(len, titles)) > _LONGEST_TITLE:
        return ["first", "second"]
    return titles


def _contenders(
    session: Session, version: int, title: str | None, among_many: bool
) -> Iterator[_Contender]:
    for document, kernels in session.selected(among_many=among_many):
        build = session.production.build_of(document) if session.production else None
        for kernel in kernels:
            token_in_force().check()
            row = ComparedKernel(
                kernel.name,
                build.file if build else session.name,
                title or (build.title if build else None),
                version,
                kernel.target.name,
                "incomplete",
            )
            each = _Contender(
                row, document.analysis(kernel), build, names=build.names if build else {}
            )
            each.row = _judged(row, session.placed(document, document.check([kernel])))
            each.note(*filter(None, [build.stale if build else None]))
            try:
                _compile(each, session, document, is_about_passes=bool(title))
            except LdsxError as error:
                is_rejected = isinstance(error, RejectedError)
                if not is_rejected and (title or session.settings.pipeline or session.settings.llc):
                    raise
                if (
                    is_rejected and each.row.verdict != "faulty"
                ):  # what was checked is not what runs
                    each.row = replace(each.row, verdict="incomplete")
                each.row = replace(each.row, is_rejected=is_rejected)
                each.note(f"not compiled: {error}")
            own = each.analysis
            total = own.total_bytes if each.row.total_bytes is None else each.row.total_bytes
            barriers = None if own.kernel.abstract else barriers_in(own.kernel)
            each.row = replace(each.row, total_bytes=total, barriers=barriers)
            yield each


def _judged(row: ComparedKernel, report: Report) -> ComparedKernel:
    verdict = report.kernels[0]
    faults = [f for f in report.findings if f.is_fault and f.kernel in (None, verdict.name)]
    return replace(
        row,
        verdict=verdict.verdict,
        faults=tuple(dict.fromkeys(each.code for each in faults)),
        fault_count=len({(each.code, each.buffer) for each in faults}),
        label=row.label or verdict.label,
    )


def _compile(each: _Contender, session: Session, document: Document, is_about_passes: bool) -> None:
    """Its producer's own machine code is taken, unless the user says how to lower it."""
    kernel, settings = each.analysis.kernel, session.settings
    is_told = bool(is_about_passes or settings.pipeline or settings.llc)
    own = None if is_told else producers_assembly(session, document)
    if kernel.is_machine_code:
        each.machine, isa = kernel, isa_in(document.text, kernel)
    elif own:
        machine, isa = machine_document(own.text, kernel), isa_in(own.text, kernel)
        each.machine = machine_kernel(machine, kernel.name) if machine else None
    elif session.is_log and document.tree.language == "llvm":
        raise LdsxError("the log holds no assembly")
    else:
        each.lowering = lowering = session.lowering(kernel, document)
        with token_in_force().calling(lowering.cancel):
            if settings.pipeline is not None:
                _take_result(each, lowering)
            isa = lowering.isa()
            each.lowering = whole = lowering.completed()
            each.machine = whole.step(-1).kernel
            each.row = replace(each.row, target=isa.chip)
            if is_told and each.machine:
                _add_machine_faults(each, whole.machine_report())
    _add_resources(each, isa.resources)


def _take_result(each: _Contender, lowering: Lowering) -> None:
    """The kernel as the user's passes leave it."""
    last = lowering.succeeded(lowering.last_given)
    if last.document and last.kernel and has_known_chip(last.kernel):
        source = each.analysis.kernel
        each.analysis = last.document.analysis(last.kernel)
        each.row = _judged(each.row, last.document.check([last.kernel]))
        each.names = {
            new: each.names.get(old, old) for old, new in same_values(source, last.kernel).items()
        }


def _add_machine_faults(each: _Contender, report: Report) -> None:
    if faults := [finding.code for finding in report.findings if finding.is_fault]:
        codes = tuple(dict.fromkeys([*each.row.faults, *faults]))
        number = each.row.fault_count + len(codes) - len(each.row.faults)
        each.row = replace(each.row, verdict="faulty", faults=codes, fault_count=number)


def _add_resources(each: _Contender, used: Resources) -> None:
    if used.vgprs is None or used.static_bytes is None:
        is_amd = each.analysis.kernel.target.is_amd
        each.note("its assembly states no registers" if is_amd else "ptxas assigns its registers")
        return
    spills = None if used.vgpr_spills is None else used.vgpr_spills + (used.sgpr_spills or 0)
    each.row = replace(
        each.row, vector_registers=used.vgprs, scalar_registers=used.sgprs, spills=spills
    )
    if used.dynamic_bytes is None and each.analysis.layout.uses_dynamic:
        each.note(f"its dynamic LDS size is not known: give it with {setting('dynamic')}")
        return
    total = used.static_bytes + (used.dynamic_bytes or 0)
    each.row = replace(
        each.row, total_bytes=total, waves_per_simd=used.waves_per_simd, limited_by=used.limited_by
    )


def _name_configs(contenders: list[_Contender]) -> None:
    """A cache's entries are opened one by one, so only here do they meet their namesakes."""
    if not any(each.build for each in contenders):
        return
    from ldsx.producers.python_files import title_entries
    from ldsx.producers.triton.entry_builds import EntryBuild

    entries = [e for e in contenders if isinstance(e.build, EntryBuild) and not e.row.title]
    within = Counter((each.row.name, each.row.version) for each in entries)
    groups = defaultdict[tuple[str, int | None], list[_Contender]](list)
    for each in entries:
        name, version = each.row.name, each.row.version
        groups[name, version if within[name, version] > 1 else None].append(each)
    for group in groups.values():
        builds = [each.build for each in group if isinstance(each.build, EntryBuild)]
        for each, build in zip(group, title_entries(builds), strict=True):
            each.row = replace(each.row, title=build.title)


def _count_cycles(contenders: list[_Contender]) -> tuple[dict[str, int], str]:
    """In machine code if every row's can be counted there. Returns the scenario, and the level."""
    scenario: dict[str, int] = {}
    for each in contenders:
        for sample in each.analysis.samples:  # the least, since a larger one may run too long
            name = each.names.get(sample.name, sample.name)
            scenario[name] = min(sample.value, scenario.get(name, sample.value))
    values = [
        {s.name: scenario[each.names.get(s.name, s.name)] for s in each.analysis.samples}
        for each in contenders
    ]
    counts = list(map(_machine_cycles, contenders, values))
    level = "machine code"
    if not all(isinstance(each, Cycles) for each in counts):
        counts = [workgroup_cycles(e.analysis, v) for e, v in zip(contenders, values, strict=True)]
        languages = {each.analysis.kernel.is_machine_code for each in contenders}
        level = "IR" if languages == {False} else level if languages == {True} else "own text"
    for each, cycles in zip(contenders, counts, strict=True):
        if isinstance(cycles, Cycles):
            each.row = replace(each.row, lds_cycles=cycles.total, ideal_lds_cycles=cycles.ideal)
        else:
            each.note(f"its cycles are not counted: {cycles}")
    return scenario, level


def _machine_cycles(each: _Contender, values: Mapping[str, int]) -> Cycles | str:
    ir, machine = each.analysis.kernel, each.machine
    if machine is None:
        return "there is no machine code"
    if machine is ir:
        return workgroup_cycles(each.analysis, values)
    names, known = same_values(ir, machine), {n[1:]: v for n, v in ir.pinned.items()} | dict(values)
    pins = tuple((names[name], value) for name, value in known.items() if name in names)
    analysis = Analysis(machine.with_options(Options(values=pins)), shared=False)
    if {sample.name for sample in analysis.samples} - set(values):
        return "it depends on other values than the IR does"
    return workgroup_cycles(analysis, values)


def _first_difference(contenders: list[_Contender]) -> Divergence | None:
    """Of the first kernel that has one."""
    first, second = ([e.lowering for e in contenders if e.row.version == at] for at in (0, 1))
    pairs = ((one, other) for one, other in zip(first, second, strict=True) if one and other)
    return next(filter(None, (first_divergence(*pair) for pair in pairs)), None)
