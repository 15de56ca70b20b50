"""What a pipeline with no scheduling call gets."""

import re

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.fuzz.comparisons.passes import Arguments
from rewrite_halide.ir.nodes import ForKind
from rewrite_halide.ir.schedule import ROOT
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering import Target
from rewrite_halide.lowering.driver import loop_nests
from rewrite_halide.schedule.automatic import schedule_automatically, script_of
from rewrite_halide.schedule.automatic.model.forms import Forms, Range

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
CPU, GPU = Target(), Target(is_gpu=True)


def noise(dtype, *shape):
    return hl.Buffer(np.random.default_rng(0).integers(0, 100, shape).astype(dtype))


pixels = noise(np.uint8, 9, 11)
large = noise(np.uint8, 400, 403)
large.set_name("large")


def func(name, value, args=(x, y)):
    result = hl.Func(name)
    result[args] = value
    return result


def stencils(count, source=None):
    funcs = [hl.BoundaryConditions.repeat_edge(pixels) if source is None else source]
    for index in range(count):
        taps = (funcs[-1][x + i, y + j] * (2 * i + j + 3) for i in range(3) for j in range(3))
        funcs.append(func(f"s{index}", sum(taps) / 3))
    return funcs[1:]


def chosen(output, target=CPU, **options):
    pipeline = schedule_automatically(output._runner().assembly.pipeline, target, Engine(**options)).pipeline
    return {function.name: function for function in pipeline.functions}


def places(output, target=CPU):
    """For each Func with storage, the one that it is computed in: "" at the root."""
    *producers, _ = chosen(output, target).values()
    return {f.name: f.schedule.compute_at.func for f in producers if f.schedule.compute_at}


def kinds(function, stage=-1):
    return [loop.kind for loop in function.stages[stage].schedule.loops]


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (lambda f: f[x, y] * f[x, y], {}),
        (lambda f: f[x, y - 1] + f[x, y] + f[x, y + 1], {"s0": "out"}),
        (lambda f: f[x / 2, y / 2], {"s0": "out"}),
        (lambda f: f[x, y] + f[y, x] + f[x + 1, y] + f[y + 1, x], {"s0": ""}),
        (lambda f: f[x * 100, y] + f[x * 100 + 1, y], {}),
        (lambda f: f[hl.i32(hl.f32(large[x, y]) ** 1.5), y] + f[x, y], {}),
    ],
    ids=["pointwise", "stencil", "upsampled", "transposed too", "sparse", "unbounded"],
)
def test_where_a_producer_goes(read, expected):
    assert places(func("out", read(stencils(1, large)[0]))) == expected


def test_a_producer_that_is_read_at_a_fixed_place_too_has_no_window():
    (f,) = stencils(1, large)
    corner = hl.BoundaryConditions.mirror_interior(f, [(0, 2), (0, 2)])
    producer = chosen(func("out", f[x, y] + f[x, y + 1] + corner[x, y]))["s0"]
    assert producer.schedule.compute_at in (None, ROOT)


def test_a_costly_function_of_a_byte_becomes_a_table():
    curve = func("curve", hl.pow(x / 255.0, 2.2), x)
    assert places(func("out", curve[large[x, y]])) == {"curve": ""}


def test_a_long_chain_slides_in_a_few_groups():
    functions = chosen(stencils(60, large)[-1]).values()
    roots = [f for f in functions if not f.schedule.compute_at.func]
    assert 3 <= len(roots) <= 15
    assert sum(bool(f.schedule.store_at) for f in functions) >= 20


def test_a_stencil_of_a_stencil_uses_local_memory_on_a_gpu():
    assert places(stencils(2, noise(np.float32, 9, 9))[-1], GPU) == {"s0": "s1"}


def product():
    left, right, depth = noise(np.float32, 5, 2), noise(np.float32, 2, 67), hl.Param(hl.Int(32))
    depth.set(2)
    k = hl.RDom([(0, depth)], "k")
    out = func("out", 0.0)
    out[x, y] += left[k.x, y] * right[x, k.x]
    return out


def histogram(dtype=np.int32):
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    image.set(noise(np.uint8, 37, 5))
    r, out = hl.RDom(image), func("out", hl.Expr(dtype(0)), x)
    out[hl.i32(image[r.x, r.y] % 10)] += 1
    return out


