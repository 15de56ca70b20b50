"""Whatever the theories of order assume of an operator, the interpreter's values satisfy."""

import math
from fractions import Fraction

import numpy as np
import pytest

from rewrite_halide.check.samples import sample
from rewrite_halide.check.scalars.unbounded import evaluate_unbounded
from rewrite_halide.check.smt.bits import APPROXIMATE
from rewrite_halide.check.smt.encoding import Encoding, all_of
from rewrite_halide.check.smt.monotone import MonotoneIntegers
from rewrite_halide.check.smt.rounding import RoundedReals
from rewrite_halide.check.smt.solver import Solver
from rewrite_halide.ir import build
from rewrite_halide.ir.operators import OPERATORS
from rewrite_halide.ir.types import BOOL, F32, F64, I8, I64, U8, U64


def spelt(type_, value):
    if type_.is_bool:
        return "true" if value else "false"
    if type_.is_float and not math.isfinite(value):
        return "nan" if math.isnan(value) else "inf" if value > 0 else "(- inf)"
    exact = abs(Fraction(float(value) if type_.is_float else value))
    size = f"(/ {exact.numerator}.0 {exact.denominator}.0)" if type_.is_float else str(exact)
    return f"(- {size})" if value < 0 else size


def applications(type_):
    """Each operator twice, so that the facts that relate two uses are there too."""
    x, y, z = (build.variable(name, type_) for name in "xyz")
    for name, operator in OPERATORS.items():
        if type_ in operator.domain and operator.result and not operator.conditions:
            yield name, [build.op(name, *args[: operator.arity]) for args in ((x, y, z), (z, x, y))]
    for target in (BOOL, I8, U64, F32, F64):
        yield "cast", [build.cast(target, each) for each in (x, y)]


@pytest.mark.parametrize("type_", [I8, U8, I64, F32, F64], ids=str)
def test_the_interpreters_values_are_a_model(type_):
    random, solver = np.random.default_rng(type_.bits), Solver()
    for name, exprs in applications(type_):
        count = 2 if name in APPROXIMATE or not (type_.is_float or name in ("mul", "div", "mod")) else 4
        points = {each: sample(type_, count, random) for each in "xyz"}
        encoding, parts = Encoding(MonotoneIntegers, RoundedReals), [*exprs, *(build.variable(n, type_) for n in "xyz")]
        known = [(encoding.term(part), part.type, evaluate_unbounded(part, points)[0]) for part in parts]
        for at in range(count):
            facts = [f"(= {term} {spelt(each, values[at])})" for term, each, values in known]
            answer = solver.ask(encoding, all_of(facts + encoding.script.details), 10**6, {})
            assert not answer.is_impossible, (name, [values[at] for _, _, values in known])
