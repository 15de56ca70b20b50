import json
import math

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from rewrite_halide.check import Verdict, check_rules, driver, require_sound, soundness
from rewrite_halide.check.scalars import case
from rewrite_halide.check.scalars.claims import unfolded
from rewrite_halide.check.scalars.proofs import Finding
from rewrite_halide.cli.check import check
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.testing import assert_sound


def report_on(text):
    return soundness.check_rule(parse_rules(f"rule: {text}")[0], warnings=False)


@pytest.mark.parametrize(
    "text",
    [
        "x + 1 > x => true for index",
        "(x * c0 + y) / c1 => (x + y / c0) / fold(c1 / c0) if c1 % c0 == 0 && c0 > 0 && c1 > 0 for index",
        "(x % c0) % c1 => x % c1 if c0 % c1 == 0 && c0 != 0 for int",
        "((x / c0) * c0) / c1 => x / c1 if c1 % c0 == 0 && c0 > 0 && c1 > 0 for index",
        "x % c0 + ((x / c0) % c1) * c0 => x % fold(c0 * c1) if c0 > 0 && c1 > 0 for index",
        "((x + c0) / c1) * c1 - x => (0 - x) % c1 if c1 > 0 && c0 + 1 == c1 for index",
        "((x % c0) * y) % c0 => (x * y) % c0 for index",
        "x * (y + z) <=> x * y + x * z for int",
        "x % c0 => x & fold(c0 - 1) if c0 > 0 && (c0 & (c0 - 1)) == 0 for i32, u16",
        "u32((u64(x) + u64(y)) / 2) => (x & y) + ((x ^ y) >> 1) for u32",
        "i64(x + y) => i64(x) + i64(y) for i32",
        "x * 2 => x << 1 for int",
        "abs(x - y) => absd(x, y) for index",
        "select(a || b, t, f) => select(a, t, select(b, t, f))",
        "likely(x) + y => likely(x + y)",
        "x + -0.0 => x for float",
        "x / 2 => x * 0.5 for float",
        "i32(f64(x)) => x for i32",
        "(x + y) + z => x + (y + z) for real",
        "log(x * y) => log(x) + log(y) if x > 0 && y > 0 for real",
        "sin(x) * sin(x) + cos(x) * cos(x) => 1 for real",
        "min(x, y) + z => min(x + z, y + z) for real",
    ],
)
def test_true_rules_are_proved(text):
    report = report_on(text)
    assert (report.verdict, report.counterexample) == (Verdict.PROVED, None)


@pytest.mark.parametrize(
    ("text", "largest"),
    [
        ("x / x => 1 for int", 0),
        ("(x * y) / y => x for index", 1),
        ("(x + c0) / c1 => x / c1 + fold(c0 / c1) if c1 > 0 for index", 3),
        ("max(x, max(y, x) + c0) => max(x, y) + c0 if c0 > 0 for u8", 255),
        ("max(x, c0) + c1 == c2 => false if c0 + c1 > c2 for i8", 128),
        ("x + c0 => x if c0 + 1 < c0 for i8", 127),
        ("x * 12345679 == 1 => false for u32", 2**32),
        ("select(x == 77777 && y == x * 3, 0, z) => z for i64", 233331),
        ("(x >> c0) << c0 => x for int", 1),
        ("abs(x - y) => absd(x, y) for i8", 128),
        ("u64(x) => u64(u32(x)) for i32", 1),
        ("i32(f32(x)) => x for i32", 2**25),
        ("a || b => a", 1),
        ("x + 0 => x", 0),
        ("min(x, y) => min(y, x) for float", 0),
        ("x < y => !(y <= x)", math.inf),
        ("(x + y) + z => x + (y + z) for float", math.inf),
        ("exp(log(x)) => x for float", 2),
        ("sqrt(x * x) => x for real", 1),
        ("atan(tan(x)) => x for real", 4),
        ("x + 1e-9 => x for real", 0),
    ],
)
def test_false_rules_get_a_small_counterexample_that_the_interpreter_confirms(text, largest):
    report = report_on(text)
    found = report.counterexample
    assert report.verdict is Verdict.DISPROVED
    assert not any(abs(value) > largest for value in found.values.values())
    (instance,) = (each for each in report.rule.instances if found.type == (each.type and each.type.short_name))
    left, right, guard = (
        evaluate(unfolded(part), found.values) for part in (instance.lhs, instance.rhs, instance.guard)
    )
    assert guard
    assert left.tobytes() != right.tobytes()
    assert not (np.isnan(left) and np.isnan(right))


def test_each_type_has_its_own_verdict():
    report = report_on("x + 1 > x => true for u8, i32, f32")
    assert report.by_type == {"u8": "disproved", "i32": "proved", "f32": "disproved"}
    assert "for u8 at x = 255, the left side is false, but the right side is true" in str(report)


def test_the_backward_direction_is_checked():
    assert "from right to left" in str(report_on("x * 2 <=> x << 1 for i32").counterexample)