def total():
    image = hl.ImageParam(hl.UInt(8), 1, "image")
    image.set(noise(np.uint8, 203))
    return func("out", hl.sum(hl.i32(image[hl.RDom(image).x])), ())


def row_sums():
    return func("out", hl.sum(hl.u16(large[hl.RDom([(0, 403)]).x, y])), y)


def integral():
    out, across, down = func("out", hl.i32(large[x, y])), hl.RDom([(1, 8)]), hl.RDom([(1, 2)])
    out[across.x, y] += out[across.x - 1, y]
    out[x, down.x] += out[x, down.x - 1]
    return out


def channels():
    out = func("out", hl.mux(c, [stencils(1, large)[0][x, y], large[x, y], hl.u8(7)]), (c, x, y))
    return out.set_estimates([(0, 3), (0, 1000), (0, 1000)])


def test_a_large_reduction_is_tiled_in_registers():
    accumulator = chosen(product())["out.accumulator"]
    assert accumulator.schedule.compute_at.func == "out"
    assert kinds(accumulator) == [ForKind.VECTORIZED, ForKind.UNROLLED, ForKind.SERIAL]


def test_a_histogram_is_parallel_unless_that_would_regroup_floats():
    assert ForKind.PARALLEL in kinds(chosen(histogram())["out.partial"])
    assert "out.partial" not in chosen(histogram(np.float32))
    assert "out.partial" in chosen(histogram(np.float32), fast_math=True)


def test_a_sum_along_a_row_is_vectorized_along_it():
    assert kinds(chosen(row_sums())["sum.partial"])[0] is ForKind.VECTORIZED


def test_estimated_channels_are_unrolled_inside_the_vectors():
    interleaved = Target(shapes=frozenset({("out.stride.0", 1), ("out.stride.1", 3), ("large.stride.0", 1)}))
    assert kinds(chosen(channels(), interleaved)["out"])[:2] == [ForKind.UNROLLED, ForKind.VECTORIZED]


# Those without a boundary condition read their inputs to the last element at the largest size.
PROGRAMS = {
    "stencils": (lambda: stencils(2, noise(np.uint8, 6, 71))[-1], [[1, 1], [67, 2]]),
    "upsampling": (lambda: func("out", stencils(1)[0][x / 2, y / 2]), [[1, 1], [131, 2]]),
    "product": (product, [[1, 1], [3, 5], [67, 5]]),
    "histogram": (histogram, [[10]]),
    "total": (total, [[]]),
    "row sums": (row_sums, [[2]]),
    "integral": (integral, [[9, 3], [70, 4]]),
    "channels": (channels, [[1, 1, 1], [3, 70, 1], [4, 3, 1]]),
}


@pytest.mark.parametrize(
    ("name", "is_gpu"),
    [
        *((name, False) for name in PROGRAMS),
        *((name, True) for name in ("stencils", "product", "total", "integral")),
    ],
)
def test_the_printed_schedule_runs_and_is_right_at_every_size(name, is_gpu):
    """As written, so that no plainer schedule can stand in for one that is refused."""
    make, all_sizes = PROGRAMS[name]
    original, engine, target = make(), Engine(), Target(is_gpu)
    pipeline = original._runner().assembly.pipeline
    automatic = schedule_automatically(pipeline, target, engine)
    names = {"hl": hl, "pipeline": hl.Pipeline(make())}
    exec(script_of(pipeline, automatic), names)
    (scripted,) = names["pipeline"].outputs()
    ours, theirs = (loop_nests(p, engine, target) for p in (automatic.pipeline, scripted._runner().assembly.pipeline))
    loops = [
        sorted(re.findall(r"(?m)^ *(?:for|parallel|\w+ed|gpu_\w+|realize) ", repr(n.body))) for n in (ours, theirs)
    ]
    assert loops[0] == loops[1] != []
    for sizes in all_sizes:
        found = Arguments(original, [(0, size) for size in sizes]).interpret(ours.checked(ours.body))
        np.testing.assert_array_equal(found[0], original.interpret(sizes))


def test_every_size_works_even_in_a_given_buffer():
    out = stencils(2)[-1]
    for shape in ((1, 1), (0, 3), (2, 31), (33, 65), (130, 5), (2, 4099)):
        found, expected = (hl.Buffer(np.zeros(shape, np.uint8)) for _ in range(2))
        for buffer, run in ((found, out.realize), (expected, out.interpret)):
            buffer.set_min([-3, 2])
            run(buffer)
        np.testing.assert_array_equal(found, expected)


