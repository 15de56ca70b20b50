"""What vectorized loops become, and that they still compute their definitions."""

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.traversal import children, walk

pytestmark = pytest.mark.any_driver

c, x, y = hl.Var("c"), hl.Var("x"), hl.Var("y")


def noise(dtype, *shape, seed=0):
    """Half of the values are extremes, where a type that is too narrow shows."""
    random, info = np.random.default_rng(seed), np.iinfo(dtype)
    values = random.integers(info.min, info.max, shape, dtype, endpoint=True)
    return np.where(random.random(shape) < 0.5, values, random.choice(np.array([info.min, info.max], dtype), shape))


def checked(f, sizes, **keywords):
    assert_equal(f.realize(sizes, **keywords), f.interpret(sizes))
    return f.lower(**keywords).statement


def vector_accesses(statement, kind):
    return [node for node in walk(statement) if isinstance(node, kind) and node.index.type.is_vector]


def widest_arithmetic(statement):
    """In bits, outside indices."""
    values = [node.value for node in walk(statement) if isinstance(node, ir.Store | ir.LetStmt)]
    nodes = walk(*values, below=lambda node: () if isinstance(node, ir.Load) else children(node))
    return max(n.type.bits for n in nodes if isinstance(n, ir.Op) and n.type.is_vector and n.op != "cast")


# With the width that is enough for each.
ON_BYTES = {
    "weighted sum": (lambda a, b, w: hl.u8((a * 77 + b * 150 + w * 29 + 128) / 256), 16),
    "one bit too many": (lambda a, b, w: hl.u8((a * 129 + b * 129) / 512), 32),
    "signed": (lambda a, b, w: hl.u8_sat(((a - b) * 91 + 64) / 128 + 128), 16),
    "too negative": (lambda a, b, w: hl.i8((a - b) * 130 / 300), 32),
    "blend": (lambda a, b, w: hl.u8((a * w + b * (255 - w) + 127) / 255), 16),
    "gradient": (lambda a, b, w: hl.u8_sat(hl.abs(a + 2 * b - 3 * w) + hl.abs(a - b)), 16),
    "saturating": (lambda a, b, w: hl.u8(hl.max(hl.min(a + b, 255) - w, 0)), 8),
    "ratio": (lambda a, b, w: hl.u16(hl.i64(a) * 255 / b), 16),
}


@pytest.mark.parametrize("name", ON_BYTES)
def test_arithmetic_is_as_narrow_as_its_bounds_allow(name):
    formula, bits = ON_BYTES[name]
    f = hl.Func("f")
    f[x] = formula(*(hl.i32(hl.Buffer(noise(np.uint8, 2048, seed=seed))[x]) for seed in range(3)))
    f.bound(x, 0, 2048).vectorize(x, 16)
    assert widest_arithmetic(checked(f, [2048])) == bits
    if name == "blend":
        assert widest_arithmetic(f.lower(without="device").statement) == 32


@pytest.mark.parametrize("lanes", [12, 64])
def test_means_of_means_and_halves_of_narrow_lanes(lanes):
    def mean(a, b):
        return hl.cast(a.type(), (hl.i32(a) + hl.i32(b) + 1) / 2)

    rows, f = [hl.Buffer(noise(dtype, 800)) for dtype in (np.uint8, np.uint16, np.int16)], hl.Func("f")
    means = [mean(mean(row[2 * x], row[4 * x + 3]), row[x]) for row in rows]
    f[x] = (*means, hl.select(x % 2 == 0, hl.i8(rows[2][x / 2] >> 3), hl.i8(rows[1][x / 2] >> 5)))
    f.bound(x, 0, 192).vectorize(x, lanes)
    assert widest_arithmetic(checked(f, [192])) == 16


def test_interleaved_channels_are_loaded_and_stored_together():
    channels = 3
    pixels, f = hl.Buffer(noise(np.uint16, 3, 50, channels)), hl.Func("f")
    f[c, x, y] = pixels[channels - 1 - c, x, y] / (hl.u16(c) + 1)
    pixels_out = f.output_buffer()
    pixels_out.dim(0).set_bounds(0, channels)
    pixels_out.dim(1).set_stride(channels)
    f.bound(c, 0, channels).unroll(c).vectorize(x, 12)
    statement = checked(f, [channels, 50, 3])
    for kind in (ir.Load, ir.Store):
        assert {access.index.type.lanes for access in vector_accesses(statement, kind)} == {36}


@pytest.mark.parametrize("order", ["nested", "fused"])
def test_channels_and_pixels_share_one_vector(order):
    pixels, f = hl.Buffer(noise(np.uint8, 2, 50, 3)), hl.Func("f")
    f[c, x, y] = pixels[c, x, y] / 2
    f.output_buffer().dim(0).set_bounds(0, 3)
    f.output_buffer().dim(1).set_stride(3)
    f.vectorize(c).vectorize(x, 16) if order == "nested" else f.fuse(c, x, x).vectorize(x, 48)
    stores = vector_accesses(checked(f, [3, 50, 2]), ir.Store)
    assert {(store.index.op, store.index.type.lanes) for store in stores} == {("ramp", 48)}


