"""All the ways to cut one stage into tiles, as arrays, so that a nest is priced at every tiling at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ..model import MOST_CHANNELS, WARP, Machine, Numbers, Profile

GRID_DIMENSIONS = 3
_LEAST_WIDTH, _MOST_HEIGHT = 16, 256
_MOST_GPU_ROWS = 4  # for one thread
_UNEVEN = 0.75  # the part of a tile that each worker waits for the last
_MOST_DOWNS = 3
_MOST_TASKS = 1024  # for each worker
_MOST_PLANES = 16
_SHORT_ROW = 32


class Tiling(NamedTuple):
    extents: Mapping[str, int | None]  # of a tile, along each Var; None for all there is
    down: str | None  # the Var whose loop is outermost in a tile: windows slide along it

    def cut_vars(self, across: str | None) -> list[str]:
        """Those along which there are several tiles, from the innermost loop."""
        order = dict.fromkeys(var for var in (across, self.down, *self.extents) if var)
        return [var for var in order if self.extents.get(var) is not None]


class Tilings:
    """Of a stage whose Vars are `variables`, and whose vectors or threads lie along `across`."""

    def __init__(self, profile: Profile, variables: tuple[str, ...], across: str | None, machine: Machine) -> None:
        self.across, self._machine = across, machine
        self.sizes = sizes = {var: profile.sizes[var] for var in variables}
        self.all = list(self._on_gpu() if machine.is_gpu else filter(self._is_sensible, self._on_cpu()))
        self.extents: dict[str, Numbers] = {
            var: np.minimum([each.extents[var] or size for each in self.all], size) for var, size in sizes.items()
        }
        self.is_down = {var: np.array([each.down == var for each in self.all]) for var in variables}
        self.ones = np.ones(len(self.all))
        self.tiles: Numbers = self.ones * prod(size / self.extents[var] for var, size in sizes.items())
        self.tasks: Numbers = np.array([self._tasks(each) for each in self.all], float)
        self.fits_grid = np.array([len(each.cut_vars(across)) <= GRID_DIMENSIONS for each in self.all])

    def _tasks(self, tiling: Tiling) -> float:
        spread = tiling.cut_vars(self.across)[:GRID_DIMENSIONS]
        return prod(-(-self.sizes[var] // (tiling.extents[var] or 1)) for var in spread)

    def _is_sensible(self, tiling: Tiling) -> bool:
        """A stage is serial, or has a few tasks for each worker if it can, but not very many."""
        tasks, workers = self._tasks(tiling), self._machine.workers
        least = min(2 * workers, max(self.sizes.values(), default=1) / (2 * _LEAST_WIDTH))
        return not tiling.cut_vars(self.across) or least <= tasks <= _MOST_TASKS * workers

    def _downs(self) -> list[str | None]:
        others = sorted((var for var in self.sizes if var != self.across), key=lambda var: -self.sizes[var])
        long = [var for var in self.sizes if var in others[:_MOST_DOWNS] and self.sizes[var] > 2 * MOST_CHANNELS]
        return [*(long or others[:1])] or [None]

    def _depths(self, down: str | None) -> Iterator[dict[str, int | None]]:
        """Each other Var is whole in a tile, or a loop around the tiles. Beside a short row, the first may be cut."""
        rest = [var for var in self.sizes if var not in (self.across, down)]
        # A long loop inside that over `down` must not take larger steps through memory.
        outer = list(self.sizes)[list(self.sizes).index(down) :] if down else []
        options: list[list[int | None]] = [
            [1] if v in outer and self.sizes[v] > _MOST_PLANES else [1, None] for v in rest
        ]
        if (
            rest
            and rest[0] not in outer
            and self.across
            and self.sizes[self.across] <= _SHORT_ROW
            and not self._machine.is_gpu
        ):
            options[0] = [1, *self._lengths(rest[0], 16, np.inf, 2)]
        choices = product(*options) if len(rest) <= 2 else [(1,) * len(rest), (None,) * len(rest)]
        return (dict(zip(rest, choice, strict=True)) for choice in choices)

    def _lengths(self, var: str | None, least: int, most: float, step: int) -> list[int | None]:
        size = self.sizes[var] if var else 1
        powers = (least << n for n in range(0, 31, step))
        return [*(length for length in powers if length * 1.25 < size and length <= most), None]

    def _on_cpu(self) -> Iterator[Tiling]:
        """Small ones come first."""
        for down in self._downs():
            widths = self._lengths(self.across, _LEAST_WIDTH, np.inf, 1)
            heights = self._lengths(down, 1, _MOST_HEIGHT if self.across else np.inf, 1)
            for depth, height, width in product(self._depths(down), heights, widths):
                sides = {var: n for var, n in ((self.across, width), (down, height)) if var}
                yield Tiling(depth | sides, down)

    def _on_gpu(self) -> Iterator[Tiling]:
        """A tile is a block, with a thread for each of its points or for a few rows of one column."""
        block = self._machine.block
        for down in self._downs():
            widths = [w for w in (8, 16, 32, 64, 128, 256) if w <= block] or [block] if self.across else [1]
            heights = [1 << n for n in range(9)] if down else [1]
            for depth, height, width in product(self._depths(down), heights, widths):
                if width * height <= block * _MOST_GPU_ROWS:
                    sides = {var: n for var, n in ((self.across, width), (down, height)) if var}
                    yield Tiling(depth | sides, down)

    def threads(self, rows: Numbers) -> Numbers:
        """In a GPU's block, if each has so many rows."""
        sides = [prod(each.extents[var] or 1 for var in (self.across, each.down) if var) for each in self.all]
        threads: Numbers = np.array(sides) / rows
        return threads

    def share(self, rows: Numbers) -> Numbers:
        """The part of all the work that the busiest worker does."""
        workers = self._machine.workers
        if not self._machine.is_gpu:
            return np.maximum((1 + (workers - 1) * _UNEVEN / self.tasks) / workers, 1 / self.tasks)
        threads = self.threads(rows)
        sides = prod(np.where(self.is_down[v] | (v == self.across), e, 1) for v, e in self.extents.items()) / rows
        idle = np.ceil(threads / WARP) * WARP / np.minimum(sides, threads)
        share: Numbers = np.maximum(idle / workers, 1 / (self.tasks * np.minimum(sides, threads)))
        return share
