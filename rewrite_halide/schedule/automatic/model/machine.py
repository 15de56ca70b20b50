"""A device as the cost model sees it: its registers, workers and caches, and the price of all that is counted."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from ....ir.definitions import Pipeline
from ...target import Target

Numbers = NDArray[np.float64]

WARP = 32
_BEST_BLOCK = 256  # threads
_GPU_THREADS = 1 << 14  # that run at once
_USABLE = 0.6  # the part of a cache that can be filled with no misses
_BANDWIDTH = 0.22  # the cycles that a byte from memory takes in a plain copy
_OPERATOR_SHARE = 4e-5  # of a run's time
_MEMORY_CHANNELS = 8  # more cores than these move no more bytes


class Counted(IntEnum):
    """The rows of an array of counts. `prices.toml` says what each is."""

    VECTOR = 0
    OVERLAPPED = 1
    CROWDED = 2
    SCALAR = 3
    GATHER = 4
    STORE = 5
    STALL = 6
    STEP = 7
    ROW = 8
    NEAR_OPERAND = 9
    FAR_OPERAND = 10
    SECOND_CACHE = 11
    THIRD_CACHE = 12
    MEMORY = 13
    STREAM = 14
    TASK = 15
    LAUNCH = 16  # from here on, the workers do not share them
    OPERATOR = 17


@cache
def _price_list(kind: str) -> tuple[float, ...]:
    table = tomllib.loads(files(__name__.rsplit(".", 2)[0]).joinpath("prices.toml").read_text("utf-8"))[kind]
    return tuple(float(table[counted.name.lower()]) for counted in Counted)


@dataclass(frozen=True)
class Machine:
    is_gpu: bool
    vector_bits: int
    registers: int
    workers: int
    caches: tuple[float, ...]  # the bytes that a worker has of each, nearest first
    price_list: tuple[float, ...]
    shifts_tails: bool = False  # whether a pure stage's last vector just moves back, with no guard
    block: int = 1  # the most threads in a GPU's block
    local_memory: int = 0  # the bytes that those may share

    @staticmethod
    def of(target: Target, pipeline: Pipeline) -> Machine:
        if target.is_gpu:
            block = 1 << min(target.group_size, _BEST_BLOCK).bit_length() - 1
            local, caches = min(target.local_memory // 2, 16 << 10), (64 << 10, 1 << 20, 4 << 20)
            return Machine(True, 32, 24, _GPU_THREADS, caches, _price_list("gpu"), False, block, local)
        registers, caches = 32 if target.vector_bits >= 512 else 16, (32 << 10, 512 << 10, 24 << 20)
        # In place, a point that is computed twice would read its own result.
        shifts = target.has_long_rows and not target.overwritten(pipeline)
        return Machine(False, target.vector_bits, registers, target.cores, caches, _price_list("cpu"), shifts)

    @cached_property
    def prices(self) -> Numbers:
        return np.array(self.price_list)

    @property
    def memory_contention(self) -> float:
        """How many times as long a byte from memory takes when all workers want one."""
        return 1 if self.is_gpu else max(self.workers / _MEMORY_CHANNELS, 1)

    def misses(self, held: Numbers | float) -> Numbers:
        """For each cache, the share of accesses that it misses, if so many bytes are used before one is used again."""
        sizes = np.array(self.caches)[:, None]
        shares: Numbers = np.minimum(np.maximum(held / sizes - _USABLE, 0), 1)
        return shares

    def cycles(self, counts: Numbers) -> Numbers:
        """The cycles of a kernel. Its arithmetic hides most of the wait for memory, unless there is too little."""
        priced = self.prices @ counts
        least = counts[Counted.MEMORY] * (0 if self.is_gpu else _BANDWIDTH)
        cycles: Numbers = np.maximum(priced, least + priced / 4)
        return cycles

    def round_trip(self, size: float) -> float:
        """The cycles that it takes to write so many bytes in one kernel, and to read them in the next."""
        return 0 if self.is_gpu else float(2 * size * self.misses(size)[-1, 0] * _BANDWIDTH / self.workers)

    def for_run_of(self, bits: float) -> Machine:
        """The more bits a run works on, the more that a larger program must save to be worth compiling."""
        cycles = bits / self.vector_bits * self.price_list[Counted.VECTOR] / self.workers
        price = max(self.price_list[Counted.OPERATOR], cycles * _OPERATOR_SHARE)
        return replace(self, price_list=(*self.price_list[: Counted.OPERATOR], price))

    def doubted(self, seed: int) -> Machine:
        """The machine, with its prices and caches wrong by about as much as they may be."""
        random = np.random.default_rng(seed)
        prices, caches = (
            tuple(map(float, values * random.lognormal(0, 1.2, len(values))))
            for values in (self.price_list, self.caches)
        )
        return replace(self, price_list=prices, caches=tuple(sorted(caches)))