def test_a_long_row_is_prefetched_and_a_column_is_not():
    pixels = hl.Buffer(noise(np.uint16, 3, 100))
    for inner, streams in ((x, 2), (y, 0)):
        f, lane = hl.Func("f"), hl.Var("lane")
        f[x, y] = pixels[x, y] + pixels[x + 1, y]
        f.split(x, x, lane, 32).vectorize(lane).reorder(lane, inner, y if inner is x else x)
        assert sum(isinstance(node, ir.Prefetch) for node in walk(checked(f, [99, 3]))) == streams


def test_the_short_rows_of_a_tile_ask_for_later_ones():
    pixels, f, xi, yi = hl.Buffer(noise(np.uint16, 16, 128), "pixels"), hl.Func("f"), hl.Var("xi"), hl.Var("yi")
    f[x, y] = pixels[x, y] + 1
    f.tile(x, y, xi, yi, 64, 16).vectorize(xi, 16)
    assert {node.name for node in walk(checked(f, [128, 16])) if isinstance(node, ir.Prefetch)} == {"pixels", "f"}


def test_a_cast_saturates_unless_bounds_show_that_the_float_fits():
    values = np.float32([np.nan, np.inf, -np.inf, -1, -0.5, 0.99, 1, 255.5, 256, 3e9, -3e9, 2**31, -129, 127.9, 0, 7])
    v, f = hl.Buffer(values)[x], hl.Func("f")
    fitting = [hl.u8(hl.clamp(v, 0, 1) * 255 + 0.5), hl.i8(hl.clamp(v, -128, 127)), hl.i32(hl.u8(hl.clamp(v, 0, 9)))]
    beyond = [hl.u16(hl.clamp(v, 0, 65536)), hl.u32(hl.clamp(v, -1, 9)), hl.i64(hl.max(0, hl.min(9, v)))]
    f[x] = (*fitting, *beyond, hl.i16(hl.abs(v)))
    f.vectorize(x, 16)
    bare = {node.type.dtype for node in walk(checked(f, [16])) if isinstance(node, ir.Selected)}
    assert bare == {"uint8", "int8", "int32"}


def test_strided_loads_join_only_where_they_leave_no_gap():
    row, f = hl.Buffer(noise(np.uint8, 6 * 31 + 6)), hl.Func("f")
    f[x] = sum(row[4 * x + tap] for tap in range(6)) - row[6 * x] * row[6 * x + 5]
    f.bound(x, 0, 32).vectorize(x, 16)
    loads = vector_accesses(checked(f, [32]), ir.Load)
    assert sorted(load.type.lanes for load in loads) == [16, 16, 61, 61, 64]


UPDATES = {
    "sum": lambda old, value: value + old - 3,
    "least": lambda old, value: hl.min(old, value),
    "bits": lambda old, value: old & (value | 0xFFF0),
    "product": lambda old, value: old * (value | 1),
}


@pytest.mark.parametrize(("name", "lanes"), [("sum", 16), ("least", 7), ("bits", 2), ("product", 12)])
def test_an_atomic_update_keeps_a_partial_result_in_each_lane(name, lanes):
    values, f = hl.Buffer(noise(np.uint16, 5, 3, 45) // 2 + 9), hl.Func("f")
    r = hl.RDom([(0, 45), (0, 3)])
    f[y] = hl.u16(60000)
    f[y] = UPDATES[name](f[y], values[r.x, r.y, y])
    f.update().atomic(True).vectorize(r.x, lanes).parallel(y, 2, hl.TailStrategy.GuardWithIf)
    loads = vector_accesses(checked(f, [5]), ir.Load)
    assert any(load.name.startswith("buffer") for load in loads)


def test_a_dot_product_in_parallel_strips():
    a, f, r, strip = np.float32(noise(np.int8, 1000)), hl.Func("f"), hl.RDom([(0, 1000)]), hl.RVar("strip")
    f[()] = 0.0
    f[()] += hl.Buffer(a)[r.x] * hl.Buffer(a)[r.x]
    f.update().atomic().split(r.x, strip, r.x, 100).parallel(strip).vectorize(r.x, 8)
    assert np.asarray(f.realize(fast_math=True)) == a @ a  # whole numbers, so exact in any order


def test_rows_that_are_shorter_than_a_vector_are_clamped():
    image, f = hl.ImageParam(hl.Int(8), 1), hl.Func("f")
    f[x] = hl.BoundaryConditions.repeat_edge(image)[x - 70]
    f.vectorize(x, 64)
    for width in (1, 2, 3, 4, 7, 9, 16, 30, 33, 63, 64, 65):
        image.set(hl.Buffer(noise(np.int8, width)))
        checked(f, [256])


def test_vector_division_is_exact_next_to_each_whole_quotient():
    f, parts = hl.Func("f"), []
    for dtype in (np.uint16, np.uint32, np.int32):
        divisors = noise(dtype, 4096) >> np.random.default_rng(1).integers(0, np.iinfo(dtype).bits, 4096, dtype)
        divisors = np.where(abs(divisors) < 2, dtype(3), divisors)
        multiples = noise(dtype, 4096, seed=2) // divisors * divisors
        parts.append(hl.Buffer(multiples - np.arange(4096, dtype=dtype) % 2)[x] / hl.Buffer(divisors)[x])
    f[x] = tuple(parts)
    f.vectorize(x, 16)
    checked(f, [4096])
