"""Twelve large programs under rewrite_halide and under Halide: their results, run times and cold first calls.

python -m benchmarks.large [PROGRAM ...] [--contenders NAME ...] [--limit SECONDS] [--memory GB] [--json FILE]

The contenders are Halide with the hand schedule, which always runs; `hand`, which is ours with the same; and `auto`,
which is ours with none. The exit status is 1 if a result differs from Halide's, or a hand schedule gives none.
"""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from ..cold_start import compile_bytecode
from .contenders import CONTENDERS, Limits
from .measuring import DIFFERS, measure
from .programs import PROGRAMS
from .report import print_report


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.large", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=15, help="of turns; a slow contender takes fewer")
    parser.add_argument("--limit", type=float, default=90, metavar="SECONDS", help="for a first call, and for a turn")
    parser.add_argument("--memory", type=float, default=4, metavar="GB", help="for each contender's process")
    parser.add_argument("--small", action="store_true", help="use the sizes of the tests")
    parser.add_argument("--json", type=Path, metavar="FILE", help="for the raw figures, written after each program")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"no program is called {', '.join(sorted(unknown))}")

    compile_bytecode()
    results, limits = {}, Limits(options.limit, options.memory)
    for program in options.programs or PROGRAMS:
        print(f"measuring {program}", file=sys.stderr)
        results[program] = measure(program, options.contenders, options.small, options.rounds, limits)
        if options.json:
            options.json.write_text(json.dumps(results, default=asdict, indent=1) + "\n")
    print_report(results)
    failures = [(name, figures.failure) for row in results.values() for name, figures in row.items() if figures.failure]
    return int(any(failure == DIFFERS or CONTENDERS[name].by_hand for name, failure in failures))


if __name__ == "__main__":
    sys.exit(main())
