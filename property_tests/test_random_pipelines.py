"""Whatever legal schedule a pipeline has, its loops compute what its definitions say."""

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import arrays
from property_tests.lowered_statements import Interpreted
from property_tests.random_pipelines import RandomPipeline


def assert_right(found, pipeline):
    for ours, expected in zip(found, arrays(pipeline.output.interpret(pipeline.sizes)), strict=True):
        np.testing.assert_array_equal(ours, expected, "\n".join(pipeline.script))


@pytest.mark.parametrize(("seed", "scheduled"), [(seed, seed % 4 > 0) for seed in range(25)])
def test_loop_nests(seed, scheduled):
    pipeline = RandomPipeline(hl, seed, scheduled)
    assert_right(Interpreted(pipeline.output, pipeline.sizes).outputs, pipeline)


@pytest.mark.parametrize(("seed", "scheduled"), [(seed, seed % 4 > 0) for seed in (8, 13, 15)])
def test_final_statement_and_device(seed, scheduled):
    pipeline = RandomPipeline(hl, seed, scheduled)
    assert_right(Interpreted(pipeline.output, pipeline.sizes, optimised=True).outputs, pipeline)
    assert_right(arrays(pipeline.output.realize(pipeline.sizes)), pipeline)
