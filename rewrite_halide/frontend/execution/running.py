"""Runs one state of a pipeline, on a device or in the interpreter. A repeated run walks no expression."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ... import progress
from ...backend import Device, choose_device, device_for
from ...interpreter import run_pipeline
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import BufferArgument, in_place_mark
from ...ir.errors import HalideError, InternalError, reporting_bugs
from ...ir.nodes import Call, Expr
from ..language.buffer import Buffer
from ..language.images import ImageInput, Input
from ..language.params import ScalarInput
from ..options import Candidate, Mode, Options
from . import outputs
from .assembly import Assembly
from .assumptions import are_met
from .bounds_queries import answer_queries, has_queries
from .enlargement import enlarged, outgrown
from .in_place import is_pointwise
from .outputs import Request
from .parts import only, read_outputs
from .repetition import Repetition
from .variants import (
    LEAST_PIXELS,
    Facts,
    KnownShapes,
    Number,
    Survey,
    Variant,
    Variants,
    declared_shapes,
    known_shapes,
    winners_of,
)

if TYPE_CHECKING:
    from ...backend.runtime.replay import Replay
    from .compilation import Built

Buffers = dict[str, HostBuffer]


class _Apart(Exception):
    """The outputs must be computed one by one."""


class Choice(NamedTuple):
    variant: Variant
    built: Built
    among: Variants | None
    facts: Facts


class Arguments(NamedTuple):
    inputs: Buffers
    outputs: Buffers
    params: dict[str, Scalar]
    is_allocated: bool  # the outputs are ours, not the user's

    def result(self, labels: Sequence[str]) -> Buffer | tuple[Buffer, ...] | None:
        return _result([*self.outputs.values()], labels) if self.is_allocated else None


def _result(buffers: list[HostBuffer], labels: Sequence[str]) -> Buffer | tuple[Buffer, ...]:
    return tuple(map(Buffer._of, buffers, labels)) if buffers[1:] else Buffer._of(buffers[0], labels[0])


class Runner:
    def __init__(self, assembly: Assembly, labels: Sequence[str], mode: Mode = "written") -> None:
        """`labels` has the user's name for each output buffer's Func."""
        self.assembly, self._labels, self.label = assembly, labels, labels[0]
        self._built: dict[tuple[Any, ...], Built] = {}
        self._declared = declared_shapes(assembly)
        self._wants_gpu = assembly.wants_gpu
        self._parts: dict[tuple[str, ...], Runner] = {}
        self._copied: set[str] = set()  # the inputs that no program can work on in place
        self.mode = mode
        self._variants: dict[tuple[Options, Device | None], Variants] = {}
        self._last: list[tuple[KnownShapes, Facts]] = []  # of the last run, if there was one
        self._repetition: Repetition | None = None
        self._assumed: Mapping[Expr, Number] = {}
        self._otherwise: Runner | None = None

    def assuming(self, assumed: Mapping[Expr, Number], otherwise: Runner) -> Runner:
        """A runner that has these values for constants, and hands the runs that have others to `otherwise`."""
        from ...schedule.constants import with_constants

        assembly = replace(self.assembly, pipeline=with_constants(self.assembly.pipeline, assumed))
        runner = Runner(assembly, self._labels, self.mode)
        runner._assumed, runner._otherwise = assumed, otherwise
        parts = (part for buffer in (*assembly.pipeline.images, *assembly.outputs) for part in buffer.shape)
        runner._declared |= {part.name: int(assumed[part]) for part in parts if part in assumed}
        return runner

    def unassuming(self) -> Runner:
        return self._otherwise or self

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

    def forget_last_run(self) -> None:
        """The next one then chooses its variant afresh."""
        self._repetition = None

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

    def arguments(self, request: Any, given: Mapping[Input, Any]) -> Arguments:
        inputs, params = self.assembly.bind(given)
        results, is_allocated = outputs.requested(self.assembly, request)
        self.assembly.check_requirements(inputs | results, params)
        return Arguments(inputs, results, params, is_allocated)

    def answer_queries(self, request: Request, given: Mapping[Input, Any], options: Options, wanted: Any) -> None:
        """From the code for runs of any size."""
        from .compilation import lower

        runner = self.unassuming()
        general = options, runner.expected_device(wanted), Variant(runner.expected_strides())
        answer_queries(runner.assembly, lower(runner.assembly.pipeline, *general).lowered, request, given)

    def interpret(self, request: Request) -> Any:
        arguments = self.arguments(request, {})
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
            return self.answer_queries(request, given, options, device)
        with progress.watching(self.label):
            return self._run(request, given, options, device, staged)

    def _run(
        self, request: Request, given: Mapping[Input, Any], options: Options, device: Any, staged: list[Array] | None
    ) -> Any:
        arguments = self.arguments(request, given)
        buffers = arguments.inputs | arguments.outputs
        if self._otherwise and not are_met(self._assumed, self.assembly.values(buffers, arguments.params), buffers):
            return self.unassuming().realize(request, given, options, device, staged)
        try:
            replay = self.fill(arguments, options, device, staged)
        except HalideError as error:
            if not self._otherwise or isinstance(error, InternalError) or not self._may_repeat(arguments):
                raise
            return self.unassuming().realize(request, given, options, device, staged)
        if replay and not (self.assembly.requires_contents or any(isinstance(term, Call) for term in self._assumed)):
            settings = options, choose_device(device, wants_gpu=self._wants_gpu)
            self._repetition = Repetition(self.assembly, replay, settings, buffers, arguments.params)
        return arguments.result(self._labels)

    def _may_repeat(self, arguments: Arguments) -> bool:
        """Whether a run that failed has left nothing that another would read, or show again."""
        pipeline, pairs = self.assembly.pipeline, product(arguments.inputs.values(), arguments.outputs.values())
        is_read = any(output.has_undef for output in pipeline.outputs)
        return not (is_read or pipeline.shows_its_schedule or any(outputs.overlap(a.array, b.array) for a, b in pairs))

    def fill(self, arguments: Arguments, options: Options, device: Any, staged: list[Array] | None) -> Replay | None:
        """One program computes all the outputs that have points, if their buffers let it."""
        wanted = self.assembly.pipeline.outputs
        filled = [output for output in wanted if arguments.outputs[output.buffers[0].name].array.size]
        if 0 < len(filled) < len(wanted):
            parts = [filled]
        else:
            with contextlib.suppress(_Apart):
                return self._fill_together(arguments, options, device, staged)
            parts = [[output] for output in wanted]
        copies = outputs.staged(arguments.inputs, arguments.outputs)  # or one part could change what the next reads
        inputs = {name: copies.get(name, buffer) for name, buffer in arguments.inputs.items()}
        values = self.assembly.values(arguments.inputs | arguments.outputs, arguments.params)
        for part in parts:
            runner = self._part(tuple(output.name for output in part))
            results = {each.name: arguments.outputs[each.name] for each in runner.assembly.outputs}
            params = {param.name: values[param.name] for param in runner.assembly.pipeline.params}
            runner.fill(Arguments(inputs, results, params, arguments.is_allocated), options, device, staged)
        return None

    def _part(self, names: tuple[str, ...]) -> Runner:
        if names not in self._parts:
            self._parts[names] = Runner(only(self.assembly, names), self._labels, self.mode)
        return self._parts[names]

    def _fill_together(
        self, arguments: Arguments, options: Options, device: Any, staged: list[Array] | None
    ) -> Replay | None:
        inputs, results, params, is_allocated = arguments
        overwritten = None if is_allocated else self._overwritten(arguments, options, device)
        copies = outputs.staged({name: each for name, each in inputs.items() if name != overwritten}, results)
        buffers, replay, refused = inputs | results | copies, None, None
        with self._or_apart():
            choice = self._built_for(buffers, params, options, device, overwritten)
        is_pending = all(result.array.size for result in results.values())
        if is_pending and choice.variant.has_long_rows:
            try:
                replay, is_pending = choice.built.executable.run(buffers, params, staged), False
            except InternalError:
                raise
            except HalideError:
                refused = choice
        if refused:
            with self._or_apart():
                choice = self._built_for(buffers, params, options, device, is_careful=True)
        try:
            if is_pending:
                replay = choice.built.executable.run(buffers, params, staged)
        except HalideError:
            if not outgrown(self.assembly, choice.built, buffers, params):
                raise
            with self._or_apart():
                if not (larger := enlarged(self.assembly, choice.built, buffers, params, is_allocated)):
                    raise
                copies |= larger
                buffers |= larger
                choice = self._built_for(buffers, params, options, device, is_careful=True)
                choice.built.executable.run(buffers, params, staged)
        if refused and refused.among:
            refused.among.was_too_short(refused.variant, refused.facts)
        for name in copies.keys() & results.keys():
            Buffer._of(results[name], name).copy_from(Buffer._of(copies[name], name))
        return None if copies or overwritten or choice.variant.rests_on_contents else replay

    @contextlib.contextmanager
    def _or_apart(self) -> Iterator[None]:
        """A reader may need of an output what no buffer can hold. By itself, it has storage of its own for that."""
        try:
            yield
        except HalideError as error:
            if isinstance(error, InternalError) or not read_outputs(self.assembly.pipeline):
                raise
            raise _Apart from error

    def _overwritten(self, arguments: Arguments, options: Options, device: Any) -> str | None:
        """The input that is the output too, if a program can work on it in place."""
        output = arguments.outputs[self.assembly.outputs[0].name]
        name = next((name for name, each in arguments.inputs.items() if outputs.is_same(each, output)), None)
        if name is None or name in self._copied:
            return None
        with contextlib.suppress(HalideError):
            if is_pointwise(self.assembly.pipeline, name):
                self._built_for(arguments.inputs | arguments.outputs, arguments.params, options, device, name)
                return name
        self._copied.add(name)
        return None


def _empty(argument: BufferArgument) -> HostBuffer:
    zeros = (0,) * argument.dimensions
    return HostBuffer(np.empty(zeros, argument.type.dtype), zeros)
