"""The ways to compile a program of either suite. Each imports only its own library."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..cold_start import REALIZE_KEYWORDS
from ..timing import seconds_of

Run = Callable[[], object]
Define = Callable[[Any, bool], tuple[Any, np.ndarray]]  # from `hl` and `by_hand`, to a Func and the array that it fills

REFERENCE = "halide"
OURS = ("hand", "auto")
AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016", "Li2018")  # slowest to compile first; the wheel's fourth is for GPUs
CONTENDERS = (REFERENCE, *OURS, *AUTOSCHEDULERS)
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Failure(Exception):
    """Why a contender has no figure: a word or two for a table's cell, and then what more is known."""


def _whole(array: np.ndarray) -> list[tuple[int, int]]:
    return [(0, extent) for extent in reversed(array.shape)]


def with_estimates(halide: Any) -> Any:
    """Halide's module, but an ImageParam or a Param takes whatever it is set to as its estimate."""

    class ImageParam(halide.ImageParam):
        def set(self, buffer: Any) -> None:
            super().set(buffer)
            self.set_estimates(_whole(np.asarray(buffer)))

    class Param(halide.Param):
        def set(self, value: float) -> None:
            super().set(value)
            self.set_estimate(value)

    return SimpleNamespace(**vars(halide) | {"ImageParam": ImageParam, "Param": Param})


@cache
def _load(halide: Any, autoscheduler: str) -> None:
    (library,) = Path(halide.install_dir()).glob(f"lib*/*autoschedule_{autoscheduler.lower()}.*")
    halide.load_plugin(str(library))


def _autoscheduled(halide: Any, autoscheduler: str, define: Define) -> tuple[Any, np.ndarray]:
    _load(halide, autoscheduler)
    func, output = define(with_estimates(halide), False)
    func.set_estimates(_whole(output))
    pipeline = halide.Pipeline(func)
    settings = halide.AutoschedulerParams(autoscheduler, {"parallelism": str(CORES)})
    pipeline.apply_autoscheduler(halide.get_jit_target_from_environment(), settings)
    return pipeline, output


def ready(contender: str, define: Define) -> tuple[Run, np.ndarray, float]:
    """Makes the first call. It gives the call, the array that it fills, and the seconds that it took."""
    hl = importlib.import_module("rewrite_halide" if contender in OURS else "halide")
    try:
        if contender in AUTOSCHEDULERS:
            program, output = _autoscheduled(hl, contender, define)
        else:
            program, output = define(hl, contender != "auto")
        run = partial(program.realize, hl.Buffer(output), **REALIZE_KEYWORDS[hl.__name__])
        return run, output, seconds_of(run)
    except hl.HalideError as error:
        raise Failure("refused", " ".join(str(error).split())[:300]) from None
