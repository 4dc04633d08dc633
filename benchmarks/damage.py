"""Fuzzes the readers: `python -m benchmarks.damage [LANGUAGE...] [--count N] [--keep FOLDER]`."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, print_rows
from tests.damage.trial import LANGUAGES, trial


def rows(asked: argparse.Namespace) -> Iterator[Row]:
    for language in asked.languages or LANGUAGES:
        more = [each.read_text() for each in asked.texts if each.suffix == f".{language}"]
        failures, counts = trial(language, range(asked.first, asked.first + asked.count), more)
        for each in failures:
            print(f"{language} {each.seed}: {each.kind}: {each.detail}", file=sys.stderr)
            if asked.keep:
                (asked.keep / f"{language}{each.seed}-{each.name}").write_text(each.text)
        yield Row(f"Damaged `{language}`", asked.count, "texts")
        yield Row("Of those, `proved`", counts["proved"], "texts")
        for kind in ("crash", "hang", "false proof"):
            yield Row(f"A {kind}", sum(each.kind == kind for each in failures), "texts", 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", help=f"of {', '.join(LANGUAGES)}")
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="mutants of each language")
    parser.add_argument("--texts", nargs="*", type=Path, default=[], help="other files to damage")
    parser.add_argument("--keep", type=Path, help="a folder for the texts that fail")
    os.environ["LDSX_RAISE"] = "1"
    sys.exit(not print_rows(rows(parser.parse_args())))
