"""What a Func and a Pipeline can both do: compile, and run."""

from __future__ import annotations

import functools
import sys
from collections import abc
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, Unpack

from ...backend import Device, dialect_of, emit, emit_for, list_devices
from ...ir.buffers import Array
from ...ir.definitions import Pipeline
from ...ir.errors import HalideError
from ...ir.names import as_typed
from ..enums import ArgumentKind, StmtOutputFormat, TargetFeature
from ..language.buffer import Buffer, host_of
from ..language.definitions import FuncState
from ..language.images import Input
from ..language.origins import add_origins
from ..language.params import Argument, ArgumentLike, ScalarInput, input_of
from ..language.values import scalar_of
from ..offered import HalideClass
from ..options import Keywords, Mode, Options, PathLike, Schedule, mode_of, options_of
from ..target import Target
from ..target_queries import answers_for
from .assembly import assemble
from .bounds_queries import infer_input_bounds
from .callables import Callable
from .outputs import Request, request_of
from .running import Runner
from .variants import Variant

if TYPE_CHECKING:
    from ...lowering.partition import PartitionReport
    from ...lowering.shaders import Attribute
    from ..profiling import Profile
    from .compilation import Compilation
    from .tuning import Tuning

P = ParamSpec("P")
R = TypeVar("R")
_WRITTEN = Keywords(schedule="written")


class _Described(NamedTuple):
    pipeline: Pipeline
    options: Options
    device: Device | None
    variant: Variant


