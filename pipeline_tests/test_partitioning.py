"""Whole pipelines: how many bodies partitioning makes, what is left in the steady state, and what they compute."""

import re

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine.queries.lets import expose_lets
from rewrite_halide.ir.contents import inner_statements, statements
from rewrite_halide.ir.nodes import For, IfThenElse, LetStmt, Op, Store
from rewrite_halide.ir.traversal import free_variables, walk

BOUNDARIES = ["repeat_edge", "repeat_image", "mirror_image", "mirror_interior", "constant_exterior"]
PIXELS = np.random.default_rng(0).integers(0, 1000, (13, 37), np.int32)


class Script:
    """Names for a script that runs under either library."""

    def __init__(self, hl):
        self.hl, self.out = hl, hl.Func("out")
        self.x, self.y, self.c, self.xo, self.xi, self.yo, self.yi = map(
            hl.Var, ("x", "y", "c", "xo", "xi", "yo", "yi")
        )
        self.p, self.flag = hl.Param(hl.Int(32), "p"), hl.Param(hl.Bool(), "flag")
        self.image = hl.ImageParam(hl.Int(32), 2, "image")
        self.image.set(hl.Buffer(PIXELS))

    def define(self, value, *args):
        self.out[args or (self.x, self.y)] = value
        return self.out.compute_root()

    def likely_if(self, condition):
        return self.define(self.hl.select(condition, self.hl.likely(self.x * 3), 2))

    def stencil(self, boundary="repeat_edge"):
        edge = getattr(self.hl.BoundaryConditions, boundary)(self.image, *[7] * (boundary == "constant_exterior"))
        return self.define(edge[self.x - 1, self.y - 1] * 2 + edge[self.x + 1, self.y + 1])

    def tag_behind_a_let(self):
        g = self.hl.BoundaryConditions.repeat_edge(self.image, [(0, self.p)])
        return self.define(g[self.x, self.y] + g[self.x, self.y + 1] + g[self.x, self.y + 2])

    def constant_bounds(self):
        g = self.hl.BoundaryConditions.repeat_edge(self.hl.Buffer(np.zeros((1024, 1280), np.int32)))
        r = self.hl.RDom([(-1, 3), (-1, 3)])
        return self.define(self.hl.maximum(g[self.x + r.x, self.y + r.y]))

    def guarded_tail_fused(self):
        out = self.define(self.x + self.y).split(self.x, self.xo, self.xi, 2, self.hl.TailStrategy.GuardWithIf)
        return out.reorder(self.y, self.xi, self.xo).fuse(self.y, self.xi, self.c)

    def condition_on_an_inner_buffer(self):
        g, clamped = self.hl.Func("g"), self.hl.BoundaryConditions.repeat_edge(self.hl.Buffer(PIXELS[0].copy()))
        g[self.x] = self.image[self.x, 0] % 3
        out = self.define(clamped[self.x + g[self.x]], self.x)
        g.compute_at(out, self.x)
        return out


def count_bodies(func, path):
    func.compile_to_lowered_stmt(str(path), func.infer_arguments())
    return len(re.findall(r"^\s*out(?:\$\d+)?\[", path.read_text(), re.MULTILINE))


CASES = {
    "select": (2, lambda s: s.likely_if(s.x > s.p)),
    "and": (3, lambda s: s.likely_if((s.x > 3) & (s.y < s.p))),
    "not or": (3, lambda s: s.likely_if(s.hl.logical_not((s.x < 3) | (s.x > s.p)))),
    "both loops": (2, lambda s: s.likely_if(s.x > s.y)),
    "unsolved": (1, lambda s: s.likely_if(s.x % 3 == 0)),
    "fixed load": (2, lambda s: s.likely_if(s.x < s.image[0, 0])),
    "innermost": (2, lambda s: s.define(s.x + s.y).vectorize(s.x, 4).split(s.y, s.yo, s.yi, 4)),
    "guard": (2, lambda s: s.define(s.x + s.y).split(s.x, s.xo, s.xi, 4, s.hl.TailStrategy.GuardWithIf)),
    "ramp": (3, lambda s: s.define(s.image[s.hl.clamp(s.x, 0, s.p), s.y]).vectorize(s.x, 4)),
    "2-D boundary": (5, lambda s: s.stencil()),
    "parallel": (4, lambda s: s.stencil().parallel(s.y)),
    "never": (3, lambda s: s.stencil().partition(s.y, s.hl.Partition.Never)),
    "always": (9, lambda s: s.stencil().partition(s.x, s.hl.Partition.Always)),
    "tag behind a let": (3, Script.tag_behind_a_let),
    "constant bounds": (5, Script.constant_bounds),
    "guarded tail, fused": (2, Script.guarded_tail_fused),
    "condition on an inner buffer": (1, Script.condition_on_an_inner_buffer),
}


@pytest.mark.parametrize("name", CASES)
def test_bodies_agree_with_halide(name, tmp_path):
    bodies, script = CASES[name]
    assert [count_bodies(script(Script(library)), tmp_path / "out.stmt") for library in (halide, hl)] == [bodies] * 2


