"""`schedule="automatic"` compiles a pipeline as if it had no scheduling call."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y, u, xo, yo, xi, yi = hl.vars("x y u xo yo xi yi")
PIXELS = np.arange(20 * 40, dtype=np.int32).reshape(20, 40) % 13


def program(schedule=lambda *_: None):
    image, gain = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Int(32), "gain", 3)
    a, b, total, out = hl.funcs("a b total out")
    r = hl.RDom([(0, 8)], "r")
    image.set(hl.Buffer(PIXELS))
    a[x, y], b[x, y] = image[x, y] * gain, image[x, y] + 1
    total[x, y] = 0
    total[x, y] += a[x + r.x, y]
    out[x, y] = total[x, y] + a[x, y] + b[x, y]
    schedule(image, gain, a, b, total, out, r)
    return out


def elaborate(image, gain, a, b, total, out, r):
    total.update().rfactor(r.x, u).compute_root()
    image.in_().compute_root()
    a.clone_in(out).compute_root().align_bounds(x, 4).align_storage(x, 8)
    b.in_(out).compute_root()
    b.compute_root().compute_with(a.compute_root(), y)
    out.specialize(gain == 1).vectorize(x, 4)
    out.specialize_fail("the gain must be 1")


def on_gpu(image, gain, a, b, total, out, r):
    out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)
    a.compute_at(out, xo).gpu_threads(x, y)


def illegal(image, gain, a, b, total, out, r):
    a.compute_at(b, x)


@pytest.mark.parametrize("schedule", [elaborate, on_gpu, illegal])
def test_it_gives_the_kernels_of_the_unscheduled_program(schedule):
    written, plain = program(schedule), program()
    assert written.compile_to_opencl(schedule="automatic") == plain.compile_to_opencl()
    assert written.schedule_source(schedule="automatic") == plain.schedule_source()
    assert np.array_equal(written.realize([9, 5], schedule="automatic"), plain.interpret([9, 5]))


def test_the_keyword_goes_before_the_variable(monkeypatch, capsys):
    out = program(illegal)
    monkeypatch.setenv("REWRITE_HALIDE_SCHEDULE", "automatic")
    out.print_loop_nest()
    assert "produce out" in capsys.readouterr().err
    assert np.array_equal(out.realize([9, 5]), out.interpret([9, 5]))
    with pytest.raises(hl.HalideError, match="a cannot be computed at"):
        out.realize([9, 5], schedule="written")
    with pytest.raises(
        hl.HalideError, match=r'schedule= takes "written", "automatic", "complete" or "plain", not True'
    ):
        out.realize([9, 5], schedule=True)
    monkeypatch.setenv("REWRITE_HALIDE_SCHEDULE", "auto")
    with pytest.raises(hl.HalideError, match=r"REWRITE_HALIDE_SCHEDULE takes .* not 'auto'"):
        out.realize([9, 5])


def test_a_bound_no_longer_refuses_other_sizes():
    f = hl.lambda_func(x, x * 2).bound(x, 0, 4)
    assert np.array_equal(f.realize([6], schedule="automatic"), np.arange(6) * 2)


def test_any_autoscheduler_is_ours():
    hl.load_plugin("autoschedule_adams2019")
    pipeline, params = hl.Pipeline(program(illegal)), hl.AutoschedulerParams("Adams2019", {"parallelism": 4})
    results = pipeline.apply_autoscheduler(hl.get_host_target(), params)
    assert results.schedule_source == program().schedule_source()
    assert (results.autoscheduler_params.name, params.extra) == ("Adams2019", {"parallelism": "4"})
    assert pipeline.compile_to_opencl() == program().compile_to_opencl()
