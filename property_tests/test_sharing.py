"""Naming shared values changes nothing that a program does, and leaves no value written out twice."""

from collections import Counter

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from pipeline_tests.programs import assert_same, interpreted
from rewrite_halide.check import strategies
from rewrite_halide.interpreter import Overflow
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.traversal import children, fold, walk
from rewrite_halide.ir.types import I32, U32
from rewrite_halide.lowering.cleanup.sharing import share_subexpressions

i, zero = build.variable("i"), build.i32(0)


def looped(*stmts):
    return ir.For("i", zero, build.i32(2), build.block(*stmts))


def tree_size(node):
    return fold(node, lambda _, sizes: 1 + sum(sizes))


def loads_written_out(stmt):
    return fold(stmt, lambda node, below: sum(below, Counter([node.name] if isinstance(node, ir.Load) else [])))


@given(strategies.statements(vectors=True), st.booleans(), st.data())
def test_results_stay_the_same(stmt, in_a_loop, data):
    # A statement that follows itself shares every value with the first, unless a store has changed it.
    stmt = ir.For("again", zero, build.i32(2), build.block(stmt, stmt)) if in_a_loop else stmt
    values, arrays = data.draw(strategies.values(stmt)), data.draw(strategies.memories())
    try:
        expected = interpreted(stmt, arrays, values)
    except Overflow:
        assume(False)
    assert_same(interpreted(share_subexpressions(stmt), arrays, values), expected)


def test_the_text_is_linear_in_the_nodes():
    value = build.load(U32, "a", i)
    for _ in range(2000):
        value = build.add(build.mul(value, value), value)
    for stmt in looped(build.store("b", value, i)), build.store("b", value, i):
        assert tree_size(share_subexpressions(stmt)) < 3 * len(list(walk(stmt)))


def test_a_load_is_shared_until_its_buffer_is_written():
    a = build.load(I32, "a", i)
    stmt = looped(*(build.store(name, build.add(a, 1), i) for name in "bcab"))
    assert loads_written_out(share_subexpressions(stmt)) == {"a": 2}


def test_a_load_stays_under_its_guard():
    outside = build.load(I32, "a", build.add(i, 100))
    never, twice = build.lt(i, 0), build.add(outside, outside)
    stmt = looped(ir.IfThenElse(never, build.store("b", twice, i)), build.store("b", twice, i, never))
    arrays = {"a": np.ones(2, np.int32), "b": np.zeros(2, np.int32)}
    shared = share_subexpressions(stmt)
    assert loads_written_out(shared) == {"a": 2}
    assert_same(interpreted(shared, arrays), arrays)


def test_a_name_that_is_bound_again_is_another_value():
    triple = build.mul(i, 3)
    stmt = looped(build.store("a", triple, i), ir.LetStmt("i", build.add(i, 2), build.store("a", triple, i)))
    assert list(interpreted(share_subexpressions(stmt), {"a": np.zeros(4, np.int32)})["a"]) == [0, 3, 6, 9]


def test_indices_stay_ramps():
    index = build.ramp(build.mul(i, 4), 1, 4)
    shared = share_subexpressions(looped(build.store("b", build.load(I32, "a", index), index)))
    (store,) = (node for node in walk(shared) if isinstance(node, ir.Store))
    assert store.index.op == "ramp" and isinstance(children(store.index)[0], ir.Variable)
