"""Partitioning changes no store and no order of stores, and reads and overflows nothing that the loop did not."""

import os
import random

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import Overflow, execute, run_program
from rewrite_halide.ir import build
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.definitions import Program
from rewrite_halide.ir.nodes import Op
from rewrite_halide.ir.operators import TAGS
from rewrite_halide.ir.parser import parse_stmt
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering.partition import partition_loops

SCALE = 20 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 1
EXTREMES = [-(2**31), -(2**31) + 1, -(10**7), 10**7, 2**31 - 2, 2**31 - 1]


class RandomNest:
    """Loops over stores to `out`. `in` has 8 elements, and `limits` has n, so none when the loops are empty."""

    def __init__(self, rng):
        self.rng, self.names, self.count = rng, [], 0

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def number(self):
        return f"({self.rng.randint(-3, 7)})"

    def fixed(self):
        return self.pick(self.number, self.number, lambda: self.rng.choice(["p", "q", "n", "(p - 1)", "(q + n)"]))

    def index(self, depth=2):
        def below():
            return self.index(depth - 1)

        if not depth or self.rng.random() < 0.4:
            return self.rng.choice(self.names)
        return self.pick(
            lambda: f"({below()} + {self.fixed()})",
            lambda: f"({self.fixed()} - {below()})",
            lambda: f"({below()} {self.rng.choice('+-')} {below()})",
            lambda: f"({below()} * {self.number()})",
            lambda: f"({below()} * {self.number()} + {below()})",
            lambda: f"({below()} {self.rng.choice('//%')} {self.number()})",
            lambda: f"({self.names[-1]} * ({self.names[-1]} + {self.number()}))",
            lambda: f"{self.rng.choice(['min', 'max'])}({self.maybe_tagged(below())}, {self.fixed()})",
            lambda: f"select({self.condition(0)}, {self.maybe_tagged(below())}, {self.fixed()})",
        )

    def maybe_tagged(self, text):
        return f"{self.rng.choice(['', 'likely', 'likely', 'likely', 'likely_if_innermost'])}({text})"

    def condition(self, depth=2):
        if not depth or self.rng.random() < 0.55:
            left = self.pick(*[lambda: self.index(depth)] * 7, self.fixed)
            right = self.pick(*[self.fixed] * 6, lambda: self.index(0), lambda: "limits[0]" if depth else "q")
            return f"({left} {self.rng.choice(['<', '<=', '>', '>=', '<', '>', '==', '!='])} {right})"
        return self.pick(
            lambda: f"({self.condition(depth - 1)} {self.rng.choice(['&&', '||'])} {self.condition(depth - 1)})",
            lambda: f"!{self.condition(depth - 1)}",
        )

    def value(self, depth=2):
        def arms():
            both = [self.maybe_tagged(self.value(depth - 1)), self.value(0)]
            return ", ".join(self.rng.sample(both, 2))

        if not depth:
            return str(self.rng.randint(10, 99))
        return self.pick(
            lambda: f"select({self.condition()}, {arms()})",
            lambda: f"select({self.condition()}, {arms()})",
            lambda: f"in[max(min({self.maybe_tagged(self.index())}, 7), 0)]",
            lambda: f"({self.value(depth - 1)} * 100 + {self.value(depth - 1)})",
        )

    def under(self, name, make):
        self.names.append(name)
        text = make()
        self.names.pop()
        return text

    def loop(self, depth, extent=None):
        kind = self.rng.choice(["for", "for", "for", "parallel", "vectorized"])
        first = self.pick(self.number, lambda: "m", lambda: self.index(0) if self.names else "0")
        extent = extent or self.rng.choice(["n", "3", "(n - 2)", *self.names[-1:]])
        if kind == "vectorized" and extent != "3":
            kind = "for"
        name = self.rng.choice("xyzw")  # at times it shadows another
        return f"{kind} ({name}, {first}, {extent}) {{ {self.under(name, lambda: self.statement(depth - 1))} }}"

    def statement(self, depth):
        def store():
            return f"out[{self.names[-1]} % 8] = {self.value()}"

        def below():
            return self.statement(depth - 1)

        if depth <= 0:
            return store()
        return self.pick(
            store,
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: f"{{ {below()} }}\n{{ {below()} }}",
            lambda: f"if (likely({self.condition()})) {{ {below()} }} else {{ {store()} }}",
            lambda: f"let t = {self.index()} % 9\n{self.under('t', below)}",
            lambda: f"let u = {self.names[-1]} + {self.rng.choice(['out', 'in'])}[1] % 3\n{self.under('u', below)}",
            lambda: f"out[ramp(0, 1, 4)] = in[max(min(ramp({self.index(1)}, {self.number()}, 4), x4(7)), x4(0))]",
        )


