"""The whole path, on a photograph."""

import halide
import numpy as np
import pytest
from skimage import data

import rewrite_halide as hl
from pipeline_tests.peers import assert_as_in_halide, assert_equal
from rewrite_halide import backend, lowering

PHOTOGRAPH = data.camera().astype(np.uint16) * 257  # so that the sums wrap


def blur(hl, image):
    x, y, yo, yi = hl.vars("x y yo yi")
    edge = hl.BoundaryConditions.repeat_edge(image)
    a, b = hl.Func("a"), hl.Func("b")
    a[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    b[x, y] = (a[x, y - 1] + a[x, y] + a[x, y + 1]) / 3
    return b.split(y, yo, yi, 32).parallel(yo).vectorize(x, 32)


def test_a_photograph_is_blurred_as_in_halide():
    assert_as_in_halide(lambda hl: (blur(hl, hl.Buffer(PHOTOGRAPH)), [512, 512]))


@pytest.fixture(scope="module")
def blurs():
    images = [library.ImageParam(library.UInt(16), 2, "image") for library in (hl, halide)]
    return images[0], blur(hl, images[0]), images[1], blur(halide, images[1])


@pytest.mark.parametrize("width", [1, 2, 3, 31, 32, 33, 34, 65, 131])
@pytest.mark.parametrize("height", [1, 2, 32, 33, 97])
def test_every_size_is_blurred_as_in_halide(blurs, width, height):
    image, ours, their_image, theirs = blurs
    pixels = PHOTOGRAPH[100 : 100 + height, 200 : 200 + width].copy()
    image.set(hl.Buffer(pixels))
    their_image.set(halide.Buffer(pixels))
    expected = theirs.realize([width, height])
    assert_equal(ours.realize([width, height]), expected)
    assert_equal(ours.interpret([width, height]), expected)


@pytest.mark.parametrize("view", [np.s_[::-1, :], np.s_[5:300:3, 7:200], np.s_[::2, ::-3]], ids=str)
def test_any_strides_and_mins(blurs, view):
    image, ours, their_image, theirs = blurs
    results = []
    for library, param, func, pixels in (
        (hl, image, ours, PHOTOGRAPH[view]),
        (halide, their_image, theirs, PHOTOGRAPH[view].copy()),
    ):
        source, result = library.Buffer(pixels), library.Buffer(library.UInt(16), [70, 40])
        source.set_min([-5, 1000])
        result.set_min([-20, 990])
        param.set(source)
        func.realize(result)
        results.append(result)
    assert_equal(*results)


def test_a_second_realize_compiles_nothing(monkeypatch):
    calls = []
    for module, name in ((lowering, "lower"), (backend, "Executable")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real, **k: calls.append(real) or real(*a, **k))
    x, y = hl.vars("x y")
    image, gain, f = hl.ImageParam(hl.UInt(16), 2), hl.Param(hl.UInt(16)), hl.Func("compiled_once")
    f[x, y] = hl.BoundaryConditions.repeat_edge(image)[x - 1, y] * gain
    f.vectorize(x, 8)

    def run(width, height, value):
        image.set(hl.Buffer(PHOTOGRAPH[:height, :width]))
        gain.set(value)
        assert_equal(f.realize([width, height]), f.interpret([width, height]))

    run(40, 30, 2)
    first = len(calls)
    for arguments in [(40, 30, 2), (512, 7, 3), (1, 1, 65535), (9, 1, 0), (1, 9, 1)]:
        run(*arguments)
    assert len(calls) == first == 2
