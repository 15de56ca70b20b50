"""Operator lines reach kernels however a pipeline spells them, and each device file does its work."""

import re
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from pipeline_tests.test_vector_code import noise
from rewrite_halide.engine import Engine
from rewrite_halide.engine.selection import cheapest_instructions
from rewrite_halide.extract.costs import COST_MODELS
from rewrite_halide.fuzz.comparisons.posing import Posing, posing_device
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import walk
from rewrite_halide.ir.types import F32, I32, U8
from rewrite_halide.rules import library
from rewrite_halide.rules.language.loader import parse_rules

x = hl.Var("x")
MEAN_UP = 'operator mean_up(x, y) = u8((u16(x) + u16(y) + 1) / 2)   for u8   opencl "rhadd(x, y)"   cost 1\n'


def instructions(root):
    return [node.instruction.name for node in walk(root) if isinstance(node, ir.Selected)]


def func(formula, lanes, dtype=np.uint8):
    a, b = (hl.Buffer(noise(dtype, 256, seed=seed), name)[x] for seed, name in enumerate("ab"))
    f = hl.Func("f")
    f[x] = formula(a, b)
    f.bound(x, 0, 256)
    return f.vectorize(x, lanes) if lanes > 1 else f


def added(tmp_path, text):
    (tmp_path / "mine.rules").write_text(text)
    return {"rules": tmp_path / "mine.rules", "check_rules": False}


def means(a, b):
    table = hl.Buffer(noise(np.int16, 256))
    return (
        hl.u8((hl.u16(a) + hl.u16(b) + 1) / 2),
        hl.u8((1 + hl.u16(b) + hl.u16(a)) >> 1),
        hl.u8((hl.i32(a) + b + 1) / 2),
        (hl.i32(a) + 1 + b) / 2 * 1000,
        hl.rounding_halving_add(a, b),
        table[(hl.i32(a) + b + 1) >> 1],
    )


@pytest.mark.any_driver
@pytest.mark.parametrize("lanes", [1, 32])
def test_an_operator_is_found_in_each_spelling(tmp_path, lanes):
    f, options = func(means, lanes), added(tmp_path, MEAN_UP)
    lowered = f.lower(**options)
    stores = [node for node in walk(dict(lowered.passes)["select"]) if isinstance(node, ir.Store)]
    lets = [node for node in walk(dict(lowered.passes)["select"]) if isinstance(node, ir.LetStmt)]
    values = [node.value for node in stores + lets if any(isinstance(part, ir.Load) for part in walk(node.value))]
    assert [instructions(value) for value in values] == [["mean_up"]] * 6
    assert lowered.fired["mean_up"] and "rhadd(" in f.compile_to_opencl(**options)
    assert_equal(f.realize([256], **options), f.interpret([256]))


def selected(text, rules, device="cpu", **keywords):
    engine = Engine([*library.builtin_rules(), *parse_rules(rules)], **keywords).on(device)
    expr = engine.simplify(parse_expr(text, {"a": U8, "b": U8, "p": F32, "q": F32, "i": I32, "j": I32}))
    return instructions(cheapest_instructions(engine, [expr]).get(expr, expr))


BLEND = 'operator blend(x, y) = u8((u16(x) * 3 + u16(y) + 2) >> 2) for u8 opencl "hadd(x, rhadd(x, y))"'
HALF_SUM = 'operator half_sum(x, y) = (x + y) / 2 for f32 opencl "(x + y) * 0.5f"'
SMALL = 'operator small(x, y) = x * y if 0 <= x && x < 4096 && 0 <= y && y < 4096 for i32 opencl "mul24(x, y)"'
SPREAD = 'operator spread(x, y) = (x + y) / 2 for i32 opencl "(x + y) >> 1"'


@pytest.mark.parametrize(
    ("text", "rules", "names"),
    [
        ("u8((i32(b) + 3 * i32(a) + 2) / 4)", BLEND, ["blend"]),
        ("(q + p) / 2", HALF_SUM, ["half_sum"]),  # which the simplifier makes a product
        ("strict_float((q + p) / 2)", HALF_SUM, ["half_sum"]),
        ("(i % 4096) * (j % 100)", SMALL, ["small"]),
        ("(i % 4097) * (j % 100)", SMALL, []),
        ("u8((u16(a) + u16(b) + 1) / 2)", MEAN_UP.replace("cost 1", "cost 50"), []),
        ("u8((u16(a) + u16(b) + 1) / 2)", f"device gpu\n{MEAN_UP}", []),
        ("u8((u16(a) + u16(b) + 1) / 2)", f"device other_cpu\n{MEAN_UP}", []),
        ("u8((i % 512 + i32(b) + 1) / 2)", MEAN_UP, []),
        (
            "(a | b) - ((a ^ b) >> 1)",
            f"stage select\n{MEAN_UP}m: rounding_halving_add(x, y) => mean_up(x, y)",
            ["mean_up"],
        ),
        # The rule's sum may overflow, and then the OpenCL text claims nothing.
        ("(i & j) + ((i ^ j) >> 1)", f"{SPREAD}\nm: halving_add(x, y) => spread(x, y) for i32", []),
    ],
)
def test_what_is_selected(text, rules, names):
    assert selected(text, rules) == names


