"""The prover on products, bits and residues: what it must show, and claims that are false by one."""

import numpy as np
import pytest

from property_tests.blind_prover import blind
from rewrite_halide.engine import Engine
from rewrite_halide.engine.queries.counterexamples import Goal, sampled_truths, searched_truths
from rewrite_halide.engine.queries.proofs import Prover
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.parser import parse_expr

pytestmark = pytest.mark.egglog

GRID = dict(zip("xy", np.mgrid[-40:41, -40:41].reshape(2, -1).astype(np.int32), strict=True))


def proved(*texts, **options):
    return Engine(**options).prove_all(list(map(parse_expr, texts)))


def test_products_and_bits():
    texts = (
        "x*x >= x",
        "x*(y*z) == (x*y)*z",
        "(x | 7) >= x",
        "((uint8)x & 248) % 8 == 0",
        "((uint16)x | 1) % 2 == 1",
        "x * x % 2 == x % 2",
        "(x & y) <= max(x, y)",
        "((uint8)x | (uint8)y) >= x",
    )
    assert proved(*texts, "(x | 1) == 0") == [*[True] * len(texts), False]


def test_a_line_for_the_prover_leaves_the_simplifier_alone():
    engine = Engine()
    assert engine.simplify(parse_expr("x | y")) is parse_expr("x | y") and "or_as_sum" not in engine.fired
    assert proved("(x | 7) >= x", without=["bit_lemmas"]) == [None]


def least(term, assumption):
    return int(evaluate_each(term, GRID)[0][np.resize(evaluate_each(assumption, GRID)[0], len(GRID["x"]))].min())


def test_cases_reach_each_least_value_and_no_further(monkeypatch):
    blind(monkeypatch, [True])
    for attempt in ("_by_rules", "_by_rules_and_cases"):
        monkeypatch.setattr(Prover, attempt, lambda *_: ({}, False))
    monkeypatch.setattr(Prover, "_by_lemmas", lambda *_: False)
    cases = [
        *((f"{a}*x*x + {b}*x", "true") for a, b in ((1, 5), (3, -7))),
        ("select(x >= 2 && y >= -2, (x - 1)*(y + 3) - x - y, 9)", "true"),
        ("select(x <= 0 && y <= -4, (x - 1)*(y + 3) + x + y, 9)", "true"),
        ("select(x >= 2 && y <= -4, y - x - (x - 1)*(y + 3), 9)", "true"),
        ("select(x <= 0 && y >= -2, x - y - (x - 1)*(y + 3), 9)", "true"),
        ("(x + 1)*(y - 2) - 2*y - 3*x", "x >= 1 && y >= 5"),
        ("7*x - 2*y - (x + 1)*(y - 2)", "x >= -3 && y <= 9"),
        ("x - x % y", "x >= 0"),
        ("x % y - x - y", "x < 0"),
        ("min(x*8, y*3)/5 - min(x*8 - 7, y*3)/5", "true"),
    ]
    parsed = [(parse_expr(term), parse_expr(given)) for term, given in cases]
    questions = [(build.ge(term, least(term, given) + k), given) for k in (0, 1) for term, given in parsed]
    assert Engine().prove_each(questions) == [True] * len(cases) + [None] * len(cases)


def test_a_min_has_the_residue_of_its_lesser_operand(monkeypatch):
    blind(monkeypatch)
    for attempt in ("_by_cases", "_by_rules", "_by_rules_and_cases"):
        monkeypatch.setattr(Prover, attempt, lambda *_: ({}, False))
    shapes = ("min(x*8 + 1, x*8 + y % 3 + {k})", "max(x*8 + 1, x*8 - y % 3 + 2 - {k})", "min(x*4 + 1, y*8 + 5*{k})")
    sure, unsure = ([f"{shape.format(k=k)} % 4 == {r}" for shape in shapes for r in (1, 2)] for k in (1, 0))
    assert proved(*sure) == [True, False] * len(shapes)
    assert proved(*unsure[::2]) == [None] * len(shapes)


@pytest.mark.parametrize("text", ["(x & y) <= x", "x < 0 || (x >> y) <= x"])
def test_lemmas_show_nothing_that_is_false(text, monkeypatch):
    blind(monkeypatch, [True])
    assert not evaluate_each(parse_expr(text), GRID)[0].all()
    assert proved(text) == [None]


def test_the_search_finds_a_case_that_random_points_miss():
    goal = Goal(parse_expr("!(x >= 1870 && x <= 1875 && y - x >= 500 && y - x <= 503 && z >= y && z <= y + 2)"))
    assert list(sampled_truths([goal])) == [[True]]
    assert searched_truths(goal, [True]) == []
