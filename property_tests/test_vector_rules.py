"""The e-graph's reading of rules over vectors and loads, against the interpreter."""

import random
from dataclasses import replace

import numpy as np
import pytest

from rewrite_halide.engine import Engine, Limits
from rewrite_halide.engine.encoding.decoding import decode
from rewrite_halide.engine.encoding.export import Exported
from rewrite_halide.engine.encoding.terms import Terms
from rewrite_halide.extract import SIZE, extract_tree
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.ir.types import I32
from rewrite_halide.rules.language.loader import parse_rules

pytestmark = pytest.mark.egglog

RULES = parse_rules("""
plus:     ramp(a, s, c0) + b => ramp(a, s, c0) + broadcast(0, c0) + b if lanes(b) == 3 for i32
shifted:  ramp(a, s, c0) + broadcast(b, c0) => ramp(a + b, s, c0) for i32
scaled:   ramp(a, s, c0) * b => ramp(a * b, s * b, c0) for i32
flat:     ramp(a, 0, c0) => a for i32
ordered:  min(ramp(a, c1, c0), b) => broadcast(b, c0) if c1 >= 0 && b <= a for i32
once:     m[broadcast(i, c0)] => broadcast(m[i], c0) for i32
sliced:   slice(ramp(a, s, c0), c1, c2, c3) => ramp(a + s * c1, s * c2, c3) for i32
twice:    slice(slice(v, c0, c1, c2), c3, c4, c5) => slice(v, c0 + c1 * c3, c1 * c4, c5) for i32
termwise: slice(x + y, c0, c1, c2) => slice(x, c0, c1, c2) + slice(y, c0, c1, c2) for i32
picked:   slice(m[i], c0, c1, c2) => m[slice(i, c0, c1, c2)] for i32
woven:    interleave(x + z, y) => interleave(x, y) + interleave(z, y - y) for i32
evens:    slice(interleave(x, y), 0, 2, c0) => x if lanes(x) == c0 for i32
swapped:  shuffle(x, y, 0, 2, 1, 3) => shuffle(y, x, 2, 0, 3, 1) if lanes(x) == 2 && lanes(y) == 2 for i32
rotated:  shuffle(x, 1, 2, 0) => shuffle(x, x, 1, 2, 0) for i32
""")
VALUES, BUFFERS = {"x": 5, "y": 2}, {"m": np.arange(400, dtype=np.int32) * 7 % 13}


def scalar(chance):
    return parse_expr(chance.choice(["x", "y", "x + 1", "0", "1", "2"]))


def vector(chance, lanes, depth):
    kind = chance.choice(["leaf", "add", "add", "mul", "min", "load", "slice", "slice", "weave", "shuffle"])
    if kind == "leaf" or not depth:
        is_ramp = lanes > 1 and chance.random() < 0.7
        return build.ramp(scalar(chance), scalar(chance), lanes) if is_ramp else build.broadcast(scalar(chance), lanes)
    if kind in ("add", "mul", "min"):
        return build.op(kind, vector(chance, lanes, depth - 1), vector(chance, lanes, chance.randrange(depth)))
    if kind == "load":
        return build.load(I32, "m", vector(chance, lanes, 0))
    if kind == "weave" and lanes % 2 == 0:
        picks = [side * (lanes // 2) + lane for lane in range(lanes // 2) for side in (0, 1)]
        return build.shuffle([vector(chance, lanes // 2, depth - 1) for _ in "ab"], picks)
    if kind == "slice":
        first, stride = chance.choice([(0, 2), (0, 2), (1, 2), (1, 1), (lanes, -1)])
        return build.shuffle([vector(chance, 2 * lanes, depth - 1)], [first + stride * lane for lane in range(lanes)])
    return build.shuffle([vector(chance, lanes, depth - 1)], [(lane + 1) % lanes for lane in range(lanes)])


def test_every_term_of_a_class_has_its_value():
    chance, engine, terms = random.Random(1), Engine(RULES, limits=Limits(rounds=2)), Terms()
    exprs = [vector(chance, chance.choice([1, 2, 3, 4]), 3) for _ in range(70)]
    exprs.append(parse_expr("min(ramp(x + 1, 2, 4), x4(x))"))
    exprs.append(parse_expr("shuffle(shuffle(ramp(x, 1, 2), x2(y), 0, 2, 1, 3), 0, 2)"))
    numbers = [terms.context().add(expr) for expr in exprs]
    with engine.run(terms) as run:
        run.rewrite()
        exported = Exported(run.snapshot(), terms, SIZE)
    roots, wanted = [exported.class_of[n] for n in numbers], [evaluate(expr, VALUES, BUFFERS) for expr in exprs]
    for _ in range(8):
        graph = {
            eclass: [replace(node, cost=chance.random() ** 6) for node in nodes]
            for eclass, nodes in exported.graph.items()
        }
        for before, after, value in zip(exprs, decode(extract_tree(graph), roots, terms), wanted, strict=True):
            assert after.type == before.type
            assert np.array_equal(evaluate(after, VALUES, BUFFERS), value), f"{before} became {after}"
    assert {rule.name for rule in RULES} <= engine.fired.keys()


@pytest.mark.parametrize(
    ("given", "simplified"),
    [
        ("ramp(x, 1, 4) + x4(y)", "ramp(x + y, 1, 4)"),
        ("ramp(x, 1, 4) * x4(3)", "ramp(x*3, 3, 4)"),
        ("m[x4(x)]", "x4(m[x])"),
        ("shuffle(ramp(x, 1, 8), 2)", "x + 2"),
        ("shuffle(m[ramp(x, 1, 8)], 2, 3, 4, 5)", "(int32x4)m[ramp(x + 2, 1, 4)]"),
        ("min(ramp(x, 1, 4), x4(y))", "min(ramp(x, 1, 4), x4(y))"),
        ("min(ramp(x, -1, 4), x4(x))", "min(ramp(x, -1, 4), x4(x))"),
    ],
)
def test_the_cheapest_vector(given, simplified):
    engine = Engine(RULES, limits=Limits(rounds=3))
    assert to_infix(engine.simplify_all([parse_expr(given)], exact_integers=True)[0]) == simplified


def test_a_lane_number_may_have_the_type_of_the_lanes():
    rules = parse_rules("a: slice(ramp(a, s, c0), c1, c2, c3) => ramp(a + s * c1, s * c2, c3) for i64, u8")
    given = [parse_expr("shuffle(ramp((i64)x, 1, 8), 5, 3)"), parse_expr("shuffle(ramp((u8)x, 1, 8), 1, 3)")]
    found = Engine(rules).simplify_all([*given, far := parse_expr("shuffle(ramp((u8)x, 1, 400), 300, 299)")])
    assert [each.op for each in found[:2]] == ["ramp", "ramp"] and found[2] is far
    assert [evaluate(each, {"x": 7}).tolist() for each in found[:2]] == [[12, 10], [8, 10]]


def test_a_new_ramp_is_not_taken_to_fit():
    rules = parse_rules("a: min(ramp(x, 1, c0), 0 - y) + y => min(ramp(x + y, 1, c0), 0) for i32")
    engine, given = Engine(rules), parse_expr("min(ramp(x, 1, 4), x4(0 - y)) + x4(y)")
    assert evaluate(engine.simplify(given), {"x": 2**31 - 9, "y": 100}).tolist() == [0] * 4
    assert engine.fired["a"]
