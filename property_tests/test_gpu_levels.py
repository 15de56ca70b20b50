"""Random kernels, with lets, ifs, loops and allocations between their levels, keep their meaning as GPU code."""

import random
from functools import cache
from itertools import count

import numpy as np
import pytest
from hypothesis import settings

from pipeline_tests.programs import assert_same, interpreted, on_device
from pipeline_tests.simulator import needs_oclgrind
from rewrite_halide.engine import Engine
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.types import I32
from rewrite_halide.lowering.cleanup.sharing import share_subexpressions
from rewrite_halide.lowering.gpu.levels import normalize_gpu_loops

BLOCKS, SIZE = 3, 6
block = build.variable("block")


class RandomKernel:
    """A nest of thread loops writes one buffer, an element a thread, and reads the others anywhere."""

    def __init__(self, output, seed):
        self.random, self.numbers, self.output = random.Random(seed), count(), output
        body = self.statement(3, [], [block])
        self.stmt = ir.For("block", build.i32(0), build.i32(BLOCKS), body, ir.ForKind.GPU_BLOCK)

    def element(self, buffer, position):
        return build.add(build.mul(block, SIZE), position) if buffer == self.output else position

    def value(self, buffers, variables):
        value = build.add(self.random.choice(variables), self.random.randrange(9))
        for buffer in self.random.sample(buffers, min(len(buffers), self.random.randrange(3))):
            value = build.add(value, build.load(I32, buffer, self.element(buffer, build.mod(value, SIZE))))
        return build.mod(value, 101)

    def threads(self, target, buffers, variables, shapes=((), (6,), (4,), (2, 3), (3, 1), (2, 1, 2))):
        shape, position = self.random.choice(shapes), build.i32(0)
        indices = [build.variable(f"thread{next(self.numbers)}") for _ in shape]
        for index, extent in zip(indices, shape, strict=True):
            position = build.add(build.mul(position, extent), build.sub(index, 1))
        others = [buffer for buffer in (*buffers, self.output) if buffer != target]
        at = self.element(target, position)
        value = self.value(others, [*variables, position])
        stmt = build.store(target, build.add(value, build.load(I32, target, at)) if target in buffers else value, at)
        for index, extent in zip(indices[::-1], shape[::-1], strict=True):
            stmt = ir.For(index.name, build.i32(1), build.i32(extent), stmt, ir.ForKind.GPU_THREAD)
        return stmt

    def statement(self, depth, buffers, variables):
        def inner(*more):
            return self.statement(depth - 1, buffers, [*variables, *more])

        name, uniform = f"name{next(self.numbers)}", self.value([*buffers, self.output], variables)
        match self.random.choice(["let", "if", "loop", "allocate", "allocate", "sequence"]) if depth else "":
            case "let":
                return ir.LetStmt(name, uniform, build.block(inner(build.variable(name)), inner(build.variable(name))))
            case "if":
                return ir.IfThenElse(build.eq(build.mod(uniform, 2), 0), inner(), inner())
            case "loop":
                return ir.For(name, uniform, build.mod(uniform, 3), inner(build.variable(name)))
            case "allocate":
                fill = self.threads(name, buffers, variables, shapes=((6,), (2, 3)))
                body = self.statement(depth - 1, [*buffers, name], variables)
                drain = self.threads(self.output, [*buffers, name], variables)
                return ir.Allocate(name, I32, (build.i32(SIZE),), build.block(fill, body, drain))
            case "sequence":
                return build.block(inner(), inner())
        return self.threads(self.random.choice([*buffers, self.output]), buffers, variables)


@cache
def kernels(number):
    arrays = {f"out{seed}": np.arange(BLOCKS * SIZE, dtype=np.int32) for seed in range(number)}
    before = build.block(*(RandomKernel(name, seed).stmt for seed, name in enumerate(arrays)))
    return share_subexpressions(normalize_gpu_loops(before, Engine())), arrays, interpreted(before, arrays)


def test_in_the_interpreter():
    stmt, arrays, expected = kernels(settings.default.max_examples // 2)
    assert_same(interpreted(stmt, arrays), expected)


@pytest.mark.parametrize(("dialect", "share"), [("own", 12), pytest.param("oclgrind", 2, marks=needs_oclgrind)])
def test_on_a_device(dialect, share):
    stmt, arrays, expected = kernels(settings.default.max_examples // share)
    assert_same(on_device(stmt, arrays, dialect=dialect), expected)
