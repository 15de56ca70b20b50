"""The kinds of plan that the search can find. Each is chosen for a large picture, and is right at small ones."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.simulator import needs_oclgrind, simulate
from rewrite_halide.engine import Engine
from rewrite_halide.fuzz.comparisons.passes import Arguments
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.ir.nodes import ForKind
from rewrite_halide.ir.schedule import ROOT
from rewrite_halide.lowering import Target, lower
from rewrite_halide.lowering.driver import loop_nests
from rewrite_halide.schedule.automatic import schedule_automatically, script_of
from rewrite_halide.schedule.automatic.model import Counted, Machine

x, y, k, d = (hl.Var(name) for name in "xykd")
CPU = Target(vector_bits=256, cores=2)


def picture(dtype=np.uint16, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 200, (7, 45)).astype(dtype)
    return hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels, f"picture{seed}"))


def func(name, value, args=(x, y)):
    result = hl.Func(name)
    result[args] = value
    return result


def costly(value):
    for factor in range(3, 12):
        value = value * factor + value / 4
    return value


def matches():
    """The best of many shifts, by the differences in a window."""
    left, right, r = picture(), picture(seed=1), hl.RDom([(0, 40)], "r")
    cost = func("cost", costly(hl.absd(left[x, y], right[x + d, y])), (x, y, d))
    window = func("window", sum(cost[x + i, y + j, d] for i in (0, 3) for j in (0, 12, 24)), (x, y, d))
    return func("out", hl.minimum(window[x, y, r.x], "least"))


def layers():
    """A table is read whole for a blur of each layer, and at one layer for the output."""
    level = picture(np.uint8)
    table = func("table", hl.u32(d * 7 + k * k), (d, k))
    layer = func("layer", costly(table[hl.i32(level[x, y]), k]), (x, y, k))
    rows = func("rows", sum(layer[x, 2 * y + j, k] for j in range(6)), (x, y, k))
    coarse = func("coarse", sum(rows[2 * x + i, y, k] for i in range(6)), (x, y, k))
    chosen = hl.i32(level[x, y] % 8)
    return func("out", layer[x, y, chosen] + coarse[x / 2, y / 2, chosen] + coarse[y / 2, x / 2, chosen])


def mosaic():
    sites = [func(f"site{n}", picture()[x, y] * (n + 2) + picture()[x + n, y + 1])[x / 2, y / 2] for n in range(4)]
    return func("out", hl.select(y % 2 == 0, hl.select(x % 2 == 0, *sites[:2]), hl.select(x % 2 == 0, *sites[2:])))


def resampled():
    """Columns at uneven steps, which a vector along x would gather for each tap."""
    source, r = picture(), hl.RDom([(0, 12)], "r")
    tall = func("tall", costly(source[x, y]))
    return func("out", hl.sum(tall[hl.i32(x * 1.375) + r.x, y] * hl.u16(r.x + 1), "taps"))


def product():
    left, right, r = picture(np.int32), picture(np.int32, 1), hl.RDom([(0, 40)], "r")
    return func("out", hl.sum(left[r.x, y] * right[x, r.x], "sums"))


def stencils():
    first = func("first", costly(picture()[x, y]))
    return func("out", sum(first[x + i, y + j] for i in range(3) for j in range(3)))


@cache
def searched(make, target=CPU):
    out = make()
    return out, schedule_automatically(out._runner().assembly.pipeline, target, Engine())


def functions(make, target=CPU):
    return {function.name: function for function in searched(make, target)[1].pipeline.functions}


def loops(function, kind, stage=-1):
    return [loop.var for loop in function.stages[stage].schedule.loops if loop.kind is kind]


def test_a_producer_goes_in_the_steps_of_a_reduction():
    level = functions(matches)["cost"].schedule.compute_at
    assert (level.func.removesuffix(".accumulator"), level.stage) == ("least", 1)


def test_one_nest_has_a_copy_of_what_another_inlines():
    assert [source for source, _ in searched(layers)[1].copies.values()] == ["layer"]
    assert functions(layers)["layer"].schedule.compute_at is None


def test_vectors_lie_along_the_dimension_that_needs_no_gather():
    assert loops(functions(layers)["coarse"], ForKind.VECTORIZED) == ["k.lane"]
    assert functions(resampled)["tall"].schedule.storage_order == ("y", "x")


def test_the_phases_of_a_mosaic_are_unrolled_with_those_of_the_row_innermost():
    assert [var[0] for var in loops(functions(mosaic)["out"], ForKind.UNROLLED)] == ["x", "y"]


def test_a_boundary_is_not_stored_over_the_empty_box_of_a_turned_strip():
    mirrored = hl.BoundaryConditions.mirror_interior(hl.Buffer(np.zeros((20_000, 150), np.uint8)))
    out = func("out", mirrored[hl.i32(x * 0.875 + y * 0.25), hl.i32(y * 0.875 - x * 0.25)])
    sizes = {("out.extent.0", 150), ("out.extent.1", 20_000)}
    pipeline = out._runner().assembly.pipeline
    sizes |= {(pipeline.images[0].extent(d).name, size) for d, size in enumerate((150, 20_000))}
    chosen = schedule_automatically(pipeline, replace(CPU, usual=frozenset(sizes)), Engine()).pipeline
    assert [function.name for function in chosen.functions if function.schedule.compute_at] == ["out"]


def test_the_sizes_at_hand_shape_the_schedule():
    def at(width, height):
        return functions(stencils, replace(CPU, usual=frozenset({("out.extent.0", width), ("out.extent.1", height)})))

    assert loops(at(4096, 4096)["out"], ForKind.PARALLEL)
    assert not loops(at(24, 3)["out"], ForKind.PARALLEL)
    assert loops(at(3, 1 << 20)["out"], ForKind.VECTORIZED)[0].startswith("y")


@pytest.mark.parametrize("make", [matches, layers, mosaic, resampled, product])
def test_a_printed_plan_is_the_one_chosen_and_is_right(make):
    (out, automatic), engine = searched(make), Engine()
    names = {"hl": hl, "pipeline": hl.Pipeline(make())}
    exec(script_of(out._runner().assembly.pipeline, automatic), names)
    (scripted,) = names["pipeline"].outputs()
    printed = scripted._runner().assembly.pipeline
    assert sorted(len(stage.schedule.loops) for f in printed.functions for stage in f.stages) == sorted(
        len(stage.schedule.loops) for f in automatic.pipeline.functions for stage in f.stages
    )
    nests = loop_nests(automatic.pipeline, engine, CPU)
    found = Arguments(out, [(-1, 3), (1, 3)]).interpret(nests.checked(nests.body))
    expected = hl.Buffer(np.zeros_like(found[0]))
    expected.set_min([-1, 1])
    out.interpret(expected)
    np.testing.assert_array_equal(found[0], expected)


@pytest.mark.parametrize("make", [layers, mosaic, product])
def test_a_plan_for_the_run_at_hand_is_right_on_the_device(make):
    out = make()
    np.testing.assert_array_equal(out.realize([301, 67]), out.interpret([301, 67]))
    assert "ShiftInwards" in out.schedule_source()


def test_the_last_vector_of_a_tile_moves_back_into_the_tile_before():
    pixels = np.arange(2 * 70, dtype=np.int32).reshape(2, 70)
    twice = func("twice", hl.Buffer(pixels)[x, y] * 2)
    out, tile, column = func("out", twice[x, y] + 1), hl.Var("tile"), hl.Var("column")
    out.split(x, tile, column, 32, hl.TailStrategy.Predicate)
    out.split(column, hl.Var("vector"), lane := hl.Var("lane"), 8, hl.TailStrategy.ShiftInwards).vectorize(lane)
    twice.compute_at(out, tile)
    for width in (8, 33, 70):
        found = np.zeros((2, width), np.int32)
        out.realize(hl.Buffer(found))
        np.testing.assert_array_equal(found, pixels[:, :width] * 2 + 1)
    with pytest.raises(HalideError, match=r"\[-3, 4\]"):
        out.realize(hl.Buffer(np.zeros((2, 5), np.int32)))


def test_candidates_differ_and_are_priced_by_their_counts():
    pipeline = stencils()._runner().assembly.pipeline
    found = [schedule_automatically(pipeline, replace(CPU, candidate=n), Engine()) for n in (0, 1, 2, 20, 21)]
    assert len({each.pipeline for each in found[:3]}) == 3
    assert found[3].pipeline == found[4].pipeline
    prices = Machine.of(CPU, pipeline).price_list
    for each in found:
        cycles = sum(
            each.counts[counted.name.lower()] * prices[counted] for counted in Counted if counted.name != "OPERATOR"
        )
        assert cycles == pytest.approx(each.cycles)


@needs_oclgrind
def test_plans_at_a_gpu_s_prices_run_on_a_simulated_one():
    jobs, outputs = [], [make() for make in (stencils, product, mosaic)]
    for out in outputs:
        assembly = out._runner().assembly
        program = lower(assembly.pipeline, Engine(), Target(is_gpu=True, group_size=64)).program
        buffers, params = assembly.bind()
        result = HostBuffer(np.zeros((35, 9), program.outputs[0].type.dtype, "F"), (0, 0))
        jobs.append((program, buffers | {"out": result}, params))
    results, report = simulate(jobs)
    assert report == ""
    for out, buffers in zip(outputs, results, strict=True):
        np.testing.assert_array_equal(buffers["out"].array.T, out.interpret([35, 9]))
    assert functions(stencils, Target(is_gpu=True))["first"].schedule.compute_at not in (None, ROOT)
