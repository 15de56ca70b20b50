"""Requirements on a pipeline's arguments, and the shapes that it asks of its buffers."""

import halide
import numpy as np
import pytest

import rewrite_halide as hl

x, y = hl.vars("x y")


def region(buffer):
    return [(buffer.dim(d).min(), buffer.dim(d).extent()) for d in range(buffer.dimensions())]


def test_a_requirement_is_checked_at_every_run():
    image, least = hl.ImageParam(hl.Int(32), 1, "image"), hl.Param(hl.Float(32), "least", 0.5)
    pipeline, array = hl.Pipeline(hl.lambda_func(x, image[x] + 1).serial(x)), np.ones(4, np.int32)
    image.set(hl.Buffer(array))
    pipeline.realize([4])
    pipeline.add_requirement(image[0] > least, "100%2E of", image.width(), "need", least)
    assert [argument.name for argument in pipeline.infer_arguments()] == ["image", "least"]
    for run in (pipeline.realize, pipeline.interpret):
        array[0] = 1
        assert np.array_equal(run([4]), [2] * 4)
        array[0] = 0
        with pytest.raises(hl.HalideError, match=r"Failed: \(false\) 100%2E of 4 need 0\.500000\n.*least is 0\.5"):
            run([4])


@pytest.mark.parametrize(
    ("args", "message"),
    [([x > 0], "depends on x"), ([True, hl.lambda_func(x, x)[0]], "depends on lambda"), ([3], "is a condition")],
)
def test_a_requirement_speaks_of_arguments_alone(args, message):
    with pytest.raises(hl.HalideError, match=message):
        hl.Pipeline(hl.lambda_func(x, x)).add_requirement(*args)


def queried(hl):
    """The output rounds up to its vectors and then to a multiple of 6, and the input follows it."""
    x, y = hl.vars("x y")
    image, f = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("f")
    f[x, y] = image[x - 2, 2 * y]
    f[x, y] *= 2
    f.update().vectorize(x, 4)
    rows = f.output_buffer().dim(1)
    rows.set_extent((rows.extent() + 5) / 6 * 6)
    image.dim(0).set_extent((image.dim(0).extent() + 9) / 10 * 10)
    image.dim(1).set_stride((image.dim(1).stride() + 31) / 32 * 32)
    asked = hl.Buffer.make_bounds_query(hl.Int(32), [9, 4])
    asked.set_min([3, -1])
    f.infer_input_bounds(asked)
    return region(asked), region(image.get()), image.get().dim(1).stride()


def test_constraints_shape_the_answers_as_in_halide():
    assert queried(hl) == queried(halide) == ([(3, 12), (-1, 6)], [(1, 20), (-2, 11)], 32)


def test_a_run_with_a_query_answers_it_and_stores_nothing():
    image = hl.ImageParam(hl.Int(32), 1, "image")
    f = hl.lambda_func(x, image[x + 1] + image[x - 1]).serial(x)
    call, out = f.compile_to_callable([image]), np.zeros(5, np.int32)
    call(hl.Buffer(np.ones(7, np.int32)).translated([-1]), out)
    for run in (lambda query: call(query, out), lambda query: image.set(query) or f.realize(out)):
        query = hl.Buffer.make_bounds_query(hl.Int(32), [7])
        run(query)
        assert region(query) == [(-1, 7)] and (out == 2).all()


def test_constraints_that_cannot_be_met_are_refused():
    image = hl.ImageParam(hl.Int(32), 1, "image")
    f = hl.lambda_func(x, image[x - 1]).serial(x)
    image.dim(0).set_min(0)
    with pytest.raises(hl.HalideError, match=r"image is needed over \[-1, 2\] .* give it \[0, 3\]"):
        f.infer_input_bounds([4])


def test_each_buffer_of_a_tuple_has_its_own_shape():
    f = hl.Func("f")
    f[x, y] = x, hl.u8(y)
    g = hl.lambda_func(x, y, x + f.output_buffers()[1].dim(0).stride())
    second = f.output_buffers()[1]
    second.dim(0).set_stride(second.height()).dim(1).set_stride(1)
    pipeline = hl.Pipeline([f, g])
    results = pipeline.realize([4, 3])
    assert [buffer.dim(0).stride() for buffer in results] == [1, 3, 1]
    assert np.array_equal(np.asarray(results[2])[0], [3, 4, 5, 6])
    with pytest.raises(hl.HalideError, match=r"requires .*f\.1\.stride"):
        pipeline.realize([np.zeros((3, 4), dtype) for dtype in (np.int32, np.uint8, np.int32)])
