"""The suite of formulas: what it compares, and what its tables say."""

import argparse

import numpy as np
import pytest

from benchmarks.formulas.catalogue import GROUPS
from benchmarks.formulas.measuring import compare, prepare
from benchmarks.formulas.report import print_report
from benchmarks.harness import Failure, Figures, run_suite


def test_a_program_is_the_same_as_written_and_factored():
    (_, plain, _), (_, factored, figures) = (prepare(each, "local_variance", True) for each in ("halide", "factored"))
    compare("factored", figures, factored, plain)
    assert plain.min() < plain.max()


def test_a_library_may_round_otherwise_but_no_more():
    compare("library", Figures(), np.array([200, 101]), np.array([200, 100]))
    with pytest.raises(Failure):
        compare("library", Figures(), np.array([200, 104]), np.array([200, 100]))


def test_the_tables_leave_out_a_missing_library(capsys):
    def row(ours):
        auto = Figures(run=ours, first_call=2, operations=[1800, 90], laws=["sum_factor"])
        return {"halide": Figures(run=0.016), "auto": auto, "factored": Figures(run=0.002)}

    rows = {"box_blur": row(0.001), "gaussian": row(0.004)}
    assert run_suite(argparse.Namespace(programs=list(rows), json=None), GROUPS, rows.get, print_report) == 0
    report = " ".join(capsys.readouterr().out.split())
    assert "| Geometric mean | 8.00 | 1.00 |" in report and "| Worst | 4.00 | 0.50 |" in report
    assert "1,800 to 90" in report and "- gaussian: sum_factor" in report and "ibrary" not in report
