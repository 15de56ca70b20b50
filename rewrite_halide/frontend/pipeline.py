"""Pipeline: one or more Funcs as outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Unpack

from ..ir.errors import HalideError
from .execution.outputs import Request, destinations, overlap, request_of
from .execution.realization import Realizable, in_argument_order
from .execution.running import Runner
from .func import Func, states_of
from .language.buffer import Buffer
from .language.definitions import FuncState
from .language.params import Argument
from .offered import not_offered
from .options import Keywords
from .scheduling.loops import listed
from .target import Target


class _Output(Realizable):
    def __init__(self, state: FuncState, others: Sequence[FuncState]) -> None:
        self._state, self._roots = state, others


class Pipeline(Realizable):
    """Each output is computed in its turn, so a producer that several share is computed for each."""

    def __init__(self, output: Func | Sequence[Func]) -> None:
        states = states_of(output)
        if not states:
            raise HalideError("a Pipeline needs at least one output")
        self._funcs: list[Func] = listed([output])
        for state in states:
            state.function()
        self._state = states[0]
        self._outputs = [_Output(state, [other for other in states if other is not state]) for state in states]

    def _runner(self) -> Runner:
        if self._outputs[1:]:
            not_offered("Compiling a Pipeline with several outputs to one statement, source or callable")
        return self._outputs[0]._runner()

    def _requests(self, request: Request) -> Iterator[tuple[_Output, Request]]:
        """The same sizes for each output, or its share of the buffers."""
        given = destinations(request, self._outputs[0]._runner().assembly.outputs[0])
        counts = [func.outputs() for func in self._funcs]
        if given and len(given) != sum(counts):
            raise HalideError(f"{self!r} has {sum(counts)} values, but {len(given)} buffers were given")
        if given and self._outputs[1:]:
            inputs = [host for output in self._outputs for host in output._runner().assembly.bind()[0].values()]
            if any(overlap(a.array, b.array) for i, a in enumerate(given) for b in (*given[:i], *inputs)):
                raise HalideError(f"an output of {self!r} overlaps another buffer: give it a buffer of its own")
        buffers = (Buffer._of(host, "buffer") for host in given)
        for output, count in zip(self._outputs, counts, strict=True):
            yield output, list(islice(buffers, count)) or request

    def realize(
        self,
        sizes: Request = (),
        target: Target | None = None,
        *,
        dst: Request | None = None,
        **keywords: Unpack[Keywords],
    ) -> Any:
        requests = self._requests(request_of(sizes, dst))
        return _joined([output.realize(request, target, **keywords) for output, request in requests])

    def interpret(self, sizes: Request = ()) -> Any:
        return _joined([output.interpret(request) for output, request in self._requests(sizes)])

    def compile_jit(self, target: Target | None = None, **keywords: Unpack[Keywords]) -> None:
        for output in self._outputs:
            output.compile_jit(target, **keywords)

    def print_loop_nest(self, *, device: Any = None) -> None:
        for output in self._outputs:
            output.print_loop_nest(device=device)

    def infer_arguments(self) -> list[Argument]:
        arguments = (argument for output in self._outputs for argument in output.infer_arguments())
        return in_argument_order(dict.fromkeys(arguments))

    def outputs(self) -> list[Func]:
        return list(self._funcs)

    def get_func(self, index: int) -> Func:
        """Funcs are numbered from 0, producers before their consumers."""
        entities = self._runner().assembly.entities
        states = [entity for entity in entities if isinstance(entity, FuncState)]
        if not (isinstance(index, int) and 0 <= index < len(states)):
            raise HalideError(f"{self!r} has Funcs 0 to {len(states) - 1}, and no Func {index!r}")
        return Func._of(states[index])

    def defined(self) -> bool:
        return True

    def invalidate_cache(self) -> None:
        """A change to a Func or a schedule is noticed without this."""

    def __repr__(self) -> str:
        return f"<Pipeline {[func.name() for func in self._funcs]}>"


def _joined(results: list[Any]) -> Any:
    if len(results) == 1 or results[0] is None:
        return results[0]
    return tuple(buffer for result in results for buffer in (result if isinstance(result, tuple) else [result]))
