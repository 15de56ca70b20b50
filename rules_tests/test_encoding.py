"""What egglog makes of the nodes that only rules build."""

from dataclasses import replace

from rewrite_halide.engine import Engine
from rewrite_halide.extract.costs import CostModel
from rewrite_halide.ir.nodes import Call, CallKind
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import free_variables
from rewrite_halide.rules.language.loader import parse_rules


def test_a_named_operator_is_extracted_with_its_operands():
    (rule,) = parse_rules("a: x * y + z * w => x for u8")
    (instance,) = rule.instances
    wildcards = tuple(sorted(free_variables(instance.lhs), key=lambda wildcard: wildcard.name))
    named = replace(instance, rhs=Call(instance.lhs.type, "operator7", wildcards, CallKind.INTRINSIC))
    engine = Engine([replace(rule, instances_at=lambda _: (named,))], costs=CostModel({"var": 0}, {}))
    found = engine.simplify(parse_expr("a * a + a * a", {"a": instance.lhs.type}))
    assert (found.name, found.kind, [arg.name for arg in found.args]) == ("operator7", CallKind.INTRINSIC, ["a"] * 4)
