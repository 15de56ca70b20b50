import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewrite_halide.check.strategies import expressions, statements
from rewrite_halide.ir import build as b
from rewrite_halide.ir import nodes as n
from rewrite_halide.ir.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_LANES, MAX_WORDS
from rewrite_halide.ir.parser import ParseError, parse_expr, parse_stmt
from rewrite_halide.ir.printer import to_infix, to_text
from rewrite_halide.ir.traversal import free_variables, inline_lets
from rewrite_halide.ir.types import BOOL, F32, F64, HANDLE, I32, I64, U8, U16, U64

x, y = b.variable("x"), b.variable("y")
p = b.variable("p", BOOL)

AWKWARD_NAMES = "let if in for block free true inf nanf uint8 u8x4 x8 min fold stringify image a.b a$2 x*/y `"
names = st.sampled_from(AWKWARD_NAMES.split()) | st.text(max_size=4)


@settings(max_examples=100)
@given(expressions(vectors=True))
def test_expressions_round_trip(expr):
    assert parse_expr(to_text(expr)) is expr
    bools = {variable.name: BOOL for variable in free_variables(expr) if variable.type == BOOL}
    assert parse_expr(to_infix(expr), bools) is inline_lets(expr)


@given(statements(vectors=True))
def test_statements_round_trip(stmt):
    assert parse_stmt(to_text(stmt)) is stmt


@settings(max_examples=80)
@given(names, st.sampled_from([I32, U8, F64]), st.sampled_from(n.CallKind), st.sampled_from(n.MemoryType))
def test_every_node_round_trips_under_any_name(name, type_, kind, memory):
    value, one = b.variable(name, type_), b.const(type_, 1)
    call = n.Call(type_, name, (x, b.variable(name)), kind, 1)
    leaf = n.Evaluate(call)
    stmts = [
        n.Evaluate(value),
        n.Evaluate(b.let(name, one, b.add(value, b.load(type_, name, x, p)))),
        n.LetStmt(name, one, b.store(name, b.i32(1), x)),
        n.AssertStmt(p, b.message(name, value)),
        n.AssertStmt(n.FALSE, n.StringImm(HANDLE, name)),
        n.Provide(name, (one,), ()),
        n.Provide(name, (one, call), (x, y), p),
        n.Allocate(name, type_, (b.mul(x, y), b.i32(-1)), n.Free(name), memory, p, call),
        n.Allocate(name, type_, (), n.NO_OP, new_expr=value),
        n.Allocate(name, type_, (x,), leaf, condition=b.load(BOOL, name, x)),
        n.Realize(name, (type_, I32), (x, y), (y, x), leaf, memory, b.lt(x, y)),
        n.Realize(name, (I32,), (), (), leaf),
        n.Prefetch(name, (type_,), (x,), (y,)),
        n.Atomic(name, n.ProducerConsumer(name, False, n.BARRIER)),
        n.IfThenElse(p, n.NO_OP, n.IfThenElse(b.not_(p), leaf, n.Block((n.IfThenElse(p, leaf),)))),
        n.Block((n.NO_OP, n.Block((leaf, leaf)), n.Block((leaf,)))),
        *(n.For(name, x, y, leaf, loop, n.Partition.Never) for loop in n.ForKind),
    ]
    whole = n.Block(tuple(stmts))
    assert parse_stmt(to_text(whole)) is whole
    assert parse_expr(to_text(call)) is call


@pytest.mark.parametrize("type_", [F32, F64])
@pytest.mark.parametrize("value", [0.1, -0.0, math.inf, -math.inf, math.nan, 1e-45, 3.4e38, 7.038531e-26, 1e22])
def test_floats_keep_their_bits(type_, value):
    with np.errstate(all="ignore"):
        for near in (value, *(np.nextafter(np.dtype(type_.dtype).type(value), side) for side in (-np.inf, np.inf))):
            constant = b.const(type_, float(near))
            assert parse_expr(to_text(constant)) is constant


def test_the_text_is_halides():
    text = """\
allocate a[uint16 * n * 2] in Stack
produce a {
 parallel (y, 0, n + -1) {
  let t = max(y*8, 0)
  if ((t % 2) == 0) {
   a[ramp(t, 1, 8)] = ((uint16x8)in[ramp(t, 1, 8)]/x8((uint16)3)) + uint16x8(x8(float32(y)*1.5f))
  } else {
   predicate ((uint1)0)
    a[t] = (uint16)3
  }
 }
}
free a
"""
    assert to_text(parse_stmt(text)) == text


