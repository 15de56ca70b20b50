"""Random int32 arithmetic of the kind that bounds inference makes, over a domain small enough to try whole."""

import numpy as np

from rewrite_halide.ir import build

NAMES = "xyz"
GRID = dict(zip(NAMES, np.mgrid[-9:12, -9:12, -9:12].reshape(3, -1).astype(np.int32), strict=True))


def number(random, depth, pool):
    """Terms are reused from `pool`, since unrelated terms cancel too seldom to test anything."""
    if depth <= 0:
        return random.choice(pool) if random.random() < 0.85 else build.op("add", *[constant(random)] * 2)
    a, b = (number(random, depth - random.randint(1, 2), pool) for _ in range(2))
    kind = random.choice(["add", "sub", "min", "max", "offset", "scale", "div", "mod"] * 3 + ["select", "any"] * 2)
    if kind == "select":
        made = build.op("select", condition(random, depth - 2, pool), a, b)
    elif kind == "any":
        made = build.op(random.choice(["mul", "div", "mod"]), a, b)
    elif kind in ("offset", "scale", "div", "mod"):
        made = build.op({"offset": "add", "scale": "mul"}.get(kind, kind), a, constant(random))
    else:
        made = build.op(kind, a, b)
    pool.append(made)
    return made


def constant(random):
    return build.const(build.variable("x").type, random.choice([-8, -3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 8]))


def condition(random, depth, pool):
    if depth > 1 and random.random() < 0.35:
        both = build.op(random.choice(["and", "or"]), *(condition(random, depth - 1, pool) for _ in range(2)))
        return build.not_(both) if random.random() < 0.2 else both
    operator = random.choice(["lt", "le", "gt", "ge", "eq", "ne"])
    return build.op(operator, number(random, depth, pool), number(random, depth - 1, pool))


def variables():
    return [build.variable(name) for name in NAMES]


def assumption(random):
    """Some bounds and one other condition."""
    bounds = [build.ge(each, random.randint(-9, 1)) for each in variables() if random.random() < 0.6]
    bounds += [build.le(each, random.randint(2, 11)) for each in variables() if random.random() < 0.6]
    return build.all_of([*bounds, condition(random, 1, variables())])