def test_an_operator_about_reals_needs_fast_math():
    line = 'operator mix(x, y) = x * y + x for real opencl "mad(x, y, x)"'
    assert selected("p * q + p", line) == selected("strict_float(p * q + p)", line, fast_math=True) == []
    assert selected("p * q + p", line, fast_math=True) == ["mix"]


def test_the_host_computes_an_operator_by_its_meaning(tmp_path):
    p, q = hl.Param(hl.UInt(8), "p", 255), hl.Param(hl.UInt(8), "q", 254)
    f, options = func(lambda a, _: a ^ hl.u8((hl.u16(p) + q + 1) / 2), 1), added(tmp_path, MEAN_UP)
    assert instructions(f.lower(**options).statement) == ["mean_up"] and "rhadd" not in f.compile_to_opencl(**options)
    assert_equal(f.realize([256], **options), f.interpret([256]))


def built_ins(a, b):
    wide, signed = hl.i32(a), (hl.i8(a), hl.i8(b))
    return (
        hl.u8(hl.min(wide + b, 255)),
        hl.i8_sat(hl.i32(signed[0]) - signed[1]),
        hl.u8((wide + b) / 2),
        hl.i8((hl.i16(signed[0]) + signed[1] + 1) >> 1),
        hl.absd(*signed),
        hl.u8(hl.u16(a) * b / 256),
        wide * 70001 + hl.i32(b) * hl.i32(a),
        hl.u8_sat((wide << 20) - 9999 * hl.i32(b)),
    )


@pytest.mark.any_driver
def test_each_kind_of_device_gets_its_own_built_in_functions():
    f, gpu = func(built_ins, 1), posing_device(Posing(as_gpu=True))
    lines = {rule.name for rule in library.builtin_rules() if getattr(rule, "opencl", None)} - {"rounded_mean"}
    assert set(instructions(f.lower(device=gpu).statement)) == lines
    assert_equal(f.realize([256], device=gpu), f.interpret([256]))
    mean = "u8((i32(a) + i32(b)) / 2)"
    assert [selected(mean, "", device) for device in ("cpu", "other_cpu")] == [[], ["hadd"]]


# A kernel that needs each file, and what its text loses without it.
FILES = {
    "device": (lambda a, b: hl.u8((hl.i32(a) * 3 + b + 2) / 5), r"ushort16\)\(5\)"),
    "divisors": (lambda a, b: (a / 8, a % 16, b / 7, hl.i64(b) * 9 % 1000), r"^(?![\s\S]*total_)"),
    "idioms": (lambda a, b: hl.u8((hl.u16(a) + b + 1) / 2), "rhadd"),
    "instructions": (hl.saturating_add, "add_sat"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_file_serves_a_kernel_and_a_copy_takes_its_place(name, tmp_path):
    folder = Path(library.__file__).parent / "device"
    assert {path.stem for path in folder.glob("*.rules")} - {"definitions"} == FILES.keys()
    formula, sign = FILES[name]
    on = {"device": posing_device(Posing(as_gpu=name in ("idioms", "instructions")))}
    f, off = (
        func(formula, 1 if on["device"].is_gpu else 16, np.int32 if name == "divisors" else np.uint8),
        {"without": name, **on},
    )
    assert re.search(sign, f.compile_to_opencl(**on)) and not re.search(sign, f.compile_to_opencl(**off))
    copy = added(tmp_path, (folder / f"{name}.rules").read_text())
    assert f.compile_to_opencl(**off, **copy) == f.compile_to_opencl(**on)
    for options in (on, off):
        assert_equal(f.realize([256], **options), f.interpret([256]))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_function_costs_more_than_a_product(device):
    costs = Engine().on(device).costs
    assert costs is COST_MODELS[device]
    assert all(costs.cost(name, True) > 3 * costs.cost("mul", False) for name in ("pow", "exp", "sin", "sqrt", "atan2"))
    square = Engine(fast_math=True).on(device).simplify(parse_expr("pow((float32)p, 2)"))
    assert square is parse_expr("(float32)p * (float32)p")


def test_a_limit_that_stops_rules_with_an_aim_is_reported(tmp_path):
    endless = "stage select\nserves widths\ngrow: x + c0 => (x + fold(c0 + 1)) - 1 for u32\n"
    f = func(lambda a, b: hl.u8((hl.u32(a) * b + 7) / 3), 32)
    with pytest.warns(RuntimeWarning, match="limit, with these rules still firing: grow"):
        found = f.realize([256], **added(tmp_path, endless))
    assert_equal(found, f.interpret([256]))
