import os
import time

import rewrite_halide as hl


def doubled():
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = (x * 3 + 1) - x
    return f.parallel(x)


def crash():
    os._exit(7)


def hang():
    time.sleep(600)
