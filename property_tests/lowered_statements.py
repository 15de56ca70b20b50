"""Runs a Func's loops in the interpreter, which checks every access."""

from collections import Counter

from rewrite_halide.engine import Engine
from rewrite_halide.frontend.execution import outputs
from rewrite_halide.frontend.execution.assembly import values_of
from rewrite_halide.interpreter import evaluate, run_program
from rewrite_halide.ir.contents import statements
from rewrite_halide.ir.definitions import Program
from rewrite_halide.ir.nodes import LetStmt, Realize
from rewrite_halide.ir.traversal import substitute
from rewrite_halide.lowering import Target
from rewrite_halide.lowering.driver import loop_nests


class Interpreted:
    """The loops that the schedule gives, or with `optimised` the final statement, run as `realize` would.

    `stores` counts the elements stored to each buffer.
    """

    def __init__(self, func, sizes, optimised=False, enlarge=True, **options):
        assembly = func._runner().assembly
        pipeline, (inputs, params) = assembly.pipeline, assembly.bind()
        lowered = func.lower(**options).lowered if optimised else loop_nests(pipeline, Engine(), Target())
        self.body = lowered.program.body if optimised else lowered.checked(lowered.body)
        regions, needed = None, {output.name: [(0, size) for size in sizes] for output in pipeline.outputs}
        while regions != needed:
            regions, results = needed, {}
            for output, region in zip(pipeline.outputs, regions.values(), strict=True):
                mins = tuple(low for low, _ in region)
                results |= outputs.allocate(assembly, [size for _, size in region], mins, [output])
            self._values = assembly.values(inputs | results, params)
            if enlarge:
                written = lowered.output_regions.items()
                needed = {name: [tuple(values_of(axis, self._values, inputs)) for axis in box] for name, box in written}
        self.stores = Counter()
        program = Program("test", pipeline.images, pipeline.output_buffers, pipeline.params, self.body)
        run_program(program, inputs | results, params, lambda name, *_: self.stores.update([name]))
        self.outputs = [
            result.array[tuple(slice(-low, size - low) for low, size in zip(result.mins, sizes, strict=True))].T
            for result in results.values()
        ]

    def storage(self, name):
        """The extents allocated for a Func."""
        parts = list(statements(self.body))
        (realize,) = (part for part in parts if isinstance(part, Realize) and part.name == name)
        extents = realize.extents
        for let in (part for part in parts if isinstance(part, LetStmt)):
            extents = [substitute(extent, {let.name: let.value}) for extent in extents]
        return [int(evaluate(extent, self._values)) for extent in extents]