def _naming_as_typed(function: abc.Callable[P, R]) -> abc.Callable[P, R]:
    """For a function whose first argument is a Realizable or a Runner."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except HalideError as error:
            error.args = (as_typed(str(error)), *error.args[1:])
            runner = args[0]._last_runner if isinstance(args[0], Realizable) else args[0]
            if isinstance(runner, Runner) and runner.assembly.is_current:
                add_origins(error, runner.assembly.origins)
            raise

    return wrapper


def _value_of(parameter: Input, value: Any) -> Any:
    if isinstance(parameter, ScalarInput):
        return scalar_of(parameter.variable.type, value, f"Param {parameter.label}")
    return host_of(value)


def _realize_profiled(runner: Runner, *arguments: Any) -> Any:
    from ..profiling.session import profile_run

    print(profile := profile_run(runner, *arguments))
    return profile.result


def _realizer(target: Target | None) -> abc.Callable[..., Any]:
    """`Runner.realize`, or what the target puts in its place."""
    is_profiled = isinstance(target, Target) and target.has_feature(TargetFeature.Profile)
    return _realize_profiled if is_profiled else Runner.realize


class Realizable(HalideClass):
    _state: FuncState
    _is_autoscheduled = False
    _runners: Mapping[Mode, Runner] = {}
    _last_runner: Runner | None = None

    def _assembled(self, mode: Mode) -> Runner:
        labels = [self._state.label] * len(self._state.function().types)
        return Runner(assemble([self._state], None, mode), labels, mode)

    def _runner(self, keywords: Keywords = _WRITTEN) -> Runner:
        mode = mode_of(keywords, self._is_autoscheduled)
        runner = self._runners.get(mode)
        if runner is None or not runner.assembly.is_current:
            runner = self._assembled(mode)
            self._runners = {**self._runners, mode: runner}
        self._last_runner = runner
        return runner

    def _described(self, target: Target | None, keywords: Keywords) -> _Described:
        """What a run would compile. A machine with no device is taken for its CPU, unless one was asked for."""
        runner, options, wanted = self._runner(keywords), options_of(target, keywords), keywords.get("device")
        device = runner.expected_device(wanted) if wanted is not None or list_devices() else None
        return _Described(runner.assembly.pipeline, options, device, runner.expected_variant(options, device))

    @_naming_as_typed
    def realize(
        self,
        sizes: Request = (),
        target: Target | None = None,
        *,
        dst: Request | None = None,
        **keywords: Unpack[Keywords],
    ) -> Any:
        """Run on an OpenCL device, into buffers, or to sizes, giving a Buffer (a tuple of them for a Tuple)."""
        request = request_of(sizes, dst)
        options, realize = options_of(target, keywords), Runner.realize if target is None else _realizer(target)
        return realize(self._runner(keywords), request, answers_for(target), options, keywords.get("device"))

    @_naming_as_typed
    def profile(
        self,
        sizes: Request = (),
        target: Target | None = None,
        *,
        dst: Request | None = None,
        **keywords: Unpack[Keywords],
    ) -> Profile:
        """Run as `realize` does, and give the time and bytes of each kernel and Func, and the loops to look at."""
        from ..profiling.session import profile_run

        request, options = request_of(sizes, dst), options_of(target, keywords)
        return profile_run(self._runner(keywords), request, answers_for(target), options, keywords.get("device"))

    @_naming_as_typed
    def autotune(
        self,
        sizes: Request = (),
        seconds: float = 60,
        *,
        target: Target | None = None,
        dst: Request | None = None,
        **keywords: Unpack[Keywords],
    ) -> Tuning:
        """Time the best few automatic schedules for such a run. The fastest is used from then on, in any process."""
        from .tuning import autotune

        request, options = request_of(sizes, dst), options_of(target, keywords)
        return autotune(self._runner(keywords), request, answers_for(target), options, keywords.get("device"), seconds)

    @_naming_as_typed
    def interpret(self, sizes: Request = ()) -> Any:
        """As `realize`, but in NumPy and straight from the definitions. The schedule plays no part."""
        return self._runner().unassuming().interpret(sizes)

    @_naming_as_typed
    def compile_jit(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> None:
        self._runner(keywords).compile_ahead(options_of(target, keywords), keywords.get("device"))

    @_naming_as_typed
    def compile_to_callable(
        self, arguments: Sequence[ArgumentLike], target: Target | None = None, **keywords: Unpack[Keywords]
    ) -> Callable:
        """A function of the arguments' values, then of the output buffers. Each may be given by name."""
        runner, options = self._runner(keywords), options_of(target, keywords)
        parameters = [input_of(argument) for argument in arguments]
        names = [parameter.label for parameter in parameters] + [as_typed(a.name) for a in runner.assembly.outputs]
        runner.compile_ahead(options, keywords.get("device"))
        answers, device, realize = answers_for(target), keywords.get("device"), _realizer(target)

        @_naming_as_typed
        def run(runner: Runner, values: Sequence[Any]) -> None:
            given = answers | dict(zip(parameters, map(_value_of, parameters, values), strict=True))
            results = list(map(Buffer, values[len(parameters) :]))
            if any(type(value) is Buffer and value._is_query for value in values):
                given |= {p: value for p, value in zip(parameters, values, strict=False) if isinstance(value, Buffer)}
                runner.answer_queries(results, given, options, device)
            else:
                realize(runner, results, given, options, device)

        return Callable(runner.label, names, functools.partial(run, runner))

    @_naming_as_typed
    def lower(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> Compilation:
        """The final `statement`, the program after each of the `passes`, and the rules that `fired`.

        It is lowered for the device that would run it, or for this machine's CPU if there is none.
        """
        from .compilation import lower

        return lower(*self._described(target, keywords))

    def partition_report(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> PartitionReport:
        """For each `likely` tag: the loop, the interval and whether it is tight, or why it was dropped."""
        return self.lower(target, **keywords).lowered.partitioning

    def varying_attributes(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> list[Attribute]:
        """Those of each shader in the pipeline, by slot."""
        return list(self.lower(target, **keywords).lowered.attributes)

    @_naming_as_typed
    def vertex_buffers(self, sizes: Request, target: Target | None = None, **keywords: Unpack[Keywords]) -> list[Array]:
        """Run as `realize` does, and give the vertex buffer of each launch of a shader: a row for each corner."""
        staged: list[Array] = []
        self._runner(keywords).realize(
            sizes, answers_for(target), options_of(target, keywords), keywords.get("device"), staged
        )
        return [vertices.reshape(4, -1) for vertices in staged]

    def compile_to_lowered_stmt(
        self,
        filename: PathLike,
        arguments: Sequence[ArgumentLike] = (),
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: Target | None = None,
        **keywords: Unpack[Keywords],
    ) -> None:
        program = self.lower(target, **keywords).lowered.program
        text = f"{program.body!r}\n"
        if fmt is StmtOutputFormat.HTML:
            from ..statement_page import statement_page

            _, options, device, _ = self._described(target, keywords)
            fast_math = options.fast_math
            emitted = emit_for(program, dialect_of(device, fast_math)) if device else emit(program, fast_math=fast_math)
            text = statement_page(as_typed(program.name), text, emitted.source)
        try:
            Path(filename).write_text(text, encoding="utf-8")
        except OSError as error:
            raise HalideError(f"cannot write {filename}: {error.strerror}") from None

    @_naming_as_typed
    def compile_to_opencl(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> str:
        """The OpenCL C that `realize` runs."""
        runner, options = self._runner(keywords), options_of(target, keywords)
        device = runner.expected_device(keywords.get("device"))
        return runner.built(options, device, runner.expected_variant(options, device)).executable.source

    @_naming_as_typed
    def print_loop_nest(self, *, device: Any = None, schedule: Schedule | None = None) -> None:
        """To standard error, as in Halide."""
        from .compilation import loop_nest_text

        text = loop_nest_text(*self._described(None, {"device": device, "schedule": schedule}))
        print(as_typed(text), end="", file=sys.stderr)

    @_naming_as_typed
    def schedule_source(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> str:
        """The automatic schedule as Python calls, which take `hl` and a `pipeline` with this output."""
        from .scripts import schedule_text

        described = self._described(target, keywords)
        if described.pipeline.keeps_schedule(bool(described.device and described.device.is_gpu)):
            raise HalideError(
                f"{described.pipeline.name} has no automatic schedule: a pipeline with any scheduling call is compiled "
                'as written. print_loop_nest() shows its loops, and schedule="automatic" ignores those calls'
            )
        return schedule_text(*described)

    def print_schedule(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> None:
        print(self.schedule_source(target, **keywords), end="")

    @_naming_as_typed
    def rewritten(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> str:
        """Prints and gives the definitions that a run would get, as Python, with the laws and what they saved."""
        from .scripts import rewritten_text

        as_defined = self._runner({"schedule": "automatic"}).assembly.pipeline
        print(text := rewritten_text(*self._described(target, keywords), as_defined=as_defined), end="")
        return text

    @_naming_as_typed
    def infer_input_bounds(self, dst: Request, target: Target | None = None, **keywords: Unpack[Keywords]) -> None:
        """Give each ImageParam that has no buffer one of zeros, which covers what is read of it.

        A `dst` that is a bounds query takes the shape that the schedule and the constraints need.
        """
        from .compilation import lower

        runner, (_, options, device, _) = self._runner(keywords).unassuming(), self._described(target, keywords)
        lowered = lower(runner.assembly.pipeline, options, device, Variant(runner.expected_strides())).lowered
        infer_input_bounds(runner.assembly, lowered, dst, answers_for(target))

    def infer_arguments(self) -> list[Argument]:
        """The ImageParams, then the Params, each by name."""
        inputs = self._runner().assembly.inputs.values()
        arguments = (Argument(input_) for input_ in inputs if input_.is_argument)
        return sorted(arguments, key=lambda argument: (argument.kind is ArgumentKind.InputScalar, argument.name))
