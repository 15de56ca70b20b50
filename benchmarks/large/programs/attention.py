"""The self-attention of a vision transformer in float32: 1,370 tokens of 384 features, in six heads.

It normalises each token, projects it to queries, keys and values, weights the values by a softmax of the queries'
products with the keys, and adds a projection of all heads to its input. The tokens and heads come from the ImageParams.
"""

from math import lcm
from typing import Any

import numpy as np

from ...arrays import blank, noise, weights
from .inputs import Size, image, param
from .registers import FLOATS, TILE

REAL, SMALL = Size(384, 1370), Size(128, 70)
HEAD = 64  # features


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    c, t, u, h, co, ci, ti, ui, block = (hl.Var(name) for name in ("c", "t", "u", "h", "co", "ci", "ti", "ui", "block"))
    heads = size.width // HEAD
    tokens = image(hl, "tokens", noise(np.float32, size.height, size.width))
    gain, shift = (image(hl, name, noise(np.float32, size.width, seed=n)) for n, name in enumerate(("gain", "shift")))
    merging = image(hl, "merging", weights(heads, HEAD, size.width))
    epsilon, scale = param(hl, "epsilon", 1e-6), param(hl, "scale", HEAD**-0.5)
    names = ("mean", "variance", "normal", "scores", "peak", "shares", "total", "attended", "output")
    mean, variance, normal, scores, peak, shares, total, attended, output = (hl.Func(name) for name in names)
    feature, other = hl.RDom([(0, tokens.width())], "feature"), hl.RDom([(0, tokens.height())], "other")
    inner, merged = hl.RDom([(0, HEAD)], "inner"), hl.RDom([(0, HEAD), (0, merging.dim(2).extent())], "merged")

    def product(result: Any, at: list[Any], term: Any, over: list[Any], level: Any) -> Any:
        """The sum of a term for `result`. By hand, it is a tile of registers over the first two Vars."""
        sums = hl.Func(f"{result.name()}_sums")
        sums[*at] = hl.f32(0)
        sums[*at] += term
        if by_hand:
            sums.compute_at(result, level).vectorize(at[0], FLOATS).unroll(at[0]).unroll(at[1])
            sums.update().reorder(*at[:2], *over).vectorize(at[0], FLOATS).unroll(at[0]).unroll(at[1])
        return sums[*at]

    def in_tiles(func: Any) -> Any:
        func.split(c, co, ci, TILE.channels).split(t, t, ti, TILE.pixels).reorder(ci, ti, t, co)
        return func.vectorize(ci, FLOATS).unroll(ci).unroll(ti)

    mean[t] = hl.sum(tokens[feature.x, t]) / tokens.width()
    variance[t] = hl.sum((tokens[feature.x, t] - mean[t]) * (tokens[feature.x, t] - mean[t])) / tokens.width()
    normal[c, t] = (tokens[c, t] - mean[t]) * (1 / hl.sqrt(variance[t] + epsilon)) * gain[c] + shift[c]
    queries, keys, values = (hl.Func(name) for name in ("queries", "keys", "values"))
    for seed, (name, func) in enumerate({"query": queries, "key": keys, "value": values}.items()):
        matrix = image(hl, f"{name}_matrix", weights(heads, size.width, HEAD, seed=seed))
        func[c, t, h] = product(func, [c, t, h], matrix[c, feature.x, h] * normal[feature.x, t], [feature.x], t)

    scores[t, u, h] = product(scores, [t, u, h], queries[inner.x, t, h] * keys[inner.x, u, h], [inner.x], t) * scale
    peak[t, h] = hl.f32(-np.inf)
    peak[t, h] = hl.max(peak[t, h], scores[t, other.x, h])
    shares[t, u, h] = hl.exp(scores[t, u, h] - peak[t, h])
    total[t, h] = hl.f32(0)
    total[t, h] += shares[t, other.x, h]
    mixed = product(attended, [c, t, h], shares[t, other.x, h] * values[c, other.x, h], [other.x], t)
    attended[c, t, h] = mixed / total[t, h]
    term = merging[c, merged.x, merged.y] * attended[merged.x, t, merged.y]
    output[c, t] = tokens[c, t] + product(output, [c, t], term, [merged.x, merged.y], t)

    if by_hand:
        for func in (output, attended, queries, keys, values):
            in_tiles(func.compute_root().split(t, block, t, lcm(*TILE)))
        for func in (attended, queries, keys, values):
            func.fuse(block, h, block).parallel(block)
        output.parallel(block)
        scores.compute_at(attended, block).tile(t, u, ti, ui, *TILE).vectorize(ti, FLOATS).unroll(ti).unroll(ui)
        queries.in_().compute_at(attended, block).reorder_storage(t, c, h).vectorize(t, FLOATS)
        shares.compute_at(attended, block).vectorize(t, FLOATS)
        for func in (peak, total):
            func.compute_at(attended, block).vectorize(t, FLOATS)
            func.update().reorder(t, other.x).vectorize(t, FLOATS).unroll(t)
        normal.compute_root().split(t, block, t, FLOATS).parallel(block).vectorize(c, FLOATS)
        for func in (mean, variance):
            func.compute_at(normal, block).vectorize(t)
    return output, blank(np.float32, size.height, size.width)
