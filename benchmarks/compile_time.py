"""How long the first `realize` of a process takes, against Halide's JIT, and how that grows with the stages.

python -m benchmarks.compile_time [PIPELINE ...] [--stages COUNT] [--rounds N] [--only first|growth]
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .cold_start import REALIZE_KEYWORDS, caches_in, compile_bytecode
from .pipelines import PIPELINES

WIDTH, HEIGHT = 512, 128  # small, so that the run itself takes next to no time
SIDE, PYRAMID_LEVELS = 2048, 5  # of the chains, which the automatic schedule is to take seriously


class Taken(NamedTuple):
    importing: float
    seconds: float
    cpu_seconds: float
    megabytes: float


def stencils(hl: Any, stages: int, by_hand: bool, is_bounded: bool = False) -> tuple[Any, np.ndarray]:
    """Stencils one after another. By hand, each is a parallel pass over the picture."""
    x, y = hl.Var("x"), hl.Var("y")
    last = hl.BoundaryConditions.repeat_edge(hl.Buffer(np.ones((SIDE, SIDE), np.uint16)))
    for number in range(stages):
        stage = hl.Func(f"stage{number}")
        if is_bounded and number:
            last = hl.BoundaryConditions.repeat_edge(last, [(0, SIDE), (0, SIDE)])
        stage[x, y] = (last[x - 1, y] + last[x + 1, y] * (number + 2) + last[x, y - 1] + last[x, y + 1]) / 4
        last = stage.compute_root().parallel(y).vectorize(x, 32) if by_hand else stage
    return last, np.zeros((SIDE, SIDE), np.uint16)


def pyramids(hl: Any, stages: int, _by_hand: bool) -> tuple[Any, np.ndarray]:
    """Down a pyramid and up again, over and over, with a boundary condition at each level."""
    x, y = hl.Var("x"), hl.Var("y")
    last, finer = hl.Buffer(np.ones((SIDE, SIDE), np.float32)), []
    for number in range(stages):
        stage, edge = hl.Func(f"stage{number}"), hl.BoundaryConditions.repeat_edge(last, [(0, SIDE >> len(finer))] * 2)
        if number // PYRAMID_LEVELS % 2:
            stage[x, y] = finer.pop()[x, y] + (edge[x / 2, y / 2] + edge[(x + 1) / 2, (y + 1) / 2]) / (number + 2)
        else:
            finer.append(edge)
            taps = edge[2 * x - 1, 2 * y] + edge[2 * x + 1, 2 * y] + edge[2 * x, 2 * y - 1] + edge[2 * x, 2 * y + 1]
            stage[x, y] = taps / (number + 4)
        last = stage
    return last, np.zeros((SIDE >> len(finer),) * 2, np.float32)


# Each with whether it is scheduled by hand.
CHAINS = {
    "stencils, a pass for each": (stencils, True),
    "stencils": (stencils, False),
    "stencils behind boundaries": (partial(stencils, is_bounded=True), False),
    "pyramids": (pyramids, False),
}


def first_realize(library: str, name: str, by_hand: bool, stages: int) -> Taken:
    """In this process, which has imported neither library yet."""
    started = time.perf_counter()
    hl = importlib.import_module(library)
    importing = time.perf_counter() - started
    func, output = CHAINS[name][0](hl, stages, by_hand) if stages else PIPELINES[name](hl, WIDTH, HEIGHT, by_hand)
    started, cpu_started = time.perf_counter(), time.process_time()
    func.realize(hl.Buffer(output), **REALIZE_KEYWORDS[library])
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    return Taken(importing, seconds, cpu_seconds, peak)


def in_new_process(caches: str, library: str, name: str, by_hand: bool, stages: int = 0) -> Taken:
    command = [sys.executable, "-m", __spec__.name, "--child", json.dumps([library, name, by_hand, stages])]
    done = subprocess.run(command, env=os.environ | caches_in(caches), stdout=subprocess.PIPE, check=True)
    return Taken(*json.loads(done.stdout))


def compare_with_halide(names: list[str], rounds: int, clock: str) -> None:
    titles = ("cold, same schedule", "cold, no schedule", "warm, same schedule", "warm, no schedule")
    print("| first realize | Halide, ms |", " | ".join(titles), "|\n" + "| --- " * (len(titles) + 2) + "|")
    ratios, imports = [], {"halide": [], "rewrite_halide": []}
    for name in names:
        samples = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as hand, tempfile.TemporaryDirectory() as auto:
                theirs = in_new_process(hand, "halide", name, True)
                ours = [in_new_process(caches, "rewrite_halide", name, caches is hand) for caches in (hand, auto) * 2]
            samples.append([getattr(taken, clock) for taken in (theirs, *ours)])
            imports["halide"].append(theirs.importing)
            imports["rewrite_halide"] += [taken.importing for taken in ours]
        halide, *times = map(statistics.median, zip(*samples, strict=True))
        ratios.append([seconds / halide for seconds in times])
        cells = (f"{seconds * 1e3:.0f} ms, {seconds / halide:.2f}x" for seconds in times)
        print(f"| {name} | {halide * 1e3:.0f} |", " | ".join(cells), "|", flush=True)
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print("| geometric mean | |", " | ".join(f"{mean:.2f}x" for mean in means), "|\n")
    for library, seconds in imports.items():
        print(f"import {library}, after NumPy: {statistics.median(seconds) * 1e3:.0f} ms")
    print()


def measure_growth(stages: int, clock: str) -> None:
    print(f"| cold caches | {stages} stages | {10 * stages} stages | ratio | peak memory |\n" + "| --- " * 5 + "|")
    for title, (_, by_hand) in CHAINS.items():
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            few = in_new_process(first, "rewrite_halide", title, by_hand, stages)
            many = in_new_process(second, "rewrite_halide", title, by_hand, 10 * stages)
        short, long = getattr(few, clock), getattr(many, clock)
        print(
            f"| {title} | {short:.1f} s | {long:.1f} s | {long / short:.1f}x | {many.megabytes:.0f} MB |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE", help=", ".join(PIPELINES))
    parser.add_argument("--stages", type=int, default=10, help="of the shorter chain")
    parser.add_argument("--rounds", type=int, default=1, help="of which the median is taken")
    parser.add_argument("--only", choices=["first", "growth"])
    parser.add_argument("--cpu-time", action="store_true", help="of all threads, for a machine that is not idle")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(first_realize(*json.loads(options.child))))
        return
    if unknown := set(options.pipelines) - set(PIPELINES):
        parser.error(f"no pipeline is called {', '.join(sorted(unknown))}")
    compile_bytecode()
    clock = "cpu_seconds" if options.cpu_time else "seconds"
    if options.only != "growth":
        compare_with_halide(options.pipelines or list(PIPELINES), options.rounds, clock)
    if options.only != "first":
        measure_growth(options.stages, clock)


if __name__ == "__main__":
    main()
