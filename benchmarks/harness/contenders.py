"""The ways to compile a program of a suite. Each imports only its own library."""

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
# Each with its plugin and settings, slowest to compile first. The wheel's fourth plugin is for GPUs only.
_SETTINGS = {
    "Adams2019": ("Adams2019", {}),
    "Adams2019-greedy": ("Adams2019", {"beam_size": "1"}),  # its full search may not end on a large program
    "Mullapudi2016": ("Mullapudi2016", {}),
    "Li2018": ("Li2018", {}),
}
AUTOSCHEDULERS = tuple(_SETTINGS)
CONTENDERS = (REFERENCE, *OURS, *AUTOSCHEDULERS)
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Failure(Exception):
    """Why a contender has no figure: a word or two for a table's cell, and then what more is known."""


def _whole(array: np.ndarray) -> list[tuple[int, int]]:
    return [(0, extent) for extent in reversed(array.shape)]


def with_estimates(halide: Any) -> Any:
    """Halide's module, but an ImageParam or a Param takes whatever it is set to as its estimate.

    An ImageParam is also bound to that shape, since Adams2019 unrolls loops whose extents it has only estimates of.
    """

    class ImageParam(halide.ImageParam):
        def set(self, buffer: Any) -> None:
            super().set(buffer)
            for number, span in enumerate(_whole(np.asarray(buffer))):
                self.dim(number).set_estimate(*span).set_bounds(*span)

    class Param(halide.Param):
        def set(self, value: float) -> None:
            super().set(value)
            self.set_estimate(value)

    return SimpleNamespace(**vars(halide) | {"ImageParam": ImageParam, "Param": Param})


@cache
def _load(halide: Any, plugin: str) -> None:
    (library,) = Path(halide.install_dir()).glob(f"lib*/*autoschedule_{plugin.lower()}.*")
    halide.load_plugin(str(library))


def _autoscheduled(halide: Any, autoscheduler: str, define: Define) -> tuple[Any, np.ndarray]:
    plugin, settings = _SETTINGS[autoscheduler]
    _load(halide, plugin)
    func, output = define(with_estimates(halide), False)
    func.set_estimates(_whole(output))
    pipeline = halide.Pipeline(func)
    params = halide.AutoschedulerParams(plugin, {"parallelism": str(CORES), **settings})
    pipeline.apply_autoscheduler(halide.get_jit_target_from_environment(), params)
    return pipeline, output


def ready(contender: str, define: Define, **keywords: Any) -> tuple[Run, np.ndarray, float]:
    """Makes the first call. It gives the call, the array that it fills, and the seconds that it took."""
    hl = importlib.import_module("rewrite_halide" if contender in OURS else "halide")
    try:
        if contender in AUTOSCHEDULERS:
            program, output = _autoscheduled(hl, contender, define)
        else:
            program, output = define(hl, contender != "auto")
        run = partial(program.realize, hl.Buffer(output), **REALIZE_KEYWORDS[hl.__name__], **keywords)
        return run, output, seconds_of(run)
    except hl.HalideError as error:
        raise Failure("refused", " ".join(str(error).split())[:300]) from None
