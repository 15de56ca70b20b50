"""Added rules reach egglog only where they match, and those that match nothing change nothing."""

import random
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.check import check_files, driver, require_sound
from rewrite_halide.engine import Engine
from rewrite_halide.engine.encoding import Terms
from rewrite_halide.engine.queries.vectors import rewrite_vectors
from rewrite_halide.engine.saturation.books import Entry
from rewrite_halide.engine.saturation.copies import without_copies
from rewrite_halide.engine.saturation.regroupings import only_regroups
from rewrite_halide.ir.parser import parse_expr, parse_stmt
from rewrite_halide.rules.language import lines, load_rules, loader, parse_rules
from rewrite_halide.rules.library import builtin_rules

IDLE = "".join(f"idle{k}: (x ^ {k}) ^ {k} => x for u16, i32\n" for k in range(1000, 1300))
# The second matches only what the first makes, and a built-in rule must finish the work.
CHAIN = """
open: (x & y) + (x | y) => ~(~x) + min(y, y) for u8
shut: ~(~x) + y => max(x + y, x + y) for u8
"""


def engine_with(text):
    return Engine([*builtin_rules(), *parse_rules(text)])


def called_up(engine, text):
    terms = Terms()
    terms.context().add(parse_expr(text))
    with engine.run(terms) as run:
        run.rewrite()
        return {rule.name for rule in run.entries.values() if rule.file == "<rules>"}


@pytest.mark.parametrize(
    ("rule", "match", "miss"),
    [
        ("(x ^ 5) + x => x + (5 ^ x) for u8", "(uint8)a + (5 ^ a)", "((uint8)a ^ 5) + (uint8)b"),
        ("(x ^ 5) + x => x + (5 ^ x) for u8", "((uint8)a ^ (2 + 3)) + a", "((uint16)a ^ 5) + a"),
        ("x * c0 > y => y < c0 * x for u8", "(uint8)b < (uint8)a * 3", "(uint8)b < (uint8)a * b"),
        ("u16(x) * 3 => 3 * u16(x) for u8", "u16((uint8)a) * 3", "u16((uint32)a) * 3"),
        ("x * 0.1 => 0.1 * x for f32", "(float32)a * 0.1f", "(float32)a + 0.1f"),
        ("x * 1 <=> ~~x for u8", "~~(uint8)a", "~(uint8)a"),
        ("(x + y) * 3 => 3 * (y + x) for i32", "a*3 + b*3", "a*3 + b*2"),
        ("a & !b => !b & a for bool", "(uint1)p && !(uint1)q", "(uint1)p && (uint1)q"),
    ],
)
def test_a_rule_is_loaded_where_it_comes_to_match_and_only_there(rule, match, miss):
    engine = engine_with(f"r: {rule}")
    assert (called_up(engine, match), called_up(engine, miss)) == ({"r"}, set())


def test_idle_rules_leave_a_program_and_the_work_of_other_rules_as_they_were(tmp_path):
    x, f = hl.Var("x"), hl.Func("f")
    a, b = (hl.Buffer(np.arange(9, dtype=np.uint8) * factor, name) for name, factor in (("a", 29), ("b", 53)))
    f[x] = (a[x] & b[x + 1]) + (a[x] | b[x + 1])
    lowered = {}
    for name, text in {"idle": IDLE, "chain": CHAIN, "both": IDLE + CHAIN}.items():
        (path := tmp_path / f"{name}.rules").write_text(text)
        lowered[name] = f.lower(rules=path, check_rules=False)
    assert lowered["idle"].statement is f.lower().statement and "&" in str(lowered["idle"].statement)
    assert lowered["both"].statement is lowered["chain"].statement and "|" not in str(
        lowered["both"].statement
    ).replace("||", "")
    assert lowered["both"].fired["shut"] and not lowered["both"].fired["idle1000"]


def test_a_crowd_of_rules_is_applied_to_the_input_for_a_few_rounds():
    crowd = "".join(f"grow{k}: x ^ y => (x ^ {k}) ^ (y ^ {k}) if x == {k} for u16\n" for k in range(30))
    engine = engine_with(f"{IDLE}{crowd}cancel: (x ^ y) ^ (y ^ z) => x ^ z for u16")
    assert engine.simplify(parse_expr("((uint16)a ^ (uint16)b) ^ (b ^ (uint16)c)")) is parse_expr(
        "(uint16)a ^ (uint16)c"
    )
    assert engine.reports[-1].rounds <= 3 and engine.notice is None


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("(x + c0) + y => (x + y) + c0", True),
        ("x * c0 < y * c0 => x < y if c0 > 0", True),
        ("(x + c0) + y => (x + y) - c0", False),
        ("(x + y) - y => x", False),
        ("x * y + x => x * (y + 1)", False),
        ("x * 2 => x << 1", False),
    ],
)
def test_what_linear_forms_know_already(rule, wanted):
    assert only_regroups(parse_rules(f"r: {rule} for i32")[0].instances[0]) is wanted


