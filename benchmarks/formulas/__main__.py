"""Programs written the plain way, with no schedule, against Halide on the same text and on one factored by hand."""

from __future__ import annotations

import sys

from ..cold_start import compile_bytecode
from ..harness import Limits, run_suite, suite_parser
from .catalogue import GROUPS
from .measuring import CONTENDERS, measure
from .report import print_report

_EPILOG = """\
Contenders:
  halide      Halide on the plain text, with a hand schedule. It always runs, and the others are compared with it.
  auto        Ours on the plain text, with no schedule.
  no-algebra  The same, with without="algebra".
  factored    Halide on the text that is factored by hand, with a hand schedule.
  library     OpenCV, SciPy or NumPy, if it has the filter and is installed: pip install -e '.[bench]'

The exit status is 1 if a result differs from Halide's. See also benchmarks.formulas.widths and .overhead.
"""


def main() -> int:
    parser = suite_parser("benchmarks.formulas", __doc__, GROUPS, CONTENDERS, _EPILOG)
    parser.add_argument("--limit", type=float, default=90, metavar="SECONDS", help="for a first call, and for a turn")
    parser.add_argument("--memory", type=float, default=4, metavar="GB", help="for each contender's process")
    parser.add_argument("--small", action="store_true", help="use the sizes of the tests")
    parser.set_defaults(rounds=7)
    options = parser.parse_args()
    compile_bytecode()
    settings = options.contenders, options.small, options.rounds, Limits(options.limit, options.memory)
    return run_suite(options, GROUPS, lambda name: measure(name, *settings), print_report)


if __name__ == "__main__":
    sys.exit(main())
