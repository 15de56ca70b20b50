"""Other people's files as the inputs of a sweep, and inputs with expected answers."""

import json
from pathlib import Path

import pytest

from rewrite_halide import HalideError
from rewrite_halide.experiments import Results
from rewrite_halide.experiments.sweeps.config import read_config
from rewrite_halide.experiments.sweeps.trials import run_trial, trials_of


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_of(text):
    Path("study.toml").write_text(text)
    return read_config("study.toml")


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("ID,Expression\r\n1,( < ( min v0 -3 ) 2 )\r\n2, ( && 1 ( < v0 2 ) )\r\n", [None, None]),
        (
            "ID,Expression,HalideResult,HalideTime\n1,( < ( min v0 -3 ) 2 ),1,9\n2,( && 1 ( < v0 2 ) ),0,9",
            ["true", None],
        ),
        (" (min(v0, -3) < 2);1;9\n\n ((uint1)1 && (v0 < 2));0;9\n", ["true", None]),
        ('" (min(v0, -3) < 2)"\n"((uint1)1 && (v0 < 2))"\n', [None, None]),
        ('expression,truth\n"min(v0, -3) < 2",True\ntrue && v0 < 2,depends\n', ["true", "depends"]),
        ("ID;Expression;Halide Result\n1;min(v0, -3) < 2;1,0\n2;true && v0 < 2;0,0\n", ["true", None]),
        ("Queries\n\nid\tstart_expression\thalide_result\n1\tmin(v0, -3) < 2\t1.0\n2\ttrue && v0 < 2", ["true", None]),
    ],
)
def test_each_layout_of_a_table_gives_the_same_queries(text, answers):
    Path("table.csv").write_bytes(text.encode())
    config = config_of('inputs = [{file = "table.csv"}, {expressions = ["min(v0, -3) < 2", "true && v0 < 2"]}]')
    assert [each.query for each in config.inputs[:2]] == [each.query for each in config.inputs[2:]]
    assert [each.expected for each in config.inputs[:2]] == answers


def test_answers_are_held_to_what_is_expected_and_a_bad_row_hides_no_other():
    Path("some.txt").write_text("x < x + 1  # expect: false\nx + x  ; expect: x*2\nx < y\n")
    Path("table.csv").write_text("(v0 <);1\n(v0 <= v0);1\n")
    config = config_of('inputs = [{file = "some.txt", expect = "depends"}, {file = "table.csv"}]')
    results = Results(config, list(map(run_trial, trials_of(config))), Path())
    assert [row["status"] for row in results.rows] == ["unsound", "ok", "ok", "error", "ok"]
    (line,) = results.summary
    assert (line["unsound"], line["as_expected"], line["solved"]) == (1, 3, 2)
    assert "expected answer is false, but the run derived true" in str(results)
    with pytest.raises(HalideError, match="expect lists 2 answers for 1 inputs"):
        config_of('inputs = [{expressions = ["x < y"], expect = [true, false]}]')


def test_a_folder_of_graphs_is_extracted_by_ours_and_by_a_script():
    Path("gym/inner").mkdir(parents=True)
    nodes = {"a": {"op": "a", "eclass": "r", "cost": 5}, "b": {"op": "b", "eclass": "r", "cost": -1}}
    Path("gym/inner/one.json").write_text(json.dumps({"nodes": nodes, "root_eclasses": ["r"]}))
    Path("gym/torn.json").write_text("{")
    Path("mine.py").write_text("def first(problem):\n    return {0: problem.graph[0][0]}\n")
    text = 'inputs = [{graphs = "gym"}]\nsweep = {extractor = ["greedy", "tree", "mine.py:first"]}'
    trials = trials_of(config_of(text))
    rows = list(map(run_trial, trials))
    assert [row.get("dag_cost", row["status"]) for row in rows] == [-1, "error", 5, "error", "error", "error"]
    Path("mine.py").write_text("def first(problem):\n    return {0: problem.graph[0][1]}\n")
    assert [old.key == new.key for old, new in zip(trials, trials_of(config_of(text)), strict=True)][:3] == [1, 1, 0]