def test_a_wrapping_left_side_cannot_become_index_arithmetic():
    assert "on unbounded integers" in str(report_on("i32(i64(x) + i64(y)) => x + y for i32").counterexample)


def test_what_holds_of_the_interpreters_sine_is_only_tested():
    assert report_on("sin(f32(x)) <= 1 => true for u8").verdict is Verdict.TESTED


def test_without_the_solver_eight_bits_are_exhausted_and_wider_types_are_tested(monkeypatch):
    monkeypatch.setattr(case, "decide", lambda *_: Finding())
    assert report_on("(x + y) - y => x for u8, u16").by_type == {"u8": "proved", "u16": "tested"}
    needle = report_on("x * 37 + 11 == 200 && y * 5 == 99 && z * 7 == 33 => false for u8")
    assert needle.verdict is Verdict.DISPROVED


WARNINGS = {
    "min(x, y) + 1 => min(x + 1, y + 1) for index": "can introduce overflow",
    "x + c0 => x if c0 > 0 && c0 < 0 for int": "guard can never hold",
    "x + c0 => x if c0 + 1 < c0 for i32": "guard can never hold",
    "x * y => 0 if x < 0 for u32": "guard can never hold",
    "(x + y) - y => x for index": "already derive",
    "popcount(x) + 0 <=> popcount(x) for i32": "already derive",
    "abs(x) => x for int": "does not fit i8, i16, i32, i64",
    "!!a <=> a": "never fires from the right",
}


def test_warnings():
    reports = check_rules(parse_rules("".join(f"r{n}: {text}\n" for n, text in enumerate(WARNINGS))))
    for report, warning in zip(reports, WARNINGS.values(), strict=True):
        assert report.verdict is Verdict.PROVED and any(warning in each for each in report.warnings), report


def test_a_rule_is_derived_from_its_neighbours_but_not_from_itself_or_from_a_false_rule():
    reports = check_rules(
        parse_rules(
            "rotate: popcount((x << 1) | (x >> 7)) => popcount(x) for u8\n"
            "twice: popcount((x << 1) | (x >> 7)) * y => y * popcount(x) for u8\n"
            "lowest: count_trailing_zeros(x | 1) => 0 for u8\n"
            "wrong: count_trailing_zeros(x | y) => 0 for u8\n"
        )
    )
    assert [bool(report.warnings) for report in reports] == [False, True, False, False]


MIXED = "good: x * 1 => x for int\nbad: x - x => 0 for f32\nrewrite(x / x, 1)\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.rules"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def run_check(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_json_lists_the_rules_of_all_files_in_order(write):
    many = "".join(f"r{n}: x * {n} => {n} * x for u8\n" for n in range(8))  # enough for a second process
    result = run_check(write(MIXED), write(many, "more.rules"), "--json", "--no-warnings")
    assert result.exit_code == 1
    assert [(each["name"], each["verdict"], each["counterexample"]) for each in json.loads(result.stdout)] == [
        ("good", "proved", None),
        ("bad", "disproved", {"x": "inf"}),
        ("mine:3", "disproved", {"x": 0}),
        *((f"r{n}", "proved", None) for n in range(8)),
    ]


def test_warnings_do_not_fail_the_command(write):
    result = run_check(write("a: x + 0 => x for index"))
    assert result.exit_code == 0
    assert result.stdout.endswith("1 rule: 1 proved, 0 tested, 0 disproved; 1 with warnings\n")


def test_the_pytest_helper(write):
    with pytest.raises(AssertionError, match=r"(?s)bad: disproved.*x = inf.*mine:3: disproved"):
        assert_sound(write(MIXED))
    path = write("a: x + 0 => x for index")
    assert [report.name for report in assert_sound(path)] == ["a"]
    with pytest.raises(AssertionError, match="already derive"):
        assert_sound(path, allow_warnings=False)


def test_verdicts_are_kept_by_a_rules_text(tmp_path, monkeypatch):
    checked = []

    def counting(rules, *others, check=driver._check_some):
        checked.extend(rule.name for rule in rules)
        return check(rules, *others)

    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(driver, "_check_some", counting)
    require_sound(parse_rules("first: x / 1 => x for int"))
    require_sound(parse_rules("renamed: x / 1 => x for int"))
    for name in ("edited", "again"):
        with pytest.raises(HalideError, match=f"(?s){name}: disproved.*x = 1"):
            require_sound(parse_rules(f"{name}: x / 2 => x for int"))
    assert checked == ["first", "edited"]

    for entry in (tmp_path / "verdicts").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"disproved", b"proved"))
    with pytest.raises(HalideError, match="disproved"):
        require_sound(parse_rules("damaged: x / 2 => x for int"))

    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(entry))  # a file, so nothing can be written below it
    require_sound(parse_rules("uncached: x / 1 => x for int"))
    assert checked[2:] == ["damaged", "uncached"]
