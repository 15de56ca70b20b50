"""An automatic schedule is made for the run at hand, and a stream of runs compiles only a few times."""

import random

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.frontend.execution import compilation
from rewrite_halide.frontend.execution.variants import Survey, Variants
from rewrite_halide.frontend.execution.variants.choice import MOST_VARIANTS
from rewrite_halide.frontend.options import Candidate
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.nodes import Const, Op
from rewrite_halide.ir.traversal import walk
from rewrite_halide.schedule.constants import with_constants

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


class Filter:
    """Its taps depend on a float Param, its offset on an integer one, and only its values on a third."""

    def __init__(self):
        self.image = hl.ImageParam(hl.Int(32), 3, "image")
        self.ratio, self.shift = hl.Param(hl.Float(32), "ratio", 1.5), hl.Param(hl.Int(32), "shift", 0)
        self.gain, self.out = hl.Param(hl.Int(32), "gain", 1), hl.Func("out")
        taps = hl.i32(hl.ceil(2 * self.ratio))
        r, edged = hl.RDom([(0, taps)], "r"), hl.BoundaryConditions.repeat_edge(self.image)
        self.out[x, y, c] = hl.sum(edged[x + r.x - taps / 2 + self.shift, y, c]) * self.gain


class Stream:
    """The choices of variants, with nothing compiled."""

    def __init__(self, func):
        self.variants, self.compiled = Variants(Survey(func._runner().assembly), None), {}

    def run(self, width, height, channels=3, low=0, **params):
        shape = (width, height, channels)
        buffer = HostBuffer(np.empty(shape, np.int32, "F"), (low, 0, 0))
        params = {"ratio": 1.5, "shift": 0, "gain": 1} | params
        facts = self.variants.survey.facts({"image": buffer, "out": buffer}, params)
        variant, _ = self.variants.built((), facts, False, self.compiled.setdefault)
        assert all(facts.values[term] == value for term, value in variant.constants)
        return {term.name: value for term, value in variant.constants}, dict(variant.usual)


@pytest.fixture
def builds(monkeypatch):
    calls, build = [], compilation.build
    monkeypatch.setattr(compilation, "build", lambda *args: calls.append(args) or build(*args))
    return calls


def test_small_extents_and_the_params_behind_loops_are_constants_and_long_extents_are_bucketed():
    exact, usual = Stream(Filter().out).run(200, 1900)
    assert {"ratio": 1.5, "shift": 0, "out.extent.0": 200, "out.extent.2": 3, "image.min.1": 0}.items() <= exact.items()
    assert exact["image.stride.1"] == 200 and not {"gain", "out.extent.1", "image.stride.2"} & exact.keys()
    assert usual == {"image.extent.1": 2048, "out.extent.1": 2048}


def test_constants_are_folded_into_domains_and_bounds_but_not_below_inexact_functions():
    p, f = hl.Param(hl.Float(32), "p"), hl.Func("f")
    r = hl.RDom([(0, hl.i32(hl.ceil(6 * p)))])
    f[x] = hl.exp(p)
    f[x] += hl.f32(r.x) * (p + 1)
    pipeline = f._runner().assembly.pipeline
    (output,) = with_constants(pipeline, {pipeline.params[0]: 0.75, pipeline.output_buffers[0].extent(0): 7}).functions
    assert output.stages[1].domain[0].extent.value == 5 and output.schedule.bounds[0].extent.value == 7
    assert 1.75 in [node.value for node in walk(*output.stages[1].values) if isinstance(node, Const)]
    assert output.stages[0].values[0] == Op(pipeline.params[0].type, "exp", pipeline.params)


