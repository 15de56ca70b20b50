"""Runs a generator of Halide's `apps` under Halide, then here with its own schedule and with an automatic one."""

from __future__ import annotations

import runpy
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import rewrite_halide

from ..agreement import mismatch
from .outcomes import Outcome, Report, Verdict, outcome_of
from .scripts import change_import

SCHEDULES: dict[str, dict[str, str]] = {"written": {}, "automatic": {"schedule": "automatic"}}
_HEIGHT, _WIDTH = 150, 203  # a multiple of no tile


class Call(NamedTuple):
    inputs: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: type
    rounding: int = 0  # by how much integers that are truncated from floats may differ


def _picture(channels: int) -> np.ndarray:
    """Waves, an edge and noise, between 0 and 1."""
    c, y, x = np.ogrid[:channels, :_HEIGHT, :_WIDTH]
    noise = np.random.default_rng(0).random((channels, _HEIGHT, _WIDTH))
    return (0.3 + 0.2 * np.sin(x / 17 + c) * np.cos(y / 11) + 0.3 * (x > y) + 0.15 * noise).astype(np.float32)


def _integers(channels: int, bits: int) -> np.ndarray:
    return (_picture(channels) * (1 << bits)).astype(np.uint16)


_GRAY, _COLOUR = (_HEIGHT, _WIDTH), (3, _HEIGHT, _WIDTH)
_CALLS: dict[str, Callable[[], Call]] = {
    "bilateral_grid": lambda: Call((_picture(1)[0], 0.1), _GRAY, np.float32),
    "blur": lambda: Call((_integers(1, 14)[0],), _GRAY, np.uint16),
    "identity": lambda: Call((), (_WIDTH,), np.int32),
    "interpolate": lambda: Call((_picture(4),), _COLOUR, np.float32),
    "local_laplacian": lambda: Call((_integers(3, 16), 8, 1 / 7, 1.0), _COLOUR, np.uint16, rounding=1),
}


def _generator(module: ModuleType, script: Path) -> type:
    defined = runpy.run_path(str(script)).values()
    return next(each for each in defined if isinstance(each, type) and issubclass(each, module.Generator))


def _result(module: ModuleType, generator: type, call: Call, **keywords: str) -> np.ndarray:
    output = np.zeros(call.shape, call.dtype)
    with module.GeneratorContext(module.Target("host-strict_float")):
        generator().compile_to_callable(**keywords)(*call.inputs, output)
    return output


def run_app(script: Path, names: Collection[str], report: Report) -> None:
    import halide

    call = _CALLS[script.stem.removesuffix("_generator")]()
    expected = _result(halide, _generator(halide, script), call)
    change_import()
    generator = _generator(rewrite_halide, script)
    for schedule, keywords in SCHEDULES.items():
        if (name := f"{script.stem}::{schedule}") not in names:
            continue
        try:
            found = _result(rewrite_halide, generator, call, **keywords)
        except Exception as error:
            report(outcome_of(name, error, script))
            continue
        is_close = np.abs(np.subtract(found, expected, dtype=np.float64)) <= call.rounding
        difference = mismatch(np.where(is_close, expected, found), expected)
        report(Outcome(name, Verdict.FAILS, difference) if difference else Outcome(name, Verdict.PASSES))
