"""Programs in the manner of Halide's tutorials and applications, run under both libraries."""

import halide
import numpy as np
import pytest
from skimage import data

import rewrite_halide
from pipeline_tests.peers import assert_as_in_halide, assert_equal
from rewrite_halide import imageio

pytestmark = [
    pytest.mark.any_driver,
    pytest.mark.filterwarnings("ignore:The floating-point value"),  # Halide's, about literals
]

GREY = data.camera()[150:197, 220:281].copy()
COLOUR = np.ascontiguousarray(np.moveaxis(data.astronaut()[100:140, 200:250], 2, 0))


def brighten(hl):
    x, y, c = hl.vars("x y c")
    image, gain = hl.ImageParam(hl.UInt(8), 3, "image"), hl.Param(hl.Float(32), "gain", 1.5)
    image.set(hl.Buffer(COLOUR))
    grey = 0.299 * image[x, y, 0] + 0.587 * image[x, y, 1] + 0.114 * image[x, y, 2]
    f = hl.Func("brighter")
    f[x, y, c] = hl.u8_sat(hl.lerp(grey, hl.f32(image[x, y, c]), 0.75) * hl.mux(c, [gain, 1.0, 1 / gain]))
    return f.bound(c, 0, 3).reorder(c, x, y).unroll(c), [50, 40, 3]


def boundaries(hl):
    x, y = hl.vars("x y")
    conditions, image, f = hl.BoundaryConditions, hl.Buffer(GREY), hl.Func("f")
    image.set_min([-3, 2])
    window = [(1, 5), (4, 1)]
    remapping = [
        conditions.repeat_edge,
        conditions.repeat_image,
        conditions.mirror_image,
        conditions.mirror_interior,
    ]
    funcs = [condition(image) for condition in remapping] + [conditions.constant_exterior(image, 9)]
    funcs += [condition(image, window) for condition in remapping] + [conditions.constant_exterior(image, 9, window)]
    f[x, y] = tuple(func[x - 140, y - 100] for func in funcs)
    return f.compute_root(), [300, 220]


def untouched_channels(hl):
    x, y, c = hl.vars("x y c")
    mirrored = hl.BoundaryConditions.mirror_image(hl.Buffer(COLOUR), [(0, 50), (0, 40)])
    return hl.lambda_func(x, y, c, mirrored[x - 60, y - 45, c]), [170, 130, 3]


