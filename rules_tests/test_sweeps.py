"""Experiments, from a config file to its rows and its report."""

import csv
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rewrite_halide import HalideError
from rewrite_halide.experiments import run_experiment
from rewrite_halide.experiments.sweeps.config import read_config
from rewrite_halide.experiments.sweeps.journal import Journal
from rewrite_halide.experiments.sweeps.trials import run_trial, trials_of

CONFIG = """\
# étude, 研究
title = "<script>"
seed = 5

[[inputs]]
file = "queries.txt"

[[inputs]]
generate = "sums"
count = 2

[settings]
\tmax_iterations = 2

[sweep]
without = ["", "linear"]"""

QUERIES = "# вопросы\n-x + x*2\n\n(< x (+ x 1))  ; as in egg\n\ta*b + a*c"

SCRIPT = """
import os, time
import rewrite_halide as hl

def brighter():
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = (x*3 + 1) - x
    return f.parallel(x)

def crash():
    os._exit(7)

def hang():
    time.sleep(600)
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    """As Windows saves files."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"study.toml": CONFIG, "queries.txt": QUERIES}.items():
        Path(name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    return tmp_path / "study.toml"


def test_a_killed_experiment_resumes_with_nothing_lost_or_repeated(config):
    journal = Path("study-results/results.jsonl")
    with subprocess.Popen([sys.executable, "-m", "rewrite_halide", "experiment", config, "--workers", "1"]) as first:
        while first.poll() is None and not (journal.exists() and journal.read_bytes().count(b"\n") >= 2):
            time.sleep(0.01)
        first.kill()
    *kept, _ = journal.read_bytes().split(b"\n")
    assert 2 <= len(kept) < 10
    journal.write_bytes(b"\n".join([*kept, kept[0][:50]]))  # as if it had died in the middle of a row

    progress = []
    results = run_experiment(config, workers=1, progress=lambda *counts: progress.append(counts))
    lines = journal.read_bytes().splitlines()
    assert progress == [(done, 10) for done in range(len(kept), 11)]
    assert lines[: len(kept)] == kept and len(lines) == len({json.loads(line)["key"] for line in lines}) == 10
    assert all(row["seed"] == 5 and row["version"] == 1 and row["versions"]["egglog"] for row in results.rows)
    whole, ablated = results.summary
    assert whole["solved"] == 3 > ablated["solved"] and whole["dag_cost"] < ablated["dag_cost"]

    with open("study-results/results.csv", encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["input"], row["number"], row["term"]) == ("'-x + x*2", "2", "x")
    page = Path("study-results/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 3
    assert "without=linear" in Path("study-results/growth.svg").read_text(encoding="utf-8")


def test_a_pipeline_a_crash_and_a_hang_each_give_a_row(config):
    Path("pipes.py").write_text(SCRIPT)
    rows = []
    for name, timeout in [("brighter", 60), ("absent", 60), ("crash", 60), ("hang", 0.2)]:
        config.write_text(f'timeout = {timeout}\n[[inputs]]\npipeline = "pipes.py:{name}"')
        rows += map(run_trial, trials_of(read_config(config)))
    assert [row["status"] for row in rows] == ["ok", "error", "crash", "timeout"]
    assert "(f.s0.x*2) + 1" in rows[0]["term"] and "status 7" in rows[2]["error"]


def test_a_dask_cluster_does_the_trials(config):
    distributed = pytest.importorskip("distributed")
    Path("carry.rules").write_text("carry: (x & y) + (x | y) => x + y for u8")
    config.write_text("""
        inputs = [{expressions = ["((uint8)a & (uint8)b) + (a | b) == a + b"]}]
        variants = [{}, {rules = "carry.rules", check_rules = false}]
    """)
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
        results = run_experiment(config, dask=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 2
    assert [row["verdict"] for row in results.rows] == [None, True]


def test_a_trial_is_redone_only_if_what_it_depends_on_changes(config):
    def keys():
        return {trial.key for trial in trials_of(read_config(config))}

    before = keys()
    Path("queries.txt").write_text("y + 0\n" + QUERIES, encoding="utf-8")
    assert before < keys()
    config.write_text(CONFIG.replace("iterations = 2", "iterations = 3"), encoding="utf-8")
    assert not before & keys()


def test_results_are_not_shared_with_another_run_or_a_later_format(tmp_path):
    journal = Journal(path := tmp_path / "results.jsonl")
    journal.append({"version": 2, "key": "a"})
    with pytest.raises(HalideError, match="another run is writing"):
        Journal(path)
    journal.close()
    with pytest.raises(HalideError, match="this row has version 2"):
        Journal(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_iterations", "max_iteration", r"study.toml:13: in \[settings\], .*did you mean 'max_iterations'"),
        ('"sums"', "\u201csums\u201d", "line 9.*LEFT DOUBLE QUOTATION MARK"),
        ("seed = 5", "seed = \u22125", "line 3.*MINUS SIGN"),
        ("seed = 5", "max_nodes = 5", r"study.toml:3: max_nodes belongs under \[settings\]"),
        ("seed = 5", "version = 2", "the only version that this release reads"),
        ("queries.txt", "absent.txt", "study.toml:6: .*cannot read .*absent.txt"),
        ('"linear"', '"lineer"', "study.toml:16: .*no rule or rule set 'lineer'"),
        ('["", "linear"]', '"linear"', "without must be a list"),
    ],
)
def test_a_mistake_in_a_config_is_named_before_any_trial(config, old, new, message):
    config.write_text(CONFIG.replace(old, new), encoding="utf-8")
    with pytest.raises(HalideError, match=message):
        run_experiment(config)
    assert not Path("study-results").exists()


@pytest.mark.parametrize(("study", "variant"), [("ablation", 0), ("extraction", 2), ("linear_form", 1)])
def test_each_study_improves_its_first_input(study, variant):
    trials = trials_of(read_config(Path(__file__).parents[1] / "examples" / "experiments" / f"{study}.toml"))
    row = run_trial(trials[variant])
    assert row["dag_cost"] < row["input_cost"]
