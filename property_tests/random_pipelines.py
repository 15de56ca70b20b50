"""Random pipelines with random legal schedules, written in the API that real Halide has too."""

import random
from dataclasses import dataclass, field

import numpy as np

INPUT_MIN, INPUT_SIZE = -400, 800
PIXELS = np.random.default_rng(0).integers(0, 256, (INPUT_SIZE, INPUT_SIZE), np.uint8)


@dataclass(eq=False)
class Loop:
    var: object
    is_reduction: bool = False
    is_constant: bool = False
    is_inner: bool = False
    kind: str = "serial"


@dataclass
class Stage:
    loops: list  # innermost first
    reads: list = field(default_factory=list)


@dataclass(eq=False)
class Node:
    func: object
    name: str
    values: int
    stages: list = field(default_factory=list)
    uses: list = field(default_factory=list)  # for each, the levels around it: (Node, Loop), outermost first


class RandomPipeline:
    """`output` is the Func, `sizes` suit it, and `script` lists the scheduling calls."""

    def __init__(self, hl, seed, scheduled=True, gpu=False):
        self.hl, self.rng, self.gpu = hl, random.Random(seed), gpu
        self.x, self.y = hl.Var("x"), hl.Var("y")
        self.script, self.nodes, self.names = [], [], 0
        self.offset, self.count = hl.Param(hl.Int(32), "offset"), hl.Param(hl.Int(32), "count")
        self.offset.set(self.rng.randint(-2, 2))
        self.count.set(self.rng.randint(0, 3))
        self.factor = hl.Param(hl.Int(32), "factor")
        self.factor.set(self.rng.randint(1, 3))
        # Chains of plain stencils that share their levels are what slides and folds.
        self.is_chain, self.levels = self.chance(0.35), {}
        self.input = hl.ImageParam(hl.UInt(8), 2, "input")
        self.source = self.choose_source()
        for _ in range(self.rng.randint(1 + 2 * self.is_chain, 4)):
            self.define()
        self.output = self.nodes[-1].func
        self.sizes = [self.rng.choice([1, 2, 3, 5, 7, 8, 11]), self.rng.choice([1, 2, 3, 5, 6])]
        for node in self.nodes[::-1] if scheduled else ():
            if node.uses or node is self.nodes[-1]:
                self.schedule(node)

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def choose_source(self):
        conditions = self.hl.BoundaryConditions
        boundary = self.rng.choice([None, None, "repeat_edge", "repeat_edge", "mirror_image", "constant_exterior"])
        self.buffer = self.hl.Buffer(PIXELS[: self.rng.randint(1, 6), :9].copy() if boundary else PIXELS)
        self.buffer.set_min([-1, 1] if boundary else [INPUT_MIN, INPUT_MIN])
        self.input.set(self.buffer)
        if boundary == "constant_exterior":
            return conditions.constant_exterior(self.input, 7)
        return getattr(conditions, boundary)(self.input) if boundary else self.input

    def coordinate(self, v, other):
        hl, k = self.hl, self.rng.randint(-2, 2)
        if self.chance(0.95 if self.is_chain else 0.75):
            return v + k if k and self.chance(0.7) else v
        forms = [
            lambda: 2 * v + k,
            lambda: (v + k) / 2,
            lambda: k - v,
            lambda: hl.clamp(v + k, 0, 4),
            lambda: (v + k) % 3,
            lambda: other,
            lambda: v + other / 2,
            lambda: hl.Expr(k),
            lambda: v + self.offset,
            lambda: v * self.offset,
            lambda: hl.i32(hl.floor(hl.f32(v) * 0.75 + 0.25)),
            lambda: hl.select(other > 1, v + 1, v - 1),
            lambda: hl.select(v < self.offset + 2, v, k),
            lambda: hl.i32(hl.i8(v * 40)) / 40,
            lambda: hl.i32(hl.abs(v + k)),
            lambda: (v >> 1) + (other & 1),
            lambda: v - v % 2,
            lambda: v / self.offset,
            lambda: v + hl.i32(self.read(v, other, plain=True) % 3),
        ]
        return self.rng.choice(forms[:4] if self.is_chain else forms)()

    def read(self, x, y, plain=False, node=None):
        point = (x, y) if plain else (self.coordinate(x, y), self.coordinate(y, x))
        node = node or self.rng.choice([None, *self.nodes, *self.nodes[-1:]])
        if node is None:
            return self.hl.u32(self.source[point])
        self.reads.append(node)
        return node.func[point][self.rng.randrange(node.values)] if node.values > 1 else node.func[point] + 0

    def value(self, x, y):
        last = self.nodes[-1] if self.nodes else None
        total = self.read(x, y, node=last)
        for _ in range(self.rng.randint(self.is_chain, 2)):
            total = total * 3 + self.read(x, y, node=last if self.is_chain and self.chance(0.8) else None)
        return total + self.hl.u32(x) * 5 + self.hl.u32(y) if self.chance(0.3) else total

    def define(self):
        hl, x, y, name = self.hl, self.x, self.y, self.name("f")
        node, self.reads = Node(hl.Func(name), name, 2 if self.chance(0.2) else 1), []
        values = [self.value(x, y) for _ in range(node.values)]
        if self.chance(0.15):
            r = hl.RDom([(-1, self.rng.choice([2, 3, self.count]))], self.name("r"))
            values[0] += self.rng.choice([hl.sum, hl.maximum])(self.read(x + r.x, y, plain=True))
        node.func[x, y] = tuple(values) if node.values > 1 else values[0]
        node.stages.append(Stage([Loop(x), Loop(y)], self.reads))
        while len(node.stages) < 3 and self.chance(0.08 if self.is_chain else 0.3):
            self.update(node)
        self.nodes.append(node)

    def update(self, node):
        hl, x, y, f = self.hl, self.x, self.y, node.func
        extents = [self.rng.choice([1, 2, 3, 4, self.count]), 2][: self.rng.randint(1, 2)]
        r = hl.RDom([(self.rng.randint(-1, 1), extent) for extent in extents], self.name("r"))
        rvars, self.reads = [r.x, r.y][: len(extents)] if extents[1:] else [r.x], []
        a, b = rvars[0], rvars[-1]
        form = self.rng.choice(["pointwise", "window", "window", "scan x", "scan y", "scatter", "row"])
        if form == "pointwise":
            site, before, at, pure, rvars = (x, y), (x, y), (x, y), [x, y], []
        elif form == "window":
            site, before, at, pure = (x, y), (x, y), (x + a, y + b), [x, y]
        elif form == "scan x":
            site, before, at, pure = (a, y), (a - 1, y), (a + b, y), [y]
        elif form == "scan y":
            site, before, at, pure = (x, a), (x, a + 1), (x, a + b), [x]
        elif form == "scatter":
            site = before = (hl.i32(self.read(a, b, plain=True) % 4), b)
            at, pure = (a, b), []
        else:
            site, before, at, pure, rvars = (x, 1), (x, 0), (x, hl.Expr(2)), [x], []
        if rvars and self.chance(0.35):
            conditions = [lambda: a + b < 3, lambda: a >= 1, lambda: (a + b) % 2 == 0, lambda: a != self.offset]
            conditions += [lambda: self.read(a, b, plain=True) % 2 == 0, *(lambda v=v: a <= v for v in pure[:1])]
            r.where(self.rng.choice(conditions)())
        new = self.value(*at) + hl.u32(a if rvars else x)
        f[site] = (f[before][1] * 3 + new, f[before][0] + 1) if node.values > 1 else f[before] * 3 + new
        sized = zip(rvars, extents, strict=False)
        loops = [Loop(v, True, isinstance(extent, int)) for v, extent in sized] + [Loop(v) for v in pure]
        node.stages.append(Stage(loops, self.reads))

    def call(self, node, stage, method, *args):
        target = node.func.update(stage - 1) if stage else node.func
        getattr(target, method)(*args)
        shown = [arg.name() if callable(getattr(arg, "name", None)) else str(arg) for arg in args]
        self.script.append(f"{node.name}{f'.update({stage - 1})' if stage else ''}.{method}({', '.join(shown)})")

    def schedule(self, node):
        places = self.place(node)
        is_inlined = places is None
        for index, stage in enumerate(node.stages):
            if not is_inlined:
                self.shape_loops(node, index, stage, [loop.kind for place in places for _, loop in place])
            levels = [] if is_inlined else [(node, loop) for loop in stage.loops[::-1]]
            for producer in dict.fromkeys(stage.reads):
                producer.uses += [place + levels for place in (node.uses if is_inlined else places)]

    def place(self, node):
        """The levels around each place where it is computed, or None if it is inlined."""
        if node is self.nodes[-1]:
            return [[]]
        if self.chance(0.1 if self.is_chain else 0.25):
            return None
        if self.chance(0.15):
            self.call(node, 0, "reorder_storage", self.y, self.x)

        def key(level):
            return level[0].name, level[1].var.name()

        def is_common(level, places):
            return all(key(level) in map(key, place) for place in places)

        def is_allowed(level):
            # Between GPU loops of one kind, nothing can be computed.
            for use in node.uses:
                position = list(map(key, use)).index(key(level))
                outside, inside = (
                    {loop.kind for _, loop in part} for part in (use[: position + 1], use[position + 1 :])
                )
                if outside & inside & {"gpu_blocks", "gpu_threads"}:
                    return False
            return True

        common = [level for level in node.uses[0] if is_common(level, node.uses) and is_allowed(level)]
        if not common or self.chance(0.05 if self.is_chain else 0.2):
            self.call(node, 0, "compute_root")
            return [[]]
        level = self.choose_level("compute", common)
        self.call(node, 0, "compute_at", level[0].func, level[1].var)
        places = [use[: list(map(key, use)).index(key(level)) + 1] for use in node.uses]
        stores = []
        for place in places:
            last = max(
                (i for i, (_, loop) in enumerate(place) if loop.kind not in ("serial", "unroll")), default=-1
            )
            stores.append(place[max(last, 0) :] + ([] if last >= 0 else [None]))
        keys = [[level and key(level) for level in store] for store in stores]
        store = self.choose_level("store", [s for s in stores[0] if all((s and key(s)) in k for k in keys)])
        if self.is_chain or self.chance(0.7):
            self.call(node, 0, *(["store_at", store[0].func, store[1].var] if store else ["store_root"]))
        return places

    def choose_level(self, purpose, levels):
        again = [level for level in levels if self.is_chain and level and level == self.levels.get(purpose)]
        self.levels[purpose] = self.rng.choice(again or levels[: 2 if self.is_chain else None])
        return self.levels[purpose]

    def split(self, node, index, loops, position):
        hl, old = self.hl, loops[position]
        make = hl.RVar if old.is_reduction else hl.Var
        tails = ["Auto", "Auto", "GuardWithIf"]
        tails += ["RoundUp"] if not old.is_reduction and not (index and old.is_inner) else []
        tails += [] if index else ["ShiftInwards"]
        tails += [] if old.is_inner else ["Predicate"]
        outer = Loop(old.var if self.chance(0.5) else make(self.name("o")), old.is_reduction, old.is_constant)
        factor = self.rng.choice([1, 2, 2, 3, 4, 4, self.factor])
        inner = Loop(make(self.name("i")), old.is_reduction, factor is not self.factor, True)
        outer.is_constant &= inner.is_constant
        outer.is_inner, tail = old.is_inner, getattr(hl.TailStrategy, self.rng.choice(tails))
        self.call(node, index, "split", old.var, outer.var, inner.var, factor, tail)
        loops[position : position + 1] = [inner, outer]

    def shape_loops(self, node, index, stage, kinds_around):
        loops = stage.loops
        for _ in range(self.rng.choice([0, 1, 1, 2, 3, 4])):
            pure = [position for position, loop in enumerate(loops) if not loop.is_reduction]
            step = self.rng.choice(["split", "split", "split", "reorder", "reorder", "fuse"])
            if step == "split":
                self.split(node, index, loops, self.rng.randrange(len(loops)))
            elif step == "reorder" and pure and loops[1:]:
                moved = loops.pop(self.rng.choice(pure))
                loops.insert(self.rng.randint(0, len(loops)), moved)
                self.call(node, index, "reorder", *(loop.var for loop in loops))
            elif step == "fuse" and (pairs := [p for p in pure if p + 1 in pure]):
                position = self.rng.choice(pairs)
                inner, outer = loops[position : position + 2]
                fused = Loop(self.hl.Var(self.name("t")), False, inner.is_constant and outer.is_constant, True)
                self.call(node, index, "fuse", inner.var, outer.var, fused.var)
                loops[position : position + 2] = [fused]
        (self.map_to_gpu if self.gpu else self.mark_loops)(node, index, loops, kinds_around)

    def mark_loops(self, node, index, loops, kinds_around):
        has_vector = "vectorize" in kinds_around
        for loop in loops:
            kinds = ["serial"] * 3 + ["unroll"] * loop.is_constant
            if not loop.is_reduction and not has_vector:
                kinds += ["parallel"] * (loop is not loops[0]) + ["vectorize"] * 4 * loop.is_constant
            kind = self.rng.choice(kinds)
            if kind == "vectorize" and any(inner.kind == "parallel" for inner in loops):
                continue
            if kind != "serial":
                loop.kind, has_vector = kind, has_vector or kind == "vectorize"
                self.call(node, index, kind, loop.var)

    def map_to_gpu(self, node, index, loops, kinds_around):
        pure = [loop for loop in loops if not loop.is_reduction]
        if "gpu_threads" in kinds_around or not pure:
            return
        if "gpu_blocks" not in kinds_around:
            pure[-1].kind = "gpu_blocks"
        for loop in pure[:-1][-2:]:
            loop.kind = "gpu_threads" if loop.is_constant else "serial"
        for loop in pure:
            if loop.kind != "serial":
                self.call(node, index, loop.kind, loop.var)
