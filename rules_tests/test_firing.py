"""Every built-in rule fires: on its own left side, with constants that its guard accepts and the rest assumed."""

import numpy as np
import pytest

from rewrite_halide.check.scalars.claims import Claim
from rewrite_halide.engine import Engine
from rewrite_halide.engine.encoding.scope import Scope
from rewrite_halide.engine.encoding.terms import Terms
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Const, Op
from rewrite_halide.ir.traversal import substitute, transform
from rewrite_halide.rules.language.model import Stage, is_constant_wildcard
from rewrite_halide.rules.library import builtin_rules

IN_THE_EGRAPH = {"simplify", "likely", "select"}
CONSTANTS = [0, 1, 2, 3, 4, 6, 7, 8, 12, -1]


def examples(rule):
    # The analyses know least of the wrapping types, so there they leave the rule the most to do.
    type_ = min(rule.types, key=lambda each: each is not None and (each.is_index or each.is_bool))
    claim = Claim.of(rule.instances_at(type_)[0])
    random = np.random.default_rng(0)
    points = {each.name: random.choice(CONSTANTS, 4096).astype(each.type.dtype) for each in claim.wildcards}
    constants = [each for each in claim.wildcards if is_constant_wildcard(each)]
    plainness = sum(np.abs(points[each.name].astype(float)) < 2 for each in constants) + np.zeros(4096)
    for index in sorted(np.flatnonzero(claim.run(points).applies), key=plainness.__getitem__)[:10]:
        values = {each.name: build.const(each.type, points[each.name][index].item()) for each in constants}
        left, right, guard = (substitute(side, values) for side in (claim.lhs, claim.rhs, claim.guard))
        yield left, transform(right, folded), guard


def folded(node):
    is_constant = isinstance(node, Op) and all(isinstance(arg, Const) for arg in node.args)
    return build.const(node.type, evaluate(node, {}).item()) if is_constant else node


def fires(rule, left, right, guard):
    terms = Terms()
    context = terms.context(Scope(assumptions=(guard,)))
    sides = context.add(left), context.add(right)
    engine = Engine([rule], fast_math=True)
    if not rule.settings.runs_in(Stage.SIMPLIFY) and rule.settings.runs_in(Stage.SELECT):
        engine = engine.with_book(engine.book.with_running([rule], lacking={"linear"}))
    if rule.settings.stages == {Stage.LIKELY}:
        engine = engine.at(Stage.LIKELY)
    with engine.run(terms) as run:
        run.settle("likely")
        run.rewrite(rounds=1)
        class_of = dict(run.snapshot().rows("Input"))
    return engine.fired[rule.name] and class_of[sides[0]] == class_of[sides[1]]


@pytest.mark.parametrize(
    "rule",
    [
        rule
        for rule in builtin_rules()
        if rule.instances and not rule.instances[0].shape and rule.settings.stages & IN_THE_EGRAPH
    ],
    ids=lambda rule: rule.name,
)
def test_fires(rule):
    # With some constants the analyses settle the left side first.
    assert any(fires(rule, *example) for example in examples(rule))
