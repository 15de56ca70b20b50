"""The pipelines that the studies of kernel time run. None has a scheduling call, so each is scheduled automatically."""

import numpy as np

import rewrite_halide as hl

WIDTH, HEIGHT = 2048, 1024
x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


def noise(dtype, *shape):
    values = np.random.default_rng(0).integers(0, 256, shape or (HEIGHT, WIDTH))
    return hl.Buffer(values.astype(dtype))


def blur():
    """A 3x3 blur of bytes: clamped edges, narrow integers and division by a constant."""
    edge = hl.BoundaryConditions.repeat_edge(noise(np.uint8))
    across, down = hl.Func("across"), hl.Func("down")
    across[x, y] = hl.u8((hl.i32(edge[x - 1, y]) + edge[x, y] + edge[x + 1, y]) / 3)
    down[x, y] = hl.u8((hl.i32(across[x, y - 1]) + across[x, y] + across[x, y + 1]) / 3)
    return down


def upsample():
    """Bilinear doubling: coordinates that are divided, and loads in phases."""
    edge = hl.BoundaryConditions.repeat_edge(noise(np.uint8, HEIGHT // 2, WIDTH // 2))
    down, large = hl.Func("down"), hl.Func("large")
    down[x, y] = hl.u16(edge[x, y / 2]) * 3 + edge[x, y / 2 + y % 2 * 2 - 1]
    large[x, y] = hl.u8((down[x / 2, y] * 3 + down[x / 2 + x % 2 * 2 - 1, y] + 8) / 16)
    return large


def colours():
    """Interleaved RGB to its blueness, in fixed point: strided loads and saturation."""
    rgb = noise(np.uint8, HEIGHT, WIDTH, 3)
    red, green, blue = (hl.i32(rgb[channel, x, y]) for channel in range(3))
    luma = (red * 77 + green * 150 + blue * 29 + 128) / 256
    blueness = hl.Func("blueness")
    blueness[x, y] = hl.u8_sat(((blue - luma) * 72 + 64) / 128 + 128)
    return blueness


def tone():
    """A tone curve from a table, and a blend, in floats with more arithmetic than they need."""
    picture, weight = noise(np.float32), noise(np.float32)
    curve, toned = hl.Func("curve"), hl.Func("toned")
    curve[c] = hl.sqrt(hl.f32(c) / 255.0)
    value, share = picture[x, y], weight[x, y] / 255.0
    lifted = curve[hl.clamp(hl.i32(value), 0, 255)] * 255.0
    blend = lifted * share + value * (1.0 - share)
    toned[x, y] = hl.select(blend < value, value, blend) * 0.5 + value * 0.5
    return toned


def box():
    """The mean of a 15x15 window, written as one reduction, which the algebra can take apart."""
    edge = hl.BoundaryConditions.repeat_edge(noise(np.uint8))
    r = hl.RDom([(-7, 15), (-7, 15)], "r")
    mean = hl.Func("mean")
    mean[x, y] = hl.u8(hl.sum(hl.u16(edge[x + r.x, y + r.y])) / 225)
    return mean


def corners():
    """Harris's response in wrapping integers, expanded by hand, so that its products can be shared in many ways."""
    picture = noise(np.uint32, HEIGHT + 2, WIDTH + 2)
    a, b = picture[x + 2, y + 1] - picture[x, y + 1], picture[x + 1, y + 2] - picture[x + 1, y]
    d, e = picture[x + 2, y + 2] - picture[x, y], picture[x, y + 2] - picture[x + 2, y]
    response = hl.Func("response")
    response[x, y] = hl.max(a * a * e * e + d * d * b * b, a * b * d * e + a * d * e + b * d * e) + (a * b + a * d)
    return response
