"""A colour gradient in fixed point. Its attributes are integers, so they are exact and need no fast math."""

import numpy as np
from pictures import save

import rewrite_halide as hl


def colour_gradient(width: int, height: int) -> hl.Func:
    x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
    across, down = x * (255 * 256 // width), y * (255 * 256 // height)
    red, green, blue = across, down, 2 * 255 * 256 - across - down
    gradient = hl.Func("gradient")
    gradient[x, y, c] = hl.u8(hl.mux(c, [red / 256, green / 256, blue / 512]))
    return gradient.bound(x, 0, width).bound(y, 0, height).bound(c, 0, 3).shader(x, y, c)


if __name__ == "__main__":
    shader = colour_gradient(640, 480)
    print(*shader.varying_attributes(), *shader.vertex_buffers([640, 480, 3]), sep="\n")
    save("gradient.png", np.asarray(shader.realize([640, 480, 3])).transpose(1, 2, 0))
