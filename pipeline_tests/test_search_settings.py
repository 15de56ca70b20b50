"""The workbench's settings in a compilation, and sweeps that end in a timed kernel."""

from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.experiments import run_experiment
from rewrite_halide.experiments.sweeps.config import read_config
from rewrite_halide.extract import extract_tree
from rewrite_halide.ir.nodes import Op, Store
from rewrite_halide.ir.traversal import walk

x = hl.Var("x")
BYTES = hl.Buffer((np.arange(40) * 37 % 251).astype(np.uint8), "bytes")


def least():
    f = hl.Func("f")
    f[x] = hl.select(BYTES[x] < BYTES[x + 1], BYTES[x], BYTES[x + 1])
    return f.compute_root()


def operators(f, **settings):
    values = (node.value for node in walk(f.lower(**settings).statement) if isinstance(node, Store))
    return {node.op for node in walk(*values) if isinstance(node, Op)}


@pytest.mark.parametrize(
    "settings",
    [
        {"cost": {"min": 9}},
        {"extractor": lambda problem: problem.known},
        {"max_iterations": 0},
        {"max_nodes": 1},
        {"builtin_rules": False},
    ],
)
def test_each_setting_reaches_the_simplifier(settings):
    assert "min" in operators(least()) - operators(least(), **settings)


def test_a_cost_function_reaches_selection_and_its_programs_last_while_its_answers_do():
    f, dear = hl.Func("f"), {"u16"}
    f[x] = hl.u8((hl.i32(BYTES[x]) + BYTES[x + 1] + BYTES[x + 2]) / 3)
    f.bound(x, 0, 32).vectorize(x, 16)

    def cost(node):
        return 1 if node.op in ("const", "var", "load") else 50 if node.type in dear else 2

    wide = f.lower(cost=cost)
    assert f.lower(cost=cost) is wide and "uint16" not in repr(wide.statement)
    dear = {"i32", "u32"}
    assert "int16" in repr(f.lower(cost=cost).statement)


def test_any_acyclic_choice_gives_a_right_program():
    random = Random(0)

    def wild(problem):
        graph = {
            c: [replace(n, cost=random.random() ** 8 - 0.1, data=n) for n in ns] for c, ns in problem.graph.items()
        }
        return {eclass: node.data for eclass, node in extract_tree(graph).items()}

    edge, g, f = hl.BoundaryConditions.repeat_edge(BYTES), hl.Func("g"), hl.Func("f")
    g[x] = hl.u8((hl.i32(edge[x * 2 - x - 1]) + edge[x / 2 + 1] + 1) / 2)
    f[x] = hl.select(g[x] < g[x + 1], g[x], g[x + 1])
    g.compute_root().vectorize(x, 8)
    assert f.lower(extractor=wild).statement is not f.lower().statement
    assert np.array_equal(Interpreted(f, [50], optimised=True, extractor=wild).outputs[0], f.interpret([50]))


def test_a_sweep_times_the_kernels_that_are_right(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rewrite_halide.experiments.sweeps.results.plots_of", lambda _: [])
    Path("pipes.py").write_text(
        "import rewrite_halide as hl\nx, f = hl.Var('x'), hl.Func('f')\n"
        "f[x] = hl.select(hl.u8(x) < 9, hl.u8(x), 9)\nf.compute_root()\n"
    )
    Path("false.rules").write_text("cap: min(x, 9) => x for u8\n")
    Path("study.toml").write_text("""
        inputs = [{pipeline = "pipes.py:f", sizes = [64]}]
        rounds = 6
        variants = [{}, {without = "floats"}, {rules = "false.rules", check_rules = false}]
    """)
    first, same, wrong = (results := run_experiment("study.toml")).rows
    assert same["kernel"] == first["kernel"] != wrong["kernel"] and results.kernels[2]["f"] == "="
    assert same["compile_seconds"] > 0 and same["kernel_seconds"] > 0 and len(same["timings"]) == 6
    assert wrong["status"] == "unsound" and "at [10] the kernel gives 10 and the interpreter 9" in wrong["error"]
    assert "kernel_seconds" not in wrong and "kernel_seconds" in Path("study-results/results.csv").read_text()
    assert run_experiment("study.toml").rows == results.rows


def test_the_study_of_rule_files_leaves_none_out():
    from rewrite_halide.rules.library import builtin_rules

    config = read_config(Path(__file__).parents[1] / "examples" / "experiments" / "rule_files.toml")
    tried = {name for variant in config.variants for name in variant.settings.without}
    assert tried == {rule.rule_set for rule in builtin_rules()} - {"definitions"}
