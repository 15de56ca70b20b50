"""The simplifier, the prover and the analyses, against the interpreter."""

import os

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from property_tests.blind_prover import blind
from rewrite_halide.engine import Engine
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.generators.index_arithmetic import IndexArithmetic
from rewrite_halide.interpreter import Overflow, evaluate_each, execute
from rewrite_halide.ir.types import BOOL, INTEGER_TYPES
from rewrite_halide.testing import EXACT_OPERATORS, expressions, memories, points, statements, values

pytestmark = pytest.mark.egglog

SEEDS = range(100) if os.environ.get("HYPOTHESIS_PROFILE") == "long" else (1, 2)
GRID = dict(zip("xyz", np.mgrid[-9:12, -9:12, -9:12].reshape(3, -1).astype(np.int32), strict=True))
fewer = settings(max_examples=settings().max_examples // 5)


def same(left, right):
    if left.dtype.kind != "f":
        return left == right
    return ((left == right) & (np.signbit(left) == np.signbit(right))) | (np.isnan(left) & np.isnan(right))


def assert_equal_where_defined(before, after, at, where=True):
    wanted, overflowed = evaluate_each(before, at)
    found, now_overflows = evaluate_each(after, at)
    agrees = same(*np.broadcast_arrays(wanted, found))
    agrees = agrees.all(-1) if before.type.is_vector else agrees
    assert after.type == before.type
    assert ((agrees & ~now_overflows) | overflowed | ~np.asarray(where)).all(), f"{before} became {after}"


@fewer
@given(st.lists(expressions(vectors=True), min_size=3, max_size=3), statements(vectors=True))
def test_terms_round_trip_through_egglog(exprs, stmt):
    for node in (*exprs, stmt):
        assert Engine().round_trip(node) is node


@fewer
@given(st.data(), st.lists(expressions(operators=EXACT_OPERATORS, vectors=True), min_size=12, max_size=12))
def test_simplifying_keeps_the_value_and_adds_no_overflow(data, exprs):
    at = data.draw(points(*exprs))
    for before, after in zip(exprs, Engine().simplify_all(exprs), strict=True):
        assert_equal_where_defined(before, after, at)


@fewer
@given(st.data(), statements())
def test_simplifying_keeps_what_a_statement_stores(data, stmt):
    given_values, wanted = data.draw(values(stmt)), data.draw(memories())
    found = {name: array.copy() for name, array in wanted.items()}
    try:
        execute(stmt, given_values, wanted)
    except Overflow:
        assume(False)
    execute(Engine().simplify(stmt), given_values, found)
    assert all(same(wanted[name], found[name]).all() for name in wanted)


@fewer
@given(st.data())
def test_bounds_hold_on_every_integer_type(data):
    integers = st.sampled_from(INTEGER_TYPES).flatmap(lambda t: expressions(t, types=(BOOL, *INTEGER_TYPES)))
    exprs = data.draw(st.lists(integers, min_size=12, max_size=12))
    at = data.draw(points(*exprs))
    for expr, (low, high) in zip(exprs, Engine().constant_bounds(exprs), strict=True):
        found, overflowed = evaluate_each(expr, at)
        taken = found[~overflowed].tolist()
        assert all((low is None or low <= value) and (high is None or value <= high) for value in taken), expr


@pytest.mark.parametrize("seed", SEEDS)
def test_index_arithmetic_under_assumptions(seed):
    index = IndexArithmetic(Chance(seed))
    given_ = index.assumption()
    where = evaluate_each(given_, GRID)[0]
    exprs = [index.question() for _ in range(40)]
    simplified = Engine().simplify_all(exprs, given_, exact_integers=True)
    for before, after in zip(exprs, simplified, strict=True):
        assert_equal_where_defined(before, after, GRID, where)
    assert sum(before is not after for before, after in zip(exprs, simplified, strict=True)) > 10

    numbers = [expr for expr in exprs if expr.type != BOOL]
    for expr, (low, high) in zip(numbers, Engine().constant_bounds(numbers, given_), strict=True):
        found, overflowed, inside = np.broadcast_arrays(*evaluate_each(expr, GRID), where)
        inside = inside & ~overflowed
        assert (low is None or (found[inside] >= low).all()) and (high is None or (found[inside] <= high).all())


@pytest.mark.parametrize("seed", SEEDS)
def test_the_prover_is_never_wrong_even_with_no_counterexample_to_warn_it(seed, monkeypatch):
    blind(monkeypatch)
    index = IndexArithmetic(Chance(seed))
    given_ = index.assumption()
    where = evaluate_each(given_, GRID)[0]
    conditions = [question for _ in range(60) if (question := index.question()).type == BOOL]
    verdicts = Engine().prove_all(conditions, given_)
    for condition, verdict in zip(conditions, verdicts, strict=True):
        if verdict is not None:
            truths, overflowed = evaluate_each(condition, GRID)
            assert ((truths == verdict) | overflowed | ~where).all(), f"{condition} if {given_}"
    assert any(verdict is not None for verdict in verdicts)
