import numpy as np
from hypothesis import given

from rewrite_halide.check.strategies import expressions, points, statements
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build as b
from rewrite_halide.ir.nodes import Let, Variable
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import (
    children,
    fold,
    free_variables,
    inline_lets,
    replace,
    substitute,
    transform,
    walk,
)
from rewrite_halide.ir.types import I32, U8

nodes = expressions(vectors=True) | statements()
x, y = b.variable("x"), b.variable("y")


def reachable(node):
    return {node}.union(*map(reachable, children(node)))


@given(nodes)
def test_walk_gives_each_node_once_after_its_children(root):
    order = {node: index for index, node in enumerate(walk(root))}
    assert len(order) == len(list(walk(root)))
    assert set(order) == reachable(root)
    assert all(order[child] < order[node] for node in order for child in children(node))


@given(nodes)
def test_transform_keeps_what_is_unchanged_and_can_be_undone(root):
    def rename(change):
        return lambda node: Variable(node.type, change(node.name)) if isinstance(node, Variable) else node

    assert transform(root, lambda node: node) is root
    renamed = transform(root, rename(lambda name: name + "'"))
    assert all(node.name.endswith("'") for node in walk(renamed) if isinstance(node, Variable))
    assert transform(renamed, rename(lambda name: name[:-1])) is root


@given(expressions(types=(I32, U8)).flatmap(lambda expr: points(expr, y).map(lambda values: (expr, values))))
def test_substituting_is_evaluating_with_that_value(case):
    expr, values = case
    substituted = substitute(expr, {"x": y})
    assert x not in free_variables(substituted)
    np.testing.assert_array_equal(
        evaluate_each(substituted, values)[0], evaluate_each(expr, values | {"x": values["y"]})[0]
    )


@given(expressions(I32, operators=("let", "add", "min"), types=(I32,)))
def test_inlining_lets_is_substituting_them(expr):
    def inline(node):
        return substitute(node.body, {node.name: node.value}) if isinstance(node, Let) else node

    assert inline_lets(expr) is transform(expr, inline)
    assert free_variables(inline_lets(expr)) <= free_variables(expr)


def test_an_inner_binder_hides_an_outer_one():
    expr = parse_expr("x + (let x = x*2 in x + (let x = 7 in x + y))")
    assert free_variables(expr.args[1]) == {x, y}
    assert inline_lets(expr) is parse_expr("x + (x*2 + (7 + y))")
    assert substitute(expr, {"x": b.i32(1)}) is parse_expr("1 + (let x = 1*2 in x + (let x = 7 in x + y))")


def test_deep_shared_expressions_cost_one_visit_a_node():
    expr = x
    for _ in range(10_000):
        expr = b.add(expr, expr)
    assert fold(expr, lambda node, sizes: sum(sizes) or 1) == 2**10_000
    assert free_variables(replace(expr, {x: y})) == {y}
    assert inline_lets(b.let("x", y, expr)) is substitute(expr, {"x": y})
