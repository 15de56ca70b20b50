"""The fuzzer for speed: its pipelines, its verdicts and its report. No test depends on how long anything takes."""

import json
import os
import runpy
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from rewrite_halide.cli import app
from rewrite_halide.fuzz import Timed, speed, time_in_batches
from rewrite_halide.fuzz.workloads import Workload, random_workload
from rewrite_halide.workers import Crew


def test_workloads_are_seeded_varied_and_large():
    workloads = [random_workload(seed) for seed in range(300)]
    assert workloads[7] == random_workload(7)
    assert len({step for each in workloads for step in each.steps}) == 22
    assert {each.source.count("hl.Func(") for each in workloads} == set(range(3, 13))
    assert np.median([np.prod(each.size) for each in workloads]) > 1e6


@pytest.mark.parametrize("seed", range(12))
def test_a_workload_stays_inside_its_inputs_at_any_size(seed):
    func, sizes = random_workload(seed).build((1 + seed % 4, 3))
    assert np.isfinite(np.asarray(func.interpret(sizes))).all()


def prepare(job):
    if job == "crash":
        os._exit(3)
    return job.upper(), {job: partial(len, job)}


def test_a_crash_costs_only_its_own_job(monkeypatch):
    monkeypatch.setattr("rewrite_halide.fuzz.stopwatch.Crew", partial(Crew, 1))
    before, crashed = time_in_batches(prepare, ["before", "crash"])
    assert (before.notes, list(before.seconds), before.failure) == ("BEFORE", ["before"], "")
    assert "status 3" in crashed.failure and not crashed.seconds


def test_results_are_compared_exactly_unless_fast_math_is_on():
    plain = np.zeros((10, 20), np.float32)
    rounded, tipped = plain + np.float32(1e-3), plain.copy()
    tipped[2, 3] = 255
    assert not speed._difference(plain, plain, False) and speed._difference(rounded, plain, False)
    assert speed._difference(tipped, plain, False).startswith("1 points differ: output[3, 2] is 255")
    assert not speed._difference(rounded, plain, True) and not speed._difference(tipped, plain, True)
    assert speed._difference(plain + 3, plain, True)


def test_a_slow_pipeline_is_reported_with_a_script(monkeypatch, tmp_path):
    source = "def pipeline(hl, w, h):\n    x = hl.Var()\n    return hl.lambda_func(x, x * 3), [w]"
    monkeypatch.setattr(speed, "random_workload", lambda _: Workload(source, (5, 1), ("ramp",), False))
    times = [{"automatic": 0.0019, "plain": 0.001}, {"automatic": 0.003, "plain": 0.001}]
    monkeypatch.setattr(
        speed,
        "time_in_batches",
        lambda _, jobs, __: (Timed(job, speed._Notes("", ()), times[job[0]]) for job in jobs),
    )
    command = ["fuzz", "--speed", "--out", str(tmp_path), "--rounds"]
    passed, failed = (CliRunner().invoke(app, [*command, *rest]) for rest in (["1", "--json"], ["2"]))
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert json.loads(passed.stdout)["failure"] is None
    assert "round 1: 3.0 times as slow" in failed.stdout and failed.stdout.index("3.00") < failed.stdout.index("1.90")

    (script,) = tmp_path.glob("*.py")
    monkeypatch.setattr(speed, "in_turns", lambda _: times[1])
    with pytest.raises(AssertionError, match=r"3\.0 times as slow"):
        runpy.run_path(str(script))
    monkeypatch.setattr(speed, "in_turns", lambda _: times[0])
    runpy.run_path(str(script))
