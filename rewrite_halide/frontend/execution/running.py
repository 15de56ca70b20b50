"""Runs one state of a pipeline, on a device or in the interpreter. A repeated run walks no expression."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ... import progress
from ...backend import Device, choose_device, device_for
from ...interpreter import run_pipeline
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import BufferArgument, Function
from ...ir.errors import HalideError, InternalError, reporting_bugs
from ..language.buffer import Buffer
from ..language.images import ImageInput, Input
from ..options import Options
from . import outputs
from .assembly import Assembly, values_of
from .bounds_queries import answer_queries, has_queries
from .outputs import Request
from .parts import only, read_outputs, used_shapes
from .repetition import Repetition
from .shapes import LEAST_PIXELS, KnownShapes, declared_shapes, known_shapes, short_sides

if TYPE_CHECKING:
    from ...backend.runtime.replay import Replay
    from ...lowering import Lowered
    from .compilation import Built

Buffers = dict[str, HostBuffer]
_MAX_ENLARGEMENTS = 4
# An output is enlarged for its readers to at most so many times the elements of all outputs, and so many more.
_MOST_GROWTH, _FEW_ELEMENTS = 4, 1 << 16


class _Arguments(NamedTuple):
    inputs: Buffers
    outputs: Buffers
    params: dict[str, Scalar]
    is_allocated: bool  # the outputs are ours, not the user's

    def result(self, labels: Sequence[str]) -> Buffer | tuple[Buffer, ...] | None:
        return _result([*self.outputs.values()], labels) if self.is_allocated else None


def _result(buffers: list[HostBuffer], labels: Sequence[str]) -> Buffer | tuple[Buffer, ...]:
    return tuple(map(Buffer._of, buffers, labels)) if buffers[1:] else Buffer._of(buffers[0], labels[0])


class Runner:
    def __init__(self, assembly: Assembly, labels: Sequence[str]) -> None:
        """`labels` has the user's name for each output buffer's Func."""
        self.assembly, self._labels, self.label = assembly, labels, labels[0]
        self._built: dict[tuple[Any, ...], Built] = {}
        self._declared = declared_shapes(assembly)
        self._wants_gpu = assembly.wants_gpu
        self._parts: dict[tuple[str, ...], Runner] = {}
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
        for output in self.assembly.pipeline.outputs:
            sizes = [
                self._declared.get(output.buffers[0].extent(d).name, LEAST_PIXELS) for d in range(len(output.vars))
            ]
            buffers |= outputs.allocate(self.assembly, [min(max(n, 0), LEAST_PIXELS) for n in sizes], only=[output])
        return tuple(sorted((dict(known_shapes(buffers, {})) | self._declared).items()))

    def _built_for(self, buffers: Buffers, options: Options, wanted: Any) -> Built:
        device, shapes = device_for(buffers.values(), wanted, self._wants_gpu), known_shapes(buffers, self._declared)
        if not self.assembly.pipeline.is_scheduled or (device.is_gpu and not self._wants_gpu):
            for name in (output.buffers[0].name for output in self.assembly.pipeline.outputs):
                shapes += short_sides(name, buffers[name])
        self._last_shapes = shapes
        return self.built(options, device, shapes)

    def _arguments(self, request: Any, given: Mapping[Input, Any]) -> _Arguments:
        inputs, params = self.assembly.bind(given)
        results, is_allocated = outputs.requested(self.assembly, request)
        self.assembly.check_requirements(inputs | results, params)
        return _Arguments(inputs, results, params, is_allocated)

    def lowered(self, options: Options, wanted: Any) -> Lowered:
        from .compilation import lower

        return lower(self.assembly.pipeline, options, self.expected_device(wanted), self.expected_strides()).lowered

    def interpret(self, request: Request) -> Any:
        arguments = self._arguments(request, {})
        if any(buffer.device for buffer in arguments.outputs.values()):
            raise HalideError("interpret computes on the host, so it cannot fill a pyopencl array")
        inputs = {name: buffer.on_host() for name, buffer in arguments.inputs.items()}
        with reporting_bugs(f"interpreting {self.label}"):
            run_pipeline(self.assembly.pipeline, inputs | arguments.outputs, arguments.params)
        return arguments.result(self._labels)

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
                return _result(new, self._labels) if new else None
        self._repetition = None
        if has_queries(self.assembly, request, given):
            return answer_queries(self.assembly, self.lowered(options, device), request, given)
        with progress.watching(self.label):
            return self._run(request, given, options, device, staged)

    def _run(
        self, request: Request, given: Mapping[Input, Any], options: Options, device: Any, staged: list[Array] | None
    ) -> Any:
        arguments = self._arguments(request, given)
        replay = self._fill(arguments, options, device, staged)
        if replay and not self.assembly.requires_contents:
            settings = options, choose_device(device, wants_gpu=self._wants_gpu)
            buffers = arguments.inputs | arguments.outputs
            self._repetition = Repetition(self.assembly, replay, settings, buffers, arguments.params)
        return arguments.result(self._labels)

    def _fill(self, arguments: _Arguments, options: Options, device: Any, staged: list[Array] | None) -> Replay | None:
        """One program computes all the outputs that have points, if their buffers let it."""
        wanted = self.assembly.pipeline.outputs
        filled = [output for output in wanted if arguments.outputs[output.buffers[0].name].array.size]
        if 0 < len(filled) < len(wanted):
            parts = [filled]
        else:
            try:
                return self._fill_together(arguments, options, device, staged)
            except InternalError:
                raise
            except HalideError:
                if not read_outputs(self.assembly.pipeline):
                    raise
            # A reader may need what no buffer of an output can hold. By itself, it has storage of its own for that.
            parts = [[output] for output in wanted]
        copies = outputs.staged(arguments.inputs, arguments.outputs)  # or one part could change what the next reads
        inputs = {name: copies.get(name, buffer) for name, buffer in arguments.inputs.items()}
        for part in parts:
            self._fill_part(part, arguments._replace(inputs=inputs), options, device, staged)
        return None

    def _fill_part(
        self, part: Sequence[Function], arguments: _Arguments, options: Options, device: Any, staged: list[Array] | None
    ) -> None:
        if (names := tuple(output.name for output in part)) not in self._parts:
            self._parts[names] = Runner(only(self.assembly, names), self._labels)
        runner, values = (
            self._parts[names],
            self.assembly.values(arguments.inputs | arguments.outputs, arguments.params),
        )
        results = {each.name: arguments.outputs[each.name] for each in runner.assembly.outputs}
        params = {param.name: values[param.name] for param in runner.assembly.pipeline.params}
        runner._fill(arguments._replace(outputs=results, params=params), options, device, staged)

    def _fill_together(
        self, arguments: _Arguments, options: Options, device: Any, staged: list[Array] | None
    ) -> Replay | None:
        inputs, results, params, _ = arguments
        copies, replay = outputs.staged(inputs, results), None
        buffers = inputs | results | copies
        built = self._built_for(buffers, options, device)
        try:
            if all(result.array.size for result in results.values()):
                replay = built.executable.run(buffers, params, staged)
        except HalideError:
            if not (larger := self._enlarged(built, buffers, arguments)):
                raise
            for _ in range(_MAX_ENLARGEMENTS):  # a larger output can round up further
                larger |= self._enlarged(built, buffers | larger, arguments)
            for name in () if arguments.is_allocated else larger:  # a pipeline may leave some elements as they are
                Buffer._of(larger[name], name).copy_from(Buffer._of(results[name], name))
            copies |= larger
            buffers |= larger
            self._built_for(buffers, options, device).executable.run(buffers, params, staged)
        for name in copies.keys() & results.keys():
            Buffer._of(results[name], name).copy_from(Buffer._of(copies[name], name))
        return None if copies else replay

    def _enlarged(self, built: Built, buffers: Buffers, arguments: _Arguments) -> Buffers:
        """New outputs, where a schedule, an update or a reader goes outside those asked for. Halide too crops them.

        The user's own buffer is replaced only for a reader.
        """
        pipeline, values = self.assembly.pipeline, self.assembly.values(buffers, arguments.params)
        read, larger = read_outputs(pipeline), Buffers()
        for output, region in zip(pipeline.outputs, built.output_regions, strict=True):
            asked, mins, extents = buffers[output.buffers[0].name], [], []
            for needed, low, extent in zip(region, asked.mins, asked.array.shape, strict=True):
                start, size = values_of(needed, values, buffers)
                mins.append(min(start, low))
                extents.append(max(start + size, low + extent) - mins[-1])
            if tuple(extents) == asked.array.shape:
                continue
            may_grow = arguments.is_allocated
            if output.name in read:
                room = _MOST_GROWTH * sum(each.array.size for each in arguments.outputs.values()) + _FEW_ELEMENTS
                is_on_host = not any(buffers[each.name].device for each in output.buffers)
                may_grow = is_on_host and prod(extents) <= room and not used_shapes(self.assembly, output)
            if not may_grow:
                return {}
            larger |= outputs.allocate(self.assembly, extents, tuple(mins), [output])
        return larger


def _empty(argument: BufferArgument) -> HostBuffer:
    zeros = (0,) * argument.dimensions
    return HostBuffer(np.empty(zeros, argument.type.dtype), zeros)
