"""Mutation test: `python -m benchmarks.mutants FILE...` deletes each barrier and wait of correct
kernels, and shrinks each buffer, and counts the mutants that get an error.

A mutant with no error must be harmless. A second, naive model decides that: it replays the
mutant's addresses byte by byte with Python sets, and shares no code with the checks.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ldsx import Document
from ldsx.trace.events import Access, Barrier, Mark, Wait

_BARRIER = re.compile(
    r'\s*(?:"?(?:gpu\.barrier|amdgpu\.lds_barrier|rocdl\.(?:s\.)?barrier)'
    r"|.*call void @llvm\.amdgcn\.s\.barrier)"
)
_WAIT = re.compile(r'\s*(?:"?rocdl\.|.*call void @llvm\.amdgcn\.)(?:s\.wait|wait\.asyncmark)')
_SIZE = re.compile(
    r"(?:ttg\.shared = |addr_space = 3.*array<|addrspace\(3\) global \["
    r'|alloc"?\(\).*?memref<)([1-9]\d*)'
)


def mutants(document: Document) -> Iterator[tuple[str, int, str]]:
    """Each mutant's kind, line and text."""
    lines = document.text.splitlines(keepends=True)
    for index, line in enumerate(lines):
        before, after = "".join(lines[:index]), "".join(lines[index + 1 :])
        if _BARRIER.match(line) or _WAIT.match(line):
            yield "wait" if _WAIT.match(line) else "barrier", index + 1, f"{before}\n{after}"
        elif size := _SIZE.search(line):
            smaller = int(size[1]) * 3 // 4 or 1
            shrunk = f"{line[: size.start(1)]}{smaller}{line[size.end(1) :]}"
            if smaller < int(size[1]):
                yield "buffer", index + 1, before + shrunk + after


def _bytes_by_wave(analysis, access: Access) -> dict[int, set[int]]:
    found: dict[int, set[int]] = {}
    if footprint := access.footprint:
        base = analysis.base_of(access.buffer) or 0
        for thread, offset in zip(
            footprint.threads.tolist(), footprint.offsets.tolist(), strict=True
        ):
            own = found.setdefault(thread // analysis.kernel.target.wave, set())
            own.update(range(base + offset, base + offset + footprint.width))
    return found


def _is_racy(analysis) -> bool:
    """Does a wave read or write a byte that another op of another wave writes, unordered?"""
    waves = range(-(-analysis.kernel.threads // analysis.kernel.target.wave))
    signalled, waited, marks = dict.fromkeys(waves, 0), dict.fromkeys(waves, 0), 0
    spans, flying, cache = [], [], {}
    for event in analysis.trace.events:
        if isinstance(event, Barrier):
            size = analysis.kernel.target.wave
            for wave in (w for w in waves if event.active is None or event.active[w * size]):
                signalled[wave] += event.signals
                waited[wave] = signalled[wave] if event.waits else waited[wave]
        elif isinstance(event, Mark):
            marks += 1
        elif isinstance(event, Wait):
            for span in flying:
                count = event.copies if span["access"].transfer.per_lane else event.memory
                since = [o for o in flying[flying.index(span) :] if o["wave"] == span["wave"]]
                younger = len(since) - 1
                done = any(o["access"] in event.after for o in since)
                done |= event.groups is not None and span["group"] < marks - event.groups
                if done or (count is not None and younger >= count):
                    span["last"] = signalled[span["wave"]]
            flying = [span for span in flying if span["last"] == sys.maxsize]
        elif isinstance(event, Access):
            if event.footprint not in cache:
                cache[event.footprint] = _bytes_by_wave(analysis, event)
            for wave, touched in cache[event.footprint].items():
                last = sys.maxsize if event.transfer else signalled[wave]
                spans.append(
                    {
                        "access": event,
                        "wave": wave,
                        "bytes": touched,
                        "first": waited[wave],
                        "last": last,
                        "group": marks,
                    }
                )
                flying += spans[-1:] if event.transfer else []
    by_interval: dict[int, list[dict]] = {}
    for span in spans:
        for interval in range(span["first"], min(span["last"], max(signalled.values())) + 1):
            by_interval.setdefault(interval, []).append(span)
    return any(
        a["wave"] != b["wave"]
        and a["access"].op is not b["access"].op
        and {a["access"].kind, b["access"].kind} != {"atomic"}
        and not a["bytes"].isdisjoint(b["bytes"])
        for together in by_interval.values()
        for a in together
        if a["access"].kind != "load"
        for b in together
    )


def verdict(kind: str, mutant: Document) -> str:
    findings = mutant.check().findings
    if any(finding.severity == "error" for finding in findings):
        return "caught"
    if any(finding.code in ("race", "missing-wait", "unfenced-barrier") for finding in findings):
        return "caught, as a warning"
    analyses = [mutant.analysis(kernel) for kernel in mutant.kernels]
    if kind == "buffer":
        ends = (
            (b, end) for a in analyses for s in a.sites.values() for b, (_, end) in s.ranges.items()
        )
        overruns = any(buffer and buffer.size and end > buffer.size for buffer, end in ends)
        return "MISSED" if overruns else "harmless: the bytes removed are never touched"
    if any(map(_is_racy, analyses)):
        return "MISSED"
    if kind == "wait":
        return "harmless: a fence or another wait completes the same loads"
    return "harmless: no two waves share a written byte across it"


def main() -> int:
    counts: Counter[tuple[str, str]] = Counter()
    for path in map(Path, sys.argv[1:]):
        original = Document.open(path)
        if not original.kernels or original.check().errors:
            continue
        for kind, line, text in mutants(original):
            outcome = verdict(kind, original.edited(text))
            counts[kind, outcome] += 1
            if not outcome.startswith("caught"):
                print(f"{path.name}:{line}: {kind}: {outcome}", file=sys.stderr)
    print("| Mutant | Outcome | Count |\n|---|---|---|")
    for (kind, outcome), count in sorted(counts.items()):
        print(f"| {kind} | {outcome} | {count} |")
    return any(outcome == "MISSED" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main())
