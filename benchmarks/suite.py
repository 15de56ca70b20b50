"""Twelve small pipelines under rewrite_halide and under Halide, in one process: their results and run times."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .arrays import blank
from .harness import CONTENDERS, CORES, REFERENCE, Failure, Figures, Row, Run, ready, run_suite, suite_parser
from .pipelines import PIPELINES
from .timing import REST, time_in_turns

GROUPS = {"Small pipelines": PIPELINES}
WIDTH, HEIGHT = 4096, 2048
COPY = "copy"


def _copy(output: np.ndarray) -> Run:
    """Copies as many bytes as the output has, on every core."""
    source, target = (blank(np.uint8, output.nbytes) for _ in range(2))
    source.fill(1)
    pool = ThreadPoolExecutor(CORES)
    return lambda: list(pool.map(np.copyto, np.array_split(target, CORES), np.array_split(source, CORES)))


def measure(name: str, contenders: Sequence[str], size: Sequence[int], rounds: int) -> Row:
    figures, runs, expected = {}, {}, None
    for contender in dict.fromkeys([REFERENCE, *contenders]):
        own = figures[contender] = Figures()
        if contender == COPY:
            runs[COPY] = _copy(expected)
            continue
        try:
            run, output, _ = ready(contender, lambda hl, by_hand: PIPELINES[name](hl, *size, by_hand))
            expected = output if contender == REFERENCE else expected
            own.compare(output, expected)
            runs[contender] = run
        except Failure as failure:
            own.fail(failure)
            if contender == REFERENCE:
                break
    for contender, seconds in time_in_turns(runs, rounds, calls=2, rest=REST).items():
        figures[contender].run = seconds
    return figures


def main() -> int:
    about = f"{__doc__}\nOne more contender, `{COPY}`, copies as many bytes as the output has."
    parser = suite_parser("benchmarks.suite", about, GROUPS, [*CONTENDERS, COPY])
    parser.add_argument("--size", nargs=2, type=int, default=[WIDTH, HEIGHT], metavar=("WIDTH", "HEIGHT"))
    options = parser.parse_args()
    return run_suite(options, GROUPS, lambda name: measure(name, options.contenders, options.size, options.rounds))


if __name__ == "__main__":
    sys.exit(main())
