"""What a pipeline with no scheduling call gets."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering import Target
from rewrite_halide.lowering.automatic import schedule_automatically
from rewrite_halide.lowering.driver import loop_nests

x, y = hl.Var("x"), hl.Var("y")
pixels = hl.Buffer(np.random.default_rng(0).integers(0, 256, (9, 11), np.uint8))
edged = hl.BoundaryConditions.repeat_edge(pixels)


def func(name, value, args=(x, y)):
    result = hl.Func(name)
    result[args] = value
    return result


def stencils(count):
    funcs = [edged]
    for index in range(count):
        funcs.append(func(f"s{index}", funcs[-1][x - 1, y - 1] + funcs[-1][x + 1, y + 1] * 3))
    return funcs[1:]


def places(output):
    """For each Func with storage, the one that it is computed in: "" at the root."""
    pipeline = schedule_automatically(output._runner().assembly.pipeline, Target(), Engine()).pipeline
    return {f.name: f.schedule.compute_at.func for f in pipeline.functions[:-1] if f.schedule.compute_at}


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (lambda f: f[x, y] * f[x, y], {}),
        (lambda f: f[x, y - 1] + f[x, y + 1], {"s0": "out"}),
        (lambda f: f[x / 2, y / 2], {"s0": "out"}),
        (lambda f: f[x, y - 300] + f[x, y + 300], {"s0": ""}),
        (lambda f: f[x * 100, y] + f[x * 100 + 1, y], {}),
        (lambda f: f[func("anywhere", hl.i32(hl.f32(edged[x, y]) ** 1.5))[x, y], y] + f[x, y], {}),
    ],
    ids=["pointwise", "stencil", "upsampled", "far apart", "sparse", "unbounded"],
)
def test_where_a_producer_goes(read, expected):
    assert places(func("out", read(stencils(1)[0]))) == expected


def test_a_costly_function_of_a_byte_becomes_a_table():
    curve = func("curve", hl.pow(x / 255.0, 2.2), x)
    assert places(func("out", curve[edged[x, y]])) == {"curve": ""}


def test_a_long_chain_is_cut_before_strips_repeat_much():
    hosts = list(places(stencils(16)[-1]).values())
    assert len(hosts) == 15
    assert 2 <= hosts.count("") <= 4


def test_every_size_works_even_in_a_given_buffer():
    out = stencils(2)[-1]
    for shape in ((1, 1), (0, 3), (2, 31), (33, 33), (70, 5)):
        found, expected = (hl.Buffer(np.zeros(shape, np.uint8)) for _ in range(2))
        for buffer, run in ((found, out.realize), (expected, out.interpret)):
            buffer.set_min([-3, 2])
            run(buffer)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("slides", [False, True])
def test_work_grows_linearly_with_the_stages(slides):
    def work(count):
        *producers, out = stencils(count)
        for producer in producers if slides else ():
            producer.store_root().compute_at(out, y).vectorize(x, 8)
        engine = Engine()
        nests = loop_nests(out._runner().assembly.pipeline, engine, Target())
        return len(engine.reports), sum(1 for _ in walk(nests.checked(nests.body)))

    (few_runs, few_nodes), (many_runs, many_nodes) = work(5), work(50)
    assert many_runs <= few_runs
    assert many_nodes <= 13 * few_nodes
