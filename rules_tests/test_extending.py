"""A user's extractors, schedulers and analyses, the baseline, and runs that are unsound."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rewrite_halide import HalideError
from rewrite_halide.check import Verdict
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.cli import app
from rewrite_halide.experiments import read_egraph, saturate
from rewrite_halide.reasoning import simplify
from rewrite_halide.rules.language import load_rules

# The root is a leaf, or f of a class that is a leaf or g of the root.
NODES = {"a": ("r", [], 5), "f": ("r", ["b"], 1), "b": ("s", [], -2), "g": ("s", ["a"], -9)}
PARITY = """(relation even (Node))
(function low-zeros (Node) i64 :merge (max old new))
(rule ((= e (Mul w t a (Add w t a (Const w t 1))))) ((even e) (set (low-zeros e) 1)))"""
RULES = 'analysis "parity.egg"\nbit: x & 1 => 0 if even(x) for u8\nrest: x % 2 => 0 if low_zeros(x) >= 1 for u8\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = {n: {"op": n, "eclass": c, "children": below, "cost": cost} for n, (c, below, cost) in NODES.items()}
    Path("g.json").write_text(json.dumps({"nodes": nodes, "root_eclasses": ["r"]}))
    Path("parity.egg").write_text(PARITY)
    Path("mine.rules").write_text(RULES)


def nth(place):
    return lambda problem: {eclass: nodes[place] for eclass, nodes in problem.graph.items()}


def test_negative_costs_are_taken_or_refused():
    graph = read_egraph("g.json")
    assert graph.extract("greedy").dag_cost == graph.extract("ilp").dag_cost == -1 and graph.extract("ilp").gap == 0
    with pytest.raises(HalideError, match=r"tree takes no negative cost.*use greedy or ilp"):
        graph.extract("tree")


@pytest.mark.parametrize(
    ("extractor", "message"),
    [
        (nth(1), "chose a cycle"),
        (nth(2), "raised IndexError"),
        (lambda problem: {}, "chose no node for the class 0"),
        (lambda problem: {0: problem.graph[1][0]}, "for the class 0, which has no such node"),
        (lambda problem: (nth(0)(problem), 6), "lower bound 6 for a choice that costs 5"),
        (lambda problem: None, "gave None; expected a dict"),
        ("absent.py:f", "cannot load the extractor absent.py:f"),
        ("math:pi", "cannot be called"),
        ("gredy", "expected one of 'tree', 'greedy', 'ilp'"),
    ],
)
def test_a_bad_extractor_is_refused(extractor, message):
    with pytest.raises(HalideError, match=message):
        read_egraph("g.json").extract(extractor)


def test_an_extractor_is_found_by_its_entry_point_and_an_edit_is_seen(tmp_path, monkeypatch):
    script = "def first(problem):\n    return {c: nodes[0] for c, nodes in problem.graph.items()}, BOUND\n"
    Path("offered.py").write_text(script.replace("BOUND", "4"))
    Path("offered-1.dist-info").mkdir()
    Path("offered-1.dist-info/METADATA").write_text("Name: offered\nVersion: 1\n")
    Path("offered-1.dist-info/entry_points.txt").write_text("[rewrite_halide.extractors]\nfirst = offered:first\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert json.loads(CliRunner().invoke(app, "extract g.json --extractor first --json").stdout)["gap"] == 0.2
    assert read_egraph("g.json").extract("offered.py:first").gap == 0.2
    Path("offered.py").write_text(script.replace("BOUND", "5"))
    assert read_egraph("g.json").extract("offered.py:first").gap == 0


def test_a_scheduler_decides_what_fires_here_or_in_the_worker():
    seen = []

    def late(iteration, matches):
        seen.append(matches["factor_sum"])
        return ["factor_sum"] * (iteration == 2)

    steps = saturate("a*b + a*c", scheduler=late, max_iterations=2).report.iterations
    assert seen[0] == seen[1] > 0 and ["factor_sum" in step.rules for step in steps[-1:]] == [True]
    assert not steps[-2].rules.get("factor_sum", (0,))[0]
    Path("never.py").write_text("class Never:\n    def __call__(self, iteration, matches):\n        return []\n")
    result = saturate("a*b + a*c", scheduler="never.py:Never", max_iterations=2)
    assert (result.best.term, result.report.stop) == ("a*b + a*c", "iteration limit")
    with pytest.raises(HalideError, match="the scheduler <lambda> chose 'factor', which is not one"):
        saturate("a*b + a*c", scheduler=lambda *_: ["factor"])


def test_the_baseline_folds_constants_and_knows_nothing_else():
    plain = {"baseline": True, "builtin_rules": False}
    assert saturate("select(!(7/2 > 4) && 1 != 2, 2*3, 0) == 6", **plain).verdict is True
    for condition in ("x + y == y + x", "(x & y) == (y & x)", "x < x + 1", "x % 4 < 4", "x < y || true"):
        assert saturate(condition, **plain).verdict is None
    Path("own.rules").write_text("swap: x + y => y + x for i32\nidle: x / x => x / x + 0 for i32\n")
    result = saturate("x + y", goal="y + x", rules="own.rules", check_rules=False, **plain)
    assert result.is_at_goal and result.report.rules["idle"].matches == 0 and "idle" in str(result.report)


def test_guards_call_an_analysis_that_the_checker_does_not_vouch_for():
    def simplified(operation, **options):
        return simplify(f"((uint8)a*(a + 1)) {operation}", rules="mine.rules", check_rules=False, **options)

    assert simplified("& 1") == simplified("% 2") == "(uint8)0" != simplified("& 1", without="parity")
    reports = list(map(check_rule, load_rules("mine.rules")))
    assert all(each.verdict is Verdict.UNCHECKED and "cannot vouch" in str(each) for each in reports)
    Path("parity.egg").write_text(PARITY.replace("t 1", "t 3"))
    assert simplified("& 1") != "(uint8)0"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("mine.rules", "if even", "if !even", "mine.rules:2.*only by &&"),
        ("mine.rules", "even(x)", "even(x + 1)", "only about parts of the left side"),
        ("mine.rules", "parity.egg", "absent.egg", "mine.rules:1.*cannot read the analysis"),
        ("parity.egg", "(relation even (Node))", '(include "x")', r"parity.egg:1: expected \(relation"),
        ("parity.egg", "1)))", "1))", "parity.egg:3: this \\( is never closed"),
        ("parity.egg", "(Mul w t", "(Mull w t", "parity.egg:3: egglog cannot load this"),
    ],
)
def test_a_mistake_in_an_analysis_or_its_use_is_named(file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(HalideError, match=message):
        list(map(check_rule, load_rules("mine.rules")))


def test_saturate_says_unsound_and_fails():
    Path("own.rules").write_text("fine: x + 0 => x for i32\nsign: (x * -1) / c0 => (x / c0) * -1 for i32\n")
    command = ["saturate", "(x * -1)/2 == (x/2) * -1", "--rules", "own.rules", "--no-check", "--json"]
    done = CliRunner().invoke(app, command)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["status"], found["verdict"], found["guilty"]) == (1, "unsound", None, ["sign"])
    assert found["counterexample"]["x"] % 2 == 1
