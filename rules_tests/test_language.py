"""What the loader makes of vectors, loads, type variables, bounds, operators and settings."""

import pickle

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.check.samples import sample
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import types
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.ir.traversal import substitute
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.language.model import ONE_LANE, OperatorLine, Settings, Stage
from rewrite_halide.rules.library import builtin_rules


def only(text):
    (instance,) = parse_rules(text)[-1].instances
    return instance


def test_lanes_follow_from_the_pattern():
    instance = only("a: ramp(a, s, c0) + b + v => ramp(a + b, s, c0) + v for i32")
    lanes = {to_infix(node): to_infix(count) for node, count in instance.shape.lanes.items()}
    assert (lanes["b"], lanes["v"], lanes[to_infix(instance.rhs)]) == ("1", "`lanes(v)`", "c0")
    assert "c0 == `lanes(v)`" in to_infix(instance.shape.given)


def test_a_right_side_of_other_lanes_is_left_to_the_checker():
    instance = only("a: broadcast(x, c0) => x4(x) for u8")
    assert "c0 == 4" in to_infix(instance.shape.owed)


def test_for_gives_a_buffer_its_type_and_an_index_is_int32():
    instance = only("a: m[broadcast(i, c0)] => broadcast(m[i], c0) if 0 <= i for f32")
    assert (instance.lhs.type, instance.lhs.index.type) == (types.F32, types.I32)
    assert instance.shape.lanes[instance.rhs.args[0]] is ONE_LANE
    assert to_infix(only("a: m[i + 0] => m[i] if i > 0 for u8").guard) == "i > 0"


def test_type_variables_range_apart_from_the_wildcards():
    (rule,) = parse_rules("a: T(U(x)) => T(x) if bits(T) < bits(U) for u8, i16, u32")
    found = {(each.type.short_name, *(t.short_name for _, t in each.choices)) for each in rule.instances}
    assert {choice[1:] for choice in found} == {("u8", "i16"), ("u8", "u32"), ("i16", "u32")}
    assert len(found) == 6


def test_a_mention_is_its_meaning_in_any_process():
    text = 'operator mean_up(x, y) = u8((u16(x) + u16(y) + 1) / 2) for u8 opencl "rhadd(x, y)" cost 0.5 # why\n'
    line, rule = parse_rules(text + "same: mean_up(v, v) => v")
    assert (line.name, line.opencl, line.cost) == ("mean_up", "rhadd(x, y)", 0.5)
    assert rule.instances[0].lhs is only("a: u8((u16(v) + u16(v) + 1) / 2) => v for u8").lhs
    copy = pickle.loads(pickle.dumps(parse_rules(text + "same: mean_up(v, v) => v")[1]))
    assert copy.instances == rule.instances
    assert parse_rules(text.replace("+ 1", "+ 2") + "same: mean_up(v, v) => v")[1] != rule


def test_a_widening_operation_has_a_wider_type():
    (rule,) = parse_rules("a: widening_sub(x, x) => 0 for int")
    assert {each.type.short_name: each.lhs.type.short_name for each in rule.instances} == {
        **{f"{sign}{bits}": f"i{2 * bits}" for sign in "iu" for bits in (8, 16, 32)}
    }


FIXED_POINT = [rule for rule in builtin_rules() if isinstance(rule, OperatorLine) and rule.rule_set == "fixed_point"]


@pytest.mark.parametrize("line", FIXED_POINT, ids=lambda line: f"{line.name}-{line.line}")
def test_fixed_point_meanings_are_the_front_ends(line):
    random = np.random.default_rng(0)
    for meaning in (meaning for type_ in line.types for meaning in line.meanings_at(type_)):
        params = [hl.Param(hl.Buffer(np.zeros(1, p.type.dtype)).type(), p.name) for p in meaning.parameters]
        theirs = getattr(hl, line.name)(*params)._node
        names = {hl.Expr(param)._node.name: own for param, own in zip(params, meaning.parameters, strict=True)}
        points = {p.name: sample(p.type, 512, random) for p in meaning.parameters}
        (left, overflows), (right, _) = (evaluate_each(e, points) for e in (meaning.value, substitute(theirs, names)))
        assert np.array_equal(left[~overflows], right[~overflows])


def test_the_ends_of_bounds_are_unbounded_integers():
    (line,) = parse_rules("bounds b: x * c0 in [-inf, hi(x) * c0 + 300] if 0 <= x && c0 > 0 for u8")
    (bound,) = line.bounds_at(types.U8)
    assert (bound.low, bound.high.type) == (None, types.I64)
    assert "lo(x)" in to_infix(bound.guard)


def test_settings_hold_below_them_and_old_names_stay_names():
    first, second, third = parse_rules(
        "stage: x + 0 => x\nstage select, direct\ndevice gpu\nbounds: x * 1 => x\nrounds 2\noperator : x - 0 => x"
    )
    assert [rule.name for rule in (first, second, third)] == ["stage", "bounds", "operator"]
    assert first.settings == Settings()
    assert third.settings == Settings(frozenset([Stage.SELECT, Stage.DIRECT]), frozenset(["gpu"]), 2)
