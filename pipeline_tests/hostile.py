"""Programs that try to leave their buffers. As a script it runs them all, for a simulator to watch."""

import sys
from functools import partial

import numpy as np

import rewrite_halide as hl

x, y, outer, inner = hl.vars("x y outer inner")
SIZE = 16
TOP = 2**31 - 1
EXTREMES = [TOP, -TOP - 1, TOP - 1, 46341, 65536, -1, 0, 1, 2**30, -(2**30), 65535, 3, 9, 10, 715827883, 2**29]


def table(size=10):
    return hl.Buffer(np.arange(100, 100 + size, dtype=np.int32), "table")


def data(dtype=np.int32):
    return hl.Buffer(np.array(EXTREMES).astype(dtype), "data")


def param(value):
    return hl.Param(hl.Int(32), "p", value)


def looked_up(index, size=10, **keywords):
    f = hl.Func("f")
    f[x] = table(size)[index]
    return partial(f.compute_root().realize, [SIZE], **keywords)


def histogram(index, *conditions, extent=SIZE):
    f, r = hl.Func("f"), hl.RDom([(0, extent)])
    for condition in conditions:
        r.where(condition(r.x))
    f[x] = 0
    f[index(r.x)] += 1
    return partial(f.compute_root().realize, hl.Buffer(hl.Int(32), [10]))


def through_a_func(index, size=10, **keywords):
    """The region of a producer is computed inside the kernel."""
    f, g = hl.Func("f"), hl.Func("g")
    g[x] = table(size)[x]
    f[x, y] = g[index] + y
    g.compute_at(f.bound(x, 0, SIZE).parallel(y), x)
    return partial(f.realize, [SIZE, 2], **keywords)


def hashed():
    f = hl.Func("f")
    f[x] = table(256)[((x * 506952113) >> 24) & 255]
    return partial(f.bound(x, 0, SIZE).realize, [SIZE])


def special_floats(**keywords):
    values = hl.Buffer(np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, -0.0, 1e-45, 9.999999] * 2))
    return looked_up(hl.i32(hl.clamp(values[x] * 2 + 1, 0.0, 9.0)), **keywords)


def stray_bools():
    return looked_up(hl.i32(hl.Buffer(np.arange(0, 256, 16, dtype=np.uint8).view(bool))[x]), 2)


def guarded_histogram():
    d = data()
    return histogram(lambda r: d[r], lambda r: d[r] >= 0, lambda r: d[r] + 1 < 10)


def weights():
    f, g, d = hl.Func("f"), hl.Func("g"), data()
    g[x] = hl.min(hl.max(d[x], 0) + 1, 9)
    f[x] = table()[g[x]]
    g.compute_root()
    return partial(f.realize, [SIZE])


def resampled(scale):
    f, g, a = hl.Func("f"), hl.Func("g"), hl.Param(hl.Float(32), "a", scale)
    index = hl.i32(x / a)
    g[x] = table(int(np.float32(SIZE - 1) / np.float32(scale)) + 1)[x]
    f[x] = g[index]
    g.compute_at(f.split(x, outer, inner, 4), outer)
    return partial(f.realize, [SIZE], fast_math=True)


def beside_an_empty_domain():
    f, g, r = hl.Func("f"), hl.Func("g"), hl.RDom([(0, param(0))])
    g[x] = table(2)[x]
    f[x, y] = 0
    f[x, y] += g[x + r]
    g.compute_at(f, y)
    return partial(f.realize, [SIZE, 2])


def tail_past_int32():
    f = hl.Func("f")
    f[x] = x
    f.vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    return partial(f.realize, hl.Buffer(hl.Int(32), [9]).translated([TOP - 10]))


# Each may run or be refused, and no more.
HOSTILE = {
    "a sum after half a clamp": lambda: looked_up(hl.min(hl.max(data()[x], 0) + 1, 9)),
    "a clamp that seems idle": lambda: looked_up(hl.clamp(hl.max(data()[x], 0) + 1, 0, 9)),
    "a square": lambda: looked_up(hl.min((d := data()[x]) * d, 9)),
    "a product of narrow values": lambda: looked_up(hl.clamp(hl.i32(d := data(np.uint16)[x]) * hl.i32(d), 0, 9)),
    "a quotient of a product": lambda: looked_up(hl.i32(data(np.uint16)[x]) * param(65536) / 2**29),
    "a negation": lambda: looked_up(hl.min(-hl.min(data()[x], 0), 9)),
    "a quotient by -1": lambda: looked_up(hl.min(hl.min(data()[x], 0) / -1, 9)),
    "a quotient by a Param": lambda: looked_up(hl.min(hl.clamp(data()[x], -TOP - 1, 0) / param(-1), 9)),
    "64 bits": lambda: looked_up(hl.i32(hl.min(hl.max(data(np.int64)[x], 0) * 2**33, 9))),
    "64 bits without data": lambda: looked_up(hl.i32(hl.min(hl.i64(x) * param(TOP) * TOP, 9))),
    "a stored index": weights,
    "a hash": hashed,
    "a remainder that seems idle": lambda: through_a_func((x * 500_000_000) / 300_000_000 % 10),
    "a condition that overflows": lambda: looked_up(hl.select(x + param(TOP - 3) > 0, 0, x + 1000)),
    "a predicate that overflows": lambda: histogram(lambda r: r, lambda r: r + param(TOP - 11) < TOP - 5),
    "a predicate that scales": lambda: histogram(lambda r: r, lambda r: r * 300_000_000 < 5),
    "a predicate on data": guarded_histogram,
    "a store at a square": lambda: histogram(lambda r: hl.min((d := data()[r]) * d, 9)),
    "a negative domain": lambda: histogram(lambda r: r, extent=param(-TOP)),
    "a producer beside an empty domain": beside_an_empty_domain,
    "a doubling": lambda: looked_up(hl.clamp(hl.max(data()[x], 0) << 1, 0, 9)),
    "a constant range that overflows": lambda: histogram(lambda r: hl.clamp(r * 500_000_000 / 3, 0, 9)),
    "a tail that passes the end of int32": tail_past_int32,
    "a false promise": lambda: looked_up(hl.unsafe_promise_clamped(data()[x], 0, 9)),
    "a clamp the wrong way round": lambda: looked_up(hl.clamp(data()[x], param(12), 9)),
    "a remainder by zero": lambda: looked_up(data()[x] % param(0)),
    "a shift by data": lambda: looked_up(hl.min(1 << hl.clamp(data()[x], 0, 40), 9)),
    "special floats": special_floats,
    "special floats under fast math": partial(special_floats, fast_math=True),
    "bools that are neither 0 nor 1": stray_bools,
    "a region that rounds otherwise": lambda: resampled(15 / 13),
    "another such region": lambda: resampled(15 / 7),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or HOSTILE:
        try:
            print(name, np.asarray(HOSTILE[name]()()).tolist(), flush=True)
        except hl.HalideError as error:
            print(name, "is refused:", error, flush=True)
