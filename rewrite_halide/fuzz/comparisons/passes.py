"""Runs a lowered pipeline in the interpreter, which checks every access."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...frontend.execution import outputs
from ...frontend.execution.assembly import values_of
from ...frontend.func import Func
from ...interpreter import StoreObserver, run_program
from ...ir.buffers import Array, HostBuffer
from ...ir.definitions import Program
from ...ir.nodes import Expr, Stmt

Region = Sequence[tuple[int, int]]  # a min and an extent for each dimension


class Arguments:
    """A Func's inputs, and outputs that cover both what is `asked` and what its schedule has `written` for that."""

    def __init__(self, func: Func, asked: Region, written: Sequence[tuple[Expr, Expr]] | None = None) -> None:
        self._assembly, self._asked, self.region = func._runner().assembly, asked, list(asked)
        self._inputs, self._params = self._assembly.bind()
        while True:
            self.values = self._assembly.values(self._inputs | self.new_outputs(), self._params)
            needed = [(a, b) for a, b in (values_of(axis, self.values, self._inputs) for axis in written or ())]
            if not needed or needed == self.region:
                break
            self.region = needed

    def new_outputs(self) -> dict[str, HostBuffer]:
        mins, extents = zip(*self.region, strict=True) if self.region else ((), ())
        buffers = outputs.allocate(self._assembly, extents, mins)
        for buffer in buffers.values():
            buffer.array.fill(99)  # or an element that nothing stores could hold the last run's right value
        return buffers

    def cropped(self, results: Mapping[str, HostBuffer]) -> list[Array]:
        """What was asked for, with x as the last axis."""
        starts = [low - first for (low, _), (first, _) in zip(self._asked, self.region, strict=True)]
        part = tuple(slice(start, start + size) for start, (_, size) in zip(starts, self._asked, strict=True))
        return [result.array[part].T for result in results.values()]

    def interpret(self, body: Stmt, on_store: StoreObserver | None = None) -> list[Array]:
        pipeline, results = self._assembly.pipeline, self.new_outputs()
        program = Program(pipeline.name, pipeline.images, pipeline.output_buffers, pipeline.params, body)
        run_program(program, self._inputs | results, self._params, on_store)
        return self.cropped(results)
