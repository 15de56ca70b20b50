"""The suites' harness: what it tells Halide's autoschedulers, and what it makes of the figures."""

import argparse

import halide
import numpy as np
import pytest

from benchmarks.chart import chart
from benchmarks.harness import Failure, Figures, load, run_suite
from benchmarks.harness.contenders import with_estimates
from benchmarks.large.measuring import sits_out
from benchmarks.large.programs.inputs import image, param

ENDED = Figures(failure="over 90 s", reason="it was ended")
ROWS = {
    "first": {
        "halide": Figures(run=0.008, first_call=1),
        "hand": Figures(run=0.002, first_call=2),
        "auto": Figures(run=0.004, first_call=3),
        "Adams2019": Figures(run=0.020),
        "Li2018": Figures(run=0.012),
    },
    "second": {
        "halide": Figures(run=0.001, first_call=2),
        "hand": Figures(run=0.001, first_call=16),
        "auto": Figures(run=0.002, first_call=6),
        "Adams2019": ENDED,
        "Li2018": ENDED,
    },
    "apart": {"halide": Figures(run=0.001, first_call=1), "hand": Figures(run=0.010, first_call=9), "auto": ENDED},
}
GROUPS = {"Some": ["first", "second"], "Others": ["apart"]}


def run(rows, json=None):
    return run_suite(argparse.Namespace(programs=list(rows), json=json), GROUPS, rows.get)


def cells(report, label):
    """Those of the last line with that label."""
    line = [line for line in report.splitlines() if line.startswith(f"| {label} ")][-1]
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_each_group_has_its_own_mean_and_worst(capsys):
    assert run(ROWS) == 0
    some, others = capsys.readouterr().out.split("## Others")
    assert cells(some, "second") == ["1.00", "1.00", "0.50", "Halide: over 90 s", "2.0", "8.00x", "3.00x"]
    assert cells(some, "Geometric mean") == ["", "2.00", "1.00", "3.00 (1 of 2)", "", "4.00x", "3.00x"]
    assert cells(some, "Worst") == ["", "1.00", "0.50", "3.00 (1 of 2)", "", "8.00x", "3.00x"]
    assert cells(others, "apart") == ["1.00", "0.10", "over 90 s", "1.0", "9.00x", "over 90 s"]


@pytest.mark.parametrize(("contender", "status"), [("hand", 1), ("auto", 1), ("Li2018", 0)])
def test_a_wrong_result_of_ours_fails_the_run(contender, status):
    figures = Figures()
    with pytest.raises(Failure) as failure:
        figures.compare(np.array([1, 2]), np.array([1, 3]))
    figures.fail(failure.value)
    assert run({"first": ROWS["first"] | {contender: figures}}) == status


def test_the_chart_shows_the_saved_figures(tmp_path):
    run(ROWS, tmp_path / "figures.json")
    some, others = chart(load(tmp_path / "figures.json")).axes
    drawn = [list(line.get_xdata()) for line in some.get_legend_handles_labels()[0]]
    assert drawn == [pytest.approx(speeds) for speeds in ([4, 1, 2], [2, 0.5, 1], [2 / 3, 2 / 3])]
    assert [text.get_text() for text in others.texts] == ["over 90 s"]


def test_only_an_autoscheduler_that_is_well_behind_another_sits_out():
    turns = {"auto": [0.09, 0.09], "Adams2019": [0.010, 0.011], "Mullapudi2016": [0.013, 0.03], "Li2018": [0.02, 0.03]}
    row = {name: Figures(turns=seconds) for name, seconds in turns.items()}
    assert [name for name in row if sits_out(name, row)] == ["Li2018"]


def test_autoschedulers_get_true_estimates():
    hl = with_estimates(halide)
    pixels = np.zeros((3, 5), np.float32)
    picture, gain = image(hl, "picture", pixels), param(hl, "gain", 7)
    assert [str(picture.parameter().extent_constraint_estimate(d)) for d in range(2)] == [
        str(halide.Expr(5)),
        str(halide.Expr(3)),
    ]
    assert str(gain.parameter().estimate()) == str(halide.Expr(7))
