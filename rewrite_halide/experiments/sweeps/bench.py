"""In a worker: one pipeline is compiled under each variant and held to the interpreter, and the kernels take turns."""

from __future__ import annotations

import hashlib
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ...backend import choose_device
from ...extract.ilp import start_solver
from ...frontend.execution import compilation
from ...ir.errors import HalideError
from ...ir.printer import to_text
from .inputs import Input
from .scripts import pipeline_of

CONTROL = -1  # the first variant again, timed as if it were another
# How far a float may be from the interpreter's, as a share of the largest: the device's functions round otherwise.
_TOLERANCE, _FAST_MATH_TOLERANCE = 1e-5, 1e-3
_SECONDS_A_TURN, _MOST_CALLS = 0.01, 200


class Begun(NamedTuple):
    """A step that has the whole of the timeout, and is to blame for a crash."""

    variant: int | None


class Compiled(NamedTuple):
    variant: int
    status: str
    error: str | None
    measured: dict[str, Any]


class Timings(NamedTuple):
    seconds: dict[int, list[float]]  # by variant, for each round


def measure(given: Input, variants: Mapping[int, dict[str, Any]], rounds: int) -> Iterator[Begun | Compiled | Timings]:
    """`variants` has the keywords of each, by its place in the config."""
    os.environ["REWRITE_HALIDE_CACHE"] = "0"
    os.environ.pop("REWRITE_HALIDE_SCHEDULE", None)
    func = pipeline_of(given)
    interpreted = func.interpret(list(given.sizes or ()))
    expected = interpreted if isinstance(interpreted, tuple) else (interpreted,)
    outputs = [each.copy() for each in expected]
    request = outputs if outputs[1:] else outputs[0]
    schedule: dict[str, Any] = {"schedule": given.schedule}
    yield Begun(None)
    with suppress(HalideError):  # so that no variant pays for starting the compiler, and each knows the run's sizes
        func.realize(request, without=(), **schedule)
    if any(keywords.get("extractor") == "ilp" for keywords in variants.values()):
        start_solver()
    runs: dict[int, Callable[[], object]] = {}
    for number, keywords in variants.items():
        yield Begun(number)
        keywords = keywords | schedule
        try:
            compilation.forget()
            with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as said:
                started = time.perf_counter()
                statement = func.lower(**keywords).statement
                seconds = time.perf_counter() - started
            for output, wanted in zip(outputs, expected, strict=True):
                _spoil(np.asarray(output), np.asarray(wanted))
            (run := partial(func.realize, request, **keywords))()
            code = to_text(statement) + func.compile_to_opencl(**keywords)
        except HalideError as error:
            yield Compiled(number, "error", str(error), {})
            continue
        tolerance = _FAST_MATH_TOLERANCE if keywords["fast_math"] else _TOLERANCE
        pairs = zip(map(np.asarray, outputs), map(np.asarray, expected), strict=True)
        difference = next(filter(None, (mismatch(*pair, tolerance) for pair in pairs)), None)
        measured = {
            "matches_interpreter": not difference,
            "compile_seconds": round(seconds, 6),
            "kernel": hashlib.sha256(code.encode()).hexdigest()[:12],
            "device": choose_device(None).name,
            **({"warning": "; ".join(dict.fromkeys(str(each.message) for each in said))} if said else {}),
        }
        yield Compiled(number, "unsound" if difference else "ok", difference, measured)
        runs |= {} if difference else {number: run}
    runs |= {CONTROL: runs[0]} if 0 in runs else {}
    times: dict[int, list[float]] = {number: [] for number in runs}
    random = Random(0)
    for _ in range(rounds):
        for number in random.sample(list(runs), len(runs)):
            yield Begun(None if number == CONTROL else number)
            times[number].append(_turn(runs[number]))
    yield Timings(times)


def _turn(run: Callable[[], object]) -> float:
    """The median of some calls. The one before them warms the caches, and has the others skip the host's checks."""
    run()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < _SECONDS_A_TURN and len(times) < _MOST_CALLS):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
        if times[0] > 10 * _SECONDS_A_TURN:
            break
    return float(np.median(times))


def _spoil(output: np.ndarray, expected: np.ndarray) -> None:
    """So that a store that is missing does not find the last variant's result there."""
    output[...] = np.where(np.isnan(expected), 0, math.nan) if expected.dtype.kind == "f" else ~expected


def mismatch(found: np.ndarray, expected: np.ndarray, tolerance: float) -> str | None:
    if expected.dtype.kind == "f":
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        differs = ~np.isclose(found, expected, rtol=0, atol=tolerance * largest, equal_nan=True)
    else:
        differs = found != expected
    if not differs.any():
        return None
    first = tuple(np.argwhere(differs)[0].tolist())
    values = f"at {list(first[::-1])} the kernel gives {found[first]} and the interpreter {expected[first]}"
    return f"{np.count_nonzero(differs):,} of {expected.size:,} values differ: {values}"
