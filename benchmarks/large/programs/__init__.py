"""The large programs. Each module is one script for both `halide` and `rewrite_halide`.

`build(hl, size, by_hand)` gives the output Func, with its ImageParams and Params set, and an array for it to fill.
Without `by_hand`, it makes no scheduling call. The module's `REAL` size is for measuring, and `SMALL` for tests.
"""

from types import ModuleType

from . import (
    attention,
    bilateral_grid,
    camera,
    dense_layers,
    depthwise_layers,
    diffusion,
    jacobi,
    jpeg,
    local_laplacian,
    non_local_means,
    recursive_blur,
    resize,
    stereo,
    tile_histograms,
    tomography,
)


def _by_name(*modules: ModuleType) -> dict[str, ModuleType]:
    return {module.__name__.rpartition(".")[2]: module for module in modules}


GROUPS = {
    "Large programs": _by_name(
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
    ),
    # These show what to expect of other work only while no change to the compiler is chosen by their figures.
    "Large programs that nothing was tuned on": _by_name(attention, jpeg, tomography),
}
PROGRAMS = {name: module for group in GROUPS.values() for name, module in group.items()}
