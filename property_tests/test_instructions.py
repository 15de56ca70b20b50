"""A selected `operator` line: its meaning, its text form and its OpenCL."""

import numpy as np
import pytest

from property_tests.test_backend import check
from rewrite_halide.interpreter import Overflow, evaluate, evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Instruction
from rewrite_halide.ir.parser import ParseError, parse_expr
from rewrite_halide.ir.printer import to_infix, to_text
from rewrite_halide.ir.records import from_json, to_json
from rewrite_halide.ir.traversal import free_variables
from rewrite_halide.ir.types import U8
from rewrite_halide.rules.language.loader import parse_rules

LINES = """
operator mean_up(x, y) = u8((u16(x) + u16(y) + 1) / 2) for u8 opencl "rhadd(x, y)"
operator promoted(y, x) = x * y + x for u8, i8 opencl "x * y + x"
operator distance(a, b) = absd(a, b) for i8, i32, u64 opencl "abs_diff(a, b)"
operator narrow(x) = u8(clamp(x, 0, 255)) for i16, i32 opencl "convert_sat(x)"
operator through(x, y) = u8((u32(x) + u32(y)) / 3) for u8 opencl "(convert_uint(x) + convert_uint(y)) / 3u"
operator below(x, y) = x < y for u8, f32 opencl "x < y"
operator less(x, y) = x < y for f64 opencl "isless(x, y)"
operator pick(int, u, f, y) = select(int, u, f) + y for u16, f32 opencl "select(f, u, int) + y"
operator neither(x, y) = !x && !y opencl "!x && !y"
"""


def applied():
    for line in parse_rules(LINES):
        for meaning in (meaning for type_ in line.types for meaning in line.meanings_at(type_)):
            types = (parameter.type for parameter in meaning.parameters)
            operands = (build.variable(f"{name}_{t.short_name}", t) for name, t in zip("xyzw", types, strict=False))
            yield build.selected(Instruction(line.name, meaning.parameters, meaning.value, line.opencl), *operands)


@pytest.mark.parametrize(("dialect", "lanes"), [("own", 1), ("own", 67), ("standard", 5)])
def test_the_text_computes_the_meaning(dialect, lanes):
    check(list(applied()), lanes, dialect)


def test_it_reads_back():
    for node in applied():
        wide = build.selected(node.instruction, *(build.const(arg.type.with_lanes(4), 1) for arg in node.args))
        for each in (node, wide, build.eq(node.instruction.meaning, node)):
            assert parse_expr(to_text(each)) is each
            assert from_json(to_json(each)) is each
        assert free_variables(node) == set(node.args)
    assert to_infix(next(applied())) == "mean_up((uint8)x_u8, (uint8)y_u8)"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('(uint8)operator::f("x", "x + x", "x; return 0", a)', "must be one expression"),
        ('(uint8)operator::f("x", "x + (uint8)y", "x", a)', "only its parameters"),
        ('(int8)operator::f("x", "x + x", "x", a)', "is uint8, not int8"),
        ('(uint8)operator::f("x", a)', "in quotes"),
        ('operator::f("x", "x + x", "x", a)', "state the type"),
    ],
)
def test_mistakes_in_its_text(text, cause):
    with pytest.raises(ParseError, match=cause):
        parse_expr(text, {"a": U8})


def test_its_meaning_overflows_as_any_other():
    square = parse_expr('(int32x2)operator::square("x", "x * x", "x * x", ramp(a, 1, 2))')
    values, overflowed = evaluate_each(square, {"a": np.array([3, 46340])})
    assert (values[0].tolist(), overflowed.tolist()) == ([9, 16], [False, True])
    with pytest.raises(Overflow):
        evaluate(square, {"a": 46340})
