"""What things cost, in cycles of one core or of one GPU lane."""

from __future__ import annotations

from dataclasses import dataclass

from ...ir.nodes import Const, Op
from ...ir.operators import APPROXIMATIONS
from ..target import Target

CACHE_LINE = 64
_WARP, _BEST_BLOCK = 32, 256  # threads

_FREE = ("likely", "likely_if_innermost", "strict_float", "reinterpret")
_LIBRARY = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh")
_INSTRUCTIONS = {
    **dict.fromkeys(_FREE, 0),
    **dict.fromkeys((*_LIBRARY, "atan2", "pow"), 80),
    **dict.fromkeys(("exp", "log", "sqrt"), 36),
    **dict.fromkeys(APPROXIMATIONS, 14),
    "absd": 2,
}


def instructions(node: Op) -> float:
    """As a multiple of an addition."""
    if node.op == "mul" and node.type.is_float:
        return 0.25  # most are fused with an addition
    if node.op not in ("div", "mod"):
        return _INSTRUCTIONS.get(node.op, 1)
    divisor = node.args[1]
    if not isinstance(divisor, Const):
        return 20 if node.type.is_float else 100
    return 1 if node.type.is_float or int(divisor.value).bit_count() == 1 else 3


@dataclass(frozen=True)
class Machine:
    is_gpu: bool
    vector_bits: int
    accumulators: int  # the registers that a reduction may keep
    workers: int
    # The size of each cache and the price of moving a line to or from it, nearest first. Then that of memory.
    caches: tuple[tuple[int, float], ...]
    memory_price: float
    threads: tuple[int, int] = (1, 1)  # of a GPU's block, across and down

    @staticmethod
    def of(target: Target) -> Machine:
        if target.is_gpu:
            threads = 1 << min(target.group_size, _BEST_BLOCK).bit_length() - 1
            across, local = min(threads, _WARP), min(target.local_memory // 2, 16 << 10)
            return Machine(True, 32, 8, 16, ((local, 16),), 128, (across, threads // across))
        accumulators = 16 if target.vector_bits >= 512 else 8
        return Machine(False, target.vector_bits, accumulators, target.cores, ((32 << 10, 0), (512 << 10, 2)), 10)

    def price(self, held: float) -> float:
        """Of moving a byte, where so many must be kept in the meantime."""
        return next((price for size, price in self.caches if held <= size), self.memory_price) / CACHE_LINE
