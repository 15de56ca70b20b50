"""Public names that are on their way into `__init__`."""

from .frontend.func import evaluate_may_gpu
from .frontend.scheduling.placement import EvictionKey
from .frontend.scheduling.stages import LoopAlignStrategy, PrefetchBoundStrategy

__all__ = ["EvictionKey", "LoopAlignStrategy", "PrefetchBoundStrategy", "evaluate_may_gpu"]
