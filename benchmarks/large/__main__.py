"""Large programs under rewrite_halide and under Halide: their results, run times and cold first calls."""

from __future__ import annotations

import sys

from ..cold_start import compile_bytecode
from ..harness import CONTENDERS, Limits, run_suite, suite_parser
from .measuring import measure
from .programs import GROUPS


def main() -> int:
    parser = suite_parser("benchmarks.large", __doc__, GROUPS, CONTENDERS)
    parser.add_argument("--limit", type=float, default=90, metavar="SECONDS", help="for a first call, and for a turn")
    parser.add_argument("--memory", type=float, default=4, metavar="GB", help="for each contender's process")
    parser.add_argument("--small", action="store_true", help="use the sizes of the tests")
    options = parser.parse_args()
    compile_bytecode()
    limits = Limits(options.limit, options.memory)
    return run_suite(
        options, GROUPS, lambda name: measure(name, options.contenders, options.small, options.rounds, limits)
    )


if __name__ == "__main__":
    sys.exit(main())