def clean_stores(func, **keywords):
    """The unguarded stores in which no loop changes a min, a max, a select or a remainder."""
    body = dict(func.lower(**keywords).passes)["simplify partitions"]
    lets = [stmt.name for stmt in statements(body) if isinstance(stmt, LetStmt)]
    body = expose_lets(body, [name for name in lets if not name.startswith("outer.")])
    counters = {loop.name for loop in statements(body) if isinstance(loop, For)}

    def varies(expr):
        return any(variable.name in counters for variable in free_variables(expr))

    def visit(stmt):
        if isinstance(stmt, Store):
            choices = (n for n in walk(stmt) if isinstance(n, Op) and n.op in ("min", "max", "select", "mod"))
            return [] if any(map(varies, choices)) else [stmt]
        is_guard = isinstance(stmt, IfThenElse) and varies(stmt.condition) and "logue" not in repr(stmt.condition)
        return [] if is_guard else [store for inner in inner_statements(stmt) for store in visit(inner)]

    return visit(body)


def assert_right(func, *all_sizes, **keywords):
    for sizes in all_sizes:
        np.testing.assert_array_equal(func.realize(sizes, **keywords), func.interpret(sizes))


@pytest.mark.parametrize(
    ("boundary", "tail"),
    list(zip(BOUNDARIES, ["GuardWithIf", "ShiftInwards", "Predicate", "RoundUp", "Auto"], strict=True)),
)
def test_the_steady_state_has_no_clamp_and_no_guard(boundary, tail):
    s = Script(hl)
    out = s.stencil(boundary).vectorize(s.x, 4, getattr(hl.TailStrategy, tail))
    assert any("image[" in repr(store) and repr(store).count("image[") == 2 for store in clean_stores(out))
    assert_right(out, [4, 1], [44, 17], *[[1, 1], [37, 13]] * (tail in ("GuardWithIf", "Predicate")))
    s.image.set(hl.Buffer(PIXELS[:1, :1].copy()))  # the prologue and the epilogue overlap
    assert_right(out, [8, 3])


def test_without_the_likely_rules_the_blur_has_its_clamps_and_the_same_result():
    s = Script(hl)
    x, y = s.x, s.y
    edge, a = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS.astype(np.uint16))), hl.Func("a")
    a[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    out = s.define((a[x, y - 1] + a[x, y] + a[x, y + 1]) / 3)
    out.split(y, s.yo, s.yi, 4, hl.TailStrategy.GuardWithIf).parallel(s.yo).vectorize(x, 8)
    assert len(clean_stores(out)) == 1
    assert not clean_stores(out, without="likely")
    assert_right(out, [37, 13])
    assert_right(out, [37, 13], without="likely")


def test_a_tag_behind_a_let_leaves_no_clamp_in_the_middle():
    stores = clean_stores(Script(hl).tag_behind_a_let())
    assert [store for store in stores if "min(" not in repr(store) and "max(" not in repr(store)]


def test_a_partition_outside_the_loop():
    s = Script(hl)
    out = s.define(hl.select(s.x > s.p, hl.likely(3), 2), s.x)
    for limit, value in [(10**7, 2), (-(10**7), 3), (2**31 - 1, 2), (-(2**31), 3)]:
        s.p.set(limit)
        assert list(np.asarray(out.realize([10]))) == [value] * 10
    for limit, value in [(10**7, 2), (-(10**7), 3)]:
        s = Script(hl)
        assert list(np.asarray(s.define(hl.select(s.x > limit, hl.likely(3), 2), s.x).realize([10]))) == [value] * 10


def test_a_loose_bound():
    s = Script(hl)
    out = s.define(hl.select((s.x < 10) & s.flag, 1, hl.likely(2)), s.x)
    for flag, expected in [(False, [2] * 20), (True, [1] * 10 + [2] * 10)]:
        s.flag.set(flag)
        assert list(np.asarray(out.realize([20]))) == expected


def test_untouched_dimensions():
    s = Script(hl)
    mirrored = hl.BoundaryConditions.mirror_image(hl.Buffer(PIXELS[:12].reshape(3, 4, 37).copy()), [(0, 37), (0, 4)])
    out = s.define(mirrored[s.x - 2, s.y - 2, s.c], s.x, s.y, s.c)
    assert {finding.loop.split(".")[-1] for finding in out.partition_report().findings} == {"x", "y"}
    expected = np.pad(PIXELS[:12].reshape(3, 4, 37), [(0, 0), (2, 2), (2, 2)], "symmetric")
    np.testing.assert_array_equal(out.realize([41, 8, 3]), expected)


def test_the_report_gives_the_loop_the_interval_and_the_reason():
    s = Script(hl)
    report = str(s.likely_if((s.x > 9) & (s.y % 2 == 0)).partition_report())
    assert re.search(r"loop out\.s0\.y\n.*\n    dropped: no interval was found", report)
    assert re.search(r"loop out\.s0\.x\n.*\n    holds on \[10, inf\) \(tight\)", report)
