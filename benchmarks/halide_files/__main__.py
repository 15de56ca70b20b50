"""How many of Halide's own Python files run with only the import changed.

python -m benchmarks.halide_files PATH_OF_HALIDE_CHECKOUT [lesson_05 blur basics::test_basics2 tests ...]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..tables import print_markdown
from .apps import SCHEDULES
from .outcomes import Outcome, Verdict
from .scripts import functions_to_watch, parsed

_FILES = {"lessons": "tutorial/lesson_*.py", "generators": "apps/*_generator.py", "tests": "test/correctness/*.py"}
_TITLES = {
    Verdict.PASSES: "pass",
    Verdict.WORDING: "match Halide's wording",
    Verdict.STAYS_OUT: "need what stays out",
    Verdict.FAILS: "fail",
}


def names_in(kind: str, script: Path) -> list[str]:
    if kind == "generators":
        return [f"{script.stem}::{schedule}" for schedule in SCHEDULES]
    return [f"{script.stem}::{function.name}" for function in functions_to_watch(parsed(script))] or [script.stem]


def outcomes_of(kind: str, script: Path, names: Sequence[str], timeout: float) -> Iterator[Outcome]:
    """One for each name, from a child process in a scratch folder."""
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "outcomes.jsonl")
        record.touch()
        try:
            child = subprocess.run(
                [sys.executable, "-m", f"{__package__}.child", kind, script, record, *names],
                cwd=scratch,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                timeout=timeout,
            )
            last_line = child.stderr.strip().rpartition("\n")[2]
            crash = f"the process ended with status {child.returncode}: {last_line}" if child.returncode else None
        except subprocess.TimeoutExpired:
            crash = f"no end after {timeout:g} s"
        lines = map(json.loads, record.read_text("utf-8").splitlines())
        found = [Outcome(name, Verdict(verdict), cause) for name, verdict, cause in lines]
    # A file that stops early may leave calls of any of its functions unmade.
    stops = [each for each in found if each.name == script.stem and each.verdict > Verdict.WORDING]
    stops += [Outcome(script.stem, Verdict.FAILS, crash)] if crash else []
    for name in names:
        own = [each for each in found if each.name == name] + stops
        own = own or [Outcome(name, Verdict.FAILS, "it did not run")]
        verdict = max(each.verdict for each in own)
        yield Outcome(name, verdict, "; ".join(dict.fromkeys(each.cause for each in own if each.verdict == verdict)))


def counted_as(kind: str, name: str) -> str:
    """A lesson may have two files, and a generator must agree under both schedules."""
    return name if kind == "tests" else re.split(r"(?<=\d)_|::", name)[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, help="a checkout of Halide 21")
    parser.add_argument("names", nargs="*", help=f"parts of the names to run, or any of {', '.join(_FILES)}")
    parser.add_argument("--timeout", type=float, default=1800, help="the seconds that one file may take")
    arguments = parser.parse_args()
    bindings = arguments.checkout.resolve() / "python_bindings"
    if not bindings.is_dir():
        parser.error(f"{arguments.checkout} is not a checkout of Halide: it has no folder python_bindings")

    verdicts: dict[str, dict[str, Verdict]] = {}
    for kind, pattern in _FILES.items():
        parts = [""] if kind in arguments.names or not arguments.names else arguments.names
        for script in sorted(bindings.glob(pattern)):
            names = [name for name in names_in(kind, script) if any(part in name for part in parts)]
            for name, verdict, cause in outcomes_of(kind, script, names, arguments.timeout) if names else ():
                print(f"{verdict.name.lower().replace('_', ' '):10} {name}  {cause}".rstrip(), flush=True)
                units, unit = verdicts.setdefault(kind, {}), counted_as(kind, name)
                units[unit] = max(verdict, units.get(unit, verdict))
    if not verdicts:
        parser.error(f"nothing in {bindings} matches {' '.join(arguments.names)}")

    counts = {kind: Counter(units.values()) for kind, units in verdicts.items()}
    print()
    print_markdown(
        ["", "in all", *_TITLES.values()],
        [[kind, str(count.total()), *(str(count[verdict]) for verdict in _TITLES)] for kind, count in counts.items()],
    )
    return int(any(count[Verdict.FAILS] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