def test_a_user_prints_the_schedule_and_runs_it(capsys):
    out = histogram()
    expected, names = np.array(out.realize([10])), {"hl": hl, "pipeline": hl.Pipeline(out)}
    out.print_schedule()
    exec(capsys.readouterr().out, names)
    np.testing.assert_array_equal(names["pipeline"].realize([10]), expected)
    with pytest.raises(hl.HalideError, match="compiled as written"):
        names["pipeline"].print_schedule()
    with pytest.raises(hl.HalideError, match="no Func 9"):
        names["pipeline"].get_func(9)


def test_any_names_give_a_script_that_runs():
    odd, lane = hl.Var("for"), hl.Var("for_tile")
    first = func("hl", large[odd, lane] / 3 + large[odd + 1, lane] / 5, (odd, lane))
    out = func('a "b"\n', sum(first[odd + i, lane + j] for i in range(3) for j in range(3)), (odd, lane))
    names = {"hl": hl, "pipeline": hl.Pipeline(out)}
    exec(out.schedule_source(), names)
    assert names["pipeline"]._runner().assembly.pipeline.is_scheduled


@pytest.mark.parametrize("slides", [False, True])
def test_work_grows_linearly_with_the_stages(slides):
    def work(count):
        *producers, out = stencils(count)
        for producer in producers if slides else ():
            producer.store_root().compute_at(out, y).vectorize(x, 8)
        engine = Engine()
        nests = loop_nests(out._runner().assembly.pipeline, engine, Target())
        return len(engine.reports), sum(1 for _ in walk(nests.checked(nests.body)))

    (few_runs, few_nodes), (many_runs, many_nodes) = work(4), work(40)
    assert many_runs <= 4 * few_runs
    assert many_nodes <= 13 * few_nodes


def test_a_transposed_scan_is_computed_a_tile_at_a_time():
    scan, down = func("scan", hl.f32(large[y, x])), hl.RDom([(1, 1999)])
    scan[x, down.x] += scan[x, down.x - 1]
    assert chosen(func("out", scan[y, x]))["scan"].schedule.compute_at.func == "out"


def test_vectors_fit_the_short_rows_of_a_large_output():
    out = product()
    split = chosen(out, Target(shapes=frozenset({*out._runner().expected_strides(), ("out.extent.0", 20)})))["out"]
    lanes = [step.factor.value for step in split.stages[0].schedule.steps if step.inner.endswith(".lane")]
    assert lanes == [16]


@pytest.mark.parametrize(
    ("coordinate", "slopes", "offset", "is_scattered"),
    [
        (3 * x - (y << 2) + 1, {"x": 3, "y": -4}, (1, 1), False),
        (~x, {"x": -1}, (-1, -1), False),
        (x / 3 * 3, {"x": 1}, (-2, 0), True),
        ((x >> 1) + x % 2 * 2, {"x": 0.5}, (0, 2), False),
        (x & ~3, {"x": 1}, (-3, 0), False),
        (x * 30 % 100, {}, (0, 99), True),
        (x * y, {}, (0, 81), True),
        (hl.i32(hl.floor(x * 0.25)), {"x": 0.25}, (0, 0), True),
        (hl.select(y > 3, x, x + 2), {"x": 1}, (0, 2), True),
        (hl.i32(pixels[x, y]) % 4, {}, (0, 3), True),
    ],
)
def test_the_form_of_a_coordinate_is_measured(coordinate, slopes, offset, is_scattered):
    form = Forms({"x": Range(0, 9), "y": Range(0, 9)}, None).of(coordinate._node)
    assert (dict(form.slopes), form.offset, bool(form.scattered)) == (slopes, offset, is_scattered)


def test_data_that_a_param_scales_is_taken_to_fall_in_a_few_bins():
    bins = hl.Param(hl.Float(32), "bins")
    grid = stencils(2)[-1]
    tone = hl.clamp(hl.f32(pixels[x, y]) / 255, 0, 1)
    assert "s1" in places(func("sliced", sum(grid[x + i, hl.i32(tone * bins) + j] for i in (0, 1) for j in (0, 1))))
