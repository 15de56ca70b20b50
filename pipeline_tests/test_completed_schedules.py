"""Calls that state facts, and `schedule="complete"`, leave Funcs to the automatic schedule."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y = hl.Var("x"), hl.Var("y")


def chain():
    a, b, c, d, out = hl.funcs("a b c d out")
    a[x, y] = x * y
    for func, source in ((b, a), (c, b), (d, c), (out, d)):
        func[x, y] = source[x - 1, y] + source[x, y + 1]
    return a, b, c, d, out


def completed(out):
    return out._runner({"schedule": "complete"}).assembly.pipeline


def test_a_bound_is_checked_and_leaves_the_schedule_automatic():
    a, *_, out = chain()
    out.bound(x, 0, 640).bound_extent(y, 480)
    a.align_bounds(x, 2).align_extent(y, 2)
    out.output_buffer().dim(0).set_stride(1)
    assert "vectorize" in out.schedule_source()
    assert np.array_equal(out.realize([640, 480]), out.interpret([640, 480]))
    with pytest.raises(hl.HalideError, match=r"x of out is bounded to \[0, 639\]"):
        out.realize([641, 480])


def test_the_funcs_with_calls_are_kept_with_their_hosts_and_all_between():
    a, b, c, d, out = chain()
    assert not completed(out).kept
    c.compute_inline()
    assert completed(out).kept == {"c"}
    b.compute_at(d, y)
    pipeline = completed(out)
    assert pipeline.kept == {"b", "c", "d"} and not pipeline.is_scheduled
    a.compute_root(), out.parallel(y)
    assert completed(out).is_scheduled


def test_written_calls_stay_and_the_rest_is_scheduled(capsys, monkeypatch):
    a, _, c, _, out = chain()
    a.compute_at(c, y).unroll(x, 3)
    monkeypatch.setenv("REWRITE_HALIDE_SCHEDULE", "complete")
    assert np.array_equal(out.realize([70, 50]), out.interpret([70, 50]))
    out.print_loop_nest()
    before, _, after = capsys.readouterr().err.partition("consume c")
    assert "unrolled" in before.partition("produce a")[2] and "vectorized" not in before and "vectorized" in after
