"""A rule fires in the engine on just those constants for which the checker examined it."""

import pytest

from rewrite_halide.check import Verdict, check_rules
from rewrite_halide.check.scalars.claims import Claim
from rewrite_halide.check.scalars.search import random_points
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import replace, substitute
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.language.model import folded

# Nothing but the rule under test relates these sides.
ON_INTEGERS = "probe: popcount(x ^ c0) << popcount(y ^ c1) => count_leading_zeros(x ^ fold({})) if {} for int"
ON_FLOATS = "probe: atan2(atan2(x, c0), c1) => atan2(fold({}), x) if {} for float"
POINTS = 24


@pytest.mark.parametrize(
    ("template", "constant", "guard"),
    [
        (ON_INTEGERS, "c0 + c1", "c0 < c1"),
        (ON_INTEGERS, "c0 * c1", "c0 - c1 >= 0"),
        (ON_INTEGERS, "c0 / c1", "c0 % c1 != 1"),
        (ON_INTEGERS, "c0 % c1", "c1 == 0 || c0 * c1 > c0"),
        (ON_INTEGERS, "(c0 + c1) - c1", "!(c0 + 1 < c0) && c0 / c1 <= 1"),
        (ON_INTEGERS, "select(c0 > c1, 0 - c0, min(c0, c1))", "(c0 < 2) == (c1 < 2)"),
        (ON_INTEGERS, "(c0 << c1) + (c0 & c1)", "u8(c0) < 200 && abs(c1) != 3"),
        (ON_FLOATS, "c0 * c1 + 1 / c0", "c0 <= c1 || c1 != c1"),
    ],
    ids=lambda text: "" if text.startswith("probe") else text,
)
def test_the_engine_and_the_checker_agree(template, constant, guard):
    (rule,) = parse_rules(template.format(constant, guard))
    pairs, expected = [], []
    for instance in rule.instances:
        claim = Claim.of(instance)
        points = random_points(claim, POINTS)
        applies = claim.run(points).applies
        assert applies.any()
        expected += applies.tolist()
        for index, wrapped in enumerate(evaluate_each(claim.folds[0], points)[0]):
            values = {name: build.const(instance.type, points[name][index].item()) for name in ("c0", "c1")}
            computed = {folded(claim.folds[0]): build.const(instance.type, wrapped.item())}
            pairs.append((substitute(instance.lhs, values), replace(instance.rhs, computed)))
    fired = Engine([rule]).equal_all(pairs)
    assert [pair for pair, did, should in zip(pairs, fired, expected, strict=True) if did != should] == []


def test_a_guard_on_unknowns_is_judged_on_unbounded_integers_by_both():
    # Were the guard assumed not to overflow, the rule would be true.
    rules = parse_rules("a: min(x, 2147483642) => x if x + 5 >= x for i32")
    assert Engine(rules).equal_all([(parse_expr("min(x, 2147483642)"), parse_expr("x"))]) == [True]
    assert check_rules(rules, warnings=False)[0].verdict is Verdict.DISPROVED