def pyramid(hl):
    x, y = hl.vars("x y")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(GREY))
    fine, coarse, back, detail = hl.funcs("fine coarse back detail")
    fine[hl._] = hl.i16(edge[hl._])
    coarse[x, y] = (fine[2 * x - 1, 2 * y] + 2 * fine[2 * x, 2 * y] + fine[2 * x + 1, 2 * y] + 2) >> 2
    back[x, y] = (coarse[x // 2 - 1 + 2 * (x % 2), y // 2] + 3 * coarse[x // 2, y // 2]) / 4
    detail[x, y] = fine[x, y] - back[x, y]
    coarse.store_root().compute_at(detail, y)
    return detail, [61, 47]


def bilateral_grid(hl):
    x, y, z, c = hl.vars("x y z c")
    edge, r = hl.BoundaryConditions.repeat_edge(hl.Buffer(GREY)), hl.RDom([(0, 8), (0, 8)], "r")
    grid, smooth, result = hl.funcs("grid smooth result")
    value = edge[x * 8 + r.x - 4, y * 8 + r.y - 4] / 255.0
    grid[x, y, z, c] = 0.0
    grid[x, y, hl.i32(hl.clamp(value, 0.0, 1.0) * 10 + 0.5), c] += hl.select(c == 0, value, 1.0)
    smooth[x, y, z, c] = grid[x, y, z - 1, c] + 2 * grid[x, y, z, c] + grid[x, y, z + 1, c]
    level = hl.i32(hl.clamp(edge[x, y] / 255.0, 0.0, 1.0) * 10)
    result[x, y] = smooth[(x + 4) / 8, (y + 4) / 8, level, 0] / smooth[(x + 4) / 8, (y + 4) / 8, level, 1]
    grid.compute_at(smooth, y).update().reorder(c, r.x, r.y, x, y).unroll(c)
    smooth.compute_root().reorder(c, z, x, y).parallel(y)
    return result, [61, 47]


def mandelbrot(hl):
    x, y, t = hl.vars("x y t")
    orbit, r, steps = hl.Func("orbit"), hl.RDom([(1, 6)]), hl.RDom([(0, 7)])
    orbit[x, y, t] = (0.0, 0.0)
    real, imaginary = orbit[x, y, r - 1][0], orbit[x, y, r - 1][1]
    orbit[x, y, r] = (real * real - imaginary * imaginary + (x / 16.0 - 2), 2 * real * imaginary + (y / 8.0 - 1))
    size = orbit[x, y, steps][0] ** 2 + orbit[x, y, steps][1] ** 2
    return hl.lambda_func(x, y, hl.argmin(size < 4)[0]), [48, 17]


def updates(hl):
    x, y = hl.vars("x y")
    count, f = hl.Param(hl.Int(32), "count", 6), hl.Func("f")
    r, triangle, nothing = hl.RDom([(1, count)]), hl.RDom([(0, 8), (0, 8)]), hl.RDom([(2, count - 6)])
    triangle.where(triangle.x <= triangle.y)
    f[x, y] = (x + y, hl.u8(x * 40))
    f[3, 7] = (42, hl.u8(1))
    f[x, 0] = (hl.i32(f[x, 5][1]), hl.u8(f[x, 5][0]))
    f[r, y] = (f[r - 1, y][0] + f[r + 1, y][0], f[r - 1, y][1] * 3)
    f[triangle.x, triangle.y] = f[triangle.y, triangle.x]
    f[nothing, y] = (-1, hl.u8(0))
    f.compute_root().update(2).parallel(y).split(r, hl.RVar("ro"), hl.RVar("ri"), 4)
    for index in (0, 1, 3, 4):
        f.update(index).unscheduled()
    return f, [9, 8]


def inline_reductions(hl):
    x = hl.Var("x")
    image, f = hl.Buffer(GREY), hl.Func("f")
    r, s, everywhere = hl.RDom([(0, 3), (1, 2)], "r"), hl.RDom([(-1, 4)], "s"), hl.RDom(image)
    pixel, offset = image[x + r.x, r.y], hl.Param(hl.UInt(8), "offset", 7)
    f[x] = (
        hl.sum(pixel + offset),
        hl.product(hl.f32(pixel)),
        hl.minimum(hl.sum(r, hl.i32(image[x + r.x, r.y + s]) * s)),
        hl.maximum(image[everywhere.x, everywhere.y]),
        *hl.argmax(pixel / 8),
        *hl.argmin(r, pixel / 8),
    )
    return f.compute_root(), [50]


def wrappers(hl):
    x, y, xi, yi = hl.vars("x y xi yi")
    image, doubled, across, f = hl.ImageParam(hl.UInt(8), 2, "image"), *hl.funcs("doubled across f")
    image.set(hl.Buffer(GREY))
    doubled[x, y] = hl.u16(image[x, y]) * 2
    across[x, y] = doubled[x, y] + doubled[x + 1, y]
    f[x, y] = across[x, y] - doubled[y, x] + image[x, y + 1]
    f.tile(x, y, xi, yi, 8, 4)
    doubled.in_(f).compute_at(f, x)
    image.in_().compute_root()
    return f, [40, 40]


def two_outputs(hl):
    x = hl.Var("x")
    squares, steps = hl.funcs("squares steps")
    squares[x] = x * x
    steps[x] = (squares[x] - 1, hl.sqrt(squares[x]))
    squares.vectorize(x, 4)
    return hl.Pipeline([squares, steps]), [9]


SCRIPTS = [brighten, boundaries, untouched_channels, pyramid, bilateral_grid, mandelbrot, updates]


@pytest.mark.parametrize("script", [*SCRIPTS, inline_reductions, wrappers, two_outputs])
def test_a_script_gives_what_halide_gives(script):
    assert_as_in_halide(script)


def test_a_wrapper_has_its_own_loops(capsys):
    wrappers(rewrite_halide)[0].print_loop_nest()
    produced = [line.strip() for line in capsys.readouterr().err.splitlines() if "produce" in line]
    assert produced == ["produce image_in:", "produce f:", "produce doubled_in_f:"]


def test_arguments_are_inferred_as_in_halide():
    ours, theirs = (
        [(a.name, a.kind.name, a.dimensions, str(a.type)) for a in brighten(hl)[0].infer_arguments()]
        for hl in (rewrite_halide, halide)
    )
    assert ours == theirs == [("image", "InputBuffer", 3, "uint8"), ("gain", "InputScalar", 0, "float32")]


def test_loops_and_stores_are_shown_as_in_halide(capfd):
    shown = []
    for hl in (rewrite_halide, halide):
        x, y, xo, xi = hl.vars("x y xo xi")
        producer, consumer = hl.funcs("traced_producer traced_consumer")
        producer[x, y] = x + y
        consumer[x, y] = producer[x, y] + producer[x, y + 1]
        producer.compute_root().trace_stores()
        consumer.split(x, xo, xi, 2).unroll(xi).trace_stores().print_loop_nest()
        consumer.realize([4, 2])
        out, err = capfd.readouterr()
        shown.append(([line for line in out.splitlines() if not line.startswith("Tag")], err.splitlines()))
    assert shown[0] == shown[1]
    assert "Store traced_consumer.0(3, 1) = 9" in shown[0][0]


def test_the_lowered_statement_is_written_to_a_file(tmp_path):
    func, _ = brighten(rewrite_halide)
    func.compile_to_lowered_stmt(tmp_path / "f.stmt", func.infer_arguments(), rewrite_halide.StmtOutputFormat.Text)
    assert "for (brighter.s0.y" in (tmp_path / "f.stmt").read_text()


def test_pictures_are_read_and_written_with_the_channel_as_a_buffers_last_coordinate(tmp_path):
    imageio.imwrite(tmp_path / "a.png", rewrite_halide.Buffer(COLOUR))
    assert_equal(imageio.imread(tmp_path / "a.png"), COLOUR)


def test_input_bounds_are_inferred_as_in_halide():
    regions = []
    for hl in (rewrite_halide, halide):
        x, y = hl.vars("x y")
        image, reach = hl.ImageParam(hl.UInt(8), 2), hl.Param(hl.Int(32), "reach", 3)
        hl.lambda_func(x, y, image[2 * x - reach, y / 2] + image[x, y + 1]).infer_input_bounds([10, 5])
        regions.append([(axis.min(), axis.extent()) for axis in map(image.get().dim, (0, 1))])
    assert regions[0] == regions[1] == [(-3, 19), (0, 6)]
