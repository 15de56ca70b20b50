"""Long programs compile without recursion, and those past a limit are refused by name."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.ir import build, limits
from rewrite_halide.ir.traversal import free_variables
from rewrite_halide.reasoning import prove
from rewrite_halide.schedule import inlining
from rewrite_halide.schedule.automatic.search import nests

x, y = hl.vars("x y")


def test_two_thousand_nested_values_run_on_the_device():
    values = np.arange(8, dtype=np.uint32)
    value = hl.Buffer(values.copy())[x]
    for step in range(2000):
        value, values = value * value + step, values * values + np.uint32(step)
    f = hl.lambda_func(x, value).compute_root()
    assert np.array_equal(f.realize([8]), values) and np.array_equal(f.interpret([8]), values)


def test_a_long_pointwise_chain_is_priced_in_runs(monkeypatch):
    priced, work_of = set(), nests.work_of
    monkeypatch.setattr(nests, "work_of", lambda part, *rest: priced.add(part) or work_of(part, *rest))
    values = np.arange(8, dtype=np.uint32)
    f = hl.Buffer(values.copy())
    for step in range(300):
        f, values = hl.lambda_func(x, (f[x] ^ step) * 3), (values ^ np.uint32(step)) * np.uint32(3)
    assert np.array_equal(f.realize([8]), values) and 0 < len(priced) < 100


def test_a_long_shader_still_has_attributes():
    total = hl.u32(3 * x + y)
    for step in range(300):
        total = total * total + step
    f = hl.lambda_func(x, y, total).shader(x, y)
    assert [attribute.expression for attribute in f.varying_attributes()] == ["3*x + y"]


def test_the_variables_of_a_long_sum_are_kept_once():
    total, memo = build.i32(0), {}
    for number in range(2000):
        total = build.add(total, build.variable(f"v{number}"))
    assert len(free_variables(total, memo)) == sum(map(len, memo.values())) == 2000


def long_definition():
    return hl.lambda_func(x, sum(x * step for step in range(1000)))


def doubling_inlined():
    f = hl.lambda_func(x, x * x)
    for _ in range(40):
        f = hl.lambda_func(x, f[2 * x] + f[2 * x + 1])
    return f.compute_root()


def unrolled_twice():
    return hl.lambda_func(x, y, x * y).unroll(x, 100).unroll(y, 100)


@pytest.mark.parametrize(
    ("script", "message"),
    [(long_definition, "this definition of"), (doubling_inlined, "inlined"), (unrolled_twice, "unrolled")],
)
def test_a_program_past_the_limit_is_refused(script, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 2000)
    with pytest.raises(hl.HalideError, match=f"{message}.* more than 2,000 nodes"):
        script().lower()


@pytest.mark.parametrize("is_scheduled", [True, False])
@pytest.mark.parametrize("step", [lambda f: f[f[x]], lambda f: f[2 * x] + f[2 * x + 1]], ids=["nested", "doubling"])
def test_exponential_inlining_is_refused_before_any_is_done(step, is_scheduled, monkeypatch):
    monkeypatch.delattr(inlining._Inliner, "expand")
    f = hl.lambda_func(x, x * x)
    for _ in range(40):
        f = hl.lambda_func(x, step(f))
    with pytest.raises(hl.HalideError, match="inlined, the pipeline has more than 200,000 nodes"):
        (f.compute_root() if is_scheduled else f).lower()


def test_a_chain_of_stencils_counts_each_point_once():
    f = hl.lambda_func(x, hl.u32(x))
    for _ in range(20):  # 3^20 paths, to 41 points
        f = hl.lambda_func(x, f[x - 1] + f[x] + f[1 + x])
    assert np.asarray(f.compute_root().realize([3])).tolist() == [0, 3**20, 2 * 3**20 % 2**32]


def test_the_interpreter_names_a_func_that_it_has_no_memory_for(monkeypatch):
    ramp = hl.Func("ramp")
    ramp[x] = x
    monkeypatch.setattr(np, "arange", lambda *_, **__: np.empty(2**60, np.int32))
    with pytest.raises(hl.HalideError, match=r"no memory for ramp over \[0, 7\]"):
        ramp.interpret([8])


def endless_domain():
    hl.lambda_func(x, hl.sum(x + hl.RDom([(0, 2**16)] * 4).x)).interpret([8])


def nested_levels():
    f = hl.lambda_func(x, x)
    for _ in range(70):
        inner, f = f, hl.lambda_func(x, f[x])
        inner.compute_at(f, x)
    f.lower()


def many_splits():
    f = hl.lambda_func(x, x)
    for _ in range(65):
        f.split(x, x, hl.Var(), 2)
    f.lower()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (nested_levels, "65 Funcs around its compute level"),
        (many_splits, "65 splits"),
        (endless_domain, "a domain that is interpreted has .* points"),
        (lambda: hl.Func().__setitem__([hl.Var() for _ in range(70)], 0), "70 dimensions"),
        (lambda: hl.RDom([(0, 1)] * 70), "70 dimensions"),
        (lambda: hl.Buffer(hl.UInt(8), [1] * 70), "70 dimensions"),
        (lambda: prove("(< " + "(+ 1 " * 400_000 + "x" + ")" * 400_000 + " 1)"), "nested 20,000 deep"),
    ],
)
def test_a_limit_is_named(script, message):
    with pytest.raises(hl.HalideError, match=message):
        script()
