"""The fast_ functions against Halide's, on one core: python -m benchmarks.fast_functions"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import halide
import numpy as np

import rewrite_halide

from .timing import take_turns

WIDTH, HEIGHT, LANES, CALLS, ROUNDS = 1024, 4096, 16, 2, 9
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "fast_exp": np.exp,
    "fast_log": np.log,
    "fast_pow": lambda a: a**2.2,
    "fast_sin": np.sin,
    "fast_cos": np.cos,
    "fast_inverse": lambda a: 1 / a,
    "fast_inverse_sqrt": lambda a: a**-0.5,
}


def compiled(hl: Any, name: str, row: Any, result: Any) -> Callable[[], object]:
    """Every row of the result is a function of one input row, so that memory hides little of the arithmetic."""
    x, y, f, output = hl.Var("x"), hl.Var("y"), hl.Func("f"), hl.Buffer(result)
    f[x, y] = getattr(hl, name)(hl.Buffer(row)[x], *[hl.f32(2.2)] * (name == "fast_pow"))
    f.vectorize(x, LANES)
    f.realize(output)
    return partial(f.realize, output)


def cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(CALLS):
        run()
    return (time.process_time() - start) / CALLS


def main() -> None:
    row = np.random.default_rng(0).uniform(0.01, 10, WIDTH).astype(np.float32)
    print("| | Halide, ms | ours, ms | speed | Halide's error | our error |\n" + "| --- " * 6 + "|")
    for name, exact in FUNCTIONS.items():
        results = {hl: np.zeros((HEIGHT, WIDTH), np.float32) for hl in (halide, rewrite_halide)}
        turns = {hl.__name__: partial(cpu_seconds, compiled(hl, name, row, out)) for hl, out in results.items()}
        seconds, expected = take_turns(turns, ROUNDS), exact(row.astype(np.float64))
        theirs, ours = (seconds[hl.__name__] * 1e3 for hl in results)
        errors = [f"{(np.abs(out - expected) / np.maximum(np.abs(expected), 1)).max():.1e}" for out in results.values()]
        print(f"| `{name}` | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f}x | {' | '.join(errors)} |")


if __name__ == "__main__":
    main()
