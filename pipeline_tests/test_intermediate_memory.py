"""Funcs whose lives don't overlap share memory, also in a repeated run, and long rows avoid strides like 4 KB."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.backend.drivers import choose_device

x, y = hl.Var("x"), hl.Var("y")


def test_a_chain_of_stored_funcs_takes_turns_in_a_few_buffers():
    device, size = choose_device(None), 3 << 19
    if not device.is_native:
        pytest.skip("only on the CPU is a run repeated")
    from rewrite_halide.backend.runtime.connection import connection_to

    image = hl.ImageParam(hl.Int(32), 1, "image")
    first = last = hl.Func("first")
    first[x] = image[x]
    for number in range(7):
        before, last = last.compute_root().parallel(x, 1 << 16), hl.Func(f"step{number}")
        last[x] = before[x] * 3 + (first[x] if number == 6 else number)
    pool = connection_to(device).pool
    pool.free_held()
    others, held = pool.managed_bytes, pool.active_bytes
    for seed in range(3):
        expected = start = np.random.default_rng(seed).integers(0, 99, size, np.int32)
        image.set(hl.Buffer(start))
        for number in range(7):
            expected = expected * 3 + (start if number == 6 else number)
        np.testing.assert_array_equal(last.realize([size]), expected)
        assert pool.managed_bytes - others < 4 * start.nbytes  # `first`, and two that alternate
        assert pool.active_bytes - held < start.nbytes
    assert last._runner()._repetition


@pytest.mark.parametrize(("width", "stride"), [(250, 250), (1024, 1040), (1041, 1072)])
def test_long_rows_take_an_odd_number_of_cache_lines(width, stride):
    rows, out = hl.Func("rows"), hl.Func("out")
    rows[x, y] = x + y * 7
    out[x, y] = rows[x, y] + rows[x, y + 1]
    rows.compute_root()
    run = Interpreted(out, [width, 1])
    assert run.storage("rows") == [stride, 2]
    np.testing.assert_array_equal(run.outputs[0], np.arange(width)[None] * 2 + 7)
