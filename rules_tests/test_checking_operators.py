"""The OpenCL text of an `operator` line is run on a device against its meaning."""

from dataclasses import replace

import pytest

import rewrite_halide as hl
from rewrite_halide.backend import choose_device
from rewrite_halide.check import Verdict, check_rules, driver, require_sound
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.rules.language.loader import parse_rules

MEAN = "operator mean(x, y) = u8((u16(x) + u16(y) + 1) / 2) for u8 opencl "


def check(text, **options):
    return check_rule(parse_rules(text)[0], **options)


@pytest.mark.parametrize(
    "text",
    [
        "operator twice(x) = x + x",
        MEAN + '"rhadd(x, y)"',
        'operator f(x, y) = x / y if x >= 0 && y > 0 for i32 opencl "x / y"',
        'operator f(x, y) = x + y if x * 3 == 370370367 && y == x + 5 for i32 opencl "x * 2 + 5"',
        'operator f(x, y, z) = x * y + z for real opencl "fma(x, y, z)"',
        'operator f(x) = exp(x) for f32 opencl "exp(x)"',
    ],
)
def test_a_true_line_is_proved(text):
    report = check(text)
    assert (report.verdict, report.warnings) == (Verdict.PROVED, ())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (MEAN + '"hadd(x, y)"', "for u8 at x = 1, y = 0, the meaning is 1, but the text gives 0, for scalars on "),
        # C widens scalars before it adds them, but not vectors.
        (MEAN + '"(x + y + (uchar)1) / (uchar)2"', "the meaning is 128, but the text gives 0, for vectors of 2 lanes"),
        (MEAN + '"sizeof(x) == 16 ? x : rhadd(x, y)"', "for vectors of 16 lanes"),
        (MEAN + '"x == (uchar)171 && y == (uchar)93 ? x : rhadd(x, y)"', "at x = 171, y = 93, "),
        ('operator f(x, y) = min(x, y) for f32 opencl "fmin(x, y)"', "the meaning is nan"),
        ('operator f(x, y) = max(x, y) if x - y > 0 for i32 opencl "as(as_uint(x) - as_uint(y)) > 0 ? x : y"', "gives"),
        ('operator f(x) = x / 3 for real opencl "x * 0.3333f"', "at x = 1.0, the meaning is 0.33333334"),
        ('operator f(x, y) = x + y if x * 3 == 370370367 && y == x + 5 for i32 opencl "x * 2"', "x = 123456789"),
    ],
)
def test_a_mismatch_is_shown(text, said):
    report = check(text)
    assert report.verdict is Verdict.DISPROVED
    assert said in str(report.counterexample)


def test_text_that_does_not_compile_at_one_type_leaves_the_others_proved():
    report = check('operator f(x, y) = min(x, y) for i32, f32 opencl "min(x, y) | 0"')
    assert report.by_type == {"i32": "proved", "f32": "disproved"}
    assert "does not compile" in str(report) and "invalid operands" in str(report)


def test_a_guard_that_never_holds_is_warned_of():
    report = check('operator f(x, y) = x + y if x < y && y < x for u32 opencl "x"')
    assert report.warnings == ("its guard can never hold, so it never fires",)


def test_without_a_device_it_is_only_tested():
    report = check(MEAN + '"rhadd(x, y)"', device="no such platform")
    assert report.verdict is Verdict.TESTED
    assert "no OpenCL device matches" in report.advice[0]


def test_text_that_crashes_is_disproved_and_the_next_line_is_checked():
    lines = parse_rules('operator f(x) = x + 1 for u32 opencl "x + *(volatile __global uint *)8"\na: x + 0 => x for u8')
    crashed, after = check_rules(lines, warnings=False)
    assert (crashed.verdict, after.verdict) == (Verdict.DISPROVED, Verdict.PROVED)
    assert "crashed" in str(crashed.counterexample)


def test_a_pass_is_kept_for_its_device_only(tmp_path, monkeypatch):
    checked = []

    def counting(rules, among, warnings, progress, device):
        checked.extend((rule.name, device) for rule in rules)
        return [check_rule(rule, device=device) for rule in rules]

    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(driver, "_check_some", counting)
    lines, device = parse_rules(MEAN + '"rhadd(x, y)"\na: mean(x, x) => x'), choose_device()
    for each in (device, device, replace(device, version="another driver")):
        require_sound(lines, each)
    assert checked == [(name, device.selector) for name in ("mean", "a", "mean")]


def test_a_line_for_the_other_kind_of_device_is_not_run():
    device = choose_device()
    require_sound(parse_rules(f'device {"cpu" if device.is_gpu else "gpu"}\n{MEAN}"vendor_mean(x, y)"'), device)


def test_a_pipeline_refuses_false_text(tmp_path):
    (tmp_path / "mine.rules").write_text(MEAN + '"hadd(x, y)"\n')
    f, x = hl.Func("f"), hl.Var("x")
    f[x] = x
    with pytest.raises(HalideError, match=r"(?s)mean: disproved.*the text gives 0"):
        f.realize([4], rules=tmp_path / "mine.rules")
