"""What a Func and a Pipeline can both do: compile, and run."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack

import numpy as np

from ..interpreter import evaluate, run_pipeline
from ..ir.buffers import Array, HostBuffer, Scalar
from ..ir.errors import HalideError
from ..ir.names import as_typed
from . import outputs
from .assembly import Assembly, assemble
from .buffer import Buffer
from .definitions import FuncState
from .enums import StmtOutputFormat
from .images import ImageInput, Input
from .offered import HalideClass
from .options import Keywords, PathLike, options_of
from .params import Argument, ArgumentLike, ScalarInput, input_of
from .target import Target
from .values import scalar_of

if TYPE_CHECKING:
    from ..backend import Executable
    from ..lowering import Lowered
    from .compilation import Compilation, UnitStrides

P = ParamSpec("P")
R = TypeVar("R")
Request = Sequence[int] | Buffer | Array | Sequence[Buffer | Array]
Buffers = dict[str, HostBuffer]


def _naming_as_typed(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except HalideError as error:
            error.args = (as_typed(str(error)),)
            raise

    return wrapper


def _host(buffer: Buffer | Array) -> HostBuffer:
    return (buffer if isinstance(buffer, Buffer) else Buffer(buffer))._host


def _destinations(request: Request, dimensions: int) -> list[HostBuffer] | None:
    """None if the request is for sizes, as a short NumPy array of integers is in Halide."""
    if isinstance(request, np.ndarray) and request.shape == (dimensions,) and request.dtype.kind == "i":
        return None
    if isinstance(request, Buffer | np.ndarray):
        return [_host(request)]
    if not isinstance(request, Sequence):
        raise HalideError(f"expected a list of sizes or a Buffer, as in realize([640, 480]), not {request!r}")
    return [_host(item) for item in request] if request and isinstance(request[0], Buffer | np.ndarray) else None  # type: ignore[arg-type]


def _unit_strides(buffers: Mapping[str, HostBuffer]) -> UnitStrides:
    found = [(name, outputs.unit_dimension(buffer.array)) for name, buffer in buffers.items()]
    return tuple([(name, dimension) for name, dimension in found if dimension is not None])


def _expected_strides(assembly: Assembly) -> UnitStrides:
    """For compiling before the run: those of the buffers that are set, and the usual ones for the rest."""
    buffers = {}
    for argument in assembly.pipeline.images:
        buffers[argument.name] = HostBuffer(np.empty((0,) * argument.dimensions), ())
        with contextlib.suppress(HalideError):
            buffers[argument.name] = assembly.inputs[argument.name].host()  # type: ignore[attr-defined]
    return _unit_strides(buffers | outputs.allocate(assembly, [2] * len(assembly.pipeline.output.vars)))


class Realizable(HalideClass):
    _state: FuncState
    _cache: tuple[Assembly, dict[Any, tuple[Lowered, Executable]]] | None = None

    def _current(self) -> tuple[Assembly, dict[Any, tuple[Lowered, Executable]]]:
        cache = self._cache
        if cache is None or not cache[0].is_current:
            cache = self._cache = (assemble(self._state), {})
        return cache

    def _built(self, strides: UnitStrides, target: Target | None, keywords: Keywords) -> tuple[Lowered, Executable]:
        from ..backend import choose_device

        assembly, built = self._current()
        key = (options_of(target, keywords), choose_device(keywords.get("device")), strides)
        if key not in built:
            from .compilation import build

            built[key] = build(assembly.pipeline, *key)
        return built[key]

    def _results(self, buffers: Buffers) -> Any:
        results = tuple([Buffer._of(buffer, self._state.label) for buffer in buffers.values()])
        return results if results[1:] else results[0]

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
        return self._realize(sizes if dst is None else dst, {}, target, keywords)

    def _realize(self, request: Any, given: Mapping[Input, Any], target: Target | None, keywords: Keywords) -> Any:
        assembly = self._current()[0]
        inputs, params = assembly.bind(given)
        destinations = _destinations(request, len(self._state.vars))
        results = (
            outputs.adopt(assembly, destinations, inputs) if destinations else outputs.allocate(assembly, request)
        )
        buffers = inputs | results
        assembly.check_requirements(buffers, params)
        copies = outputs.staged(buffers, results if destinations else ())
        buffers |= copies
        lowered, executable = self._built(_unit_strides(buffers), target, keywords)
        if buffers[assembly.outputs[0].name].array.size:
            try:
                executable.run(buffers, params)
            except HalideError:
                if destinations or not (larger := _enlarged(assembly, lowered, buffers, params)):
                    raise
                self._built(_unit_strides(buffers | larger), target, keywords)[1].run(buffers | larger, params)
                copies = larger
        for name in copies.keys() & results.keys():
            Buffer._of(results[name], name).copy_from(Buffer._of(copies[name], name))
        return None if destinations else self._results(results)

    @_naming_as_typed
    def interpret(self, sizes: Request = ()) -> Any:
        """As `realize`, but in NumPy and straight from the definitions. The schedule plays no part."""
        request: Any = sizes
        assembly = self._current()[0]
        inputs, params = assembly.bind()
        destinations = _destinations(request, len(self._state.vars))
        results = (
            outputs.adopt(assembly, destinations, inputs) if destinations else outputs.allocate(assembly, request)
        )
        assembly.check_requirements(inputs | results, params)
        run_pipeline(assembly.pipeline, inputs | results, params)
        return None if destinations else self._results(results)

    @_naming_as_typed
    def compile_jit(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> None:
        self._built(_expected_strides(self._current()[0]), target, keywords)

    @_naming_as_typed
    def compile_to_callable(
        self, arguments: Sequence[ArgumentLike], target: Target | None = None, **keywords: Unpack[Keywords]
    ) -> Callable[..., None]:
        """A function of the arguments' values, then of the output buffers. Each may be given by name."""
        parameters = [input_of(argument) for argument in arguments]
        self.compile_jit(target, **keywords)
        names = [input_.label for input_ in parameters] + [as_typed(a.name) for a in self._current()[0].outputs]

        @_naming_as_typed
        def call(*args: Any, **named: Any) -> None:
            values = [*args, *(named.pop(name) for name in names[len(args) :] if name in named)]
            if named or len(values) != len(names):
                raise HalideError(f"{self._state.label} takes {len(names)} arguments: {', '.join(names)}")
            given: dict[Input, Any] = {
                p: scalar_of(p.variable.type, v, f"Param {p.label}") if isinstance(p, ScalarInput) else _host(v)
                for p, v in zip(parameters, values, strict=False)
            }
            self._realize([Buffer(value) for value in values[len(parameters) :]], given, target, keywords)

        return call

    @_naming_as_typed
    def lower(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> Compilation:
        """The program after each pass, the partitioning report and the rules that fired.

        It is lowered as for a CPU unless `device` is given, so no device is needed.
        """
        from ..backend import choose_device
        from .compilation import lower

        assembly, device = self._current()[0], keywords.get("device")
        is_gpu = device is not None and choose_device(device).is_gpu
        return lower(assembly.pipeline, options_of(target, keywords), is_gpu, _expected_strides(assembly))

    def compile_to_lowered_stmt(
        self,
        filename: PathLike,
        arguments: Sequence[ArgumentLike] = (),
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: Target | None = None,
        **keywords: Unpack[Keywords],
    ) -> None:
        Path(filename).write_text(f"{self.lower(target, **keywords).lowered.program.body!r}\n", encoding="utf-8")

    @_naming_as_typed
    def compile_to_opencl(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> str:
        """The OpenCL C that `realize` runs."""
        return self._built(_expected_strides(self._current()[0]), target, keywords)[1].source

    @_naming_as_typed
    def print_loop_nest(self) -> None:
        from .compilation import loop_nest_text

        # To standard error, as in Halide.
        print(as_typed(loop_nest_text(self._current()[0].pipeline, options_of(None, {}))), file=sys.stderr)

    def infer_arguments(self) -> list[Argument]:
        """The ImageParams, then the Params, each by name."""
        inputs = [input_ for input_ in self._current()[0].inputs.values() if input_.is_argument]
        return [Argument._of(i) for i in sorted(inputs, key=lambda i: (not isinstance(i, ImageInput), i.label))]


def _enlarged(assembly: Assembly, lowered: Lowered, buffers: Buffers, params: Mapping[str, Scalar]) -> Buffers:
    """New outputs, if the schedule or an update writes outside the ones asked for. Halide does the same, and crops."""
    if lowered.output_region is None:
        return {}
    values, asked = assembly.values(buffers, params), buffers[assembly.outputs[0].name]
    mins, extents = [], []
    for (low, extent), asked_low, asked_extent in zip(
        lowered.output_region, asked.mins, asked.array.shape, strict=True
    ):
        start, size = (int(evaluate(part, values)) for part in (low, extent))
        mins.append(min(start, asked_low))
        extents.append(max(start + size, asked_low + asked_extent) - mins[-1])
    return {} if tuple(extents) == asked.array.shape else outputs.allocate(assembly, extents, tuple(mins))
