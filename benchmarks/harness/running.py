"""A suite's command: its common options, and the loop over its programs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from .contenders import AUTOSCHEDULERS
from .figures import DIFFERS, Figures, Results, Row, save
from .report import print_report

Programs = Mapping[str, Collection[str]]  # the names in each group, by its title

_EPILOG = """\
Contenders:
  halide    Halide with the hand schedule. It always runs, and the other results are compared with its own.
  hand      Ours with the same schedule.
  auto      Ours with none.
  Adams2019, Adams2019-greedy, Mullapudi2016, Li2018
            Halide's autoschedulers, with true estimates and the inputs' shapes.
            `--contenders hand auto` leaves them out.

With REWRITE_HALIDE_WITHOUT=algebra in the environment, `auto` schedules the definitions as they are written.

The exit status is 1 if one of our results differs from Halide's, or a hand schedule gives none.
"""


def suite_parser(
    command: str, about: str, programs: Programs, contenders: Sequence[str], epilog: str = _EPILOG
) -> argparse.ArgumentParser:
    names = [name for group in programs.values() for name in group]

    def program(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"no program is called {name}")
        return name

    parser = argparse.ArgumentParser(
        f"python -m {command}", description=about, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="*", type=program, default=names, metavar="PROGRAM", help=", ".join(names))
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=list(contenders), metavar="NAME")
    parser.add_argument("--rounds", type=int, default=15, help="of turns")
    parser.add_argument("--json", type=Path, metavar="FILE", help="for the raw figures, written after each program")
    return parser


def _is_fault(contender: str, figures: Figures) -> bool:
    if contender in AUTOSCHEDULERS:
        return False
    return figures.failure == DIFFERS if contender == "auto" else figures.failure is not None


def run_suite(
    options: argparse.Namespace,
    programs: Programs,
    measure: Callable[[str], Row],
    report: Callable[[str, Results], None] = print_report,
) -> int:
    """Measures the chosen programs, prints each group's tables, and gives the exit status."""
    groups: dict[str, dict[str, Row]] = {}
    for title, names in programs.items():
        for name in names:
            if name in options.programs:
                print(f"measuring {name}", file=sys.stderr)
                groups.setdefault(title, {})[name] = measure(name)
                if options.json:
                    save(groups, options.json)
    for title, results in groups.items():
        report(title, results)
    rows = (row for results in groups.values() for row in results.values())
    return int(any(_is_fault(*entry) for row in rows for entry in row.items()))
