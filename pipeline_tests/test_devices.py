"""Which device runs a pipeline, and how the work is launched on one that is not PoCL's CPU."""

import shutil
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from pipeline_tests.programs import same_bits
from pipeline_tests.scripts import run_script
from rewrite_halide import backend
from rewrite_halide.backend.drivers.choice import best_device

x, y, xo, yo, xi, yi = hl.vars("x y xo yo xi yi")
SIZES = [320, 192]
PIXELS = np.random.default_rng(0).integers(0, 256, SIZES[::-1]).astype(np.uint16)


def posing_as(**facts):
    """The default device, described as another vendor's would be."""
    device = backend.choose_device()
    limits = device.limits._replace(**facts.pop("limits", {}))
    return replace(device, is_native=False, limits=limits, **facts)


@pytest.fixture
def launches(monkeypatch):
    """The work-groups of each launch, and their size."""
    backend.list_devices()
    import pyopencl as cl

    made, enqueue = [], cl.enqueue_nd_range_kernel

    def noted(queue, kernel, items, group):
        made.append((prod(items) // prod(group), prod(group)))
        return enqueue(queue, kernel, items, group)

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", noted)
    return made


def blur():
    edge, across, down = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS)), hl.Func("across"), hl.Func("down")
    across[x, y] = edge[x - 1, y] + edge[x + 1, y]
    down[x, y] = across[x, y - 1] + across[x, y + 1]
    return across, down


def assert_runs(func, device):
    assert_equal(func.realize(SIZES, device=device), func.interpret(SIZES))


def test_the_best_device_is_of_the_kind_that_the_schedule_wants():
    pocl = replace(backend.choose_device(), is_gpu=False, merit=(True, True, True, 2))
    other, gpu = replace(pocl, merit=(True, False, False, 64)), replace(pocl, is_gpu=True, merit=(True, True, 80))
    assert [best_device([gpu, other, pocl], wants_gpu) for wants_gpu in (False, True)] == [pocl, gpu]
    assert best_device([gpu, other], False) == other and best_device([gpu], False) == gpu
    assert best_device([replace(gpu, shortcoming="has no compiler"), other, pocl], True) == pocl


def test_llvmpipe_runs_only_if_it_is_named():
    llvmpipe, other = posing_as(name="llvmpipe (LLVM 15)"), posing_as(merit=())
    assert best_device([llvmpipe, other], False) == other
    with pytest.raises(hl.HalideError, match="miscompiles some programs"):
        blur()[1].realize(SIZES, device=best_device([llvmpipe], False))


def test_on_llvmpipe_a_loop_of_the_wrong_length_is_an_error(monkeypatch):
    f, llvmpipe = hl.lambda_func(x, y, x + y).compute_root(), posing_as(name="llvmpipe (LLVM 15)")
    assert_runs(f, llvmpipe)
    import pyopencl as cl

    enqueue = cl.enqueue_nd_range_kernel  # the offset of a launch sets the length of the loop that probes
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda *arguments: enqueue(*arguments, (1,)))
    with pytest.raises(hl.HalideError, match="the driver cut a loop of lambda short"):
        f.realize(SIZES, device=llvmpipe)


def test_beside_a_gpu_only_gpu_loops_go_to_it(tmp_path):
    prefix = Path(shutil.which("oclgrind") or pytest.skip("install the package oclgrind")).parent.parent
    libraries = [*prefix.glob("lib/**/liboclgrind-rt-icd.so")]
    (tmp_path / "a.icd").write_text(str(libraries[0]))
    script = """
        from rewrite_halide.backend import list_devices

        assert {device.is_gpu for device in list_devices()} == {False, True}
        plain, tiled = hl.lambda_func(x, x * 3), hl.lambda_func(x, x * 3).gpu_tile(x, hl.Var(), hl.Var(), 4)
        for f in (plain, ramp(3), tiled):
            assert values(f) == [0, 3, 6, 9]
            on = {name: f.compile_to_opencl(device=name) for name in ("portable", "oclgrind")}
            print(*[name for name in on if on[name] == f.compile_to_opencl()])
        print("gpu_" in plain.schedule_source(), "gpu_" in plain.schedule_source(device="oclgrind"))
        print("gpu_" in repr(plain.lower().statement), "gpu_" in repr(plain.lower(device="oclgrind").statement))
    """
    shown = run_script(script, OCL_ICD_VENDORS=tmp_path, PYOPENCL_CTX=None)
    assert shown.splitlines() == ["portable", "portable", "oclgrind", "False True", "False True"]


CPU_SCHEDULES = {
    "root": lambda across, down: across.compute_root(),
    "strips": lambda across, down: across.compute_at(down.split(y, yo, yi, 32).parallel(yo).vectorize(x, 16), yo),
    "one stage on the GPU": lambda across, down: across.compute_root().gpu_tile(x, y, xo, yo, xi, yi, 16, 8),
}


@pytest.mark.parametrize("schedule", CPU_SCHEDULES)
def test_a_gpu_runs_no_stage_in_one_lane(launches, schedule):
    across, down = blur()
    CPU_SCHEDULES[schedule](across, down)
    assert_runs(down, posing_as(is_gpu=True))
    assert launches and all(groups >= 8 and size >= 32 for groups, size in launches)


