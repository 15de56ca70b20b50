"""What z3 is told of an expression is what the interpreter computes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewrite_halide import testing
from rewrite_halide.check.samples import sample
from rewrite_halide.check.scalars.claims import Claim
from rewrite_halide.check.scalars.lemmas import division_lemmas, remainder_lemmas
from rewrite_halide.check.scalars.search import random_points
from rewrite_halide.check.smt.bits import BitVectors, Floats
from rewrite_halide.check.smt.encoding import Encoding, all_of, any_of
from rewrite_halide.check.smt.numbers import Integers, LooseIntegers, Reals
from rewrite_halide.check.smt.solver import Solver
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.operators import OPERATORS
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import free_variables, inline_lets
from rewrite_halide.ir.types import F64, INTEGER_TYPES, SCALAR_TYPES
from rewrite_halide.rules.language.loader import parse_rules

SOLVER = Solver()
STEPS = 50_000_000


def assert_agreement(cases, integers, floats=Floats):
    """Each case is an expression, and values for its variables, which no other case uses."""
    encoding, pinned, right = Encoding(integers, floats), [], []
    for expr, values in cases:
        result, overflows = evaluate_each(expr, values)
        if overflows and integers is LooseIntegers:
            continue  # it has no ranges
        for variable in free_variables(expr):
            value = build.const(variable.type, values[variable.name])
            pinned.append(f"(= {encoding.term(variable)} {encoding.term(value)})")
        same = f"(= {encoding.term(expr)} {encoding.term(build.const(expr.type, result.item()))})"
        right.append(encoding.fails(expr) if overflows else f"(and {same} (not {encoding.fails(expr)}))")
    assert SOLVER.ask(encoding, all_of(pinned + right), STEPS, {}).model is not None, cases
    if encoding.script.is_exact:
        wrong = any_of(f"(not {each})" for each in right)
        assert SOLVER.ask(encoding, all_of([*pinned, wrong]), STEPS, {}).is_impossible, cases


def operations(name, type_):
    operator = OPERATORS[name]
    if name in ("cast", "reinterpret"):
        targets = [each for each in operator.domain if name == "cast" or each.bits == type_.bits]
        return [(lambda x, target=target: getattr(build, name)(target, x)) for target in targets]
    return [lambda *args: build.op(name, *args)]


@pytest.mark.parametrize("name", [name for name in OPERATORS if name not in ("ramp", "broadcast", "select")])
def test_each_operator_at_each_type(name):
    random, operator = np.random.default_rng(0), OPERATORS[name]
    for type_ in operator.domain:
        cases = []
        for operation in operations(name, type_):
            for _ in range(4 if operator.result is None else 12):
                numbers = [value.item() for value in sample(type_, operator.arity, random)]
                if name == "reinterpret" and np.isnan(numbers).any():
                    continue  # a NaN's bits are not defined
                # A constant operand has encodings of its own.
                operands = [
                    build.const(type_, number)
                    if index and len(cases) % 2
                    else build.variable(f"v{len(cases)}.{index}", type_)
                    for index, number in enumerate(numbers)
                ]
                cases.append((operation(*operands), {f"v{len(cases)}.{at}": each for at, each in enumerate(numbers)}))
        for integers in (BitVectors, Integers, LooseIntegers)[: 3 if type_.is_integer else 1]:
            assert_agreement(cases, integers)


@given(st.data(), st.sampled_from([BitVectors, Integers, LooseIntegers]))
def test_whole_expressions(data, integers):
    types = SCALAR_TYPES if integers is BitVectors else INTEGER_TYPES
    expr = inline_lets(data.draw(testing.expressions(operators=testing.EXACT_OPERATORS, types=types, max_size=8)))
    assert_agreement([(expr, data.draw(testing.values(expr)))], integers)


@pytest.mark.parametrize(
    "text", ["x*y - x/4 + x % 2", "round(x) + 10*trunc(y)", "floor(x)*ceil(y)", "fma(x, y, absd(x, y)) < min(x, y)"]
)
def test_reals_where_floats_are_exact(text):
    cases = []
    for x in (-2.5, -1.5, -0.75, 0.0, 0.5, 1.5, 3.0):
        for y in (-1.25, 2.5):
            values = {f"x{len(cases)}": x, f"y{len(cases)}": y}
            spelt = text.replace("x", f"x{len(cases)}").replace("y", f"y{len(cases)}")
            cases.append((parse_expr(spelt, dict.fromkeys(values, F64)), values))
    assert_agreement(cases, Integers, Reals)


@pytest.mark.parametrize(
    "text",
    [
        "a: ((x / c0) * c0) / c1 + (c0 * y) % c1 => x / (c0 * c1) if c1 % c0 == 0 for int",
        "a: (x % c0 * y - (z * c0 + x % c1)) % c0 => (x % c1) % c0 if c0 % c1 == 0 for int",
    ],
)
def test_the_lemmas_are_true(text):
    for instance in parse_rules(text)[0].instances:
        claim = Claim.of(instance)
        lemmas = division_lemmas(claim) + remainder_lemmas(claim)
        assert lemmas
        for lemma in lemmas:
            holds, overflows = evaluate_each(lemma, random_points(claim, 20_000))
            assert (holds | overflows).all(), lemma
