"""What lowering needs to know of the device and of the buffers."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    is_gpu: bool = False
    # The (buffer, dimension) pairs that are known to have stride 1. None stands for dimension 0 of each buffer.
    unit_strides: frozenset[tuple[str, int]] | None = None

    def has_unit_stride(self, buffer: str, dimension: int) -> bool:
        return dimension == 0 if self.unit_strides is None else (buffer, dimension) in self.unit_strides
