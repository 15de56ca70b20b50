"""The large programs. Each module is one script for both `halide` and `rewrite_halide`.

`build(hl, size, by_hand)` gives the output Func, with its ImageParams and Params set, and an array for it to fill.
Without `by_hand`, it makes no scheduling call. The module's `REAL` size is for measuring, and `SMALL` for tests.
"""

from types import ModuleType

from . import (
    bilateral_grid,
    camera,
    dense_layers,
    depthwise_layers,
    diffusion,
    jacobi,
    local_laplacian,
    non_local_means,
    recursive_blur,
    resize,
    stereo,
    tile_histograms,
)

PROGRAMS: dict[str, ModuleType] = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        local_laplacian,
        bilateral_grid,
        camera,
        non_local_means,
        recursive_blur,
        resize,
        dense_layers,
        depthwise_layers,
        tile_histograms,
        diffusion,
        jacobi,
        stereo,
    )
}
GROUPS = {"Large programs": PROGRAMS}
