"""The plain schedule, and the check that no automatic one is far above it."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.fuzz.comparisons.passes import Arguments
from rewrite_halide.fuzz.workloads import random_workload
from rewrite_halide.ir.nodes import ForKind
from rewrite_halide.lowering import Target, lower
from rewrite_halide.lowering.choice import with_schedule
from rewrite_halide.lowering.driver import loop_nests
from rewrite_halide.schedule.automatic import Automatic

x, y, c, xi, yi = (hl.Var(name) for name in ("x", "y", "c", "xi", "yi"))
PLAIN = Target(is_plain=True)


def noise(dtype, *shape, below=100):
    return hl.Buffer(np.random.default_rng(0).integers(0, below, shape).astype(dtype))


def func(name, value, args=(x, y)):
    result = hl.Func(name)
    result[args] = value
    return result


def pipeline_of(output, schedule="written"):
    return output._runner({"schedule": schedule}).assembly.pipeline


def placed(output, target=PLAIN, schedule="written"):
    return with_schedule(pipeline_of(output, schedule), Engine(), target, lambda found: found)


def stored(output, **keywords):
    return {production.function.name for production in placed(output, **keywords).tree.productions}


def assert_right(output, sizes, target=PLAIN, schedule="written"):
    """The loops are made for a picture of megapixels. The interpreter checks each access."""
    nests = loop_nests(pipeline_of(output, schedule), Engine(), target)
    (found,) = Arguments(output, [(0, size) for size in sizes]).interpret(nests.checked(nests.body))
    np.testing.assert_array_equal(found, output.interpret(sizes))


def blurred(source, count, name="blur"):
    for index in range(count):
        taps = (source[x + i, y + j] for i, j in ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)))
        source = func(f"{name}{index}", sum(taps) / 5)
    return source


@pytest.mark.parametrize("is_gpu", [False, True])
def test_every_stage_is_stored_and_spread(is_gpu):
    r, image = hl.RDom([(1, 999)]), hl.ImageParam(hl.Float(32), 2)
    window = func("window", hl.sum(blurred(hl.BoundaryConditions.repeat_edge(image), 2)[x, y + r.x]))
    scan = func("scan", window[x, y])
    scan[x, r.x] += scan[x, r.x - 1]
    found = placed(func("out", scan[x, y]), Target(is_gpu, is_plain=True))
    assert len(found.tree.productions) == len(found.pipeline.functions) == 7
    wanted = {ForKind.GPU_BLOCK, ForKind.GPU_THREAD} if is_gpu else {ForKind.PARALLEL, ForKind.VECTORIZED}
    for stage in found.tree.root.stages_inside():
        assert wanted <= {loop.scheduled.kind for loop in stage.nest.loops}


@pytest.mark.parametrize("seed", [2, 5, 12, 13])
def test_random_workloads_are_right_at_a_small_size(seed):
    assert_right(*random_workload(seed).build((5, 3)), Target(is_gpu=seed % 3 == 0, is_plain=True))


def unbounded():
    square = func("square", x * x, x)
    return func("out", square[noise(np.int32, 7)[x]], x), [7], set()


def sparse():
    return func("out", func("root", hl.sqrt(x + y))[x * 100, y]), [3, 2], set()


def skewed_but_all_needed():
    sheared = func("sheared", noise(np.uint8, 6)[x - y + 2])
    return func("out", sheared[x, y] + sheared[x + 1, y]), [3, 3], {"sheared"}


def address():
    flow = func("flow", noise(np.uint8, 2, 3)[x, y] % 2)
    place = func("place", x + hl.i32(flow[x, y]))
    return func("out", noise(np.uint8, 2, 4)[place[x, y], y]), [3, 2], {"flow"}


def narrow_address():
    return func("out", noise(np.int16, 3)[func("place", hl.u8(x), x)[x]], x), [3], set()


def address_from_a_reduction():
    r = hl.RDom([(0, 2)])
    place = func("place", hl.sum(hl.i32(noise(np.uint8, 4)[x + r.x] % 2)), x)
    return func("out", noise(np.uint8, 3)[place[x]], x), [3], set()


@pytest.mark.parametrize(
    "make", [unbounded, sparse, skewed_but_all_needed, address, narrow_address, address_from_a_reduction]
)
def test_only_what_cannot_be_stored_is_inlined(make):
    out, sizes, expected = make()
    assert stored(out) == {"out", *expected}
    assert_right(out, sizes)


def test_a_box_that_would_leave_the_input_is_not_stored():
    """The two reads stay near the diagonal, and the corners of their box do not."""
    doubled = func("doubled", func("sheared", hl.Buffer(np.arange(5, dtype=np.int32))[x - y + 2])[x, y] * 2)
    out = func("out", doubled[x, y] + doubled[x + 4, y + 4])
    assert np.asarray(out.realize([3, 3], schedule="plain")).tolist() == [[8, 12, 16], [4, 8, 12], [0, 4, 8]]


def test_a_huge_volume_is_inlined_but_not_the_stages_of_a_huge_picture():
    volume = func("volume", hl.sqrt(x + y + c), (x, y, c))
    assert stored(func("out", hl.sum(volume[x, y, hl.RDom([(0, 100)]).x], "total"))) == {"total", "out"}
    picture = blurred(func("start", hl.sqrt(x + y)), 2).set_estimates([(0, 30_000), (0, 30_000)])
    assert stored(picture) == {"start", "blur0", "blur1"}


def test_a_long_chain_of_points_shares_kernels_and_one_of_stencils_does_not():
    chain = func("start", x + y)
    for index in range(150):
        chain = func(f"link{index}", chain[x, y] * 3 % 1000)
    names = stored(blurred(chain, 20))
    assert {f"blur{index}" for index in range(20)} < names
    assert len(names) < 40


def test_kept_funcs_and_bounds_stay():
    first = blurred(hl.BoundaryConditions.repeat_edge(noise(np.int16, 4, 4)), 1, "first")
    inner = blurred(first, 1, "inner")
    host = blurred(inner, 1, "host")
    out = blurred(host, 1)
    first.bound(y, -8, 20)
    inner.compute_at(host.compute_root(), y)
    productions = {each.function.name: each for each in placed(out, schedule="complete").tree.productions}
    assert productions["inner0"].site.stage.production is productions["host0"]
    assert [end.value for end in productions["first0"].computed[1]] == [-8, 11]
    assert_right(out, [5, 3], schedule="complete")


def test_a_pipeline_that_prints_keeps_its_order():
    tree = placed(func("out", hl.print(x + y))).tree
    assert {loop.scheduled.kind for loop in tree.root.stages_inside()[0].nest.loops} == {ForKind.SERIAL}


def offering(monkeypatch, *outputs):
    """These pipelines' written schedules stand for the scheduler's candidates."""
    candidates = [Automatic(pipeline_of(output)) for output in outputs]
    monkeypatch.setattr(
        "rewrite_halide.schedule.automatic.schedule_automatically", lambda _, target, *__: candidates[target.candidate]
    )


def two_windows(schedule=None):
    r, wave = hl.RDom([(0, 5), (0, 5)]), func("wave", hl.sin(x * 0.5 + y) * hl.cos(x * 0.5 - y))
    out = func("out", 0.0)
    out[x, y] += wave[x + r.x, y + r.y]
    if schedule:
        schedule(wave, out.parallel(y).vectorize(x, 8).update(), out)
        out.update().parallel(y)
    return out


def tiled(wave, update, out):
    update.split(x, x, xi, 8, hl.TailStrategy.GuardWithIf).vectorize(xi).split(y, y, yi, 32)
    wave.compute_at(out, yi).store_at(out, y).vectorize(x, 8)


def recomputed(wave, update, out):
    update.vectorize(x, 8, hl.TailStrategy.GuardWithIf)


def idle(wave, update, out):
    update.split(x, x, xi, 1 << 20, hl.TailStrategy.GuardWithIf).vectorize(xi, 8)
    wave.compute_root().parallel(y).vectorize(x, 8)


def roomy(wave, update, out):
    update.vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    wave.compute_root().parallel(y).vectorize(x, 8).align_storage(x, 1 << 16)


def test_a_candidate_that_is_far_above_gives_way_to_the_next(monkeypatch):
    offering(monkeypatch, two_windows(recomputed), two_windows(tiled))
    found = placed(two_windows(), Target())
    assert found.automatic.pipeline.functions[0].schedule.store_at
    assert len(found.set_aside) == 1


def test_the_plain_schedule_comes_after_three_and_is_the_one_printed(monkeypatch):
    offering(monkeypatch, *map(two_windows, (recomputed, idle, roomy)))
    lines = two_windows().schedule_source().splitlines()
    for line, cause in zip(lines, ("mostly in operations", "mostly in iterations", "it needs 538 MB"), strict=False):
        assert line.startswith("# automatic schedule") and cause in line
    assert any(line.startswith("wave.compute_root()") for line in lines)


def test_a_small_run_has_no_cliff(monkeypatch):
    offering(monkeypatch, two_windows(recomputed))
    assert not placed(two_windows(), Target(usual=frozenset({("out.extent.0", 8), ("out.extent.1", 8)}))).set_aside


def test_a_refused_schedule_gives_way_to_the_plain_one_with_a_warning(monkeypatch):
    def defined():
        square = func("square", x * x, x)
        return square, func("out", square[words[x]], x)

    words = hl.Buffer(np.array([3, -70], np.int32))
    square, refused = defined()
    square.compute_root()
    offering(monkeypatch, refused)
    with pytest.warns(RuntimeWarning, match="gets the plain schedule.* no bounds"):
        assert np.asarray(defined()[1].realize([2])).tolist() == [9, 4900]


def test_so_does_one_that_a_later_pass_refuses(monkeypatch):
    offering(monkeypatch, func("out", x + y).gpu_threads(x))
    with pytest.warns(RuntimeWarning, match="not inside any GPU block"):
        lowered = lower(pipeline_of(func("out", x + y)), Engine(), Target())
    assert ForKind.PARALLEL in {loop.kind for loop in lowered.automatic.pipeline.functions[0].stages[0].schedule.loops}
