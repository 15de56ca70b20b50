"""A run with the settings, Param values and buffer layouts of the one before needs none of its checks again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, starmap
from typing import TYPE_CHECKING, Any, cast
from weakref import ref

from numpy import empty, may_share_memory

from ...ir.buffers import HostBuffer
from ...ir.errors import HalideError
from ..language.buffer import LEAST_ALIGNED, Buffer
from ..language.images import ImageInput, Input
from ..language.params import ScalarInput
from .assembly import Assembly
from .outputs import allocate, destinations

if TYPE_CHECKING:
    from ...backend.runtime.replay import Replay


def _layouts(buffers: Iterable[HostBuffer]) -> list[tuple[Any, ...]]:
    return [((a := b.array).shape, a.strides, a.dtype, a.flags.aligned, b.mins, b.device) for b in buffers]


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
        is_plain = first.size < LEAST_ALIGNED and not assembly.storage_orders
        is_plain &= not any(output.has_undef for output in assembly.pipeline.outputs)
        self._plain_sizes = list(first.shape) if is_plain else None
        self._origin = (0,) * first.ndim
        self._dtypes = [buffers[output.name].array.dtype for output in assembly.outputs]
        self._approved: list[ref[HostBuffer]] | None = None  # the user's buffers, as last checked

    def attempt(self, settings: object, given: Mapping[Input, Any], request: Any) -> list[HostBuffer] | None:
        """Run if nothing that matters has changed, and then give the outputs that were allocated."""
        if settings != self._settings:
            return None
        for scalar, bits in self._scalars:
            if (value := given.get(scalar, scalar.value)) is None or value.tobytes() != bits:
                return None
        try:
            buffers, new = [given.get(image) or image.host() for image in self._images], []
        except HalideError:  # not set, or a bounds query
            return None
        is_plain = type(request) is list and request and type(request[0]) is int and request == self._plain_sizes
        if is_plain:
            new = [HostBuffer(empty(self._plain_sizes or (), dtype, "F"), self._origin) for dtype in self._dtypes]
        elif isinstance(request, Buffer):
            buffers.append(request._host)
        elif own := destinations(request, self._assembly.outputs[0]):
            buffers += own
        else:
            buffers += (new := [*allocate(self._assembly, request).values()])
        for buffer in () if new else buffers[len(self._images) :]:
            if not buffer.is_writable:  # unlike a view's layout, this can change
                return None
        users = [*map(ref, buffers)]
        if is_plain:
            buffers += new
        if users != self._approved:
            if not self._fit(buffers):
                return None
            self._approved = users
        return new if self._replay.run([buffer.array for buffer in buffers]) else None

    def _fit(self, buffers: Sequence[HostBuffer]) -> bool:
        pairs = combinations([buffer.array for buffer in buffers], 2)
        return _layouts(buffers) == self._layouts and not any(starmap(may_share_memory, pairs))
