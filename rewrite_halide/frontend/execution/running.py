"""Runs one state of a pipeline, on a device or in the interpreter. A repeated run walks no expression."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ... import progress
from ...backend import Device, choose_device, device_for
from ...interpreter import run_pipeline
from ...ir import build
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import BufferArgument
from ...ir.errors import HalideError, reporting_bugs
from ...ir.traversal import free_variables
from ..language.buffer import Buffer
from ..language.expr import user_type
from ..language.images import ImageInput, Input
from ..language.params import ImageParamInput
from ..options import Options
from . import outputs
from .assembly import Assembly, values_of
from .outputs import Request
from .repetition import Repetition
from .shapes import LEAST_PIXELS, KnownShapes, declared_shapes, known_shapes, short_sides

if TYPE_CHECKING:
    from ...lowering import Lowered
    from .compilation import Built

Buffers = dict[str, HostBuffer]
_MAX_ENLARGEMENTS = 4


class _Arguments(NamedTuple):
    inputs: Buffers
    outputs: Buffers
    params: dict[str, Scalar]
    is_allocated: bool  # the outputs are ours, not the user's

    def result(self, name: str) -> Buffer | tuple[Buffer, ...] | None:
        return _result([*self.outputs.values()], name) if self.is_allocated else None


def _result(buffers: list[HostBuffer], name: str) -> Buffer | tuple[Buffer, ...]:
    return tuple([Buffer._of(buffer, name) for buffer in buffers]) if buffers[1:] else Buffer._of(buffers[0], name)


class Runner:
    def __init__(self, assembly: Assembly, label: str) -> None:
        self.assembly, self._label = assembly, label
        self._built: dict[tuple[Any, ...], Built] = {}
        self._declared = declared_shapes(assembly)
        self._wants_gpu = assembly.pipeline.has_gpu_loops
        self._last_shapes: KnownShapes | None = None
        self._repetition: Repetition | None = None

    def built(self, options: Options, device: Device, strides: KnownShapes) -> Built:
        key = (options, device, strides)
        if key not in self._built:
            from . import compilation

            self._built[key] = compilation.build(self.assembly.pipeline, *key)
        return self._built[key]

    def _set_inputs(self) -> Buffers:
        """With an empty buffer for each ImageParam that is not set."""
        buffers = {}
        for argument in self.assembly.pipeline.images:
            buffers[argument.name] = _empty(argument)
            with contextlib.suppress(HalideError):
                buffers[argument.name] = cast(ImageInput, self.assembly.inputs[argument.name]).host()
        return buffers

    def expected_device(self, wanted: Any) -> Device:
        """For compiling outside a run: the device that a run with the inputs that are set would take."""
        return device_for(self._set_inputs().values(), wanted, self._wants_gpu)

    def expected_strides(self) -> KnownShapes:
        """For compiling outside a run: the last run's, or else those of the buffers that are set, or usual ones."""
        if self._last_shapes is not None:
            return self._last_shapes
        buffers = self._set_inputs()
        output = self.assembly.outputs[0]
        sizes = [self._declared.get(output.extent(d).name, LEAST_PIXELS) for d in range(output.dimensions)]
        usual = outputs.allocate(self.assembly, [min(max(size, 0), LEAST_PIXELS) for size in sizes])
        return tuple(sorted((dict(known_shapes(buffers | usual, {})) | self._declared).items()))

    def _built_for(self, buffers: Buffers, options: Options, wanted: Any) -> Built:
        device, shapes = device_for(buffers.values(), wanted, self._wants_gpu), known_shapes(buffers, self._declared)
        if not self.assembly.pipeline.is_scheduled or (device.is_gpu and not self._wants_gpu):
            name = self.assembly.outputs[0].name
            shapes += short_sides(name, buffers[name])
        self._last_shapes = shapes
        return self.built(options, device, shapes)

    def _arguments(self, request: Any, given: Mapping[Input, Any]) -> _Arguments:
        inputs, params = self.assembly.bind(given)
        results, is_allocated = outputs.requested(self.assembly, request, inputs)
        self.assembly.check_requirements(inputs | results, params)
        return _Arguments(inputs, results, params, is_allocated)

    def infer_input_bounds(self, request: Request, lowered: Lowered) -> None:
        inputs = self.assembly.inputs.items()
        unset = {name: image for name, image in inputs if isinstance(image, ImageParamInput) and image.buffer is None}
        buffers, params = self.assembly.bind({image: _empty(image.argument) for image in unset.values()})
        results, _ = outputs.requested(self.assembly, request, {})
        values = self.assembly.values(buffers | results, params)
        unknown = {variable for each in self.assembly.pipeline.images if each.name in unset for variable in each.shape}
        for name, image in unset.items():
            region = lowered.input_regions[name] or ((build.i32(0),) * 2,) * image.argument.dimensions
            if any(unknown & free_variables(part) for axis in region for part in axis):
                raise HalideError(
                    f"what is read of {image.label} depends on the shape of an ImageParam that is not set"
                )
            mins, extents = (values_of([axis[part] for axis in region], values, buffers) for part in (0, 1))
            image.buffer = Buffer(user_type(image.argument.type), extents, image.label).translated(mins)

    def interpret(self, request: Request) -> Any:
        arguments = self._arguments(request, {})
        if any(buffer.device for buffer in arguments.outputs.values()):
            raise HalideError("interpret computes on the host, so it cannot fill a pyopencl array")
        inputs = {name: buffer.on_host() for name, buffer in arguments.inputs.items()}
        with reporting_bugs(f"interpreting {self._label}"):
            run_pipeline(self.assembly.pipeline, inputs | arguments.outputs, arguments.params)
        return arguments.result(self._label)

    def realize(
        self,
        request: Request,
        given: Mapping[Input, Any],
        options: Options,
        device: Any,
        staged: list[Array] | None = None,
    ) -> Any:
        if (repetition := self._repetition) and staged is None:
            new = repetition.attempt((options, choose_device(device, wants_gpu=self._wants_gpu)), given, request)
            if new is not None:
                return _result(new, self._label) if new else None
        self._repetition = None
        with progress.watching(self._label):
            return self._run(request, given, options, device, staged)

    def _run(
        self, request: Request, given: Mapping[Input, Any], options: Options, device: Any, staged: list[Array] | None
    ) -> Any:
        inputs, results, params, is_allocated = arguments = self._arguments(request, given)
        buffers = inputs | results
        copies = outputs.staged(buffers)
        buffers |= copies
        built = self._built_for(buffers, options, device)
        try:
            if results[self.assembly.outputs[0].name].array.size:
                replay = built.executable.run(buffers, params, staged)
                if replay and not copies:
                    settings = options, choose_device(device, wants_gpu=self._wants_gpu)
                    self._repetition = Repetition(self.assembly, replay, settings, buffers, params)
        except HalideError:
            if not is_allocated or not (copies := self._enlarged(built, buffers, params)):
                raise
            for _ in range(_MAX_ENLARGEMENTS):  # a larger output can round up further
                copies |= self._enlarged(built, buffers | copies, params)
            buffers |= copies
            self._built_for(buffers, options, device).executable.run(buffers, params, staged)
        for name in copies.keys() & results.keys():
            Buffer._of(results[name], name).copy_from(Buffer._of(copies[name], name))
        return arguments.result(self._label)

    def _enlarged(self, built: Built, buffers: Buffers, params: Mapping[str, Scalar]) -> Buffers:
        """New outputs, if the schedule or an update writes outside those asked for. Halide too crops such ones."""
        asked, values = buffers[self.assembly.outputs[0].name], self.assembly.values(buffers, params)
        mins, extents = [], []
        for needed, low, extent in zip(built.output_region, asked.mins, asked.array.shape, strict=True):
            start, size = values_of(needed, values, buffers)
            mins.append(min(start, low))
            extents.append(max(start + size, low + extent) - mins[-1])
        return {} if tuple(extents) == asked.array.shape else outputs.allocate(self.assembly, extents, tuple(mins))


def _empty(argument: BufferArgument) -> HostBuffer:
    zeros = (0,) * argument.dimensions
    return HostBuffer(np.empty(zeros, argument.type.dtype), zeros)
