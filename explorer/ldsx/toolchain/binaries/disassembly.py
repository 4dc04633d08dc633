"""The code objects of a file as one listing, whose lines are those that findings name."""

from __future__ import annotations

import contextvars
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.base.mangling import answers_to
from ldsx.base.plurals import count
from ldsx.base.progress import counted
from ldsx.base.settings import setting
from ldsx.syntax.limits import MAX_CODE_BYTES
from ldsx.toolchain.binaries.bundles import Data, code_objects_in
from ldsx.toolchain.binaries.code_object import CodeObject, read_code_object
from ldsx.toolchain.binaries.programs import complaint, llvm_programs, not_installed, run_tool
from ldsx.toolchain.compilers import deadline_for

_DESCRIPTOR = re.compile(r"(?ms)^\.amdhsa_kernel .*?^\.end_amdhsa_kernel$")
_HEADING = re.compile(r"(?m)^(?:<stdin>:\s+file format .*|Disassembly of section .*)\n+")
_TOO_OLD = re.compile(r"not a recognized processor|unsupported|invalid e_flags", re.IGNORECASE)
_MOST_NAMES = 12


def disassemble(data: Data, target: str | None, kernel: str | None) -> str:
    """Of the objects that are for `target` and have `kernel`, where those are given."""
    objects = _chosen(data, target, kernel)
    if not (programs := llvm_programs("llvm-objdump")):
        raise LdsxError(f"it is machine code, and {not_installed('llvm-objdump')}")
    with ThreadPoolExecutor(min(len(objects), os.cpu_count() or 1)) as pool:
        jobs = [pool.submit(contextvars.copy_context().run, _listing, o, programs) for o in objects]
        try:
            listings = list(counted((each.result() for each in jobs), len(jobs), "objects read"))
        finally:
            pool.shutdown(cancel_futures=True)
    if len(listings) == 1:
        return listings[0]
    targets = ((each.target or "an unknown chip").split("--")[-1] for each in objects)
    return "\n".join(
        f"; Code object {number} of {len(objects)}, for {target}\n{text}"
        for number, (target, text) in enumerate(zip(targets, listings, strict=True), 1)
    )


def _chosen(data: Data, target: str | None, kernel: str | None) -> list[CodeObject]:
    chosen: dict[bytes, CodeObject] = {}
    chips: dict[str, None] = {}
    names: dict[str, None] = {}
    size = 0
    for each in map(read_code_object, code_objects_in(data)):
        chips[each.chip or "an unknown chip"] = None
        if not each.code_bytes or (target and each.chip not in (target, None)):
            continue
        names |= dict.fromkeys(each.kernels[:_MOST_NAMES])
        if kernel and not any(answers_to(name, kernel) for name in each.kernels):
            continue
        if each.data not in chosen:
            size += each.code_bytes
            if size > MAX_CODE_BYTES:
                raise _over_limit(target, kernel, list(chips))
            chosen[each.data] = each
    if chosen:
        return list(chosen.values())
    if not chips:
        is_bundle = data.find(b"__CLANG_OFFLOAD_BUNDLE__") >= 0 and data.find(b"amdgcn-amd-") >= 0
        why = "; its bundles hold only IR, as with -fgpu-rdc, so link it first" * is_bundle
        raise LdsxError(f"this is a compiled file with no AMDGPU code object in it{why}")
    if target and target not in chips:
        raise LdsxError(f"it has no code for {target}, only for {', '.join(chips)}")
    if kernel and names:
        listed = ", ".join(list(names)[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)
        raise LdsxError(f"no kernel '{kernel}'; choose from {listed}")
    raise LdsxError("its code objects hold no kernel")


def _over_limit(target: str | None, kernel: str | None, chips: list[str]) -> LdsxError:
    ways = [setting("target", chips[0])] * (not target) + [setting("kernel", "NAME")] * (not kernel)
    advice = f"; choose a part with {' or '.join(ways)}" if ways else ""
    return LdsxError(f"its machine code is over the limit of {MAX_CODE_BYTES >> 20} MiB{advice}")


def _listing(code: CodeObject, programs: list[str]) -> str:
    deadline, causes = deadline_for(len(code.data)), []
    for program in programs:
        flags = ["--line-numbers"] * code.has_lines
        flags += ["--mattr=+wavefrontsize64"] * code.has_only_wide_waves
        done = run_tool([program, "--disassemble", *flags, "-"], code.data, deadline)
        if done.status or _TOO_OLD.search(done.stderr):
            causes.append(f"{Path(program).name}: {complaint(done)}")
            continue
        parts = [f'.amdgcn_target "{code.target}"'] * bool(code.target)
        parts += [".text", _HEADING.sub("", done.output.decode(errors="replace")).strip("\n")]
        parts += [".rodata", *_descriptors(code, program, deadline)]
        parts += code.metadata_lines() if code.metadata else ()
        return "\n".join(parts) + "\n"
    tried = f" ({count(len(causes), 'copy', 'copies')} tried)" * (len(causes) > 1)
    raise LdsxError(f"cannot disassemble its code for {code.chip}: {causes[0]}{tried}")


def _descriptors(code: CodeObject, program: str, deadline: float) -> list[str]:
    """Asked for by name, or each table of constants beside them would be decoded as code."""
    if not code.descriptors:
        return []
    with tempfile.NamedTemporaryFile("w", suffix=".txt", errors="replace") as arguments:
        quoted = (re.sub(r"""([\s\\'"])""", r"\\\1", name) for name in code.descriptors)
        arguments.write(f"--disassemble-symbols={','.join(quoted)}")
        arguments.flush()
        done = run_tool([program, "-D", f"@{arguments.name}", "-"], code.data, deadline)
    return _DESCRIPTOR.findall(done.output.decode(errors="replace"))
