"""The screen in front of the e-graph skips work, and neither changes a value nor loses a simplification."""

import pytest

from property_tests.test_engine import GRID, SEEDS, assert_equal_where_defined
from rewrite_halide.engine import Engine
from rewrite_halide.extract import SIZE
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.generators.index_arithmetic import IndexArithmetic
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir.nodes import Block, Evaluate, IfThenElse, Op
from rewrite_halide.ir.parser import parse_stmt
from rewrite_halide.ir.traversal import walk
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.library import builtin_rules

pytestmark = pytest.mark.egglog


def operators(exprs):
    return sum(isinstance(node, Op) for expr in exprs for node in walk(expr))


@pytest.mark.parametrize("seed", SEEDS)
def test_statements_keep_their_values_and_get_about_as_short_as_whole_expressions(seed):
    arithmetic = IndexArithmetic(Chance(seed))
    assumption, exprs = arithmetic.assumption(), [arithmetic.question() for _ in range(60)]
    found = Engine(costs=SIZE).simplify(IfThenElse(assumption, Block(tuple(map(Evaluate, exprs)))))
    values = [stmt.value for stmt in getattr(found, "then_case", found).stmts]
    for before, after in zip(exprs, values, strict=False):
        assert_equal_where_defined(before, after, GRID, evaluate(assumption, GRID))
    whole = Engine(costs=SIZE).simplify_all(exprs, assumption)
    assert operators(values) <= 1.1 * operators(whole) < operators(exprs)


def test_a_statement_with_no_choice_starts_no_run():
    engine, stmt = Engine(), parse_stmt("for (i, 0, n) { f[i + y*w] = (uint8)g[min(i + 1, n - 1)] + (uint8)g[i] }")
    assert engine.simplify(stmt) is stmt and not engine.reports


def test_copies_that_differ_in_their_names_are_one_question():
    def rows_for(copies):
        engine = Engine()
        text = "; ".join(f"f{n}[(x.{n} + y.{n}) - x.{n}] = 0" for n in range(copies))
        assert engine.simplify(parse_stmt(text)) is parse_stmt("; ".join(f"f{n}[y.{n}] = 0" for n in range(copies)))
        return sum(report.nodes for report in engine.reports)

    assert rows_for(1) == rows_for(30)


@pytest.mark.parametrize("setting", ["", "rounds 3"])
def test_an_added_rule_fires_where_a_built_in_one_makes_its_match(setting):
    rules = parse_rules(f"{setting}\ntwice: popcount(~x) + popcount(x) => 8 for u8")
    stmt = parse_stmt("f[0] = popcount(bitwise_not((uint8)a * 1)) + popcount(max(a, a))")
    assert Engine([*builtin_rules(), *rules]).simplify(stmt) is parse_stmt("f[0] = (uint8)8")
