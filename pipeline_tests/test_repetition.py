"""A repeated `realize` skips its checks, so whatever changes between two of them must be noticed."""

import gc
import weakref

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.backend.runtime.executable import Executable

x, y, yo, yi = (hl.Var(name) for name in ("x", "y", "yo", "yi"))
image, gain = hl.ImageParam(hl.Float(32), 2, "image"), hl.Param(hl.Float(32), "gain")
scaled, f = hl.Func("scaled"), hl.Func("f")
scaled[x, y] = image[x, y] * gain
f[x, y] = scaled[x, y] + scaled[x + 1, y]
f.split(y, yo, yi, 2).parallel(yo)
scaled.compute_at(f, yi)  # in scratch memory, whose workers draw their tasks from a counter


def pixels(seed=0, width=9):
    return np.random.default_rng(seed).random((40, width), np.float32)


def expected(array, factor=2):
    return array[:, :8] * np.float32(factor) + array[:, 1:9] * np.float32(factor)


@pytest.fixture
def full_runs(monkeypatch):
    """Those after a first one."""
    image.set(hl.Buffer(pixels()))
    gain.set(2)
    f.realize(hl.Buffer(np.zeros((40, 8), np.float32)))
    runs, run = [], Executable.run
    monkeypatch.setattr(Executable, "run", lambda *args: runs.append(None) or run(*args))
    return runs


def test_other_arrays_of_one_layout_need_no_full_run(full_runs):
    for seed in range(3):
        image.set(hl.Buffer(pixels(seed)))
        out = np.zeros((40, 8), np.float32)
        f.realize(hl.Buffer(out))
        np.testing.assert_array_equal(out, expected(pixels(seed)))
    assert not full_runs


def test_each_result_is_a_new_array(full_runs):
    results = []
    for seed in range(3):
        image.set(hl.Buffer(pixels(seed)))
        results.append(f.realize([8, 40]))
    np.testing.assert_array_equal(results, [expected(pixels(seed)) for seed in range(3)])
    assert not full_runs


def test_a_param_counts_by_its_bits(full_runs):
    for factor in (0.0, -0.0, 3):
        gain.set(factor)
        assert np.asarray(f.realize([8, 40])).tobytes() == expected(pixels(), factor).tobytes()


def test_a_change_of_layout_is_noticed(full_runs):
    out = np.zeros((40, 8), np.float32)
    for array in (pixels(width=12), np.asfortranarray(pixels()), pixels()):
        image.set(hl.Buffer(array))
        f.realize(hl.Buffer(out))
        np.testing.assert_array_equal(out, expected(array))
    with pytest.raises(hl.HalideError, match="image"):
        f.realize(hl.Buffer(out).translated([1, 0]))


@pytest.mark.parametrize("fault", ["read-only", "int32"])
def test_a_bad_output_of_the_same_shape_is_refused(full_runs, fault):
    image.set(hl.Buffer(pixels()))
    out = np.zeros((40, 8), np.int32 if fault == "int32" else np.float32)
    out.flags.writeable = fault != "read-only"
    with pytest.raises(hl.HalideError, match=fault):
        f.realize(hl.Buffer(out))


@pytest.mark.parametrize("wrap", [np.asarray, hl.Buffer])
def test_an_output_that_is_made_read_only_after_a_run_is_refused(full_runs, wrap):
    image.set(hl.Buffer(pixels()))
    out = np.zeros((40, 8), np.float32)
    wrapped = wrap(out)
    f.realize(wrapped)
    out[:], out.flags.writeable = 0, False
    with pytest.raises(hl.HalideError, match="read-only"):
        f.realize(wrapped)
    assert not out.any()


def test_a_buffer_that_is_moved_in_place_is_checked_again(full_runs):
    out = hl.Buffer(np.zeros((40, 8), np.float32))
    f.realize(out)
    out.translate([1, 0])
    with pytest.raises(hl.HalideError, match="image"):
        f.realize(out)


def test_no_output_is_kept_alive(full_runs):
    out = np.zeros((40, 8), np.float32)
    f.realize(hl.Buffer(out))
    watched = weakref.ref(out)
    del out
    gc.collect()
    assert watched() is None


def test_a_traced_func_reports_in_each_run(capfd):
    g = hl.Func("g")
    g[x] = x
    g.trace_stores()
    reports = []
    for _ in range(3):
        g.realize([2])
        reports.append("".join(capfd.readouterr()))
    assert reports[0] and reports == reports[:1] * 3


def test_a_large_result_starts_at_a_cache_line():
    assert all(np.asarray(hl.Buffer(hl.UInt(8), [size, 300])).ctypes.data % 64 == 0 for size in range(200, 208))
