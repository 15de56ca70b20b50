"""What egglog makes of the nodes that only rules build."""

from dataclasses import replace
from functools import partial

import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.engine.encoding.terms import Terms
from rewrite_halide.engine.saturation.pool import Loaded
from rewrite_halide.engine.saturation.program import RARE_PARTS
from rewrite_halide.engine.saturation.supplements import supply
from rewrite_halide.experiments import saturate
from rewrite_halide.extract.costs import CostModel
from rewrite_halide.ir.nodes import Call, CallKind
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import free_variables
from rewrite_halide.reasoning import explain, prove, simplify
from rewrite_halide.rules.language.loader import parse_rules


def test_a_named_operator_is_extracted_with_its_operands():
    (rule,) = parse_rules("a: x * y + z * w => x for u8")
    (instance,) = rule.instances
    wildcards = tuple(sorted(free_variables(instance.lhs), key=lambda wildcard: wildcard.name))
    named = replace(instance, rhs=Call(instance.lhs.type, "operator7", wildcards, CallKind.INTRINSIC))
    engine = Engine([replace(rule, instances_at=lambda _: (named,))], costs=CostModel({"var": 0}, {}))
    found = engine.simplify(parse_expr("a * a + a * a", {"a": instance.lhs.type}))
    assert (found.name, found.kind, [arg.name for arg in found.args]) == ("operator7", CallKind.INTRINSIC, ["a"] * 4)


def test_a_scalar_fact_holds_in_every_lane():
    assert simplify("min(x4(x), x4(y)) + ramp(a, 1, 4)", assume="x < y") == simplify("x4(x) + ramp(a, 1, 4)")
    assert prove("(i32x4)v + x4(x) < v + x4(y)", assume="x < y") is True
    assert prove("(i32x4)v + x4(x) < v + x4(y)") is None
    assert simplify("(i32x4)v + x4(a + b) - x4(b) - v") == "x4(a)"


def test_an_added_rule_reads_a_scalar_load(tmp_path):
    (path := tmp_path / "mine.rules").write_text("mine: m[i] * (m[i] / 255) => select(m[i] == 255, m[i], 0) for u8")
    goal = "(u8)m[x] * ((u8)m[x] / 255) == select((u8)m[x] == 255, (u8)m[x], 0)"
    assert "mine" in [rule.name for rule in explain(goal, rules=path, check_rules=False).rules]
    assert prove(goal.replace("((u8)m[x] / 255)", "((u8)n[x] / 255)"), rules=path, check_rules=False) is None


@pytest.mark.parametrize("order", [1, -1])
def test_what_is_loaded_on_demand_loads_in_any_order(order):
    """egglog refuses a variable that has the name of a table."""
    terms, loaded = Terms(), Loaded()
    terms.context().add(parse_expr("f32(ramp(x, 1, 4) / x4(y)) < x4(2.0)"))
    needed = supply(Engine().book, terms).supplements
    for load in [*(partial(loaded.load_rare, part) for part in RARE_PARTS), partial(loaded.supply, needed)][::order]:
        load()
    assert {"never-nan", "gathers", "at-point"} <= loaded.database.sizes().keys()


def test_a_vector_operator_costs_more_in_the_workbench_too():
    assert saturate("ramp(x, 1, 4) + x4(3)").best.term == "ramp(x + 3, 1, 4)"