def stores_of(stmt, values):
    stores = []
    buffers = {
        "in": np.arange(1, 9, dtype=np.int32),
        "out": np.zeros(8, np.int32),
        "limits": np.full(max(values["n"], 0), 3, np.int32),
    }
    execute(stmt, {name: np.int32(value) for name, value in values.items()}, buffers, lambda *s: stores.append(s))
    return stores


def has_tags(stmt):
    return any(isinstance(node, Op) and node.op in TAGS for node in walk(stmt))


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_random_loop_nests(seed):
    rng, engine = random.Random(seed), Engine()
    nests = [parse_stmt(RandomNest(rng).loop(3, extent="n")) for _ in range(8)]
    # One statement, so that the nests share the engine's runs. Each runs alone.
    program = build.block(*(parse_stmt(f"if (nest == {i}) {{ {nest!r} }}") for i, nest in enumerate(nests)))
    partitioned, report = partition_loops(program, engine)
    assert not has_tags(partitioned)
    assert SCALE > 1 or any(finding.interval for finding in report.findings)  # the usual seeds do partition
    versions = [partitioned, engine.simplify(partitioned, report.cuts)] if seed % 4 == 0 else [partitioned]
    for index, nest in enumerate(nests):
        for n in (-1, 0, 1, 2, 5, 9, 7):
            p, q = (rng.choice(EXTREMES) if n in (0, 7) else rng.randint(-4, 9) for _ in "pq")
            values = {"nest": index, "n": n, "m": rng.randint(-4, 3), "p": p, "q": q}
            try:
                expected = stores_of(nest, values)
            except Overflow:
                continue
            for version in versions:
                assert stores_of(version, values) == expected, f"{nest!r}\nat {values}"


def random_stencil(rng):
    x, y, xo, xi, yo, yi, fused = map(hl.Var, ("x", "y", "xo", "xi", "yo", "yi", "fused"))
    image = hl.ImageParam(hl.Int(32), 2, "image")
    name = rng.choice(["repeat_edge", "repeat_image", "mirror_image", "mirror_interior", "constant_exterior"])
    edge = getattr(hl.BoundaryConditions, name)(image, *[7] * (name == "constant_exterior"))
    a, b = hl.Func("a"), hl.Func("b")
    a[x, y] = edge[x - rng.randint(0, 2), y] * 10 + edge[rng.choice([x + 1, 2 * x, x / 2, 3 - x]), y]
    b[x, y] = hl.select(x + y > rng.randint(-2, 2), hl.likely(a[x, y + rng.randint(-1, 1)]), 5)
    tails = [hl.TailStrategy.GuardWithIf, hl.TailStrategy.ShiftInwards, hl.TailStrategy.Predicate]
    b.tile(x, y, xo, yo, xi, yi, rng.randint(2, 3), rng.randint(1, 2), rng.choice(tails))
    rng.choice(
        [
            lambda: b.reorder(xi, xo, yi, yo).vectorize(xi),
            lambda: b.unroll(xi).parallel(yo),
            lambda: b.fuse(xo, yo, fused),
            lambda: a.compute_at(b, xo),
            lambda: a.compute_root().vectorize(x, 2, hl.TailStrategy.RoundUp),
        ]
    )()
    return b


@pytest.mark.parametrize("seed", range(5 * SCALE))
def test_random_schedules(seed):
    rng = random.Random(seed)
    lowered = random_stencil(rng).lower().lowered
    passes, program = dict(lowered.passes), lowered.program

    def outcome(body, pixels, mins, sizes):
        stores = []
        buffers = {"image": HostBuffer(pixels, mins), "b": HostBuffer(np.zeros(sizes, np.int32, "F"), (-2, -1))}
        version = Program(program.name, program.inputs, program.outputs, program.params, body)
        try:
            run_program(version, buffers, {}, lambda *store: stores.append(store))
        except hl.HalideError as error:
            assert "too small" in str(error)
        return stores

    assert lowered.partitioning.findings and not has_tags(passes["partition"])
    for sizes in [(0, 3), (1, 1), (3, 2), (4, 3), (11, 7)]:
        shape = rng.randint(1, 7), rng.randint(1, 5)
        pixels = np.asfortranarray(np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape))
        mins = rng.randint(-2, 1), rng.randint(-1, 1)
        before, after = (outcome(passes[name], pixels, mins, sizes) for name in ("simplify", "simplify partitions"))
        assert after == before
    assert before
