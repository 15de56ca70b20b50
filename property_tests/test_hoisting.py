"""Hoisting changes nothing that a program does, and moves what it should."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pipeline_tests.programs import assert_same, interpreted
from rewrite_halide.check import strategies
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import Overflow
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.contents import inner_statements
from rewrite_halide.ir.parser import parse_stmt
from rewrite_halide.ir.traversal import children, walk
from rewrite_halide.lowering.cleanup.hoisting import hoist_constants


def hoisted(text, **keywords):
    return hoist_constants(parse_stmt(text), Engine(**keywords))


def loops_around(stmt, is_wanted, around=""):
    """For each statement that computes a wanted node, the names of its loops, joined."""
    own = [child for child in children(stmt) if isinstance(child, ir.Expr)]
    inside = around + stmt.name if isinstance(stmt, ir.For) else around
    found = [around] if any(map(is_wanted, walk(*own))) else []
    return found + [each for inner in inner_statements(stmt) for each in loops_around(inner, is_wanted, inside)]


@settings(max_examples=settings().max_examples // 2)
@given(strategies.statements(vectors=True), st.integers(0, 2), st.data())
def test_results_stay_the_same(stmt, repeats, data):
    stmt = ir.For("again", build.i32(0), build.i32(repeats), stmt)
    values, arrays = data.draw(strategies.values(stmt)), data.draw(strategies.memories())
    try:
        expected, found = (interpreted(each, arrays, values) for each in (stmt, hoist_constants(stmt, Engine())))
    except Overflow:
        assume(False)
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("for (y, 0, n) { for (x, 0, n) { out[x] = x + p/q } }", ""),
        ("for (y, 0, n) { for (x, 0, n) { out[x] = x + y/q } }", "y"),
        ("for (y, 0, n) { for (x, 0, n) { out[x] = x/q } }", "yx"),
        ("for (y, 0, n) { for (x, 0, n) { let t = y + p; if (x < 3) { out[x] = t/q } } }", "y"),
        ("for (t, 0, n) { parallel (y, 0, n) { out[y] = t/q } }", "t"),
        ("gpu_block (y, 0, n) { gpu_thread (x, 0, 8) { out[x] = p/q } }", ""),
        ("gpu_block (y, 0, n) { gpu_thread (x, 0, 8) { for (r, 0, n) { out[x + r] = y/q } } }", "yx"),
        ("parallel (y, 0, n) { for (x, 0, n) { out[x] = in[y]/q } }", "y"),
        ("parallel (y, 0, n) { for (x, 0, n) { out[x] = in[p]/q } }", ""),
        ("parallel (y, 0, n) { for (x, 0, y) { out[x] = in[p]/q } }", "y"),
        ("for (y, 0, n) { for (x, 0, n) { out[x] = out[p]/q } }", "yx"),
        ("for (y, 0, n) { in[0] = y; for (x, 0, n) { out[x] = in[0]/q } }", "y"),
        ("for (y, 0, n) { if (y < p) { for (x, 0, n) { out[x] = in[p]/q } } }", "y"),
        ('for (x, 0, n) { assert(p < 8, "too far"); out[x] = in[p]/q }', "x"),
        ("in[0] = 1; parallel (y, 0, n) { out[y] = in[0]/q }", "y"),
    ],
)
def test_where_a_quotient_is_computed(text, loops):
    assert loops_around(hoisted(text), lambda node: isinstance(node, ir.Op) and node.op == "div") == [loops]


def test_a_load_that_left_an_empty_loop_reads_nothing():
    arrays = {"in": np.zeros(4, np.int32), "out": np.ones(4, np.int32)}
    stmt = hoisted("for (y, 0, 2) { for (x, 0, n) { out[x] = in[p] } }")
    assert loops_around(stmt, lambda node: isinstance(node, ir.Load)) == [""]
    assert_same(interpreted(stmt, arrays, {"n": 0, "p": 100}), arrays)


def test_the_taps_of_a_stencil_share_one_value():
    stmt = hoisted("for (x, 0, n) { out[x] = in[x + (p*q + 1)] + in[x + (p*q + 2)] }")
    assert sum(isinstance(node, ir.LetStmt) for node in walk(stmt)) == 1


def test_nothing_moves_without_the_analysis():
    text = "for (x, 0, n) { let t = p/q; out[x] = t }"
    assert hoisted(text, without=["order"]) is parse_stmt(text)