STREAMS = {
    "sizes": (5, lambda rng: {"width": rng.randint(1, 4000), "height": rng.randint(1, 4000)}),
    "thumbnails": (3, lambda rng: {"width": rng.randint(100, 250), "height": rng.randint(100, 250)}),
    "the edge of a bucket": (1, lambda rng: {"width": rng.randint(1400, 1500), "height": rng.randint(700, 750)}),
    "a slider": (3, lambda rng: {"ratio": rng.uniform(0.5, 8)}),
    "an offset": (2, lambda rng: {"shift": rng.randint(-500, 500)}),
    "a value": (1, lambda rng: {"gain": rng.randint(0, 500)}),
    "crops": (2, lambda rng: {"low": rng.randint(0, 500)}),
    "tiny runs": (1, lambda rng: {"width": rng.randint(1, 30), "height": rng.randint(1, 30), "ratio": rng.random()}),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_compiles_a_few_times(name):
    (most, draw), stream, rng = STREAMS[name], Stream(Filter().out), random.Random(1)
    for _ in range(150):
        exact, _ = stream.run(**{"width": 1000, "height": 1000} | draw(rng))
    assert len(stream.compiled) <= most
    assert name == "tiny runs" or exact["out.extent.2"] == 3


def test_the_variants_have_a_cap_and_a_huge_run_never_takes_a_thumbnail_s():
    stream, run = Stream(Filter().out), {"width": 100, "height": 100}
    for change in ({}, {"low": 1}, {"shift": 1}, {"ratio": 2.0}, {"width": 101}, {"height": 101}, {"channels": 4}):
        run |= change
        stream.run(**run)
    assert stream.run(**run | {"width": 4000, "height": 4000, "channels": 3}) == ({}, {})
    assert len(stream.compiled) == MOST_VARIANTS + 1
    stream = Stream(Filter().out)
    stream.run(100, 100), stream.run(110, 90)
    assert stream.run(4000, 3900)[1]["out.extent.0"] == 4096


def test_estimates_win_over_the_real_sizes():
    made = Filter()
    made.out.set_estimates([(0, 1536), (0, 2560), (0, 3)])
    made.ratio.set_estimate(2)
    made.image.dim(0).set_estimate(0, 1536)
    stream = Stream(made.out)
    for side in (200, 3000, 150, 700, 5):
        exact, usual = stream.run(side, side)
    assert len(stream.compiled) == 1 and exact["out.extent.2"] == 3
    assert usual["ratio"] == 2 and usual["image.extent.0"] == 1536 and "image.extent.1" not in usual


def test_each_run_is_right_whichever_variant_it_takes_and_so_is_the_printed_schedule(builds):
    made, pixels = Filter(), np.random.default_rng(1).integers(0, 99, (3, 60, 100), np.int32)
    made.image.set(hl.Buffer(pixels))
    assert np.array_equal(made.out.realize([100, 60, 3]), made.out.interpret([100, 60, 3]))
    source, scripted = made.out.schedule_source(), Filter()
    assert "'ratio': 1.5" in source and "ratio" not in made.out.compile_to_opencl()
    names = {"hl": hl, "pipeline": hl.Pipeline(scripted.out)}
    exec(source, names)
    scripted.image.set(hl.Buffer(pixels))
    assert np.array_equal(names["pipeline"].realize([100, 60, 3]), made.out.interpret([100, 60, 3]))
    assert builds[-1][0].is_scheduled
    for ratio, sizes in ((2.5, [100, 60, 3]), (2.75, [100, 60, 3]), (1.5, [100, 60, 3])):
        made.ratio.set(ratio)
        assert np.array_equal(made.out.realize(sizes), made.out.interpret(sizes))
    assert len(builds) == 3
    scripted.ratio.set(2.5), made.ratio.set(2.5)
    assert np.array_equal(names["pipeline"].realize([7, 5, 2]), made.out.interpret([7, 5, 2]))
    with pytest.raises(hl.HalideError, match="cannot assume a value for 'radius'"):
        names["pipeline"].assume({"radius": 3})


def test_runs_whose_rows_are_too_short_for_a_variant_are_right_and_compile_little(builds, monkeypatch):
    image, (half, out) = hl.ImageParam(hl.Int(32), 2, "image"), hl.funcs("half out")
    half[x, y] = image[2 * x, 2 * y] + image[2 * x + 1, 2 * y + 1]
    out[x, y] = half[x / 2, y / 2] + image[x, y]
    refusals, note = [], Variants.was_too_short
    monkeypatch.setattr(Variants, "was_too_short", lambda *args: refusals.append(args) or note(*args))

    def check(realizable, width, height):
        pixels, result = (
            np.arange(width * height, dtype=np.int32).reshape(height, width),
            hl.Buffer(hl.Int(32), [width, height]),
        )
        image.set(hl.Buffer(pixels))
        realizable.realize(result)
        assert np.array_equal(result, pixels + (pixels[::2, ::2] + pixels[1::2, 1::2]).repeat(2, 0).repeat(2, 1))

    check(out, 1000, 600)
    names = {"hl": hl, "pipeline": hl.Pipeline(out)}
    source = out.schedule_source()
    for width, height in [(6, 6), (6, 5000), (5000, 2), (1000, 600)] * 2:
        check(out, width, height)
    assert len(refusals) == 1 and len(builds) <= 4 and "ShiftInwards" in out.schedule_source() == source
    with pytest.raises(hl.HalideError, match=r"read over \[0, 1001\] x \[0, 599\]"):
        out.realize([1002, 600])
    exec(source, names)
    check(names["pipeline"], 6, 6)


def test_a_fixed_load_is_read_again_by_each_run_and_checks_stay(builds):
    counts, data, f = np.array([3], np.int32), np.arange(20_010, dtype=np.int32), hl.Func("f")
    r = hl.RDom([(0, hl.Buffer(counts, "counts")[hl.Expr(0)])])
    f[x] = hl.sum(hl.Buffer(data, "data")[x + r.x])
    for count in (3, 3, 5, 4):
        counts[0] = count
        assert f.realize([20_000])[0] == sum(range(count))
    assert [variant.rests_on_contents for *_, variant in builds] == [True, False]
    counts[0] = 3
    with pytest.raises(hl.HalideError, match=r"data is too small: it is read over \[0, 20011\]"):
        f.realize([20_010])


def test_a_constant_that_overflows_a_coordinate_is_refused():
    p, f = hl.Param(hl.Int(32), "p", 60_000), hl.Func("f")
    f[x] = hl.Buffer(np.arange(9, dtype=np.int32))[hl.clamp((x + p) * p, 0, 8)]
    problems = []
    for schedule in ("written", Candidate(0)):
        with pytest.raises(hl.HalideError, match="overflow") as caught:
            f.realize([4], schedule=schedule)
        problems.append(str(caught.value).partition(":")[0])
    assert problems[0] == problems[1]


def test_a_small_run_after_compile_jit_and_any_run_of_a_written_schedule_compile_nothing(builds):
    for is_written, sizes in ((False, [[3], [200], [100_000]]), (True, [[3], [200], [3_000_000]])):
        p, f = hl.Param(hl.Int(32), "p", 1), hl.Func("f")
        f[x] = hl.sum(x + hl.RDom([(0, p)]).x)
        (f.compute_root() if is_written else f).compile_jit()
        for count, size in enumerate(sizes, 1):
            p.set(count)
            assert f.realize(size)[2] == 2 * count + sum(range(count))
    assert len(builds) == 2
