"""Each built-in rule file earns its place: a kernel loses something without it, and a user's copy gives it back."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.traversal import walk
from rewrite_halide.rules.library import builtin_rules

SIZE = 32
x, r = hl.Var("x"), hl.RDom([(0, 4)], "r")
NAMES = {"hl": hl, "x": x, "r": r.x}
for dtype in ("uint8", "uint16", "int32", "float32"):
    NAMES[dtype] = hl.Buffer((np.arange(4 * SIZE) * 37 % 101).astype(dtype), dtype)


def operators(f, **options):
    nodes = walk(*(n for n in walk(f.lower(**options).statement) if isinstance(n, ir.Store | ir.LetStmt)))
    return Counter(node.op for node in nodes if isinstance(node, ir.Op))


def count_of(name):
    return lambda f, **options: operators(f, **options)[name]


def scattered_loads(f, **options):
    loads = [node for node in walk(f.lower(**options).statement) if isinstance(node, ir.Load) and node.type.is_vector]
    return sum("ramp" not in repr(load.index)[:4] or load.index.args[1].value != 1 for load in loads)


def points_computed(f, **options):
    return Interpreted(f, [SIZE], optimised=True, **options).stores["table"]


def loops(f, **options):
    return -sum(isinstance(node, ir.For) for node in walk(f.lower(**options).statement))


# A value, whether it is vectorized, and a measure that is lower with the file.
SHOWN = {
    "arithmetic": ("(uint8[x] + uint8[x + 1]) - uint8[x + 1]", False, count_of("sub")),
    "bits": ("(uint8[x] ^ uint8[x + 1]) ^ uint8[x + 1]", False, count_of("bitwise_xor")),
    "casts": ("hl.u8(hl.i64(uint16[x]))", False, count_of("cast")),
    "comparisons": ("hl.u8((uint8[x] <= uint8[x + 1]) & (uint8[x + 1] <= uint8[x]))", False, count_of("le")),
    "division": ("(uint8[x] % uint8[x + 1]) % uint8[x + 1]", False, count_of("mod")),
    "floats": ("hl.floor(hl.floor(float32[x] * 0.25))", False, count_of("floor")),
    "logic": ("hl.u8((uint8[x] > 9) & ((uint8[x] > 9) | (uint16[x] > 50)))", False, count_of("or")),
    "minmax": ("hl.min(uint8[x], uint8[x + 1]) + hl.max(uint8[x], uint8[x + 1])", False, count_of("min")),
    "reals": ("(float32[x] + float32[x + 1]) - float32[x + 1]", False, count_of("sub")),
    "selects": ("hl.select(uint8[x] < uint8[x + 1], uint8[x], uint8[x + 1])", False, count_of("select")),
    "likely": ("hl.select((x > 3) & (uint8[x] > 9), hl.likely(uint8[x]), 7)", False, loops),
    "ramps": ("uint8[x + int32[0] % 4]", True, scattered_loads),
    "phases": ("uint8[x / 2]", True, scattered_loads),
    "memory": ("uint8[2 * x]", True, scattered_loads),
    "strides": ("uint8[x << 1]", True, scattered_loads),
    "integer_bounds": ("hl.min(hl.i32(uint8[x]) * hl.i32(uint16[x]), 17_000_000)", False, count_of("min")),
    "bit_bounds": ("table[hl.i32(uint8[x] & 7)]", False, points_computed),
    "float_bounds": ("table[hl.i32(hl.u8(hl.f32(x) * 0.5))]", False, points_computed),
    "condition_bounds": ("table[hl.select(x < 90, 1, 50)]", False, points_computed),
    "limits": ("table[hl.select(x < 6, x, 11 - x)]", False, points_computed),
    "ends": ("table[x + 1] + table[x + 2] + table[x + 3]", False, count_of("max")),
    "clamps": ("table[hl.clamp(x, 0, 9)] + table[hl.clamp(x + 2, 0, 9)]", False, count_of("max")),
}
# The tests of instruction selection, of associativity, of the prover and of the language show these.
ELSEWHERE = {"bit_lemmas", "product_lemmas", "algebra", "reductions", "fixed_point"}


def pipeline(name):
    value, is_vectorized, _ = SHOWN[name]
    table, f = hl.Func("table"), hl.Func("f")
    table[x] = x * x
    f[x] = eval(value, NAMES | {"table": table.compute_root()})
    return f.bound(x, 0, SIZE).vectorize(x, 8) if is_vectorized else f.compute_root()


def test_no_file_is_left_out():
    files = {Path(rule.file) for rule in builtin_rules()}
    assert {file.stem for file in files if file.parent.name != "device"} - ELSEWHERE == SHOWN.keys()


@pytest.mark.parametrize("name", SHOWN)
def test_a_kernel_loses_its_optimisation_and_a_copy_gives_it_back(name, tmp_path):
    f, measure, math = pipeline(name), SHOWN[name][2], {"fast_math": name == "reals"}
    assert measure(f, **math) < measure(f, without=name, **math)
    for without in ((), name):
        assert np.array_equal(f.realize([SIZE], without=without, **math), f.interpret([SIZE]))
    copy = tmp_path / "mine.rules"
    copy.write_text(Path(next(rule.file for rule in builtin_rules() if rule.rule_set == name)).read_text())
    assert f.lower(rules=copy, without=name, check_rules=False, **math).statement is f.lower(**math).statement


def test_a_users_line_narrows_what_is_computed(tmp_path):
    (tmp_path / "mine.rules").write_text("bounds gap: x - x / 2 in [0, hi(x) - hi(x) / 2] if lo(x) >= 0 for i32\n")
    table, f = hl.Func("table"), hl.Func("f")
    table[x] = x * x
    level = hl.i32(NAMES["uint8"][x])
    f[x] = table.compute_root()[level - level / 2]
    assert (points_computed(f), points_computed(f, rules=tmp_path / "mine.rules")) == (383, 129)
    assert np.array_equal(f.realize([SIZE], rules=tmp_path / "mine.rules"), f.interpret([SIZE]))
