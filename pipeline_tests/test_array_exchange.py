"""Other libraries' arrays as inputs and outputs, and Buffers as theirs."""

import gc

import halide
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import rewrite_halide as hl
from rewrite_halide.backend import choose_device


class Holder:
    def __init__(self, array):
        self.array = array


class ByDLPack(Holder):
    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class ByOldDLPack(ByDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class ByArray(Holder):
    def __array__(self, dtype=None, copy=None):
        return self.array


class ByBoth(ByOldDLPack, ByArray):
    pass


class CopiesByArray(Holder):
    def __array__(self, dtype=None, copy=None):
        return self.array.copy()


class CopiesByDLPack(ByDLPack):
    def __dlpack__(self, **keywords):
        return self.array.copy().__dlpack__(**keywords)


class OnAnotherDevice(CopiesByDLPack):
    def __dlpack_device__(self):
        return 2, 0


SHARING, COPYING = [ByDLPack, ByOldDLPack, ByArray, ByBoth], [CopiesByArray, CopiesByDLPack, OnAnotherDevice]
PIXELS = np.arange(24, dtype=np.int32).reshape(4, 6)


@pytest.fixture(scope="module")
def doubling():
    x, y = hl.vars("x y")
    image = hl.ImageParam(hl.Int(32), 2, "image")
    f = hl.lambda_func(x, y, image[x, y] * 2).compute_root()
    return f, image, f.compile_to_callable([image])


def ways_to_run(doubling):
    f, image, function = doubling
    yield function
    for run in (f.realize, f.interpret, lambda out: f.realize(dst=out), lambda out: f.realize([out])):
        yield lambda source, out, run=run: (image.set(source), run(out))
    yield lambda source, out: function(hl.Buffer(source), hl.Buffer(out))


@pytest.mark.parametrize("kind", SHARING)
def test_an_array_is_read_and_written_where_it_lies(doubling, kind):
    for run in ways_to_run(doubling):
        whole = np.zeros((4, 9), np.int32)
        run(kind(PIXELS), kind(whole[::-1, 2:8]))
        assert np.array_equal(whole, np.pad(2 * PIXELS[::-1], [(0, 0), (2, 1)]))
    assert np.shares_memory(np.asarray(hl.Buffer(kind(PIXELS))), PIXELS)


@pytest.mark.parametrize("kind", COPYING)
def test_a_copy_serves_as_an_input_and_is_refused_as_an_output(doubling, kind):
    for run in ways_to_run(doubling):
        out = np.zeros_like(PIXELS)
        with pytest.raises(hl.HalideError, match="read-only"):
            run(PIXELS, kind(out))
        run(kind(PIXELS), out)
        assert np.array_equal(out, 2 * PIXELS)


@pytest.mark.parametrize("kind", [ByDLPack, ByArray, ByBoth])
def test_a_read_only_array_stays_so(kind):
    frozen = PIXELS.copy()
    frozen.flags.writeable = False
    with pytest.raises(hl.HalideError, match="read-only"):
        hl.Buffer(kind(frozen)).fill(0)
    assert not np.from_dlpack(hl.Buffer(frozen)).flags.writeable


def test_a_buffer_leaves_by_dlpack_and_memory_outlives_its_first_owner():
    buffer = hl.Buffer(ByOldDLPack(PIXELS.copy()))
    view = np.from_dlpack(buffer.cropped(0, 2, 3))
    buffer[2, 1] = -1
    assert buffer.__dlpack_device__() == (1, 0)
    del buffer
    gc.collect()
    assert np.array_equal(view, np.where(PIXELS == 8, -1, PIXELS)[:, 2:5])


def test_a_buffer_on_the_device_leaves_only_as_a_copy():
    context = cl.Context([choose_device().handle])
    queue = cl.CommandQueue(context)
    buffer = hl.Buffer(cl.array.to_device(queue, PIXELS))
    assert buffer.has_device_allocation()
    assert np.array_equal(np.from_dlpack(buffer), PIXELS)
    with pytest.raises(BufferError, match="only have a copy"):
        np.from_dlpack(buffer, copy=False)


def test_what_is_no_array_is_named():
    with pytest.raises(hl.HalideError, match="a list gives none"):
        hl.Buffer([1, 2])
    with pytest.raises(hl.HalideError, match="a ByDLPack gives none: DLPack only supports"):
        hl.Buffer(ByDLPack(np.array(["text"])))


def test_shapes_change_as_in_halide():
    def shapes(m):
        buffer = m.Buffer.make_bounds_query(m.UInt(8), [3, 4])
        for change in (lambda: buffer.set_min([2, -1]), buffer.allocate, buffer.add_dimension, buffer.deallocate):
            change()
            yield [(buffer.dim(d).min(), buffer.dim(d).extent()) for d in range(buffer.dimensions())]
        buffer.set_host_dirty()
        yield buffer.host_dirty(), buffer.device_dirty(), buffer.has_device_allocation(), buffer.copy_to_host()
        yield m.Buffer().defined(), m.ImageParam().defined(), m.ImageParam(m.Int(16), 1).host_alignment()

    assert list(shapes(hl)) == list(shapes(halide))


def test_a_buffer_without_memory_gives_no_elements():
    x, buffer = hl.Var("x"), hl.Buffer(np.ones(4, np.int32), "table")
    f, view = hl.lambda_func(x, buffer[x]), buffer.cropped(0, 0, 2)
    buffer.deallocate()
    for use in (lambda: buffer[0], lambda: buffer.fill(1), lambda: np.asarray(buffer), lambda: f.interpret([4])):
        with pytest.raises(hl.HalideError, match="table has a shape but no memory"):
            use()
    assert view.all_equal(1)
    with pytest.raises(hl.HalideError, match="undefined"):
        hl.Buffer().width()
