"""What the direct matcher builds equals what it was asked for, by the interpreter and by the e-graph."""

import random
from dataclasses import replace

import numpy as np
import pytest

from rewrite_halide.engine import Engine, Limits
from rewrite_halide.engine.direct.limits import limits_of
from rewrite_halide.engine.direct.rewriting import Rewriter
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.generators.index_arithmetic import IndexArithmetic
from rewrite_halide.interpreter import evaluate, evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Load, Op
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import fold, with_children
from rewrite_halide.ir.types import BOOL, I32
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.language.model import Settings, Stage
from rewrite_halide.rules.library import builtin_rules

POINTS = dict(zip("xyz", np.random.default_rng(0).integers(-40, 40, (3, 200)).astype(np.int32), strict=True))


def rewritten(expr, rewriter):
    def rebuilt(node, parts):
        if isinstance(node, Op) and node.op not in ("ramp", "broadcast"):
            return rewriter.op(node.op, *parts)
        node = with_children(node, parts)
        return rewriter.rewritten(node) if node.type.is_vector else node

    return fold(expr, rebuilt)


def index(chance, lanes, depth):
    if not depth:
        return build.ramp(parse_expr(chance.choice(["x", "y + 1"])), chance.choice([1, 1, 1, 2, -1, -3, 0]), lanes)
    name, inner = chance.choice(["add", "sub", "mul", "div", "div", "mod"]), index(chance, lanes, depth - 1)
    if name in ("add", "sub"):
        other = index(chance, lanes, depth - 1) if chance.random() < 0.4 else parse_expr("z")
        return build.op(name, *chance.sample([inner, other], 2))
    return build.op(name, inner, chance.choice([2, 2, 3, 4]))


def test_vector_loads_keep_their_lanes_and_every_line_fires():
    chance, direct = random.Random(0), Rewriter(builtin_rules())
    memory, buffers = direct.at(Stage.MEMORY), {"m": np.arange(40_000, dtype=np.int32) * 7919 % 1009}
    for _ in range(700):
        load = build.load(I32, "m", build.add(index(chance, chance.choice([8, 16, 24]), chance.randrange(4)), 20_000))
        found = rewritten(load, direct)
        found = memory.rewritten(found) if isinstance(found, Load) else found
        assert (evaluate(found, POINTS, buffers) == evaluate(load, POINTS, buffers)).all(), load
    wanted = {r.name for r in builtin_rules() if r.rule_set in ("ramps", "phases", "memory") and "join" not in r.name}
    assert wanted - direct.fired.keys() == set()


@pytest.mark.egglog
def test_the_e_graph_derives_the_same_vectors_from_the_same_lines():
    chance, lines = random.Random(1), [rule for rule in builtin_rules() if rule.rule_set == "ramps"]
    given = [index(chance, 4, chance.randint(1, 3)) for _ in range(40)]
    pairs = [(expr, rewritten(expr, Rewriter(lines))) for expr in given]
    engine = Engine([replace(rule, settings=Settings()) for rule in lines], limits=Limits(rounds=8))
    assert sum(before is not after for before, after in pairs) > 20
    assert all(engine.equal_all(pairs))


def test_ends_keep_their_values_and_limits_follow_from_their_conditions():
    arithmetic, rewriter, checked = IndexArithmetic(Chance(0)), Rewriter(builtin_rules()), 0
    for expr in (arithmetic.question() for _ in range(500)):
        value, overflows = evaluate_each(expr, POINTS)
        assert ((evaluate_each(rewritten(expr, rewriter), POINTS)[0] == value) | overflows).all(), expr
        for term, low, high in limits_of(expr) if expr.type == BOOL else ():
            holds, is_unknown = evaluate_each(build.le(low, term) if low else build.le(term, high), POINTS)
            assert (holds | ~value | overflows | is_unknown).all(), (expr, term, low, high)
            checked += 1
    assert checked > 500


def test_a_line_that_would_let_an_overflow_show_is_left_to_the_e_graph():
    line = "a: min(ramp(x, 1, c0), broadcast(y, c0)) + broadcast(z, c0) => min(ramp(x + z, 1, c0), y + z) for i32"
    term = parse_expr("min(ramp(x, 1, 4), x4(y)) + x4(z)")
    assert Rewriter(parse_rules(line)).rewritten(term) is term


def test_lines_that_undo_each_other_or_grow_come_to_an_end():
    lines = parse_rules("stage direct\na: x + y <=> x - (0 - y) for i32\nb: x * y => x * (y * 1) for i32")
    for name in ("add", "mul"):
        found = Rewriter(lines).op(name, parse_expr("x"), parse_expr("y"))
        assert np.array_equal(evaluate(found, POINTS), evaluate(build.op(name, *map(parse_expr, "xy")), POINTS))
