"""Verdicts on HIP sources of your own choice: `python -m benchmarks.hip_corpus FOLDER_OR_FILE...`.

Each file is checked as by `ldsx check FILE --target gfx942`, so its flags come from a
`compile_commands.json` above it. Errors and warnings are listed, to be judged against the source.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.measure import Row, print_rows
from ldsx import Kernel, LdsxError, Options, Report, Settings
from ldsx.session.inputs import Input
from ldsx.session.production import Production

_MOST_INSTANCES = 3
"""Of one template, so that no single kernel decides the figures."""


def kernels_in(source: Path) -> Iterator[tuple[Production, Kernel]]:
    """Those that have LDS."""
    production = Production.of(Input.read(source), Settings(Options(target="gfx942")), None)
    instances = Counter()
    for kernel in production.document(production.builds[0]).kernels:
        if any(buffer.kind != "private" for buffer in kernel.buffers):
            origin = kernel.origin_of(kernel.op)
            instances[place := (origin.file, origin.line) if origin else kernel.name] += 1
            if instances[place] <= _MOST_INSTANCES:
                yield production, kernel


def report_on(production: Production, kernel: Kernel) -> Report:
    return production.check(kernel.name, None, among_many=True, forking=False)


def rows(sources: Iterable[Path]) -> Iterator[Row]:
    verdicts, severities, counts = Counter(), Counter(), Counter()
    for source in sources:
        try:
            reports = [report_on(*each) for each in kernels_in(source)]
        except LdsxError as error:
            print(error, file=sys.stderr)
            counts["unread"] += 1
            continue
        for report in reports:
            faults = [each for each in report.findings if each.is_fault]
            for each in faults:
                print(f"{each.file}:{each.line}: {each.severity}: {each.message}", file=sys.stderr)
            verdicts[report.kernels[0].verdict] += 1
            severities.update({each.severity for each in faults})
            counts.update(accesses=report.coverage.accesses, decided=report.coverage.decided)
    yield Row("Files that do not compile", counts["unread"], "files")
    yield Row("Kernels with LDS", verdicts.total(), "kernels")
    for verdict in ("proved", "tested", "incomplete", "faulty"):
        yield Row(f"`{verdict}`", 100 * verdicts[verdict] / max(verdicts.total(), 1), "%")
    yield Row("Kernels with an error", severities["error"], "kernels")
    yield Row("Kernels with a warning of a fault", severities["warning"], "kernels")
    yield Row("LDS accesses", counts["accesses"], "accesses")
    yield Row("Decided", 100 * counts["decided"] / max(counts["accesses"], 1), "%")


def sources_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = sorted(each for each in path.rglob("*") if each.suffix in (".hip", ".cu"))
        yield from inside if path.is_dir() else [path]


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    print_rows(rows(sources_in(map(Path, sys.argv[1:]))))
