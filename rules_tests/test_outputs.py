"""No output is written over an input, or over another output."""

import os
from pathlib import Path

import pytest

from rewrite_halide import HalideError, experiments
from rewrite_halide.experiments import read_egraph, run_experiment, saturate
from rewrite_halide.experiments.sweeps import running as sweeps
from rules_tests.test_commands import run  # noqa: F401

RULE = "same: x + 0 => x for i32\n"
SPELLINGS = {
    "itself": lambda name: name,
    "absolute": os.path.abspath,
    "up and down": lambda name: f"../{Path.cwd().name}/{name}",
    "symbolic link": lambda name: os.symlink(name, "link.svg") or "link.svg",
    "hard link": lambda name: os.link(name, "link.svg") or "link.svg",
    "linked folder": lambda name: os.symlink(".", "folder") or f"folder/{name}",
}


@pytest.fixture
def no_work(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(experiments, "saturate", lambda *_, **__: pytest.fail("the work was begun"))
    monkeypatch.setattr(sweeps, "_locally", lambda *_: pytest.fail("the work was begun"))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("command", "flag"), [("saturate", "--write-egg"), ("saturate", "--write-json"), ("show", "-o")]
)
def test_a_rule_file_is_not_lost(run, no_work, command, flag, spelling):  # noqa: F811
    Path("mine.svg").write_text(RULE)
    status, _, errors = run(command, "x", "--rules", "mine.svg", flag, SPELLINGS[spelling]("mine.svg"))
    assert status == 2 and "would write over the input" in errors and Path("mine.svg").read_text() == RULE


@pytest.mark.parametrize("spelling", [each for each in SPELLINGS if each != "hard link"])
def test_two_outputs_do_not_share_a_new_file(run, no_work, spelling):  # noqa: F811
    status, _, errors = run("saturate", "x", "--write-egg", "out", "--write-json", SPELLINGS[spelling]("out"))
    assert status == 2 and "over the output of --write-egg out" in errors and not Path("out").exists()


def test_a_device_may_take_both_outputs_and_an_earlier_output_is_replaced(run):  # noqa: F811
    assert run("saturate", "x", "--write-egg", os.devnull, "--write-json", os.devnull)[0] == 0
    Path("graph.json").write_text("old")
    assert run("saturate", "x + y", "--write-json", "graph.json")[0] == 0
    assert read_egraph("graph.json").extract().dag_cost == 1


def test_a_graph_is_not_written_over_what_it_was_made_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.rules").write_text(RULE)
    result = saturate("x + y", rules="mine.rules", check_rules=False)
    result.egraph.write("graph.json")
    read, before = read_egraph("graph.json"), Path("graph.json").read_text()
    monkeypatch.chdir(tmp_path.parent)
    for graph, name, content in [(result.egraph, "mine.rules", RULE), (read, "graph.json", before)]:
        with pytest.raises(HalideError, match="would write over the input"):
            graph.write(tmp_path / name)
        assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize("name", ["study.toml", "queries.txt", "mine.rules", "pipes.py"])
@pytest.mark.parametrize("output", ["results.jsonl", "summary.csv", "growth.svg", "report.html"])
def test_an_experiment_keeps_its_inputs(no_work, name, output):
    config = """inputs = [{file = "queries.txt"}, {pipeline = "pipes.py:f"}]
        settings = {rules = "mine.rules", check_rules = false}"""
    files = {"study.toml": config, "queries.txt": "x + 0", "mine.rules": RULE, "pipes.py": "f = 1"}
    for each, text in files.items():
        Path(each).write_text(text)
    os.link(name, output)
    with pytest.raises(HalideError, match=f"{output} would write over the input .*{name}"):
        run_experiment("study.toml", output="new/..")
    assert Path(name).read_text() == files[name]


def test_an_experiment_keeps_what_its_script_reads_and_a_strangers_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "study.toml": 'inputs = [{pipeline = "pipes.py:f"}]',
        "pipes.py": "open('summary.csv')",
        "summary.csv": "1",
    }
    for name, text in (files | {"results.jsonl": '{"mine": 1}'}).items():
        Path(name).write_text(text)
    with pytest.raises(HalideError, match=r"results\.jsonl:1: this is not a row"):
        run_experiment("study.toml", output=".")
    assert Path("results.jsonl").read_text() == '{"mine": 1}'
    Path("results.jsonl").unlink()
    with pytest.raises(HalideError, match=r"summary\.csv would write over the input"):
        run_experiment("study.toml", output=".")
    assert Path("summary.csv").read_text() == "1"
