"""What lowering needs to know of the device and of the buffers."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.definitions import BufferArgument, Pipeline, in_place_mark

MOST_UNROLLED_CHANNELS = 8  # the longest dimension that an automatic schedule unrolls whole


@dataclass(frozen=True)
class Target:
    is_gpu: bool = False
    # The mins and strides that are known, as ("image.stride.0", 1). None stands for that of each buffer.
    shapes: frozenset[tuple[str, int]] | None = None
    vector_bits: int = 512  # of a CPU's registers
    cores: int = 4
    group_size: int = 256  # the most threads that a block of an automatic schedule may have, on a GPU
    local_memory: int = 32 << 10  # the bytes that those share
    is_pocl: bool = True  # of a CPU
    # About what the other extents and the Params hold, by their variables' names. They guide choices, and no result.
    usual: frozenset[tuple[str, int | float]] = frozenset()
    candidate: int = 0  # which automatic schedule: 0 is the cost model's best, and the next are the others worth timing
    is_plain: bool = False  # whether the automatic schedule is to store every Func, with no search
    has_long_rows: bool = False  # whether it may take each row to fill a vector. The host's checks fail if that matters

    @property
    def kind(self) -> str:
        """Which rules and costs it gets."""
        return "gpu" if self.is_gpu else "cpu" if self.is_pocl else "other_cpu"

    def overwritten(self, pipeline: Pipeline) -> BufferArgument | None:
        """The image that has the very elements of the output."""
        return next((image for image in pipeline.images if (in_place_mark(image.name), 1) in (self.shapes or ())), None)

    def stride(self, buffer: str, dimension: int) -> int | None:
        if self.shapes is None:
            return None if dimension else 1
        return dict(self.shapes).get(f"{buffer}.stride.{dimension}")
