"""Saturation under settings and limits."""

import os
import signal
import threading
from itertools import pairwise
from pathlib import Path

import pytest

from rewrite_halide import HalideError
from rewrite_halide.experiments import Stop, saturate
from rewrite_halide.workers import borrowed_worker

pytestmark = pytest.mark.egglog

MIXED = "min(x + 3, y + 3) - 3 + (a*b + a*c)"
FORTY_TERMS = " + ".join(f"x{n} * x{n + 1}" for n in range(0, 40, 2))
UNLIMITED = {"scheduler": "plain", "max_iterations": 1000, "max_nodes": 10**9}
EXPLOSIVE = {"rules": Path(__file__).parents[1] / "examples/experiments/explosive.rules", "check_rules": False}


def test_the_report_follows_the_run():
    result = saturate(MIXED)
    report = result.report
    assert (result.best.term, result.input_cost, result.best.dag_cost) == ("min(x, y) + a*(b + c)", 8, 4)
    assert report.stop is Stop.SATURATED
    assert [each.step for each in report.iterations[:3]] == ["input", "analyses", "rewrite"]
    assert report.iterations[0].classes == 14 and report.nodes > report.iterations[0].nodes
    assert report.iterations[2].rules["factor_sum"].matches == report.rules["factor_sum"].matches > 0
    assert 0 < sum(each.seconds for each in report.iterations) <= report.seconds


def test_a_phase_runs_only_its_rules():
    assert "a*(b + c)" not in saturate(MIXED, phases="minmax").best.term
    report = saturate(MIXED, phases=["minmax:1", {"rules": ["arithmetic"]}]).report
    assert {each.phase for each in report.iterations if "factor_sum" in each.rules} == {2}
    assert sum(each.phase == 1 and each.step == "rewrite" for each in report.iterations) == 1


def test_it_stops_at_the_goal_unless_told_to_go_on():
    reached = saturate(MIXED, goal="(c + b)*a + min(y, x)")
    assert (reached.report.stop, reached.is_at_goal) == (Stop.GOAL, True)
    assert not saturate(MIXED, goal="a").is_at_goal
    refuted = saturate("y < x", assume="x + 1 < y", stop_at_goal=False)
    assert (refuted.report.stop, refuted.verdict) == (Stop.SATURATED, False)


def test_costs_decide_the_term():
    choice = "select(x < y, x, y)"
    assert [saturate(choice, cost={"min": price}).best.term for price in (1, 3)] == ["min(x, y)", choice]
    assert saturate("x*2", cost=lambda node: 9 if node.constants == (None, 2) else 1).best.term == "2*x"
    with pytest.raises(HalideError, match="the cost function gave inf"):
        saturate("x + y", cost=lambda node: float("inf")).best  # noqa: B018


def test_back_off_bans_the_rule_that_plain_scheduling_applies():
    settings = EXPLOSIVE | {"max_iterations": 2, "match_limit": 5}
    plain, backing_off = (saturate(FORTY_TERMS, scheduler=s, **settings).report for s in ("plain", "backoff"))
    assert plain.stop is backing_off.stop is Stop.ITERATIONS
    assert not plain.iterations[2].banned and "regroup_add" in backing_off.iterations[2].banned
    assert backing_off.nodes < plain.nodes


def test_a_pulse_restarts_from_the_best_term():
    result = saturate(MIXED, pulse=1)
    restarts = [(a.nodes, b.nodes) for a, b in pairwise(result.report.iterations) if b.step == "input"]
    assert restarts and all(after < before for before, after in restarts)
    assert (result.report.stop, result.best.dag_cost) == (Stop.STALLED, 4)


@pytest.mark.parametrize("scheduler", ["plain", "backoff"])
def test_explosive_rules_stop_within_twice_the_node_limit(scheduler):
    result = saturate(FORTY_TERMS, scheduler=scheduler, max_nodes=1000, max_iterations=1000, **EXPLOSIVE)
    assert result.report.stop is Stop.NODES and result.report.nodes <= 2000
    assert result.best.dag_cost == 39


def test_a_step_that_outlasts_the_time_limit_is_cut_short():
    result = saturate(FORTY_TERMS, max_seconds=0.3, **EXPLOSIVE, **UNLIMITED)
    assert result.report.stop is Stop.TIME and result.best.dag_cost == 39


def test_a_step_that_outgrows_the_memory_limit_is_cut_short():
    result = saturate(FORTY_TERMS, max_megabytes=200, **EXPLOSIVE, **UNLIMITED)
    assert result.report.stop is Stop.MEMORY and "cut short" in result.report.note


def test_ctrl_c_ends_the_worker():
    saturate("x")
    with borrowed_worker() as worker:
        process = worker.start().process
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            saturate(FORTY_TERMS, max_seconds=60, **EXPLOSIVE, **UNLIMITED)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert process.poll() == -signal.SIGKILL


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maxnodes": 3}, "did you mean 'max_nodes'"),
        ({"max_nodes": 0}, "max_nodes is 0; expected a whole number from 1"),
        ({"phases": "minmx"}, "did you mean 'minmax'"),
        ({"cost": {"mull": 2}}, "did you mean 'mul'"),
        ({"goal": "x < 1"}, "the goal has type"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(HalideError, match=message):
        saturate("x + 1", **settings)
