"""A Pipeline of several outputs is one program."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.fuzz.comparisons.posing import Posing, posing_device

x, y = hl.vars("x y")
PIXELS = np.arange(12 * 20, dtype=np.int32).reshape(12, 20) % 37


def arrays(result):
    return [np.array(buffer) for buffer in result]


def assert_all_equal(found, expected):
    for ours, right in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, right)


def stores(capsys, name):
    return capsys.readouterr().out.count(f"Store {name}.")


def mixed():
    """A picture, a Tuple of other types, and a reduction with no dimensions."""
    image, shared, picture, pair, total = hl.ImageParam(hl.Int(32), 2, "image"), *hl.funcs("shared picture pair total")
    r = hl.RDom([(0, 20), (0, 12)])
    image.set(hl.Buffer(PIXELS))
    shared[x, y] = image[x, y] * 3
    picture[x, y] = shared[x + 1, y] + 1
    pair[x] = hl.u8(shared[x, 2]), hl.f32(shared[x, 3]) / 2
    total[()] = 0
    total[()] += shared[r.x, r.y]
    return hl.Pipeline([picture, pair, total]), shared, image


def mixed_buffers(height=5, length=7):
    return [
        np.zeros((height, 9), np.int32),
        np.zeros(length, np.uint8),
        np.zeros(length, np.float32),
        np.zeros((), np.int32),
    ]


def mixed_results(height=5, length=7):
    return [PIXELS[:height, 1:10] * 3 + 1, PIXELS[2, :length] * 3, PIXELS[3, :length] * 1.5, PIXELS.sum() * 3]


@pytest.mark.parametrize("schedule", ["written", "automatic"])
def test_a_shared_producer_is_computed_once(schedule, capsys):
    pipeline, shared, image = mixed()
    shared.compute_root().trace_stores()
    buffers = mixed_buffers()
    pipeline.compile_to_callable([image], schedule=schedule)(PIXELS, *buffers[:3], total=buffers[3])
    assert_all_equal(buffers, mixed_results())
    assert stores(capsys, "shared") == PIXELS.size


@pytest.mark.parametrize("run", ["realize", "interpret"])
def test_outputs_differ_in_size_rank_and_type_and_may_be_empty(run):
    pipeline, _, _ = mixed()
    for sizes in [(5, 7), (5, 7), (0, 7)]:
        buffers = mixed_buffers(*sizes)
        getattr(pipeline, run)(buffers)
        assert_all_equal(buffers, mixed_results(*sizes))


def costly():
    shared, low, high = hl.funcs("shared low high")
    shared[x, y] = hl.sin(hl.exp(hl.cos(x * 0.1)) + hl.log(y + 2.0))
    low[x, y], high[x, y] = shared[x, y] + shared[x + 1, y], 0.0
    high[x, y] += shared[x, y + hl.RDom([(0, 40)]).x]
    return hl.Pipeline([low, high])


@pytest.mark.parametrize("as_gpu", [False, True])
def test_the_automatic_schedule_stores_a_costly_producer_and_its_script_does_too(as_gpu, capsys):
    device, pipeline = posing_device(Posing(as_gpu=as_gpu)), costly()
    names = {"hl": hl, "pipeline": costly()}
    exec(pipeline.schedule_source(device=device), names)
    for each in (pipeline, names["pipeline"]):
        each.print_loop_nest(device=device)
        assert capsys.readouterr().err.count("produce shared:") == 1
    assert len(names["pipeline"].outputs()) == 2


def chain(read):
    f, g = hl.funcs("f g")
    f[x] = x * x
    g[x] = read(f)
    return f, g


def test_an_output_that_another_reads_is_computed_once_even_outside_its_region(capsys):
    f, g = chain(lambda f: f[x - 1] + f[x + 1])
    f.compute_root().trace_stores()
    pipeline, at = hl.Pipeline([g, f]), np.arange(6)
    results = pipeline.realize([6])
    assert [buffer.name() for buffer in results] == ["g", "f"]
    assert_all_equal(arrays(results), [2 * at * at + 2, at * at])
    assert stores(capsys, "f") == 8
    for size in (3, 0):
        memory = np.full(12, -1, np.int32)
        pipeline.realize([memory[6:], memory[1 : 1 + size]])
        assert memory.tolist() == [-1, *at[:size] ** 2, *[-1] * (5 - size), *(2 * at * at + 2)]
        assert stores(capsys, "f") == 8


@pytest.mark.parametrize("fault", ["far", "unbounded", "constrained"])
def test_a_reader_may_need_what_no_buffer_of_an_output_can_hold(fault):
    places = np.array([40000, -3, 7], np.int32)
    reads = {"far": x + 40000 * 4, "unbounded": hl.Buffer(places)[x], "constrained": x + 1}
    f, g = hl.funcs("f g")
    f[x] = x * 2
    g[x] = f[reads[fault]] + (f.output_buffer().width() if fault == "constrained" else 0)
    if fault == "constrained":
        f.output_buffer().dim(0).set_bounds(0, 3)
    expected = {"far": np.arange(3) * 2 + 320000, "unbounded": places * 2, "constrained": [5, 7, 9]}[fault]
    for run in (hl.Pipeline([f, g]).realize, hl.Pipeline([f, g]).interpret):
        assert_all_equal(arrays(run([3])), [[0, 2, 4], expected])


def test_input_bounds_cover_all_outputs():
    pipeline, _, image = mixed()
    image.reset()
    pipeline.infer_input_bounds(mixed_buffers(height=15, length=30))
    assert [(image.get().dim(d).min(), image.get().dim(d).extent()) for d in (0, 1)] == [(0, 30), (0, 15)]


def test_a_func_may_be_given_twice():
    f = hl.lambda_func(x, x + 1)
    assert_all_equal(arrays(hl.Pipeline([f, f]).interpret([2])), [[1, 2], [1, 2]])


def test_mistakes_are_named():
    pipeline, shared, _ = mixed()
    buffers = mixed_buffers()
    for request, message in [
        ([9, 5], "pair has 1 dimensions, but 2 sizes"),
        (buffers[:3], "picture, pair, total have 4 values, but 3 buffers"),
        ([*buffers[:3], buffers[0][0, 0, ...]], "total overlaps picture"),
    ]:
        with pytest.raises(hl.HalideError, match=message):
            pipeline.realize(request)
    shared.compute_at(pipeline.outputs()[0], y)
    with pytest.raises(hl.HalideError, match="shared cannot be computed at y of picture"):
        pipeline.lower()
    assert not hl.Pipeline().defined()
    with pytest.raises(hl.HalideError, match="undefined"):
        hl.Pipeline().realize([1])
