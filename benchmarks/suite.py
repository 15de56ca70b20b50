"""Twelve pipelines under rewrite_halide and under Halide, with a hand schedule and with none.

python -m benchmarks.suite [PIPELINE ...] [--contenders NAME ...] [--size WIDTH HEIGHT] [--chart FILE]
"""

from __future__ import annotations

import argparse
from pathlib import Path

from .pipelines import PIPELINES
from .suite_contenders import CONTENDERS, prepare
from .suite_report import draw_chart, print_ratios, print_times
from .timing import REST, time_in_turns

WIDTH, HEIGHT = 4096, 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE", help=", ".join(PIPELINES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--size", nargs=2, type=int, default=[WIDTH, HEIGHT], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--chart", type=Path, help="a picture to write")
    options = parser.parse_args()
    if unknown := set(options.pipelines) - set(PIPELINES):
        parser.error(f"no pipeline is called {', '.join(sorted(unknown))}")

    seconds = {
        name: time_in_turns(prepare(name, options.contenders, *options.size), options.rounds, calls=2, rest=REST)
        for name in options.pipelines or PIPELINES
    }
    print_times(seconds)
    print_ratios(seconds)
    if options.chart:
        draw_chart(seconds, options.chart)


if __name__ == "__main__":
    main()
