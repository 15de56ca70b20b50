"""Lines of the `define` stage, which say how a kernel writes the operators that C lacks."""

import re
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from rewrite_halide.check import Verdict, check_rules
from rewrite_halide.rules import library
from rewrite_halide.rules.language import parse_rules

x = hl.Var("x")


def awkward():
    a, b = (hl.Buffer(np.uint8(values)) for values in ([0, 7, 200, 255] * 4, np.repeat([0, 1, 9, 255], 4)))
    signed = hl.i8(a[x]), hl.i8(b[x])
    real = hl.i32(hl.f32(a[x]) * 1e9 / hl.f32(b[x]))
    return hl.lambda_func(x, (a[x] / b[x], a[x] << b[x], signed[0] % signed[1], hl.absd(*signed), real)).compute_root()


def added(tmp_path, text):
    (tmp_path / "mine.rules").write_text(text)
    return tmp_path / "mine.rules"


def test_a_copy_of_the_built_in_file_gives_the_same_kernel(tmp_path):
    copy = added(tmp_path, (Path(library.__file__).parent / "device/definitions.rules").read_text())
    f, options = awkward(), {"rules": copy, "without": "definitions", "check_rules": False}
    assert f.compile_to_opencl(**options) == f.compile_to_opencl()


def test_an_added_line_goes_before_the_built_in_one(tmp_path):
    line = "by_mask: x / y => x / (y | u8(y == 0)) & select(y == 0, 0, 255) for u8\n"
    f, rules = awkward(), added(tmp_path, f"stage define\n{line}")
    assert "255" in f.compile_to_opencl(rules=rules).partition("total_div")[2].partition("}")[0]
    assert "255" not in f.compile_to_opencl().partition("total_div")[2].partition("}")[0]
    assert_equal(f.realize([16], rules=rules), f.interpret([16]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x / y => select(y == 0, 0, x / y) for u8", "y = 0, .* C does not define"),
        ("x % y => select(y > 0, x % max(y, 1), i8(i16(x) % i16(y))) for i8", "x = -1, .* C does not define"),
        ("x << y => select(y < 8, x << min(y, 8), 0) for u8", "y = 8, .* C does not define"),
        ("i32(x) => i32(max(x, -2147483648.0)) if x == x for f32", "for any operands"),
        ("u32(x) => u32(max(x, 0)) for f32", "C does not define"),
        ("x / c0 => x / c0 for u8", "for any operands"),
        ("x + y => y + x for u8", "an operator that C lacks"),
        ("abs(x) => abs(x) for u8", "C has no abs"),
        ("abs(x) => u32(select(x < 0, 0 - x, x)) for i32", "must be unsigned"),
    ],
)
def test_a_true_line_that_c_would_get_wrong_is_disproved(line, cause):
    [report] = check_rules(parse_rules(f"stage define\nmine: {line}"), warnings=False)
    assert report.verdict is Verdict.DISPROVED
    assert re.search(cause, report.counterexample.description)


def test_a_verdict_for_another_stage_is_not_taken(tmp_path):
    line = "mine: x / y => select(y == 0, 0, x / y) for u8\n"
    awkward().lower(rules=added(tmp_path, f"rounds 1\n{line}"))
    with pytest.raises(hl.HalideError, match="C does not define"):
        awkward().lower(rules=added(tmp_path, f"stage define\n{line}"))


def test_lines_that_define_each_other_are_refused(tmp_path):
    lines = "stage define\nquotient: x / y => (x - x % y) / max(y, 1) & select(y == 0, 0, 255) for u8\n"
    lines += "remainder: x % y => select(y == 0, 0, x - x / y * y) for u8\n"
    with pytest.raises(hl.HalideError, match="define div of uint8 and mod of uint8 by each other"):
        awkward().realize([16], rules=added(tmp_path, lines))
