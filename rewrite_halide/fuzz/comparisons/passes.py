"""Runs a lowered pipeline in the interpreter, which checks every access."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...frontend.execution import outputs
from ...frontend.execution.assembly import values_of
from ...frontend.execution.realization import Realizable
from ...frontend.language.buffer import Buffer
from ...frontend.language.images import Input
from ...frontend.options import Keywords
from ...interpreter import StoreObserver, run_pipeline, run_program
from ...ir.buffers import Array, HostBuffer
from ...ir.definitions import Pipeline, Program
from ...ir.nodes import Expr, Stmt

Region = Sequence[tuple[int, int]]  # a min and an extent for each dimension
_WRITTEN = Keywords(schedule="written")


def regions_of(asked: Region, count: int) -> list[Region]:
    """For each output. Away from the origin, where sizes cannot say it, each has another."""
    step = any(low for low, _ in asked)
    return [
        [(low + i * step, max(extent - i * step, 1)) for low, extent in asked] if i else asked for i in range(count)
    ]


class Arguments:
    """A pipeline's inputs, and outputs that cover both what is `asked` and what is `written` for that."""

    def __init__(
        self,
        func: Realizable,
        asked: Region,
        written: Mapping[str, Sequence[tuple[Expr, Expr]]] = {},
        options: Keywords = _WRITTEN,
    ) -> None:
        self._assembly = func._runner(options).assembly
        self._outputs = self._assembly.pipeline.outputs
        self._asked = self._regions = regions_of(asked, len(self._outputs))
        self.inputs, self.params = self._assembly.bind()
        while True:
            self.values = self._assembly.values(self.inputs | self.new_outputs(), self.params)
            needed: list[Region] = [
                [(a, b) for a, b in (values_of(axis, self.values, self.inputs) for axis in region)]
                for region in written.values()
            ]
            if not needed or needed == self._regions:
                break
            self._regions = needed

    def new_outputs(self) -> dict[str, HostBuffer]:
        buffers: dict[str, HostBuffer] = {}
        for output, region in zip(self._outputs, self._regions, strict=True):
            mins, extents = zip(*region, strict=True) if region else ((), ())
            buffers |= outputs.allocate(self._assembly, extents, mins, [output])
        for buffer in buffers.values():
            buffer.array.fill(99)  # or an element that nothing stores could hold the last run's right value
        return buffers

    def cropped(self, results: Mapping[str, HostBuffer]) -> list[Array]:
        """What was asked for, with x as the last axis."""
        pairs = zip(self._outputs, self._asked, strict=True)
        parts = (
            Buffer._of(results[each.name], "").cropped(asked) for output, asked in pairs for each in output.buffers
        )
        return [part._host.array.T for part in parts]

    def meet(self, conditions: Sequence[Expr]) -> bool:
        return all(values_of(conditions, self.values, self.inputs))

    def defined(self, pipeline: Pipeline | None = None) -> tuple[list[Array], dict[Input, Region]]:
        """What the definitions give, its own or another pipeline's, and the region that they read of each input."""
        results, read = self.new_outputs(), dict[str, Region]()

        def note(name: str, box: Sequence[range]) -> None:
            known = read.get(name) or [(axis.start, len(axis)) for axis in box]
            ends = (
                (min(low, new.start), max(low + size, new.stop)) for (low, size), new in zip(known, box, strict=True)
            )
            read[name] = [(start, stop - start) for start, stop in ends]

        run_pipeline(pipeline or self._assembly.pipeline, self.inputs | results, self.params, note)
        return self.cropped(results), {self._assembly.inputs[name]: box for name, box in read.items()}

    def interpret(self, body: Stmt, on_store: StoreObserver | None = None) -> list[Array]:
        pipeline, results = self._assembly.pipeline, self.new_outputs()
        program = Program(pipeline.name, pipeline.images, pipeline.output_buffers, pipeline.params, body)
        run_program(program, self.inputs | results, self.params, on_store)
        return self.cropped(results)
