"""The blocks, threads and barriers of GPU loops."""

from .grid import BLOCK, THREAD, loops_of, place
from .levels import normalize_gpu_loops

__all__ = ["BLOCK", "THREAD", "loops_of", "normalize_gpu_loops", "place"]
