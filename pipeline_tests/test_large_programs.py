"""The programs of the large benchmark suite, at small sizes and with their hand schedules, against Halide."""

import halide
import pytest

import rewrite_halide
from benchmarks.agreement import mismatch
from benchmarks.cold_start import REALIZE_KEYWORDS
from benchmarks.large.programs import GROUPS

PROGRAMS = GROUPS["Large programs"]  # `python -m benchmarks.large --small` compares the others too


def result(hl, program):
    func, output = program.build(hl, program.SMALL, by_hand=True)
    func.realize(hl.Buffer(output), **REALIZE_KEYWORDS[hl.__name__])
    return output


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_large_program_agrees_with_halide(name):
    expected = result(halide, PROGRAMS[name])
    assert expected.min() < expected.max()
    assert mismatch(result(rewrite_halide, PROGRAMS[name]), expected) is None
