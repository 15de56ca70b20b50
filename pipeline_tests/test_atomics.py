"""Atomic updates of every type, with many work-items on a few cells."""

import numpy as np
import pytest

from pipeline_tests.programs import assert_same, both_dialects, on_device, program_of
from pipeline_tests.simulator import needs_oclgrind
from rewrite_halide import backend
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.types import BOOL, I32, SCALAR_TYPES

pytestmark = pytest.mark.any_driver

CELLS = 5  # so that the last narrow cell shares its word with nothing
UFUNCS = {"add": np.add, "sub": np.subtract, "max": np.maximum, "bitwise_xor": np.bitwise_xor}
i = build.variable("i")


def updates(count):
    """A parallel loop with an update for each type and operator, its arrays, and what they should become."""
    amounts = np.random.default_rng(0).integers(0, 4, count, np.int32)
    stmts, arrays, expected, cell = [], {"amounts": amounts}, {}, build.mod(i, CELLS)
    for type_ in SCALAR_TYPES:
        for operator in ["bitwise_xor"] if type_ == BOOL else list(UFUNCS)[: 3 if type_.is_float else 4]:
            name, amount = f"{operator}_{type_}", build.cast(type_, build.load(I32, "amounts", i))
            value = build.op(operator, build.load(type_, name, cell), amount)
            stmts.append(ir.Atomic(name, build.store(name, value, cell)))
            arrays[name], expected[name] = np.zeros((2, CELLS), type_.dtype)
            UFUNCS[operator].at(expected[name], np.arange(count) % CELLS, amounts.astype(type_.dtype))
    return ir.For("i", build.i32(0), build.i32(count), build.block(*stmts), ir.ForKind.PARALLEL), arrays, expected


@both_dialects
def test_no_update_is_lost(dialect):
    loop, arrays, expected = updates(20_000)
    assert_same(on_device(loop, arrays, dialect=dialect), expected)


@needs_oclgrind
def test_oclgrind_sees_no_race():
    loop, arrays, expected = updates(70)
    assert_same(on_device(loop, arrays, dialect="oclgrind"), expected)


@pytest.mark.parametrize(("for_gpu", "instruction"), [(False, "__sync_fetch_and_add("), (True, "atomic_add(")])
def test_a_sum_of_integers_is_one_instruction(for_gpu, instruction):
    loop, arrays, _ = updates(8)
    assert f"{instruction}&add_int32_[" in backend.emit(program_of(loop, arrays), for_gpu=for_gpu).source


@both_dialects
def test_an_update_of_two_buffers_is_indivisible(dialect):
    """A step of Fibonacci's sequence, which goes wrong if another comes between its stores."""
    a, b = (build.load(I32, name, build.i32(0)) for name in "ab")
    stores = build.block(build.store("a", b, a.index), build.store("b", build.variable("next"), a.index))
    step = ir.Atomic("a", ir.LetStmt("next", build.mod(build.add(a, b), 1009), stores))
    loop = ir.For("i", build.i32(0), build.i32(50_000), step, ir.ForKind.PARALLEL)
    pair = (0, 1)
    for _ in range(50_000):
        pair = (pair[1], sum(pair) % 1009)
    arrays = on_device(loop, {"a": np.int32([0]), "b": np.int32([1])}, dialect=dialect)
    assert (arrays["a"][0], arrays["b"][0]) == pair
