"""Generators, under Halide and here."""

import functools

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal

PIXELS = np.arange(8 * 20, dtype=np.uint8).reshape(8, 20)
SETTINGS = {"shift": "2", "image.type": "uint8", "pair.type": "int32,float32", "pair.dim": 2, "masked": True}


@functools.cache
def generators(m):
    x, y = m.vars("x y")

    @m.generator(name="scale")
    class Scale:
        image = m.InputBuffer(m.UInt(8), 2)
        times = m.InputScalar(int)
        scaled = m.OutputBuffer(int, 2)

        def generate(self):
            self.scaled[x, y] = self.image[x, y] * self.times

    class Inputs:
        shift = m.GeneratorParam(0)
        image = m.InputBuffer(None, 2)

    @m.alias(automatic_mix={**SETTINGS, "autoscheduler": "Adams2019", "autoscheduler.parallelism": "4"})
    @m.generator(name="mix")
    class Mix(Inputs):
        masked = m.GeneratorParam(False)
        factor = m.InputScalar(int)
        pair = m.OutputBuffer(None, None)
        corner = m.OutputScalar(int)

        def configure(self):
            if self.masked:
                self.add_input("mask", m.InputScalar(bool))
                self.add_output("chosen", m.OutputBuffer(int, 1))

        def generate(self):
            self.add_requirement(self.factor > 0, "the factor is", self.factor)
            scaled = Scale.call(self.image, 3)
            self.pair[x, y] = (scaled[x, y] >> self.shift) * self.factor, m.f32(self.image[x, y]) / 4
            self.corner[()] = scaled[1, 1] + int(self.using_autoscheduler())
            self.chosen[x] = m.select(self.mask, scaled[x, 0], -1)
            if not self.using_autoscheduler():
                scaled.compute_root()
                self.pair.vectorize(x, self.natural_vector_size(m.Float(32)))

    return Scale, Mix


def context(m):
    return m.GeneratorContext(m.get_host_target())


def new_outputs():
    shapes = [(PIXELS.shape, np.int32), (PIXELS.shape, np.float32), ((), np.int32), (20, np.int32)]
    return [np.zeros(*shape) for shape in shapes]


@pytest.fixture(scope="module")
def expected():
    with context(halide):
        funcs = generators(halide)[1].call(halide.Buffer(PIXELS), 5, mask=True, generator_params=dict(SETTINGS))
    return [*funcs[0].realize([20, 8]), funcs[1].realize([]), funcs[2].realize([20])]


def test_call_gives_the_funcs_that_halide_gives(expected):
    with context(hl):
        pair, corner, chosen = generators(hl)[1].call(PIXELS, 5, mask=True, generator_params=SETTINGS)
    assert_equal([*pair.interpret([20, 8]), corner.interpret([]), chosen.interpret([20])], expected)


def test_a_callable_takes_inputs_then_outputs_and_checks_its_requirements(expected):
    with context(hl):
        mix = generators(hl)[1](SETTINGS).compile_to_callable()
    assert isinstance(mix, hl.Callable)
    out = new_outputs()
    mix(PIXELS, 5, True, *out[:2], chosen=out[3], corner=out[2])
    assert_equal(out, expected)
    with pytest.raises(hl.HalideError, match="the factor is -1"):
        mix(PIXELS, -1, True, *out)
    for args, named, problem in [
        ((PIXELS, 5, True, *out, 0), {}, "8 were given"),
        ((PIXELS, 5, True, *out[:3]), {}, "no value was given for chosen"),
        ((PIXELS, 5, True, *out), {"factor": 1}, "factor was given twice"),
        ((PIXELS, 5, True, *out), {"gain": 1}, "gain was given, which is not one"),
    ]:
        with pytest.raises(hl.HalideError, match=problem):
            mix(*args, **named)


def test_an_alias_is_found_by_name_and_can_ask_for_an_autoscheduler(expected):
    generators(hl)
    mix, out = hl.create_callable_from_generator(hl.get_host_target(), "automatic_mix"), new_outputs()
    mix(PIXELS, 5, True, *out)
    out[2] -= 1
    assert_equal(out, expected)


def test_settings_belong_to_one_generator_and_contexts_nest():
    mix = generators(hl)[1]
    with context(hl) as outer:
        with hl.GeneratorContext(hl.Target("host-opencl")):
            first = mix({"shift": 3, "masked": "false", "autoscheduler": "Li2018"})
        second = mix()
        assert hl.active_generator_context() is outer
    assert (first.shift, first.masked, first.using_autoscheduler(), first.target().has_gpu_feature()) == (3, 0, 1, 1)
    assert (second.shift, second.using_autoscheduler(), second.target().has_gpu_feature()) == (0, False, False)
    with pytest.raises(AttributeError, match="shift is declared"):
        first.shift = 4
    with pytest.raises(hl.HalideError, match="no GeneratorContext is active"):
        mix()


def made(**members):
    return hl.generator()(type("Made", (), members))


MISTAKES = {
    "Scale.call(PIXELS)": "no value was given for times",
    "Scale.call(PIXELS[0], 1)": "image is 2-dimensional, of uint8, but what it was given is 1-dimensional",
    "Scale.call(3, 1)": "image takes an ImageParam",
    "Scale.call(PIXELS, 'one')": "times takes a Param or a number",
    "Scale.call(PIXELS, 1.5)": "times has type int32",
    "Scale.call(PIXELS, hl.Param(hl.Int(8)))": "of int8",
    "Scale.call(PIXELS, 1, generator_params=[])": "is a dict",
    "Scale.call(PIXELS, 1, generator_params={'size': 1})": "no GeneratorParam 'size'",
    "Scale.call(PIXELS, 1, generator_params={'image.dim': 1})": "image.dim is fixed",
    "Mix().compile_to_callable()": "image.type is left open",
    "Mix({'shift': 'two'})": "shift has type int, and cannot be 'two'",
    "Scale().add_input('more', hl.InputScalar(int))": "only be called from configure",
    "made(generate=lambda self: None).call()": "declares no output",
    "made(out=hl.OutputScalar(int), generate=lambda self: None).call()": "did not define the output out",
    "made(_out=hl.OutputScalar(int)).call()": "'_out' cannot be a name",
    "hl.generator(name='scale')(type('Other', (), {}))": "'scale' is taken",
    "hl.generator(Scale)": "with the parentheses",
    "hl.alias(other={})(object)": "above @generator",
    "hl.create_callable_from_generator(hl.Target('host'), 'absent')": "no generator named 'absent'",
    "hl.main()": "ahead-of-time compilation",
}


@pytest.mark.parametrize("script", MISTAKES)
def test_a_mistake_is_named(script):
    scale, mix = generators(hl)
    with context(hl), pytest.raises(hl.HalideError, match=MISTAKES[script]):
        exec(script, {**globals(), "Scale": scale, "Mix": mix})
