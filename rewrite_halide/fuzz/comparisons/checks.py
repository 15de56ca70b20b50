"""The fuzzer's comparisons for one case, in this process. A shrunk script ends in one of these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...ir.errors import HalideError
from ...ir.nodes import TRUE
from ...ir.parser import parse_expr
from ...ir.traversal import free_variables
from ..cases import Mismatch, PathLike, Setup, Step, Unfit, laws_of
from .expressions import ExpressionsCase
from .formulas import Compiling, Formula, formula_comparisons
from .pipelines import Builder, Manner, comparisons, repeatable
from .posing import Posing


def check_pipeline(
    pipeline: Builder,
    *,
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
    with_halide: bool = False,
    fast_math: bool = False,
    approximate: bool = False,
    schedule: str = "written",
    candidate: int | None = None,
    **posing: bool,
) -> None:
    """Raise AssertionError at the first pass, or at the device, that disagrees with the definitions.

    `pipeline(hl, scheduled)` gives a Func or a Pipeline, and a min and an extent for each dimension. The keywords
    `as_gpu`, `as_standard`, `inexact_division` and `no_float64` have the device pose as another. A
    `candidate` is that automatic schedule, compiled for the constants of this very run.
    """
    manner = Manner(with_halide, fast_math, approximate, schedule, candidate)
    _follow(comparisons(repeatable(pipeline), Setup.of(rules, without), manner, Posing(**posing)))


def check_formula(
    formula: Formula,
    *,
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
    fast_math: bool = False,
    candidate: int | None = None,
    on_device: bool = True,
    **posing: bool,
) -> tuple[str, ...]:
    """Raise AssertionError if a rewritten form or the device disagrees with the definitions. Give the laws used.

    `formula(hl)` gives a Func or a Pipeline, a min and an extent for each dimension, the Params' values for each run,
    and the ImageParams to cut to what the definitions read of them.
    """
    compiling = Compiling(fast_math, candidate, on_device)
    steps = formula_comparisons(formula, Setup.of(rules, without), compiling, Posing(**posing))
    return laws_of(_follow(steps))


def check_expressions(
    texts: Sequence[str],
    points: Mapping[str, ArrayLike],
    *,
    assume: str = "",
    lanes: int = 0,
    fast_math: bool = False,
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
    **posing: bool,
) -> None:
    """Raise AssertionError if the simplifier, the prover, bounds or (with `lanes`) the device err at a point."""
    exprs, assumption = tuple(map(parse_expr, texts)), parse_expr(assume) if assume else TRUE
    variables = {variable for expr in (*exprs, assumption) for variable in free_variables(expr)}
    if missing := {variable.name for variable in variables} - points.keys():
        raise HalideError(f"no values are given for {min(missing)}")
    typed = {variable.name: np.array(points[variable.name], variable.type.dtype, ndmin=1) for variable in variables}
    case = ExpressionsCase(exprs, typed, assumption, lanes, fast_math, Posing(**posing))
    _follow(case.compare(Setup.of(rules, without)))


def _follow(steps: Iterator[Step]) -> list[Step]:
    taken: list[Step] = []
    try:
        taken += steps
    except Mismatch as mismatch:
        raise AssertionError(f"{taken[-1].name}: {mismatch}") from mismatch.__cause__
    except Unfit as reason:
        raise HalideError(f"nothing can be compared: {reason}") from reason.__cause__
    return taken
