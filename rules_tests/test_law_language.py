"""Reductions in the text form and in rule files."""

import pickle

import pytest

from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Call, CallKind, Load, Reduce
from rewrite_halide.ir.parser import ParseError, parse_expr, parse_stmt
from rewrite_halide.ir.printer import to_infix, to_text
from rewrite_halide.ir.text.prefix import as_infix
from rewrite_halide.ir.traversal import free_variables, walk
from rewrite_halide.ir.types import F32, I32, U8
from rewrite_halide.rules.language import Stage, parse_rules


@pytest.mark.parametrize(
    "text",
    [
        "sum(r, 0, n, a*x[r])",
        "product(r, m, n + 1, (uint8)3)",
        "minimum(s, 0, 3, maximum(r, s, s + 1, (float32)x[r + s]*2.0f))",
        "sum(r, r, r, sum(r, 0, r, r)) + r",
        "float32(sum(r, 0, 3, (int32)r)) + (float32)r",
        "sum(sum, 0, sum, sum)",
        "sum(`a b`, 0, 3, `a b`)",
    ],
)
def test_a_reduction_is_printed_as_it_is_read(text):
    expr = parse_expr(text)
    assert any(isinstance(node, Reduce) for node in walk(expr))
    assert to_infix(expr) == text
    assert parse_expr(to_text(expr)) is expr


def test_the_variable_is_int32_in_the_body_alone():
    r = build.variable("r")
    assert parse_expr("sum(r, 0, i32(r), r)", {"r": F32}) is build.reduction(
        "add", "r", build.i32(0), build.cast(I32, build.variable("r", F32)), r
    )
    assert parse_expr("let r = 1.0f in sum(r, 0, 2, r)").body.body is r
    assert parse_expr("sum(r, 0, 2, let r = 1.0f in r)").type == F32
    assert parse_expr("x + sum(r, 0, 300, 1)", {"x": U8}).type == I32
    assert parse_expr(as_infix("(sum r 0 n (* r r))")) is parse_expr("sum(r, 0, n, r * r)")


def test_a_func_or_an_operator_may_have_the_name_of_a_reduction():
    call = Call(I32, "sum", tuple(map(build.variable, "xyzw")))
    assert parse_expr(to_text(call)) is call
    assert parse_expr("sum(x, y, z, w)", {"sum": I32}) is call
    assert parse_stmt("sum(x, y, z, w) = sum(x, y, z, w)").values == (call,)
    _, rule = parse_rules("operator maximum(x, y) = max(x, y) for u8\na: maximum(x, x) => x")
    assert not rule.has_binder
    assert to_infix(rule.instances[0].lhs) == "max((uint8)x, (uint8)x)"


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("sum(r, 0, n)", 1, "takes a variable, a min, an extent and a body"),
        ("sum(r, 0, n, r, r)", 1, "takes a variable"),
        ("sum(1, 0, n, r)", 5, "takes a variable"),
        ("sum(r, 0, 2.0f, r)", 1, "are int32"),
        ("sum(r, 0, n, r < 2)", 1, "a scalar number"),
        ("sum(r, 0, n, (uint8)r)", 21, r"write uint8\(r\)"),
    ],
)
def test_a_bad_reduction_is_refused(text, column, cause):
    with pytest.raises(ParseError, match=cause) as raised:
        parse_expr(text)
    assert raised.value.column == column


