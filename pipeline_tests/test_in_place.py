"""An output that overlaps an input gets the result of separate buffers."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import rewrite_halide as hl
from rewrite_halide.backend import choose_device
from rewrite_halide.frontend.execution import outputs
from rewrite_halide.fuzz.comparisons.posing import Posing, posing_device

x, y, xo, xi = hl.vars("x y xo xi")
image = hl.ImageParam(hl.Int(32), 2, "image")


def pixels():
    return np.arange(5 * 37, dtype=np.int32).reshape(5, 37) % 11


@pytest.fixture
def copies(monkeypatch):
    made, copy = [], outputs._copy
    monkeypatch.setattr(outputs, "_copy", lambda buffer: made.append(buffer) or copy(buffer))
    return made


@pytest.mark.parametrize("manner", ["automatic", "shifted tails", "gpu"])
def test_a_pointwise_pipeline_needs_no_copy(manner, copies):
    table, doubled, f = hl.funcs("table doubled f")
    table[x] = x * x
    doubled[x, y] = image[x, y] * 2
    f[x, y] = doubled[x, y] + table[image[x, y] % 4] + image.width()
    if manner == "shifted tails":
        table.compute_root()
        f.split(x, xo, xi, 10).vectorize(xi, 4).parallel(y, 2)
    options = {"device": posing_device(Posing(as_gpu=True))} if manner == "gpu" else {}
    array, expected = pixels(), pixels()
    image.set(hl.Buffer(array))
    for _ in range(2):
        f.realize(image.get(), **options)
        expected = expected * 2 + (expected % 4) ** 2 + 37
        np.testing.assert_array_equal(array, expected)
    assert not copies


VIEWS = {
    "the same": lambda a: (a[:, :5], a[:, :5]),
    "shifted": lambda a: (a[:, :5], a[:, 1:6]),
    "transposed": lambda a: (a[:, :5], a[:, :5].T),
    "reversed": lambda a: (a[:, :5], a[::-1, :5]),
}


@pytest.mark.parametrize("run", ["realize", "interpret"])
@pytest.mark.parametrize("is_pointwise", [True, False])
def test_any_overlap_gives_the_result_of_separate_buffers(run, is_pointwise):
    f = hl.lambda_func(x, y, image[x if is_pointwise else 4 - x, y] + 1).serial(x)
    for views in VIEWS.values():
        array, expected = pixels(), pixels()
        source, target = views(expected)
        target[...] = (source if is_pointwise else source[:, ::-1]) + 1
        source, target = views(array)
        image.set(hl.Buffer(source))
        getattr(f, run)(hl.Buffer(target))
        np.testing.assert_array_equal(array, expected)


def test_a_run_that_could_be_repeated_notices_an_overlap():
    f = hl.lambda_func(x, y, image[36 - x, y]).serial(x)
    call, array = f.compile_to_callable([image]), pixels()
    for target in (pixels(), pixels(), array):
        call(array, target)
        np.testing.assert_array_equal(target, pixels()[:, ::-1])


def test_arrays_on_a_device_may_overlap():
    queue = cl.CommandQueue(cl.Context([choose_device(None).handle]))
    array = cl.array.to_device(queue, pixels())
    image.set(hl.Buffer(array))
    hl.lambda_func(x, y, image[36 - x, y]).serial(x).realize(array)
    hl.lambda_func(x, y, image[x, y] + 1).vectorize(x, 8).realize(array)
    np.testing.assert_array_equal(array.get(), pixels()[:, ::-1] + 1)


def test_no_output_sees_what_another_stored_over_an_input():
    array, other = pixels(), pixels()
    image.set(hl.Buffer(array))
    hl.Pipeline([hl.lambda_func(x, y, image[x, y] + n).serial(x) for n in (1, 2)]).realize([array, other])
    np.testing.assert_array_equal([array, other], [pixels() + 1, pixels() + 2])
