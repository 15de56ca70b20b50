"""The device against the interpreter. A build is slow, so each kernel holds many cases."""

import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline_tests.programs import assert_same, both_dialects, interpreted, on_device, same_bits
from pipeline_tests.simulator import needs_oclgrind
from rewrite_halide.check import strategies
from rewrite_halide.check.generator import APPROXIMATE_OPERATORS
from rewrite_halide.check.samples import edge_values, sample
from rewrite_halide.fuzz.comparisons.kernels import Tabulation
from rewrite_halide.interpreter import Overflow, evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.operators import OPERATORS
from rewrite_halide.ir.traversal import free_variables, substitute, transform
from rewrite_halide.ir.types import BOOL, F32, FLOAT_TYPES, I8, I32, I64, SCALAR_TYPES, U8, U16, U32, U64, Type

POINTS = 2048


def drawn(strategy):
    """As many examples as the profile asks for, in batches."""
    examples = []
    settings(phases=[Phase.generate])(given(strategy)(lambda example: examples.append(example)))()
    return [examples[start : start + 60] for start in range(0, len(examples), 60)]


def points_for(exprs):
    """x and y start with many pairs of edge values."""
    random, points = np.random.default_rng(0), {}
    for variable in sorted({v for expr in exprs for v in free_variables(expr)}, key=lambda v: v.name):
        values = points[variable.name] = sample(variable.type, POINTS, random)
        edges = np.array(edge_values(variable.type)[:39], variable.type.dtype)
        pairs = np.repeat(edges, len(edges)) if variable.name[0] == "x" else np.tile(edges, len(edges))
        if variable.name[0] != "z":
            values[: len(pairs)] = pairs
    return points


