"""Only its settings and its text decide where a rule runs, and for how long."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide import reasoning
from rewrite_halide.engine import Engine, Limits, Stop
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.library import builtin_rules
from rewrite_halide.schedule.associativity.recognition import recognise
from rules_tests.test_commands import run  # noqa: F401

# Each step makes the match of the next, and only the last makes the term cheaper.
CHAIN = "".join(f"step{n}: (x ^ {n}) ^ ({n} ^ y) => (x ^ {n + 1}) ^ ({n + 1} ^ y) for u8\n" for n in range(1, 10))
CHAIN += "last: (x ^ 10) ^ (10 ^ y) => x ^ y for u8\n"
START = "((uint8)a ^ 1) ^ (1 ^ (uint8)b)"
ENDLESS = "endless: (x ^ c0) ^ (c0 ^ y) => (x ^ fold(c0 + 1)) ^ (fold(c0 + 1) ^ y) for u8\n"
REGROUPING = "regroup: (x ^ y) ^ z => x ^ (y ^ z) for u8\n"


def engine_with(text, **keywords):
    return Engine([*builtin_rules(), *parse_rules(text)], **keywords)


def test_a_chain_of_added_rules_runs_to_its_end():
    engine = engine_with(CHAIN)
    assert engine.simplify(parse_expr(START)) is parse_expr("(uint8)a ^ (uint8)b")
    assert engine.reports[-1].rounds >= 10 and engine.notice is None
    assert engine.prove_all([parse_expr(f"({START}) == (a ^ b)")]) == [True]


def test_a_rounds_setting_or_a_stated_limit_ends_a_chain():
    quiet, limited = engine_with(f"rounds 2\n{CHAIN}"), engine_with(CHAIN, limits=Limits(rounds=4))
    for engine in (quiet, limited):
        assert "1" in str(engine.simplify(parse_expr(START))) and engine.reports[-1].stop is Stop.ROUNDS
    assert quiet.notice is None
    assert limited.notice == "rewriting stopped at the round limit, with these rules still firing: step4"


def test_an_explosive_rule_is_held_back_and_named():
    engine = engine_with(REGROUPING, limits=Limits(nodes=10_000))
    engine.simplify(parse_expr(" ^ ".join(f"(uint8)v{n}" for n in range(12))))
    assert engine.reports[-1].stop is Stop.MATCHES and engine.reports[-1].cut_short == ("regroup",)


def test_a_compile_and_a_command_report_the_limit(run):  # noqa: F811
    Path("mine.rules").write_text(ENDLESS)
    status, output, errors = run("simplify", START, "--rules", "mine.rules", "--no-check")
    assert (status, errors) == (
        0,
        "warning: rewriting stopped at the round limit, with these rules still firing: endless\n",
    )
    assert "^" in output
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = (hl.u8(x) ^ 1) ^ (1 ^ hl.Param(hl.UInt(8), "p", 3))
    with pytest.warns(RuntimeWarning, match="compiling f: .* round limit.*: endless"):
        f.lower(rules="mine.rules", check_rules=False)
    with warnings.catch_warnings(action="error"):
        reasoning.simplify("x + 0", rules="mine.rules", check_rules=False)


def test_a_rule_runs_only_at_its_stage_and_on_its_device():
    rule, start = "cancel: (x ^ 1) ^ (1 ^ y) => x ^ y for u8", parse_expr(START)
    assert engine_with(f"device gpu\n{rule}").on("gpu").simplify(start) is parse_expr("(uint8)a ^ (uint8)b")
    for engine in (engine_with(f"device gpu\n{rule}").on("cpu"), engine_with(f"stage select\n{rule}")):
        engine.simplify(start)
        assert "cancel" not in engine.fired


def program():
    x, y, u = hl.Var("x"), hl.Var("y"), hl.Var("u")
    image, r = hl.ImageParam(hl.UInt(8), 2, "image"), hl.RDom([(0, 8)], "r")
    total, f = hl.Func("total"), hl.Func("f")
    total[x, y] = hl.u16(0)
    total[x, y] += hl.u16(hl.BoundaryConditions.constant_exterior(image, 0)[x + r, y]) * 1
    total.update().rfactor(r.x, u)
    f[x, y] = hl.u8(hl.u32(hl.min(total[x, y], hl.min(total[x, y], 300))))
    f.compute_root()
    return f


@pytest.mark.parametrize(("name", "stem"), [("minmax", "minmax"), ("casts", "mine"), ("likely", "mine")])
def test_a_copy_of_a_built_in_file_takes_its_place(tmp_path, name, stem):
    original = next(rule.file for rule in builtin_rules() if rule.rule_set == name)
    copy = tmp_path / f"{stem}.rules"
    copy.write_text(Path(original).read_text())
    f = program()
    wanted = f.lower().statement
    assert f.lower(rules=copy, without=name, check_rules=False).statement is wanted
    assert f.lower(without=name).statement is not wanted


def test_an_update_is_known_to_be_associative_by_the_reduction_laws_or_a_copy():
    laws = next(rule.file for rule in builtin_rules() if rule.rule_set == "reductions")
    copy = parse_rules(Path(laws).read_text(), "reductions.rules")
    x, r, f = hl.Var("x"), hl.RDom([(0, 100_000)], "r"), hl.Func("f")
    image = hl.Buffer(np.arange(100_000, dtype=np.uint32))
    f[x] = hl.u32(0)
    f[x] = (f[x] + image[r]) + 1
    (function,) = (each for each in f._runner().assembly.pipeline.functions if each.name == "f")

    def is_known(engine):
        return recognise(function.name, function.stages[1], engine) is not None

    assert is_known(Engine()) and not is_known(Engine(without=["reductions"]))
    assert is_known(Engine([*builtin_rules(), *copy], without=["reductions"]))
