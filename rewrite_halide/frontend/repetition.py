"""A run with the settings, Param values and buffer layouts of the one before needs none of its checks again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from numpy import empty, may_share_memory

from ..ir.buffers import HostBuffer
from .assembly import Assembly
from .buffer import LEAST_ALIGNED, Buffer
from .images import ImageInput, Input
from .outputs import allocate, destinations
from .params import ScalarInput

if TYPE_CHECKING:
    from ..backend.replay import Replay


def _layouts(buffers: Iterable[HostBuffer]) -> list[tuple[Any, ...]]:
    return [((a := b.array).shape, a.strides, a.dtype, a.flags.num, b.mins, b.device) for b in buffers]


class Repetition:
    def __init__(
        self,
        assembly: Assembly,
        replay: Replay,
        settings: object,
        buffers: Mapping[str, HostBuffer],
        params: Mapping[str, Any],
    ) -> None:
        images = assembly.pipeline.images
        self._images = [cast(ImageInput, assembly.inputs[image.name]) for image in images]
        self._scalars = [(cast(ScalarInput, assembly.inputs[name]), v.tobytes()) for name, v in params.items()]
        self._layouts = _layouts(buffers[argument.name] for argument in (*images, *assembly.outputs))
        self._replay, self._settings, self._assembly = replay, settings, assembly
        first = buffers[assembly.outputs[0].name].array
        is_plain = first.size < LEAST_ALIGNED and not assembly.storage_order
        self._plain_sizes = list(first.shape) if is_plain else None
        self._dtypes = [buffers[output.name].array.dtype for output in assembly.outputs]

    def outputs_for(self, request: Any) -> tuple[list[HostBuffer], bool]:
        """And whether they are new."""
        if isinstance(request, Buffer):
            return [request._host], False
        if type(request) is list and request and type(request[0]) is int and request == self._plain_sizes:
            return [HostBuffer(empty(request, dtype, "F"), (0,) * len(request)) for dtype in self._dtypes], True
        given = destinations(request, self._assembly.outputs[0].dimensions)
        return (given, False) if given else ([*allocate(self._assembly, request).values()], True)

    def attempt(self, settings: object, given: Mapping[Input, Any], outputs: Sequence[HostBuffer]) -> bool:
        """Run if nothing that matters has changed, and say so."""
        for scalar, bits in self._scalars:
            if (value := given.get(scalar, scalar.value)) is None or value.tobytes() != bits:
                return False
        buffers = [given.get(image) or image.host() for image in self._images]
        buffers += outputs
        if settings != self._settings or _layouts(buffers) != self._layouts:
            return False
        arrays = [buffer.array for buffer in buffers]
        for place in range(len(self._images), len(arrays)):
            for other in arrays[:place]:
                if may_share_memory(arrays[place], other):
                    return False
        self._replay.run(arrays)
        return True
