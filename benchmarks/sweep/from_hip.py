"""Assembly from HIP sources of your own choice, for `benchmarks.machine_code`.

`python -m benchmarks.sweep.from_hip FOLDER LIBRARIES FOLDER_OR_FILE...`, where LIBRARIES holds
`ocml.bc` and `ockl.bc`. A source is parsed once, for gfx942. Each of its kernels is then optimised
and compiled for a chip that its name picks, and three in four are linked with those libraries.
"""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.hip_corpus import kernels_in, sources_in
from benchmarks.measure import llvm_tool
from ldsx import LdsxError

# With the number that the device libraries know each by.
CHIPS = {
    "gfx90a": 9010, "gfx942": 9402, "gfx950": 9500, "gfx1030": 10300, "gfx1100": 11000,
    "gfx1201": 12001,
}  # fmt: skip
_SWITCHES = "daz_opt", "finite_only_opt", "unsafe_math_opt", "correctly_rounded_sqrt32"


def _piped(tool: str, text: str, *flags: object) -> str:
    command = [llvm_tool(tool), "-", *map(str, flags), "-o", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _library_settings(chip: str) -> str:
    values = dict.fromkeys(_SWITCHES, "i8 0") | {
        "ISA_version": f"i32 {CHIPS[chip]}",
        "ABI_version": "i32 600",
        "wavefrontsize64": f"i8 {chip.startswith('gfx9'):d}",
    }
    return "".join(f"@__oclc_{k} = weak_odr addrspace(4) constant {v}\n" for k, v in values.items())


def compiled(ir: str, kernel: str, chip: str, libraries: Path | None) -> tuple[str, str]:
    """One kernel's LLVM IR, and its assembly."""
    if libraries:
        files = libraries / "ocml.bc", libraries / "ockl.bc"
        ir = _piped("llvm-link", ir + _library_settings(chip), "--only-needed", *files, "-S")
    ir = re.sub(r' "target-features"="[^"]*"', "", ir.replace('cpu"="gfx942', f'cpu"="{chip}'))
    ir = re.sub(r"(?m)^@llvm\.compiler\.used .*", "", ir)
    alone = "-passes=internalize,globaldce,default<O3>", f"-internalize-public-api-list={kernel}"
    ir = _piped("opt", ir, *alone, f"-mcpu={chip}", "-S")
    return ir, _piped("llc", ir, "-O3", f"-mcpu={chip}")


def produce(folder: Path, libraries: Path, source: Path) -> None:
    ir = None
    for number, (production, kernel) in enumerate(kernels_in(source)):
        ir = ir or _piped("opt", production.builds[0].text, "-strip-debug", "-S")
        name = f"{source.parent.name}-{source.stem}-{number}".replace(".", "-")
        rng = random.Random(name)
        chip, is_linked = rng.choice(list(CHIPS)), rng.random() < 0.75
        try:
            texts = compiled(ir, kernel.name, chip, libraries if is_linked else None)
        except subprocess.CalledProcessError as error:
            print(f"LLVM rejects {name} for {chip}: {error.stderr[:200]}", file=sys.stderr)
            continue
        truth = {"target": chip, "block": kernel.block, "dynamic": None}
        for suffix, text in zip(("ll", "s", "json"), (*texts, json.dumps(truth)), strict=True):
            (folder / f"{name}_{chip}.{suffix}").write_text(text)


if __name__ == "__main__":
    if not sys.argv[3:]:
        sys.exit(__doc__)
    folder, libraries, *paths = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources_in(paths):
        try:
            produce(folder, libraries, source)
        except LdsxError as error:
            print(error, file=sys.stderr)
