"""pyopencl arrays as inputs and outputs."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import rewrite_halide as hl
from pipeline_tests.programs import both_dialects, device_for

pytestmark = pytest.mark.any_driver

x, y = hl.Var("x"), hl.Var("y")
PIXELS = np.arange(12 * 20, dtype=np.int32).reshape(12, 20)


@pytest.fixture(scope="module")
def queue():
    context = cl.Context([device_for("own").handle])  # Intel's driver does not keep it for the queue
    yield cl.CommandQueue(context)


@pytest.fixture(scope="module")
def pipeline():
    image, doubled, out = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("doubled"), hl.Func("out")
    doubled[x, y] = image[x, y] * 2
    out[x, y] = doubled[x, y] + image[0, 0]
    doubled.compute_root()
    return image, out.parallel(y)


@both_dialects
def test_arrays_are_read_and_written_where_they_lie(queue, pipeline, dialect):
    image, out = pipeline
    source, target = cl.array.to_device(queue, PIXELS + 1), cl.array.to_device(queue, np.zeros_like(PIXELS))
    image.set(source)
    out.realize(target, device=device_for(dialect))
    assert np.array_equal(target.get(), PIXELS * 2 + 3)
    source.set(PIXELS, async_=True)
    assert np.array_equal(out.realize([20, 12], device=device_for(dialect)), PIXELS * 2)
    assert np.array_equal(out.interpret([20, 12]), PIXELS * 2)


def test_views_of_one_allocation_keep_their_offsets_and_strides(queue, pipeline):
    image, out = pipeline
    whole, expected = cl.array.to_device(queue, PIXELS), PIXELS.copy()
    out.compile_to_callable([image])(whole[::-2, 3:11], whole[::2, 10:18])
    expected[::2, 10:18] = PIXELS[::-2, 3:11] * 2 + PIXELS[-1, 3]
    assert np.array_equal(whole.get(), expected)


def test_a_buffer_of_a_device_array_can_be_viewed_and_read_but_not_changed(queue):
    buffer = hl.Buffer(cl.array.to_device(queue, PIXELS)).cropped([(2, 5), (3, 4)])
    assert buffer[4, 6] == PIXELS[6, 4] and np.array_equal(buffer, PIXELS[3:7, 2:7])
    with pytest.raises(hl.HalideError, match="is on a device"):
        buffer.fill(0)


def test_overlapping_outputs_and_mixed_contexts_are_refused(queue, pipeline):
    other = cl.Context([queue.device])
    image, out = pipeline
    source = cl.array.to_device(queue, PIXELS)
    image.set(source)
    part = cl.array.Array(queue, (4, 4), np.int32, data=source.base_data.get_sub_region(0, 64))
    for target in (source[2:], part):
        with pytest.raises(hl.HalideError, match="overlaps"):
            hl.Pipeline([out, out]).realize([source, target])
    with pytest.raises(hl.HalideError, match="one context"):
        out.realize(cl.array.to_device(cl.CommandQueue(other), PIXELS))
    with pytest.raises(hl.HalideError, match="cannot fill a pyopencl array"):
        out.interpret(cl.array.to_device(queue, PIXELS))


def test_an_empty_array_is_left_alone(queue, pipeline):
    image, out = pipeline
    image.set(cl.array.empty(queue, (0, 20), np.int32))
    assert np.asarray(out.realize([20, 0])).shape == (0, 20)


@both_dialects
def test_a_load_that_bounds_a_region_is_read_from_the_device(queue, dialect):
    periods, image = cl.array.to_device(queue, np.int32([0, 5, 3])), hl.ImageParam(hl.Int(32), 1)
    squares = hl.lambda_func(x, x * x).compute_root()
    out = hl.lambda_func(x, squares[x % image[0]])
    image.set(periods[1:])
    for period in (5, 2):
        periods.set(np.int32([0, period, 3]), async_=True)
        assert np.array_equal(out.realize([9], device=device_for(dialect)), (np.arange(9) % period) ** 2)