def test_only_the_values_of_a_law_take_its_types():
    (rule,) = parse_rules("a: sum(r, m, c0, a * f(r)) => a * sum(s, 0, c0, f(m + s)) for u8, real")
    assert rule.has_binder
    assert not rule.has_shape
    assert [stage for stage in Stage if rule.settings.runs_in(stage)] == [Stage.ALGEBRA]
    assert [(each.type.short_name, each.is_real) for each in rule.instances] == [
        ("u8", False),
        ("f32", True),
        ("f64", True),
    ]
    law = rule.instances[0]
    assert {each.name: each.type for each in free_variables(law.lhs)} == {"m": I32, "c0": I32, "a": U8}
    assert law.rhs.args[1].body is Call(U8, "f", (parse_expr("m + s"),), CallKind.FUNC)
    assert pickle.loads(pickle.dumps(rule)).instances == rule.instances


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("sum(r, m, n, a) => a * n if n >= 0 for i32", 1),
        ("sum(r, m, n, a) => a * T(n) if n >= 0 for int", 8),
        ("sum(r, 0, n, r) => n * (n - 1) / 2", 1),
        ("sum(r, m, n, 0) => 0", 10),
        ("sum(r, m, n + k, f(r)) <=> sum(r, m, n, f(r)) + sum(r, m + n, k, f(r)) if n >= 0 && k >= 0 for index", 4),
        ("sum(r, m, n, f(r)) + f(m + n) => sum(r, m, n + 1, f(r)) if n >= 0 for u8", 1),
        ("sum(r, m, n, i32((uint8)f(r))) => i32(sum(r, m, n, u16(f(r)))) if n <= 257", 1),
        ("minimum(r, m, 0, f(r)) => highest(f) for int", 8),
        ("a * n => sum(r, 0, n, a) if n >= 0", 1),
    ],
)
def test_laws_load(text, count):
    (rule,) = parse_rules(f"a: {text}")
    assert rule.has_binder
    assert len(rule.instances) == count


def test_a_law_may_load():
    (law,) = parse_rules("a: sum(r, m, n, a * x[r]) => a * sum(r, m, n, x[r]) for u8")[0].instances
    assert law.shape is None
    assert isinstance(law.rhs.args[1].body, Load)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: sum(r, m, n, f(r)) => f(^r)", "outside that reduction's body"),
        ("a: sum(r, m, ^r, f(r)) => 0", "outside that reduction's body"),
        ("a: sum(r, m, n, f(r)) => 0 if ^r > 0", "cannot be used in a guard"),
        ("a: sum(r, m, n, f(r)) => ^f(m, n)", "f has 1 argument elsewhere in this rule, but 2 here"),
        ("a: sum(r, m, n, f(r)) => ^g(m)", "no g of a reduction's variable on the left side binds it"),
        ("a: sum(r, m, n, ^f(r)) <=> m + n", "on the right side"),
        ("a: sum(r, m, n, ^mni(a, b)) => 0", "there is no function called mni"),
        ("a: sum(r, m, n, f(r)) => 0 if ^f(m) > 0", "the function wildcard f cannot stand in a guard"),
        ("a: sum(r, m, n, f(r)) => ^f", "needs its arguments"),
        ("a: x + y => y if ^sum(r, 0, x, r) > 0", "sum cannot stand in a guard"),
        ("a: ^mni(x, y) => x", "there is no function called mni\n"),
        ("a: sum(r, m, n, ^sum(r, m, n, f(r))) => 0", "already the variable"),
        ("a: ^sum(c0, m, n, 0) => 0", "constant wildcard"),
        ("a: sum(r, m, ^u8(n), 0) => 0", "are i32, but this is u8"),
        ("a: sum(r, m, n, f(r)) => fold(^f(0))", "fold needs constants"),
        ("a: sum(r, m, n, ^broadcast(a, c0)) => 0", "cannot stand in a rule with a reduction"),
        ("a: ^sum(r, m, n, f(r) < a) => a < a", "not defined on bool"),
        ("bounds a: ^sum(r, m, n, x) in [0, 1]", "cannot stand in the pattern"),
        ("operator a(n) = ^sum(r, 0, n, r)", "cannot stand in the meaning"),
        ("stage simplify\n^a: sum(r, m, n, 0) => 0", "only in the stage algebra"),
    ],
)
def test_a_bad_law_is_refused_at_its_place(text, cause):
    with pytest.raises(ParseError, match=cause) as raised:
        parse_rules(text.replace("^", ""))
    assert raised.value.column == text.split("\n")[-1].index("^") + 1