@pytest.mark.any_driver
@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_cpu_gets_a_work_group_for_each_task(launches, is_scheduled):
    down = blur()[1]
    assert_runs(down.parallel(y) if is_scheduled else down, posing_as(is_gpu=False))
    assert launches and all(groups >= 2 and size == 1 for groups, size in launches)


def test_automatic_blocks_fit_the_device(launches):
    assert_runs(blur()[1], posing_as(is_gpu=True, limits={"group_size": 32}))
    assert max(size for _, size in launches) == 32


def test_automatic_blocks_fit_the_built_kernel_and_written_ones_are_refused(launches, monkeypatch):
    from rewrite_halide.backend.runtime.built_kernel import BuiltKernel

    of, gpu = BuiltKernel.of, posing_as(is_gpu=True, name="a GPU with few registers")
    monkeypatch.setattr(BuiltKernel, "of", lambda *arguments: replace(of(*arguments), largest_group=32))
    assert_runs(blur()[1], gpu)
    assert max(size for _, size in launches) == 32
    with pytest.raises(hl.HalideError, match=r"have 16x8 threads, and .* runs at most 32"):
        blur()[1].gpu_tile(x, y, xo, yo, xi, yi, 16, 8).realize(SIZES, device=gpu)


@pytest.mark.any_driver
def test_a_kernel_states_the_size_of_its_blocks():
    down, device = blur()[1].gpu_tile(x, y, xo, yo, xi, yi, 8, 4), posing_as(is_gpu=True)
    assert "reqd_work_group_size(8, 4, 1)" in down.compile_to_opencl(device=device)
    assert_runs(down, device)


@pytest.fixture
def copied(monkeypatch):
    """The bytes of each copy between the host and the device."""
    backend.list_devices()
    import pyopencl as cl

    sizes, copy = {"up": [], "down": []}, cl.enqueue_copy

    def noted(queue, target, source, **keywords):
        for way, array in (("up", source), ("down", target)):
            sizes[way] += [array.nbytes] if isinstance(array, np.ndarray) else []
        return copy(queue, target, source, **keywords)

    monkeypatch.setattr(cl, "enqueue_copy", noted)
    return sizes


@pytest.mark.any_driver
def test_an_output_is_not_uploaded(copied):
    f = hl.lambda_func(x, y, hl.i32(hl.Buffer(PIXELS)[x, y]))
    assert_runs(f, posing_as())
    assert copied == {"up": [PIXELS.nbytes], "down": [2 * PIXELS.nbytes]}


@pytest.mark.any_driver
def test_only_the_lines_that_were_printed_come_back(copied, capsys):
    hl.lambda_func(x, x + 5).trace_stores().realize([3], device=posing_as())
    assert "(2) = 7" in capsys.readouterr().out and sum(copied["up"] + copied["down"]) < 1000


@pytest.mark.any_driver
def test_scalars_of_unequal_widths_are_padded():
    wide, narrow = hl.Param(hl.UInt(64), "wide", 1 << 40), hl.Param(hl.UInt(8), "narrow", 3)
    f = hl.lambda_func(x, wide + narrow).bound(x, 0, 2)
    assert np.asarray(f.realize([2], device=posing_as())).tolist() == [(1 << 40) + 3] * 2


@pytest.mark.any_driver
@pytest.mark.parametrize("lanes", [1, 4])
def test_division_and_roots_are_exact_without_float64_or_the_device_s_help(lanes):
    device = posing_as(rounds_division=False, extensions=frozenset())
    bits = np.random.default_rng(1).integers(0, 1 << 32, (2, 1 << 14)).astype(np.uint32)
    special = np.float32([0, -0.0, 1, 3, np.inf, np.nan, np.finfo(np.float32).max, np.finfo(np.float32).tiny])
    a, b = np.concatenate([bits.view(np.float32), np.reshape(np.meshgrid(special, special), (2, -1))], axis=1)
    f = hl.Func("f")
    f[x] = (hl.Buffer(a)[x] / hl.Buffer(b)[x], hl.sqrt(hl.Buffer(a)[x]))
    f.vectorize(x, lanes) if lanes > 1 else f.compute_root()
    assert "rounded_div" in f.compile_to_opencl(device=device)
    with np.errstate(all="ignore"):
        for found, expected in zip(f.realize([len(a)], device=device), (a / b, np.sqrt(a)), strict=True):
            assert same_bits(np.asarray(found), expected).all()


def test_no_operation_on_narrower_types_needs_float64():
    numbers, f = hl.Buffer(np.arange(1, 9, dtype=np.int32)), hl.Func("f")
    f[x] = (100 / numbers[x], hl.i32(hl.round(hl.pow(hl.f32(numbers[x]), hl.f32(numbers[x] % 3)))))
    device = replace(backend.choose_device(), extensions=frozenset())
    assert_equal(f.vectorize(x, 4).realize([8], device=device), f.interpret([8]))
