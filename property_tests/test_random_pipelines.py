"""A seeded sample of what `rewrite-halide fuzz` does."""

from collections import Counter

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import arrays
from property_tests.lowered_statements import Interpreted
from rewrite_halide.fuzz import check_pipeline, fuzz
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.generators.accesses import random_accesses
from rewrite_halide.fuzz.generators.pipelines import random_pipeline
from rewrite_halide.interpreter import Overflow


def passed(**options):
    trials = list(fuzz(seconds=float("inf"), shrink_seconds=0, **options))
    assert not [trial.failure.script for trial in trials if trial.failure]
    return sum((trial.passed for trial in trials), Counter())


def test_pipelines_through_every_pass_the_device_and_halide():
    steps = passed(subjects=["pipelines"], rounds=6)
    assert steps["pass partition"] >= steps["the device"] >= 5 and steps["Halide"] >= 1


@pytest.mark.parametrize("seed", range(3))
def test_vector_accesses(seed):
    check_pipeline(random_accesses(Chance(seed)).builder())


def test_expressions_through_the_engine_and_the_device():
    steps = passed(subjects=["expressions"], rounds=2)
    assert steps["the simplifier"] >= 300 and steps["the prover"] > 50 and steps["the device"] > 0


@pytest.mark.parametrize("seed", range(30))
def test_loop_nests(seed):
    """They take far less time than the later passes, so more schedules can be tried."""
    builder = random_pipeline(Chance(seed)).builder()
    (scheduled, region), (plain, _) = builder(hl, True), builder(hl, False)
    sizes = [extent for _, extent in region]
    try:
        expected = arrays(plain.interpret(sizes))
    except Overflow:
        pytest.skip("outside the contract")
    for found, right in zip(Interpreted(scheduled, sizes).outputs, expected, strict=True):
        np.testing.assert_array_equal(found, right)
