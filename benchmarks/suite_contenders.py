"""The ways to run one of the suite's pipelines."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import halide
import numpy as np

import rewrite_halide

from .agreement import mismatch
from .arrays import blank
from .pipelines import PIPELINES, Build

Run = Callable[[], object]
AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016", "Li2018")  # the wheel's fourth is for GPUs only
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _ours(by_hand: bool, build: Build, width: int, height: int) -> tuple[Run, np.ndarray]:
    func, output = build(rewrite_halide, width, height, by_hand)
    return partial(func.realize, rewrite_halide.Buffer(output), fast_math=True), output


def _halide(build: Build, width: int, height: int) -> tuple[Run, np.ndarray]:
    """Halide's floats follow the rules of fast math unless it is told otherwise."""
    func, output = build(halide, width, height, True)
    return partial(func.realize, halide.Buffer(output)), output


@cache
def _load(autoscheduler: str) -> None:
    (library,) = Path(halide.install_dir()).glob(f"lib*/*autoschedule_{autoscheduler.lower()}.*")
    halide.load_plugin(str(library))


def _autoscheduled(autoscheduler: str, build: Build, width: int, height: int) -> tuple[Run, np.ndarray]:
    _load(autoscheduler)
    func, output = build(halide, width, height, False)
    func.set_estimates([(0, extent) for extent in reversed(output.shape)])
    pipeline = halide.Pipeline(func)
    settings = halide.AutoschedulerParams(autoscheduler, {"parallelism": str(CORES)})
    pipeline.apply_autoscheduler(halide.get_jit_target_from_environment(), settings)
    return partial(pipeline.realize, halide.Buffer(output)), output


_COMPILERS = {
    "hand": partial(_ours, True),
    "auto": partial(_ours, False),
    "halide": _halide,
    **{name: partial(_autoscheduled, name) for name in AUTOSCHEDULERS},
}
CONTENDERS = (*_COMPILERS, "copy")


def _copy(output: np.ndarray) -> Run:
    """Copies as many bytes as the output has, on every core."""
    source, target = (blank(np.uint8, output.nbytes) for _ in range(2))
    source.fill(1)
    pool = ThreadPoolExecutor(CORES)
    return lambda: list(pool.map(np.copyto, np.array_split(target, CORES), np.array_split(source, CORES)))


def prepare(name: str, contenders: Sequence[str], width: int, height: int) -> dict[str, Run]:
    """Compiles the pipeline for each contender, and checks its result against hand-scheduled Halide's."""
    build = PIPELINES[name]
    reference, expected = _halide(build, width, height)
    reference()
    runs = {}
    for contender in contenders:
        if contender in ("halide", "copy"):
            runs[contender] = reference if contender == "halide" else _copy(expected)
            continue
        try:
            run, output = _COMPILERS[contender](build, width, height)
            run()
        except halide.HalideError as error:
            print(f"{contender} fails on {name}: {str(error).strip().splitlines()[0]}", file=sys.stderr)
            continue
        if problem := mismatch(output, expected):
            raise AssertionError(f"{contender} differs on {name}: {problem}")
        runs[contender] = run
    return runs