def test_depth_costs_no_recursion_and_sharing_no_exponential_text():
    deep = shared = x
    nested = doubled = n.Evaluate(x)
    for level in range(10_000):
        deep = b.sub(level, deep) if level % 2 else b.let("y", y, b.minimum(deep, y))
        nested = n.For("x", x, y, nested) if level % 2 else n.LetStmt("y", x, nested)
    for _ in range(200):
        shared = b.add(shared, shared)
        doubled = n.IfThenElse(b.lt(shared, 0), doubled, doubled)
    assert parse_expr(to_text(deep)) is deep
    assert parse_stmt(to_text(nested)) is nested
    assert len(to_text(shared)) < 5000
    assert parse_expr(to_text(shared)) is parse_expr(to_infix(shared)) is shared
    assert parse_stmt(to_text(doubled)) is doubled


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [
        ("x + y*2 - 3 % x", "((x + (y*2)) - (3 % x))"),
        ("-x*-2", "((0 - x)*-2)"),
        ("x < 1 || !a && x >= 3", "((x < 1) || (!(uint1)a && (x >= 3)))"),
        ("a == b && a", "(((uint1)a == (uint1)b) && (uint1)a)"),
        ("select(c, a, b) || false", "(select((uint1)c, (uint1)a, (uint1)b) || (uint1)0)"),
        ("x & 0xff == 0", "(bitwise_and(x, 255) == 0)"),
        ("~x | y ^ x << 1 + y", "bitwise_or(bitwise_not(x), bitwise_xor(y, shift_left(x, 1 + y)))"),
        ("(x < 1) & (y < 1)", "((x < 1) && (y < 1))"),
        ("clamp(x, 0, 9)", "max(min(x, 9), 0)"),
        ("min(x, y, 3)", "min(x, min(y, 3))"),
        ("u8(x) + (1 + 2)", "(uint8(x) + ((uint8)1 + (uint8)2))"),
        ("u8(x) + y", "(int32(uint8(x)) + y)"),
        ("u8(x) + i8(y)", "(int8(uint8(x)) + int8(y))"),
        ("u8(x) + u16(y)", "(uint16(uint8(x)) + uint16(y))"),
        ("x*0.5", "(float32(x)*0.5f)"),
        ("f64(x)*0.1", "(float64(x)*0.1)"),
        ("shift_left(x, (uint32)2)", "shift_left(x, 2)"),
        ("x >> u32(y)", "shift_right(x, int32(min(uint32(y), (uint32)32)))"),
        ("1 << u8(y)", "shift_left((uint8)1, uint8(y))"),
        ("sqrt(x)", "sqrt(float32(x))"),
        ("(float32)sqrt_f32((float32)v)", "sqrt((float32)v)"),
        ("(uint8)v/2 <= v", "(((uint8)v/(uint8)2) <= (uint8)v)"),
        ("u8(300)", "uint8((int32)300)"),
        ("i32(x)", "x"),
        ("abs(x) + 1", "(abs(x) + (uint32)1)"),
        ("let t = u8(x) in t + 1", "(let t = uint8(x) in ((uint8)t + (uint8)1))"),
        ("in[ramp(x, 1, 4) aligned(4, 0)] + 1", "((int32x4)in[ramp(x, 1, 4)] + x4(1))"),
        ("\tx +\r\n y  # a comment", "(x + y)"),
    ],
)
def test_what_people_type(typed, meaning):
    assert to_text(parse_expr(typed)) == meaning


def test_declared_types_and_wide_literals():
    assert parse_expr("v + 1", {"v": U16}) is b.add(b.variable("v", U16), 1)
    assert parse_expr("u64(18446744073709551615)") is b.const(U64, 2**64 - 1)
    assert parse_expr("i64(x) + -9223372036854775808") is b.add(b.cast(I64, x), -(2**63))
    assert parse_stmt("out[x] = 1", {"out": U8}) is b.store("out", b.const(U8, 1), x)


def test_infix_has_few_parentheses():
    text = "(x + 1)*2 - (y - 3) < x/(y*4) && (a || !(x >= y)) && (x < 0) == true"
    assert to_infix(parse_expr(text)) == text


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("x +", (1, 4), "expected an expression"),
        ("(x + 1", (1, 7), "expected ')'"),
        ("x y", (1, 3), "expected an operator"),
        ("x +\n y \u2212 1", (2, 4), "U+2212 MINUS SIGN"),
        ("\u201cx\u201d", (1, 1), "LEFT DOUBLE QUOTATION MARK"),
        ("\u2018x\u2019", (1, 1), "LEFT SINGLE QUOTATION MARK"),
        ("x + 1e\u22125", (1, 7), "MINUS SIGN); write -"),
        ("x \u2264 y", (1, 3), "write <="),
        ("x\u00b2 + 1", (1, 2), "SUPERSCRIPT TWO"),
        ("x\u200b + 1", (1, 2), "ZERO WIDTH SPACE"),
        ('x + "y', (1, 5), "never closed"),
        ("x + `y", (1, 5), "never closed"),
        ("mni(x, y)", (1, 1), "no function called mni"),
        ("select(x < 1, y)", (1, 1), "takes 3 operands, not 2"),
        ("u8(x) + 300", (1, 9), "300 is not a value of type uint8"),
        ("x + 2147483648", (1, 5), "not a value of type int32"),
        ("x < y < 3", (1, 7), "bool"),
        ("x + 1 && y", (1, 3), "a bool is needed"),
        ("select(a, u8(x), y)", (1, 1), "uint8 and int32"),
        ("f32(x) & 1", (1, 8), "not defined on float32"),
        ("2x", (1, 1), "cannot read 2x"),
        ("9" * 5000, (1, 1), "999"),
    ],
)
def test_errors_give_the_place_and_the_cause(text, place, cause):
    with pytest.raises(ParseError) as raised:
        parse_expr(text)
    assert (raised.value.line, raised.value.column) == place
    assert cause in raised.value.cause
    assert len(str(raised.value)) < 400


