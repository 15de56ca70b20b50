"""One candidate schedule, run on outputs of its own. It takes the path of any other run, so its variants are theirs."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING

from ....backend import Device
from ...options import Options
from .. import outputs
from ..programs import Choice
from ..running import Arguments, Runner
from ..variants import Facts, KnownShapes, Variant, Variants

if TYPE_CHECKING:
    from ....backend.runtime.replay import Replay

# By what keeps a pipeline's variants: those that a run took. Outputs that are enlarged or run apart take several.
_Taken = dict[tuple[Variants, Variant], tuple[Facts, str]]


class Bench:
    """The arguments of a run, with copies in the place of the user's outputs."""

    def __init__(self, arguments: Arguments, options: Options, device: Device) -> None:
        self.options, self.device = options, device
        inputs, given = dict(arguments.inputs), arguments.outputs
        copies = given if arguments.is_allocated else {name: outputs.copy_of(each) for name, each in given.items()}
        self._overwritten = []
        for name, buffer in arguments.inputs.items():
            for output in (output for output in given if outputs.is_same(buffer, given[output])):
                inputs[name] = copies[output]
                self._overwritten.append((copies[output].array, copies[output].array.copy("K")))
        self.arguments = arguments._replace(inputs=inputs, outputs=copies)

    def reset(self) -> None:
        """A run in place would otherwise read the results of the one before."""
        for array, contents in self._overwritten:
            array[...] = contents


class Entrant:
    def __init__(self, runner: Runner, bench: Bench, number: int | None) -> None:
        """With no `number`, it is the plain schedule."""
        self.name = "plain" if number is None else f"candidate {number}"
        self.times: list[float] = []
        self.refusal = ""
        self._bench, self._taken = bench, _Taken()
        self._runner = _FixedRunner(runner, number, self._taken)
        self._replay: Replay | None = None

    @property
    def sources(self) -> list[str]:
        return [source for _, source in self._taken.values()]

    def run(self) -> float:
        """The seconds that it took. The first run compiles."""
        bench, assembly = self._bench, self._runner.assembly
        buffers = bench.arguments.inputs | bench.arguments.outputs
        arrays = [buffers[each.name].array for each in (*assembly.pipeline.images, *assembly.outputs)]
        bench.reset()
        started = perf_counter()
        if not (self._replay and self._replay.run(arrays)):
            self._replay = self._runner.fill(bench.arguments, bench.options, bench.device, None)
        return perf_counter() - started

    def crown(self) -> None:
        for (variants, variant), (facts, _) in self._taken.items():
            variants.crown(variant, facts)


class _FixedRunner(Runner):
    def __init__(self, plain: Runner, number: int | None, taken: _Taken) -> None:
        vars(self).update(vars(plain))  # it shares what has been seen
        self._built, self._copied, self._number, self._taken = {}, set(plain._copied), number, taken

    def _chosen(self, layout: KnownShapes, facts: Facts, is_careful: bool, options: Options, device: Device) -> Choice:
        variants = self.variants(options, device)
        if variants is None:
            return super()._chosen(layout, facts, is_careful, options, device)
        fitted = variants.to_tune(layout, facts, is_careful or self._number is None)
        variant = fitted._replace(candidate=self._number or 0, is_plain=self._number is None)
        built = self.built(options, device, variant)
        self._taken.pop((variants, variant._replace(has_long_rows=True)), None)
        self._taken[variants, variant] = facts, built.executable.source
        return Choice(variant, built, variants, facts)

    def _part(self, names: tuple[str, ...]) -> Runner:
        return _FixedRunner(super()._part(names), self._number, self._taken)
