"""The command line, as users call it."""

import json
import sys

import imageio.v3 as imageio
import numpy as np
import pytest

from rewrite_halide.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewrite-halide", *arguments])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path / "cache"))
    return run


def test_one_expression(run):
    assert run("prove", "x < x + 1") == (0, "true\n", "")
    assert run("prove", "x < 4", "--assume", "x > 9") == (0, "false\n", "")
    assert run("simplify", "-x + x*2") == (0, "x\n", "")
    assert run("simplify", "-h + h") == (0, "0\n", "")
    assert run("explain", "!!(uint1)p")[1].startswith("p\n  not_not: !!a => a\n")


def test_a_file_as_windows_saves_it_keeps_its_lines(run, tmp_path):
    lines = ["x <= x", "", "# граница", "x \u2212 1 < x", "\tx < y  # open", "x + 1", "x < x"]
    (tmp_path / "q.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    status, output, errors = run("prove", "--file", "q.txt")
    assert (status, output.split("\n")) == (1, ["true", "", "", "error", "unknown", "error", "false", ""])
    assert "q.txt:4:3" in errors and "MINUS SIGN" in errors.upper() and "q.txt:6: expected a condition" in errors


def test_an_added_rule_is_checked_and_used(run, tmp_path):
    (tmp_path / "true.rules").write_text("merge: (x & y) + (x | y) => x + y for u8\n")
    (tmp_path / "false.rules").write_text("halve: (x * 2) / 2 => x for u8\n")
    goal = "((uint8)a & (uint8)b) + (a | b) == a + b"
    assert run("prove", goal, "--without", "bit_lemmas")[1] == "unknown\n"
    assert run("prove", goal, "--without", "bit_lemmas", "--rules", "true.rules")[1] == "true\n"
    status, output, errors = run("simplify", "(uint8)a*2/2", "--rules", "false.rules")
    assert (status, output) == (2, "") and "halve" in errors and "disproved" in errors
    status, output, _ = run("simplify", "(uint8)a*2/2", "--rules", "false.rules", "--no-check")
    assert status == 1 and output.startswith("unsound\n") and "a = 128" in output and "halve" in output
    status, output, _ = run("check", "false.rules", "--json", "--no-warnings")
    assert (status, json.loads(output)[0]["verdict"]) == (1, "disproved")


def test_rules_are_filtered(run):
    assert run("rules", "min_known")[1] == "# minmax\nmin_known: min(x, y) => x if x <= y for int\n"
    assert "\nbounds of_sin: sin(x) in [-1, 1]" in run("rules", "of_sin")[1]
    assert "\noperator add_sat(x, y) = saturating_add(x, y)" in run("rules", "add_sat")[1]
    assert {rule["rule_set"] for rule in json.loads(run("rules", "--set", "logic", "--json")[1])} == {"logic"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prove"], "either an expression"),
        (["prove", "x <"], "expected an expression"),
        (["prove", "x < 1", "--assume", "x"], "expected a condition"),
        (["simplify", "x", "--rules", "absent.rules"], "absent.rules"),
        (["rules", "--set", "absent"], "no rule set 'absent'"),
        (["demo", "absent.png"], "cannot read absent.png"),
    ],
)
def test_mistakes(run, arguments, message):
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "") and message in errors


def test_devices(run):
    assert "(in use)" in run("devices")[1]


def test_the_demo_blurs_a_picture(run, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 70, 3), np.uint8)
    imageio.imwrite("photo.png", pixels)
    status, output, _ = run("demo", "photo.png")
    before, after = output.split("After partitioning")
    assert status == 0 and "no clamps" not in before and "no clamps" in after and "likely_min" in after
    assert "sum_factor" in after and "ms with the algebra" in after and "ms as written" in after
    padded = np.pad(pixels.astype(int), ((1, 1), (1, 1), (0, 0)), "edge")
    across = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) // 3
    assert np.array_equal(imageio.imread("photo-blurred.png"), (across[:-2] + across[1:-1] + across[2:]) // 3)
