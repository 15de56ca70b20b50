"""The CPU time of a cold compile with the algebra and without, for the programs of the other two suites."""

from __future__ import annotations

import argparse
import sys
import time
from functools import partial
from statistics import geometric_mean

import numpy as np

from ..cold_start import REALIZE_KEYWORDS, compile_bytecode
from ..harness import Limits, Run, started
from ..large.programs import PROGRAMS
from ..pipelines import PIPELINES
from ..suite import HEIGHT, WIDTH
from ..tables import print_markdown
from .measuring import rewriting_of

NAMES = (*PIPELINES, *PROGRAMS)
_LIMITS = Limits(seconds=300, gigabytes=4)


def _cpu_seconds(run: Run) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def _compiled(name: str, without: str) -> tuple[Run, np.ndarray, tuple[float, bool]]:
    """It measures a first call less a second one, and whether the algebra rewrote the program."""
    import rewrite_halide as hl

    if name in PIPELINES:
        func, output = PIPELINES[name](hl, WIDTH, HEIGHT, False)
    else:
        func, output = PROGRAMS[name].build(hl, PROGRAMS[name].REAL, False)
    run = partial(func.realize, hl.Buffer(output), without=without, **REALIZE_KEYWORDS[hl.__name__])
    return run, np.empty(0), (_cpu_seconds(run) - _cpu_seconds(run), bool(not without and rewriting_of(func)))


def _measured(name: str, without: str) -> tuple[float, bool]:
    with started(partial(_compiled, name, without), _LIMITS) as child:
        return child.answer()


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.formulas.overhead", description=__doc__)
    parser.add_argument("programs", nargs="*", default=NAMES, metavar="PROGRAM", help=", ".join(NAMES))
    parser.add_argument("--rounds", type=int, default=1, help="the least time of each counts")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(NAMES):
        parser.error(f"no program is called {min(unknown)}")
    compile_bytecode()
    rows, ratios = [], []
    for name in options.programs:
        print(f"measuring {name}", file=sys.stderr)
        turns = [(_measured(name, ""), _measured(name, "algebra")) for _ in range(max(options.rounds, 1))]
        (on, is_rewritten), (off, _) = map(min, zip(*turns, strict=True))
        rows.append([name + " (rewritten)" * is_rewritten, f"{off:.2f}", f"{on:.2f}", f"{on / off:.2f}x"])
        ratios += [] if is_rewritten else [on / off]
    for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)) if ratios else ():
        rows.append([f"{title}, with nothing to gain", "", "", f"{summary(ratios):.2f}x"])
    print_markdown(["Cold compile, CPU seconds", "Without the algebra", "With it", "Ratio"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
