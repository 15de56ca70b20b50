"""The suite's pipelines. Each module is one script for both `halide` and `rewrite_halide`.

`build(hl, width, height, by_hand)` gives the output Func and an array for it to fill. Without `by_hand`, it makes
no scheduling call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import (
    block_matching,
    blur_f32,
    blur_u16,
    downsample,
    equalise,
    harris,
    matrix_product,
    max_filter,
    rgb_to_ycbcr,
    stencil_chain,
    unsharp,
    upsample,
)

Build = Callable[[Any, int, int, bool], tuple[Any, np.ndarray]]

PIPELINES: dict[str, Build] = {
    module.__name__.rpartition(".")[2]: module.build
    for module in (
        blur_u16,
        blur_f32,
        unsharp,
        harris,
        max_filter,
        block_matching,
        downsample,
        upsample,
        equalise,
        stencil_chain,
        rgb_to_ycbcr,
        matrix_product,
    )
}
