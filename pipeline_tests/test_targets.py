"""Targets mean what they mean in Halide."""

import random

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.backend import choose_device
from rewrite_halide.frontend.offered import Omission, StaysOut, omitted_names

TYPES = [("UInt", 8), ("Int", 16), ("Int", 64), ("Float", 32), ("Float", 64)]


def described(m, text):
    try:
        target = m.Target(text)
    except m.HalideError:
        return m.Target.validate_target_string(text)
    types = [getattr(m, kind)(bits) for kind, bits in TYPES]
    apis = [m.DeviceAPI.__members__[name] for name in sorted(halide.DeviceAPI.__members__)]
    return (
        str(target),
        [each.name for each in (target.os, target.arch, target.processor_tune)],
        {name for name, feature in m.TargetFeature.__members__.items() if target.has_feature(feature)},
        (target.has_gpu_feature(), target.maximum_buffer_size()),
        [target.supports_device_api(api) for api in apis],
        [target.supports_type(type_, *api) for type_ in types for api in [(), *zip(apis)]],
        [target.natural_vector_size(type_) for type_ in types] if "hexagon" not in text else None,
    )


def test_random_target_strings_are_read_as_in_halide():
    draw = random.Random(0)
    features = [feature.value for feature in hl.TargetFeature if feature.value]
    common = ["opencl", "cuda", "metal", "vulkan", "cl_doubles", "avx", "avx2", "avx512", "sve2", "rvv", "hvx_128"]
    common += ["trace_all", "vector_bits_256", "tune_k8", "large_buffers", "vk_int64", "32", "host", "nonsense"]
    accepted = 0
    for _ in range(500):
        words = [
            draw.choice(list(hl.TargetArch)).value,
            draw.choice(["32", "64"]),
            draw.choice(list(hl.TargetOS)).value,
        ]
        words += draw.sample(features, 2) + draw.sample(common, 2)
        draw.shuffle(words)
        text = "-".join(words)
        if words[0] != "host" and not ("wasm" in words and "hvx" in text):  # a pair that only Halide refuses
            ours = described(hl, text)
            assert ours == described(halide, text), text
            accepted += isinstance(ours, tuple)
    assert accepted > 100


def test_the_host_is_this_machine_and_its_vectors_are_the_device_s():
    ours, theirs = hl.get_jit_target_from_environment(), halide.get_jit_target_from_environment()
    assert (ours.os.name, ours.arch.name, ours.bits) == (theirs.os.name, theirs.arch.name, theirs.bits)
    assert hl.Target(str(ours)) == ours != hl.get_host_target()
    lanes = ours.natural_vector_size(hl.Float(32))
    assert lanes >= choose_device().handle.native_vector_width_float
    assert hl.evaluate(hl.target_natural_vector_size(hl.UInt(8))) == 4 * lanes
    ours.set_feature(hl.TargetFeature.Debug)
    assert not hl.get_host_target().has_feature(hl.TargetFeature.Debug)


def test_expressions_ask_the_target_of_each_run():
    def results(m):
        host, f = m.get_host_target(), m.Func("f")
        asked = m.target_has_feature(m.TargetFeature.StrictFloat), m.target_os_is(host.os), m.target_bits()
        f[()] = (*asked, m.target_arch_is(m.TargetArch.Hexagon))
        assert not m.Pipeline(f).infer_arguments()
        targets = [host, host.with_feature(m.TargetFeature.StrictFloat), host]
        return [[np.asarray(part).item() for part in f.realize([], target)] for target in targets]

    assert results(hl) == results(halide)


def test_what_stays_out_says_which_part_it_is():
    x = hl.Var("x")
    f = hl.lambda_func(x, x)
    image, param = hl.ImageParam(hl.UInt(8), 1), hl.Param(hl.UInt(8))
    owners = [f, hl.Pipeline(f), image, param, f.output_buffer(), hl.Argument(param)]
    owners = {"halide": hl} | {type(owner).__name__: owner for owner in owners}
    for (owner, name), omission in omitted_names().items():
        assert hasattr(getattr(halide, owner, halide), name)
        with pytest.raises(StaysOut, match=f"{name} is not offered.*{omission.value}"):
            getattr(owners[owner], name)
    assert set(omitted_names().values()) == set(Omission)
    for make in (lambda: hl.Float(16), lambda: hl.Buffer(np.zeros(2, "f2")), lambda: hl.InputScalar("float16")):
        with pytest.raises(hl.HalideError, match="16-bit floats"):
            make()
