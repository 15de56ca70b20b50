"""Runs one state of a pipeline, on a device or in the interpreter. A repeated run walks no expression."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from ... import progress
from ...backend import choose_device
from ...interpreter import run_pipeline
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.errors import HalideError, InternalError, reporting_bugs
from ...ir.nodes import Call, Expr
from ..language.buffer import Buffer
from ..language.images import Input
from ..options import Mode, Options
from . import outputs
from .assembly import Assembly
from .assumptions import are_met
from .bounds_queries import answer_queries, has_queries
from .enlargement import enlarged, outgrown
from .in_place import is_pointwise
from .outputs import Request
from .parts import only, read_outputs
from .programs import Buffers, Programs
from .repetition import Repetition
from .variants import Number, Variant

if TYPE_CHECKING:
    from ...backend.runtime.replay import Replay


class _Apart(Exception):
    """The outputs must be computed one by one."""


class Arguments(NamedTuple):
    inputs: Buffers
    outputs: Buffers
    params: dict[str, Scalar]
    is_allocated: bool  # the outputs are ours, not the user's

    def result(self, labels: Sequence[str]) -> Buffer | tuple[Buffer, ...] | None:
        return _result([*self.outputs.values()], labels) if self.is_allocated else None


def _result(buffers: list[HostBuffer], labels: Sequence[str]) -> Buffer | tuple[Buffer, ...]:
    return tuple(map(Buffer._of, buffers, labels)) if buffers[1:] else Buffer._of(buffers[0], labels[0])


class Runner(Programs):
    def __init__(self, assembly: Assembly, labels: Sequence[str], mode: Mode = "written") -> None:
        """`labels` has the user's name for each output buffer's Func."""
        super().__init__(assembly, mode)
        self._labels, self.label = labels, labels[0]
        self._parts: dict[tuple[str, ...], Runner] = {}
        self._copied: set[str] = set()  # the inputs that no program can work on in place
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

    def forget_last_run(self) -> None:
        """The next one then chooses its variant afresh."""
        self._repetition = None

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
        try:
            arguments = self.arguments(request, given)
        except HalideError:
            if not self._otherwise:
                raise
            return self.unassuming().realize(request, given, options, device, staged)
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
