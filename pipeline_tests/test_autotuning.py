"""`autotune` on the device, with a made-up clock, so that the winner is known."""

import random

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.frontend.execution import compilation
from rewrite_halide.frontend.execution.tuning import entrants, session
from rewrite_halide.frontend.execution.tuning.verdict import is_faster
from rewrite_halide.frontend.execution.variants import winners
from rewrite_halide.ir.errors import InternalError

x = hl.Var("x")
SIZE = 50_000


def program():
    data, squares, out = np.arange(SIZE + 1, dtype=np.uint32), hl.Func("squares"), hl.Func("out")
    image = hl.Buffer(data, "data")
    squares[x] = image[x] * image[x]
    out[x] = squares[x] + squares[x + 1]
    return out, data[:-1] ** 2 + data[1:] ** 2


def forget():
    winners._shared.clear()
    winners._crowned.clear()


@pytest.fixture
def rigged(monkeypatch, tmp_path):
    """The plain schedule is the faster of two, and candidate 1 is refused. Gives the variants that are built."""
    built, run, build = [], entrants.Entrant.run, compilation.build

    def refusing(pipeline, options, device, variant):
        if variant.candidate == 1:
            raise hl.HalideError("no room")
        built.append(variant)
        return build(pipeline, options, device, variant)

    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(compilation, "build", refusing)
    monkeypatch.setattr(session, "_ORDER", (0, 1, None))
    monkeypatch.setattr(entrants.Entrant, "run", lambda self: run(self) and (0.001 if self.name == "plain" else 0.002))
    yield built
    forget()


def test_the_winner_is_used_for_such_sizes_also_after_a_restart(rigged):
    (out, expected), own = program(), np.zeros(SIZE, np.uint32)
    out.realize([SIZE])
    before, tuning = out.schedule_source(), out.autotune(dst=own)
    assert not own.any() and tuning.winner.name == "plain" and tuning.speedup == 2 and tuning.is_complete
    assert "* plain" in str(tuning) and "candidate 1  refused: no room" in str(tuning)
    rigged.clear()
    assert np.array_equal(out.realize([SIZE]), expected) and rigged[-1].is_plain
    assert before != out.schedule_source() == program()[0].schedule_source(schedule="plain")
    forget()
    later = program()[0]
    assert later.schedule_source() == out.schedule_source()
    assert np.array_equal(later.realize([SIZE - 9]), expected[:-9]) and rigged[-1].is_plain
    assert np.array_equal(later.realize([9]), expected[:9]) and not rigged[-1].is_plain


def test_a_fault_in_a_later_candidate_is_raised(rigged, monkeypatch):
    def failing(pipeline, options, device, variant, build=compilation.build):
        if variant.is_plain:
            raise InternalError("unsound")
        return build(pipeline, options, device, variant)

    monkeypatch.setattr(compilation, "build", failing)
    with pytest.raises(InternalError, match="unsound"):
        program()[0].autotune([SIZE])


def test_ctrl_c_keeps_a_winner_that_is_clear_and_the_cache_may_be_off(rigged, monkeypatch):
    def interrupt(stage):
        if stage.startswith("turn 4"):
            raise KeyboardInterrupt

    monkeypatch.setenv("REWRITE_HALIDE_CACHE", "off")
    monkeypatch.setattr(session.progress, "begin", interrupt)
    with pytest.raises(KeyboardInterrupt):
        program()[0].autotune([SIZE])
    out, expected = program()
    assert np.array_equal(out.realize([SIZE]), expected) and rigged[-1].is_plain


def test_with_no_time_it_runs_only_the_first_candidate_and_leaves_an_input_that_is_the_output(rigged):
    data, out = np.ones(SIZE, np.int32), hl.Func("out")
    out[x] = hl.Buffer(data)[x] + 1
    tuning = out.autotune(hl.Buffer(data), 1e-9)
    assert [trial.name for trial in tuning.trials] == ["candidate 0"] and not tuning.is_complete
    assert (data == 1).all()


def test_noise_is_not_crowned_and_a_real_gain_is():
    rng = random.Random(1)

    def times(mean):
        return [mean * rng.lognormvariate(0, 0.1) for _ in range(25)]

    assert sum(is_faster(times(1), times(1)) for _ in range(200)) <= 3
    assert sum(is_faster(times(0.8), times(1)) for _ in range(200)) >= 190
    assert not is_faster([1], [9]) and not is_faster([0.99] * 25, [1] * 25)


@pytest.mark.parametrize(
    ("change", "keywords", "problem"),
    [
        (hl.Func.compute_root, {}, "has a written schedule"),
        (hl.Func.trace_stores, {}, "has only one schedule"),
        (hl.Func.name, {"schedule": "plain"}, "nothing to choose"),
        (hl.Func.name, {"seconds": float("nan")}, "positive number of seconds"),
        (hl.Func.name, {"sizes": [0]}, "empty output"),
    ],
)
def test_what_cannot_be_tuned_is_refused(change, keywords, problem):
    out, _ = program()
    change(out)
    with pytest.raises(hl.HalideError, match=problem):
        out.autotune(**{"sizes": [SIZE]} | keywords)
