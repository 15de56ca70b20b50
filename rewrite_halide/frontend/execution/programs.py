"""The code that is built for one state of a pipeline, and which of it a run gets."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...backend import Device, device_for
from ...ir.buffers import HostBuffer, Scalar
from ...ir.definitions import BufferArgument, in_place_mark
from ...ir.errors import HalideError
from ..language.images import ImageInput
from ..language.params import ScalarInput
from ..options import Candidate, Mode, Options
from . import outputs
from .assembly import Assembly
from .variants import (
    LEAST_PIXELS,
    Facts,
    KnownShapes,
    Survey,
    Variant,
    Variants,
    declared_shapes,
    known_shapes,
    winners_of,
)

if TYPE_CHECKING:
    from .compilation import Built

Buffers = dict[str, HostBuffer]


class Choice(NamedTuple):
    variant: Variant
    built: Built
    among: Variants | None
    facts: Facts


class Programs:
    def __init__(self, assembly: Assembly, mode: Mode) -> None:
        self.assembly = assembly
        self._built: dict[tuple[Any, ...], Built] = {}
        self._declared = declared_shapes(assembly)
        self._wants_gpu = assembly.wants_gpu
        self.mode = mode
        self._variants: dict[tuple[Options, Device | None], Variants] = {}
        self._last: list[tuple[KnownShapes, Facts]] = []  # of the last run, if there was one

    def built(self, options: Options, device: Device, variant: Variant) -> Built:
        key = (options, device, variant)
        if key not in self._built:
            from . import compilation

            self._built[key] = compilation.build(self.assembly.pipeline, *key)
        return self._built[key]

    def _set_inputs(self) -> Buffers:
        buffers = {}
        for argument in self.assembly.pipeline.images:
            with contextlib.suppress(HalideError):
                buffers[argument.name] = cast(ImageInput, self.assembly.inputs[argument.name]).host()
        return buffers

    def device_for(self, buffers: Buffers, wanted: Any) -> Device:
        return device_for(buffers.values(), wanted, self._wants_gpu)

    def expected_device(self, wanted: Any) -> Device:
        """For compiling outside a run: the device that a run with the inputs that are set would take."""
        return self.device_for(self._set_inputs(), wanted)

    def expected_strides(self) -> KnownShapes:
        """For compiling outside a run: the last run's, or else those of the buffers that are set, or usual ones."""
        if self._last:
            return self._last[0][0]
        buffers = {image.name: _empty(image) for image in self.assembly.pipeline.images} | self._set_inputs()
        for output in self.assembly.pipeline.outputs:
            sizes = [
                self._declared.get(output.buffers[0].extent(d).name, LEAST_PIXELS) for d in range(len(output.vars))
            ]
            buffers |= outputs.allocate(self.assembly, [min(max(n, 0), LEAST_PIXELS) for n in sizes], only=[output])
        return tuple(sorted((dict(known_shapes(buffers, {})) | self._declared).items()))

    def variants(self, options: Options, device: Device | None) -> Variants | None:
        """None if the schedule is the same for all runs."""
        pipeline = self.assembly.pipeline
        if pipeline.keeps_schedule(bool(device and device.is_gpu)) or pipeline.shows_its_schedule:
            return None
        if (options, device) not in self._variants:
            number = self.mode.number if isinstance(self.mode, Candidate) else None
            is_plain = self.mode == "plain"
            winners = winners_of(pipeline, options, device) if device and number is None and not is_plain else None
            self._variants[options, device] = Variants(Survey(self.assembly), winners, number, is_plain)
        return self._variants[options, device]

    def expected_variant(self, options: Options, device: Device | None) -> Variant:
        """For describing a run: the last one's variant, or else one for the inputs that are set."""
        layout, variants = self.expected_strides(), self.variants(options, device)
        if variants is None:
            return Variant(layout)
        if self._last:
            return variants.expected(*self._last[0])
        scalars = ((name, each) for name, each in self.assembly.inputs.items() if isinstance(each, ScalarInput))
        params = {name: each.value for name, each in scalars if each.value is not None}
        return variants.expected(layout, variants.survey.facts(self._set_inputs(), params), is_partial=True)

    def compile_ahead(self, options: Options, wanted: Any) -> None:
        device, layout = self.expected_device(wanted), self.expected_strides()
        variants = self.variants(options, device)
        self.built(options, device, variants.promise(layout) if variants else Variant(layout))

    def _built_for(
        self,
        buffers: Buffers,
        params: Mapping[str, Scalar],
        options: Options,
        wanted: Any,
        overwritten: str | None = None,
        is_careful: bool = False,
    ) -> Choice:
        device, layout = self.device_for(buffers, wanted), known_shapes(buffers, self._declared)
        variants = self.variants(options, device)
        facts = variants.survey.facts(buffers, params) if variants else Facts({}, {}, {}, 0)
        self._last[:] = [(layout, facts)]
        layout = (*layout, (in_place_mark(overwritten), 1)) if overwritten else layout
        return self._chosen(layout, facts, is_careful or bool(overwritten), options, device)

    def _chosen(self, layout: KnownShapes, facts: Facts, is_careful: bool, options: Options, device: Device) -> Choice:
        variants, build = self.variants(options, device), partial(self.built, options, device)
        if variants is None:
            return Choice(Variant(layout), build(Variant(layout)), None, facts)
        return Choice(*variants.built(layout, facts, is_careful, build), variants, facts)


def _empty(argument: BufferArgument) -> HostBuffer:
    zeros = (0,) * argument.dimensions
    return HostBuffer(np.empty(zeros, argument.type.dtype), zeros)