def test_a_long_sum_and_many_lets_are_within_the_limits():
    total = parse_expr(" + ".join(f"{index}*x{index}" for index in range(10_000)))
    assert to_text(total.args[1]) == "(9999*x9999)"
    assert parse_expr(to_infix(total)) is total
    lets = "".join(f"let t{index + 1} = t{index} + 1 in " for index in range(2000)) + "t2000"
    assert to_infix(parse_expr(lets)) == "t0" + " + 1" * 2000
    assert parse_expr(to_text(parse_expr(lets))) is parse_expr(lets)


@pytest.mark.parametrize(
    ("parse", "text", "limit"),
    [
        (parse_expr, lambda: "(" * 30_000 + "x" + ")" * 30_000, MAX_DEPTH),
        (parse_expr, lambda: "!" * 30_000 + "x", MAX_DEPTH),
        (parse_expr, lambda: "x + " * MAX_DEPTH + "x", MAX_DEPTH),
        (parse_expr, lambda: f"min({'x, ' * MAX_DEPTH}x)", MAX_DEPTH),
        (parse_stmt, lambda: "{" * 30_000 + "}" * 30_000, MAX_DEPTH),
        (parse_expr, lambda: "x + " * MAX_WORDS + "x", MAX_WORDS),
        (parse_expr, lambda: "x" * (MAX_CHARACTERS + 1), MAX_CHARACTERS),
        (parse_expr, lambda: "ramp(x, 1, 1000000000)", MAX_LANES),
        (parse_expr, lambda: "x1025(x)", MAX_LANES),
        (parse_expr, lambda: "(u8x100000)v", MAX_LANES),
        (parse_stmt, lambda: "allocate a[u8x2048]", MAX_LANES),
    ],
)
def test_text_past_a_limit_is_refused(parse, text, limit):
    with pytest.raises(ParseError, match=f"{limit:,}") as raised:
        parse(text())
    assert len(str(raised.value)) < 400


def test_what_halide_prints_is_read():
    hl = pytest.importorskip("halide")
    u, v, byte, real = hl.Var("u"), hl.Var("v"), hl.Param(hl.UInt(8), "byte"), hl.Param(hl.Float(32), "real")
    image = hl.ImageParam(hl.UInt(8), 2, "image")

    def printed(expr):
        return repr(expr).partition(": ")[2][:-1]

    for expr in (
        hl.select((u <= v) & (u != 3) | (u > v), u / v % 3, hl.max(u * 2 - v, -1)),
        hl.u16(byte + 1) * 3 + hl.u16(image[u, hl.likely(v)]),
        hl.i64(hl.reinterpret(hl.Int(32), real)) + 1,
    ):
        assert to_text(parse_expr(printed(expr), {"image": U8})) == printed(expr)
    typed = "sqrt((f32)real*1.5) + f32(abs(u << 2)) < 2 && !is_nan(real)"
    expr = (hl.sqrt(real * 1.5) + hl.f32(hl.abs(u << 2)) < 2) & hl.logical_not(hl.is_nan(real))
    assert parse_expr(printed(expr)) is parse_expr(typed)


def test_the_caret_is_under_the_mistake():
    with pytest.raises(ParseError) as raised:
        parse_expr("\tx + * y", file="queries.txt", line=7)
    assert str(raised.value) == "queries.txt:7:6: expected an expression, but found '*'\n    \tx + * y\n    \t    ^"


WORDS = (
    "( ) ( ) [ ] { } , , + - * / < == && ! ~ & << = x y 1 0 2.5 1e999 true let in if else for min select "
    'u8 (u8) (f32x4) (handle64) x4 ramp shuffle abs reinterpret<f32> fold clamp f image:: @1 @1= ` " \n '
    'allocate realize predicate assert block free "s" \u00b2 \u0663 \0'
)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=10).map(" ".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused_clearly(text):
    for parse in (parse_expr, parse_stmt):
        try:
            node = parse(text)
        except ParseError as error:
            assert str(error).endswith("^")
        else:
            assert parse(to_text(node)) is node
