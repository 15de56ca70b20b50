"""A fast local Laplacian filter of 16-bit colour (Aubry and others, 2014).

The luma is remapped around each of several tones, and each remapping gets a pyramid. Every coefficient of the
result's pyramid is interpolated between the two whose tones are nearest to the picture's there.
"""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param
from .pyramids import doubled, halved

REAL, SMALL = Size(2560, 1536, 8), Size(150, 70, 3)
FUSED_LEVELS = 3  # of the result, in the output's strips


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, k, level, yo, yi = (hl.Var(name) for name in ("x", "y", "c", "k", "level", "yo", "yi"))
    photo = image(hl, "photo", scene(np.uint16, 3, size.height, size.width, bits=16))
    tones, detail, contrast = param(hl, "tones", 8), param(hl, "detail", 1.5), param(hl, "contrast", 0.75)
    edge = hl.BoundaryConditions.repeat_edge(photo)
    luma, grey, boost, remapped, output = (hl.Func(name) for name in ("luma", "grey", "boost", "remapped", "output"))

    luma[x, y] = hl.u16(sum(hl.u32(edge[x, y, plane]) * share for plane, share in enumerate((77, 150, 29))) >> 8)
    grey[x, y] = hl.f32(luma[x, y]) / 65535
    tone = hl.f32(k) / (tones - 1)
    offset = hl.f32(level) / 1023 - tone
    boost[level, k] = detail * offset * hl.exp(-0.5 * (offset * (tones - 1)) * (offset * (tones - 1)))
    remapped[x, y, k] = tone + contrast * (grey[x, y] - tone) + boost[hl.i32(luma[x, y] >> 6), k]

    guides, stacks, passes = [grey], [remapped], {}
    for number in range(1, size.depth):
        guide, guide_rows = halved(hl, f"guide{number}", guides[-1], x, y)
        stack, stack_rows = halved(hl, f"stack{number}", stacks[-1], x, y, k)
        guides.append(guide)
        stacks.append(stack)
        passes[number] = guide_rows, stack_rows

    results = {}
    for number in reversed(range(size.depth)):
        band, result = hl.Func(f"band{number}"), hl.Func(f"result{number}")
        if number + 1 in results:
            band[x, y, k] = stacks[number][x, y, k] - doubled(hl, f"base{number}", stacks[number + 1], x, y, k)[x, y, k]
            coarse = doubled(hl, f"coarse{number}", results[number + 1], x, y)[x, y]
        else:
            band[x, y, k], coarse = stacks[number][x, y, k], 0
        place = guides[number][x, y] * (tones - 1)
        below = hl.clamp(hl.i32(place), 0, tones - 2)
        result[x, y] = hl.lerp(band[x, y, below], band[x, y, below + 1], place - below) + coarse
        results[number] = result
    gain = (results[0][x, y] + 1 / 16) / (grey[x, y] + 1 / 16)
    output[x, y, c] = hl.clamp(hl.f32(photo[x, y, c]) / 65535 * gain, 0, 1)

    if by_hand:
        output.reorder(x, c, y).split(y, yo, yi, 64).parallel(yo).vectorize(x, 16)
        results[0].compute_at(output, yi).vectorize(x, 16)
        luma.compute_root().parallel(y, 32).vectorize(x, 32)
        boost.compute_root().vectorize(level, 16)
        for number, (guide_rows, stack_rows) in passes.items():
            guide, stack, result = guides[number], stacks[number], results[number]
            guide.compute_root().split(y, yo, yi, 8, hl.TailStrategy.GuardWithIf).vectorize(x, 16)
            guide_rows.compute_at(guide, yi).vectorize(x, 16)
            stack.compute_root().split(y, yo, yi, 16, hl.TailStrategy.GuardWithIf).vectorize(x, 16)
            stack.reorder(x, yi, k, yo)
            stack_rows.compute_at(stack, yi).vectorize(x, 16)
            if number == 1:
                remapped.in_(stack_rows).store_at(stack, k).compute_at(stack, yi).vectorize(x, 16)
            if number < FUSED_LEVELS:
                result.store_at(output, yo).compute_at(output, yi).vectorize(x, 16)
            else:
                result.compute_root().vectorize(x, 16)
            if number <= FUSED_LEVELS:
                guide.parallel(yo)
                stack.parallel(yo)
    return output, blank(np.float32, 3, size.height, size.width)