def computed(exprs, points, lanes, dialect):
    """Each expression at the first points, `lanes` points at a time."""
    table = Tabulation(exprs, points, POINTS // 16 if dialect == "oclgrind" else POINTS, lanes)
    return table.values(on_device(table.body, table.arrays, dialect=dialect))


def check(exprs, lanes, dialect, agree=same_bits):
    points = points_for(exprs)
    for expr, got in zip(exprs, computed(exprs, points, lanes, dialect), strict=True):
        expected, overflowed = evaluate_each(expr, points)
        expected = np.broadcast_to(expected.reshape(-1, expr.type.lanes), (POINTS, expr.type.lanes))[: len(got)]
        wrong = ~agree(got, expected.copy()).all(axis=1) & ~np.broadcast_to(overflowed, POINTS)[: len(got)]
        at = wrong.argmax()
        inputs = {v.name: points[v.name][at] for v in free_variables(expr)}
        assert not wrong.any(), f"{expr} at {inputs}: {got[at]}, not {expected[at]}"


def variables(type_):
    return [build.variable(f"{letter}_{type_.short_name}", type_) for letter in "xyz"]


def applications(names, types):
    for name, type_ in itertools.product(names, types):
        operator, (x, y, z) = OPERATORS[name], variables(type_)
        if type_ not in operator.domain:
            continue
        if operator.result is not None:
            operands = [build.lt(*variables(U16)[:2]), x, y] if name == "select" else [x, y, z][: operator.arity]
            yield build.op(name, *operands)
        elif name == "cast":
            yield from (build.cast(target, x) for target in SCALAR_TYPES)
        elif name == "reinterpret":
            yield from (build.reinterpret(target, x) for target in SCALAR_TYPES if target.bits == type_.bits)
        if name in ("div", "mod", "shift_left", "shift_right") and type_.is_integer:
            yield from (build.op(name, x, constant) for constant in (1, 4, 7, type_.highest))


EXACT = [name for name in strategies.EXACT_OPERATORS if name in OPERATORS]


@pytest.mark.parametrize(
    ("dialect", "lanes", "types"),
    [("own", 1, SCALAR_TYPES), ("standard", 2, SCALAR_TYPES), ("own", 32, (BOOL, I8, U16, F32))],
)
def test_every_exact_operator(dialect, lanes, types):
    check(list(applications(EXACT, types)), lanes, dialect)


@both_dialects
def test_narrow_scalars_stay_narrow_between_operators(dialect):
    """C computes on them as int, which a store would hide."""
    results = applications(EXACT, (I8, U8, U16))
    check(
        [build.cast(I64, build.maximum(e, 1)) for e in results if e.type.is_integer and e.type.bits < 32],
        1,
        dialect,
    )


@needs_oclgrind
def test_every_exact_operator_on_oclgrind():
    check(list(applications(EXACT, SCALAR_TYPES)), 17, "oclgrind")


@pytest.mark.parametrize(("dialect", "lanes"), [("own", 33), ("standard", 1)])
def test_approximate_operators_are_close(dialect, lanes):
    def close(got, expected):
        info = np.finfo(got.dtype)
        return np.isclose(got, expected, rtol=20 * info.eps, atol=info.smallest_normal, equal_nan=True)

    check(list(applications(APPROXIMATE_OPERATORS, [F32])), lanes, dialect, close)


@pytest.mark.parametrize(("dialect", "lanes"), [("own", 1), ("own", 5), ("standard", 3)])
def test_random_expressions_a_point_a_lane(dialect, lanes):
    for exprs in drawn(strategies.expressions(operators=strategies.EXACT_OPERATORS)):
        check(exprs, lanes, dialect)


@pytest.mark.parametrize(("dialect", "most_lanes"), [("own", 70), ("standard", 20)])
def test_random_vector_expressions(dialect, most_lanes):
    types = st.builds(Type.with_lanes, st.sampled_from(SCALAR_TYPES), st.integers(2, most_lanes))
    exprs = types.flatmap(lambda t: strategies.expressions(t, operators=strategies.EXACT_OPERATORS, max_size=4))
    for batch in drawn(exprs):
        check(batch, 1, dialect)


@both_dialects
def test_constants_keep_their_bits(dialect):
    types = (*FLOAT_TYPES, I8, U8, I32, U32, I64, U64)
    check([build.const(type_, value) for type_ in types for value in edge_values(type_)], 1, dialect)


def renamed(stmt, suffix):
    def rename(node):
        if isinstance(node, ir.Load | ir.Store | ir.Allocate):
            fields = zip(node.__match_args__, node.fields(), strict=True)
            return type(node)(*(value + suffix if key == "name" else value for key, value in fields))
        return node

    return transform(stmt, rename)


@both_dialects
def test_random_statements(dialect):
    """At the top level, where the host runs a part of each."""
    cases = strategies.statements(vectors=True).flatmap(
        lambda stmt: st.tuples(st.just(stmt), strategies.values(stmt), strategies.memories())
    )
    for batch in drawn(cases):
        parts, arrays, expected = [], {}, {}
        for number, (stmt, values, memories) in enumerate(batch):
            for variable in free_variables(stmt):
                stmt = ir.LetStmt(variable.name, build.const(variable.type, values[variable.name]), stmt)
            stmt, own = renamed(stmt, f"_{number}"), {f"{name}_{number}": a for name, a in memories.items()}
            try:
                expected |= interpreted(stmt, own)
            except Overflow:
                continue
            parts.append(stmt)
            arrays |= own
        assert len(parts) > len(batch) / 2
        assert_same(on_device(build.block(*parts), arrays, dialect=dialect), expected)


@both_dialects
def test_vector_loads_and_stores_at_every_small_stride(dialect):
    arrays, stores = {"source": np.arange(1, 161, dtype=np.uint16)}, []
    for lanes, stride in itertools.product((4, 7, 20), (-3, -2, -1, 1, 2, 3)):
        name, dense, strided = (
            f"out{len(stores)}",
            build.ramp(build.i32(1), 1, lanes),
            build.ramp(build.i32(90), stride, lanes),
        )
        arrays[name] = np.zeros(160, np.uint16)
        for target, source in ((dense, strided), (strided, dense)):
            stores.append(build.store(name, build.load(U16, "source", source), target))
    body = ir.For("task", build.i32(0), build.i32(1), build.block(*stores), ir.ForKind.PARALLEL)
    assert_same(on_device(body, arrays, dialect=dialect), interpreted(body, arrays))


def test_the_host_computes_as_the_interpreter_does():
    for exprs in drawn(strategies.expressions(operators=strategies.EXACT_OPERATORS)):
        points, arrays, expected, parts = points_for(exprs), {}, {}, []
        for number, expr in enumerate(exprs):
            values = {name: array[-1 - number] for name, array in points.items()}
            value, overflowed = evaluate_each(expr, values)
            if not overflowed:
                constants = {v.name: build.const(v.type, values[v.name].item()) for v in free_variables(expr)}
                parts.append((build.variable(f"v{number}", expr.type), substitute(expr, constants)))
                expected[f"out{number}"] = value.reshape(1)
                arrays[f"out{number}"] = np.zeros(1, expr.type.dtype)
        body = build.block(*(build.store(name, v, build.i32(0)) for name, (v, _) in zip(arrays, parts, strict=True)))
        for variable, value in parts:
            body = ir.LetStmt(variable.name, value, body)
        assert_same(on_device(body, arrays), expected)
