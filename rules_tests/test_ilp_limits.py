"""The integer program keeps to its time limit, and claims only what the solver's status supports."""

import math
import time
from functools import partial
from random import Random

import pytest

from rewrite_halide.extract import ENode, extract_dag, ilp
from rewrite_halide.extract.graph import dag_cost

# Greedy extraction pays 8, and the best term 7.
NODES = [[(5, ())], [(4, ()), (1, (0,))], [(4, ()), (1, (0,))]]
GRAPH = {n: [ENode(n, "f", children, cost) for cost, children in nodes] for n, nodes in enumerate(NODES)}


def with_a_fault(fault, *arguments):
    """In the child: the real search, with one of HiGHS's methods replaced."""
    import highspy

    run = highspy.Highs.run
    with pytest.MonkeyPatch.context() as patch:
        if fault == "overrun":
            patch.setattr(highspy.Highs, "run", lambda solver: (run(solver), time.sleep(3600)))
        else:
            patch.setattr(highspy.Highs, "getModelStatus", lambda _: getattr(highspy.HighsModelStatus, fault))
        yield from ilp._search(*arguments)


@pytest.mark.parametrize(
    ("fault", "least", "most"),
    [("kInfeasible", 0, 0), ("kSolveError", 0, 0), ("kTimeLimit", 6.99, math.nextafter(7, 0)), ("kOptimal", 7, 7)],
)
def test_the_bound_follows_the_status(monkeypatch, fault, least, most):
    monkeypatch.setattr(ilp, "_search", partial(with_a_fault, fault))
    choice, bound = ilp.extract_ilp(GRAPH, [1, 2])
    assert dag_cost(choice, [1, 2]) == 7 and least <= bound <= most


def test_a_solver_that_overruns_is_ended_and_what_it_found_is_kept(monkeypatch):
    random = Random(0)
    graph = {n: [ENode(n, "set", (), random.randint(5, 9))] for n in range(15)}
    graph |= {n: [ENode(n, "in", (each,), 0) for each in random.sample(range(15), 3)] for n in range(15, 60)}
    roots = range(15, 60)
    best, optimum = ilp.extract_ilp(graph, roots)
    assert optimum == dag_cost(best, roots) < dag_cost(extract_dag(graph, roots), roots)
    monkeypatch.setattr(ilp, "_search", partial(with_a_fault, "overrun"))
    choice, bound = ilp.extract_ilp(graph, roots, seconds=3)
    assert bound < optimum == dag_cost(choice, roots)
