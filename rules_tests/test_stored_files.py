"""Files from release 0.1.0 (commit 429c4df) keep their meaning.

That release read the rule files and configs in `stored/`, and wrote the other files there. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rewrite_halide.check import check_files
from rewrite_halide.experiments import Results, run_experiment
from rewrite_halide.experiments.sweeps import trials
from rewrite_halide.experiments.sweeps.config import read_config
from rewrite_halide.experiments.sweeps.journal import Journal
from rewrite_halide.experiments.sweeps.migration import successors
from rewrite_halide.interpreter import evaluate, execute
from rewrite_halide.ir import build, nodes
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.ir.parser import parse_expr, parse_stmt
from rewrite_halide.ir.traversal import walk
from rewrite_halide.ir.types import BOOL, F32, F64, I32, U8
from rewrite_halide.reasoning import prove
from rewrite_halide.rules.library import builtin_rules

STORED = Path(__file__).parent / "stored"
VALUES = {"x": -7, "y": 3, "u": 200, "a": 0.75, "b": -2.5, "p": True, "q": False, "f.s0.x": 5, "any name": 6}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def test_rules_keep_their_names_types_and_verdicts():
    reports = check_files("syntax.rules", "macros.rules", "patterns.rules", "suggested.rules", warnings=False)
    for report, then in zip(reports, json.loads(Path("verdicts.json").read_text()), strict=True):
        now = report.to_json()
        if then["name"] == "both_ways":  # the solver has many counterexamples to choose from
            then["counterexample"] = {"x": now["counterexample"]["x"]}
        assert {key: now[key] for key in then} == then


def test_a_suggested_rule_still_decides_its_condition():
    alone = {"rules": "suggested.rules", "check_rules": False, "without": "bit_lemmas"}
    assert prove("(n | 7) >= n", **alone) is True and prove("(n | -7) >= n", **alone) is None


def test_expressions_keep_their_types_and_values():
    lines = Path("expressions.tsv").read_text().splitlines()
    assert len(lines) > 70
    for text, type_, value in (line.split("\t") for line in lines):
        expr = parse_expr(text)
        found = np.asarray(evaluate(expr, VALUES))
        then = np.array(json.loads(value), found.dtype)
        assert str(expr.type) == type_, text
        if expr.type.is_float:  # NumPy's sin and exp vary with the CPU
            assert np.allclose(found, then, 4 * np.finfo(found.dtype).eps, 0, equal_nan=True), text
            assert np.signbit(found) == np.signbit(then), text
        else:
            assert np.array_equal(found, then), text


def test_statements_store_the_same_values():
    stmt = parse_stmt(Path("flat.stmt").read_text())
    buffers = {"in": np.array([0, 0, 250], np.uint8), "out": np.zeros(8, np.int32)}
    execute(stmt, {"n": 5}, buffers)
    assert buffers["out"].tolist() == [10, 250, 1, 70, 20, 40, 6, 9]
    with pytest.raises(HalideError, match="n is 0"):
        execute(stmt, {"n": 0}, buffers)
    assert {(node.kind.name, node.partition.name) for node in walk(stmt) if isinstance(node, nodes.For)} == {
        *[("SERIAL", "Never"), ("UNROLLED", "Always")],
        *[(kind, "Auto") for kind in ("PARALLEL", "VECTORIZED", "GPU_BLOCK", "GPU_THREAD")],
    }


def test_statements_before_flattening_keep_their_parts():
    stmt = parse_stmt(Path("unflattened.stmt").read_text())
    x, n, p = nodes.Variable(I32, "x"), nodes.Variable(I32, "n"), nodes.Variable(BOOL, "p")
    zero, one, two = (build.const(I32, value) for value in range(3))

    def parts(kind, *names):
        return {tuple(getattr(node, name) for name in names) for node in walk(stmt) if isinstance(node, kind)}

    assert parts(nodes.Allocate, "name", "type", "extents", "memory", "new_expr") == {
        *((name, U8, (two,), name, None) for name in ("auto", "host", "register")),
        ("a", F64, (n,), "gpu_shared", x),
    }
    assert parts(nodes.Realize, "types", "mins", "extents", "memory", "condition") == {
        ((U8, F32), (zero,), (n,), "heap", p)
    }
    assert parts(nodes.Prefetch, "name", "types", "mins", "extents") == {("g", (U8,), (one,), (n,))}
    assert parts(nodes.For, "kind", "min", "extent") == {("gpu_pixel", zero, n)}
    assert parts(nodes.Provide, "name", "args", "predicate") == {
        ("f", (x,), build.op("lt", x, 4)),
        ("h", (x, n), nodes.TRUE),
    }
    assert parts(nodes.Call, "name", "kind", "type", "args", "value_index") >= {
        ("in", "image", U8, (x,), 0),
        ("g", "func", F32, (x, n), 1),
        ("g", "func", I32, (x,), 0),
        ("effect", "intrinsic", I32, (x,), 0),
    }
    assert parts(nodes.StringImm, "value") == {('a "b"\n',)} and nodes.BARRIER in walk(stmt)


def stored_rows(study):
    Path("out").mkdir()
    shutil.copy(f"{study}.jsonl", "out/results.jsonl")
    return [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]


def as_if_installed(row, monkeypatch):
    """With other built-in rules or packages a trial is rightly done again."""
    for name, version in row["versions"].items():
        monkeypatch.setitem(trials.versions(), name, version)


def test_an_experiment_resumes_with_every_row_and_gives_the_same_summary(monkeypatch, no_plots):
    rows = stored_rows("every_key")
    as_if_installed(rows[0], monkeypatch)
    assert run_experiment("every_key.toml", output="out").rows == rows
    assert Path("out/results.jsonl").read_bytes() == Path("every_key.jsonl").read_bytes()
    assert Path("out/summary.csv").read_bytes() == Path("every_key.csv").read_bytes()


def test_a_config_asks_for_the_same_trials_and_rows_of_other_rules_are_kept(monkeypatch, no_plots):
    rows = stored_rows("every_key")
    monkeypatch.setitem(trials.versions(), "rules", "edited")
    redone = run_experiment("every_key.toml", output="out", workers=1).rows
    assert Path("out/results.jsonl").read_text().splitlines() == [json.dumps(row) for row in rows + redone]
    for now, then in zip(redone, rows, strict=True):
        same = ["source", "number", "input", "variant", "settings", "seed", "status", "input_cost"]
        same += ["verdict", "term", "gap"] * then["variant"].startswith("optimal")
        assert [now[key] for key in same] == [then[key] for key in same]


def test_rows_of_every_status_are_read_and_reported(monkeypatch):
    rows, config = stored_rows("every_status"), read_config("every_status.toml")
    journal = Journal(Path("out/results.jsonl"))
    journal.close()
    assert journal.rows == rows and [row["status"] for row in rows] == ["ok", "ok", "error", "crash", "timeout"]
    Results(config, journal.rows, Path("out")).write()
    assert Path("out/summary.csv").read_bytes() == Path("every_status.csv").read_bytes()
    assert all(row["error"] in Path("out/report.html").read_text(encoding="utf-8") for row in rows[2:])
    # A pipeline's row doesn't say what its script used, so it can't be known to be current.
    as_if_installed(rows[0], monkeypatch)
    assert list(trials.current_rows(trials.trials_of(config), rows).values()) == rows[:1]


def test_a_config_may_name_rules_that_were_folded_into_others(tmp_path):
    assert set(successors().values()) <= {rule.name for rule in builtin_rules()}
    (tmp_path / "mine.rules").write_text("mean_u8: x * 1 => x for u8\n")
    (tmp_path / "old.toml").write_text(
        '[[inputs]]\nexpressions = ["x"]\n[settings]\nrules = "mine.rules"\ncheck_rules = false\n'
        'without = ["u8_through_u16", "mean_u8"]\nphases = ["sum_in_u8,sum_in_u16:2"]\n'
    )
    (variant,) = read_config(tmp_path / "old.toml").variants
    assert variant.settings.without == ("through_wide", "mean_u8")
    assert variant.settings.phases == ((("narrow_sum",), 2),)