def test_a_long_file_is_listed_on_disk_and_means_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    path = Path(tmp_path, "long.rules")
    path.write_text(
        f"{IDLE}stage select\ndevice gpu\nrounds 2\nv: x + broadcast(y, c0) <=> broadcast(y, c0) + x for real"
    )
    first = load_rules(path)
    loader._remembered.cache_clear()
    with monkeypatch.context() as patched:
        patched.delattr(loader, "_lines_of")
        second = load_rules(path)
    assert second == first
    for name in ("roots", "skeletons", "has_shape", "converts", "instances"):
        assert [getattr(rule, name) for rule in second[-2:]] == [getattr(rule, name) for rule in first[-2:]]
    path.write_text(f"{IDLE}bad: x =>")
    with pytest.raises(hl.HalideError, match=r"long\.rules:301"):
        load_rules(path)


@pytest.mark.parametrize(
    ("first", "second", "is_copy"),
    [
        ("x * y + x => x * (y + 1) for u8", "a + b * a => (1 + b) * a for u8", True),
        ("min(x, c0) - x => 0 if c0 > 9 for u8", "min(c1, y) - y => 0 if c1 > 9 for u8", True),
        ("min(x, c0) - x => 0 if c0 > 9 for u8", "min(x, c0) - x => 0 if c0 > 8 for u8", False),
        ("min(x, c0) - x => 0 for u8", "min(x, y) - x => 0 for u8", False),
        ("(x + y) - x => y for u8", "(x + y) - y => y for u8", False),
        ("(x - y) + y => x for u8", "(y - x) + y => x for u8", False),
        ("min(x, y) + x => y for f32", "min(y, x) + x => y for f32", False),
    ],
)
def test_of_rules_that_differ_only_by_commuting_one_is_kept(first, second, is_copy):
    rules = parse_rules(f"first: {first}\nsecond: {second}")
    kept = without_copies({Entry(rule.instances[0], False): rule for rule in rules})
    assert list(kept.values()) == (rules[:1] if is_copy else rules)


@pytest.mark.parametrize(("limit", "is_asked"), [(31, True), (20, False)])
def test_a_vector_rule_of_a_large_set_is_tried_only_where_its_guard_may_hold(limit, is_asked):
    rule = "below: min(ramp(x, 1, c0), broadcast(y, c0)) => ramp(x, 1, c0) if x + c0 - 1 <= y for i32"
    engine = engine_with(IDLE + rule)
    index = f"min(ramp(i*8, 1, 8), x8({limit}))"
    loop = parse_stmt(f"for (i, 0, 4) {{\n out[ramp(i*8, 1, 8)] = {index}\n}}")
    assert ("min" not in str(rewrite_vectors(loop, engine))) is is_asked
    assert bool(engine.reports) is is_asked


def test_a_run_finds_the_verdicts_of_an_earlier_check_in_any_file(tmp_path, monkeypatch):
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    (path := tmp_path / "checked.rules").write_text("rewrite(x ^ 0, x) for u8\nwrong: x ^ 1 => x for u8")
    check_files(path, warnings=False)
    monkeypatch.delattr(driver, "_check_some")
    require_sound(parse_rules("\nrenamed: rewrite(x ^ 0, x) for u8"))
    with pytest.raises(hl.HalideError, match="counterexample"):
        require_sound(load_rules(path))


def test_a_rule_that_is_spared_type_inference_would_pass_it(monkeypatch):
    draw = random.Random(0).choice
    forms = ["({} + {})", "min({}, {})", "({} < {})", "({} == {})", "({} && {})", "(!{})", "select({}, {}, {})"]

    def term(depth):
        if depth and draw([True, True, False]):
            return draw(forms).format(*(term(depth - 1) for _ in range(3)))
        return draw([*"xxxxxxxxyyyy111", "c0", "true", "0.5", "3000000000", "(uint8)y", "fold(c0)"])

    def outcome(text):
        try:
            return bool(parse_rules(text)[0].instances)
        except hl.HalideError as error:
            return str(error)

    texts = [f"rewrite({term(2)}, {term(1)}){draw(['', ' for index', ' for bool'])}" for _ in range(1000)]
    quick = list(map(outcome, texts))
    monkeypatch.setattr(lines, "surely_fits_int32", lambda *_: False)
    assert quick == list(map(outcome, texts)) and quick.count(True) > 20
