"""A run that is measured first. It takes the same path as any other, so it gives the same results and errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

from ... import progress
from ...backend import Device, Executable
from ...backend.emitted import Dialect
from ...backend.measurements import Probed
from ...backend.profiling import Legend, Quantity, probed
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import Pipeline, Program
from ...ir.errors import HalideError, reporting_bugs
from ...ir.names import as_typed
from ...lowering import Lowered
from ...lowering.nests import LoopTree, Stage
from ..execution import compilation
from ..execution.assembly import values_of
from ..execution.outputs import Request
from ..execution.running import Runner
from ..execution.variants import Variant
from ..language.images import Input
from ..options import Options
from .figures import Figures, joined
from .funcs import owners_of
from .loops import LoopReview, vectorized_loops
from .report import Profile


def profile_run(runner: Runner, request: Request, given: Mapping[Input, Any], options: Options, device: Any) -> Profile:
    """There may be no run, as for an empty output, or one for each of a Pipeline's outputs."""
    profiles: list[Profile] = []
    result = _MeasuringRunner(runner, profiles).realize(request, given, options, device)
    nothing = Profile(as_typed(runner.assembly.pipeline.name), "no device", 0, (), {}, (), 0, 0)
    origins = {as_typed(name): origin for name, origin in runner.assembly.origins.items()}
    return replace(reduce(joined, profiles) if profiles else nothing, origins=origins, result=result)


class _MeasuringRunner(Runner):
    def __init__(self, plain: Runner, profiles: list[Profile]) -> None:
        vars(self).update(vars(plain))  # it shares what has been built
        self._repetition, self._profiles = None, profiles

    def built(self, options: Options, device: Device, variant: Variant) -> compilation.Built:
        built, build = super().built(options, device, variant), _Build(self.assembly.pipeline, options, device, variant)
        return replace(built, executable=_MeasuredExecutable(built.executable, build, self._profiles))

    def unassuming(self) -> Runner:
        return _MeasuringRunner(super().unassuming(), self._profiles)

    def _part(self, names: tuple[str, ...]) -> Runner:
        return _MeasuringRunner(super()._part(names), self._profiles)


@dataclass(frozen=True)
class _Build:
    pipeline: Pipeline
    options: Options
    device: Device
    variant: Variant


@lru_cache(maxsize=4)
def _with_probes(build: _Build, dialect: Dialect) -> tuple[Lowered, Probed, Legend]:
    """The disk cache holds only what a run needs, so a pipeline that came from there is lowered again."""
    lowered = compilation.lower(build.pipeline, build.options, build.device, build.variant).lowered
    progress.announce("adding probes")
    owners = owners_of(lowered.tree, build.pipeline)
    return lowered, *probed(lowered.program, dialect, owners, vectorized_loops(lowered.tree))


class _MeasuredExecutable(Executable):
    def __init__(self, plain: Executable, build: _Build, profiles: list[Profile]) -> None:
        self.emitted, self._plain, self._build, self._profiles = plain.emitted, plain, build, profiles

    def run(
        self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar] = {}, staged: list[Array] | None = None
    ) -> None:
        """The measurements come first, since an update may read what the outputs hold."""
        try:
            with reporting_bugs(f"profiling {as_typed(self.emitted.name)}"):
                profile = self._measure(buffers, params)
        except HalideError:
            self._plain.run(buffers, params, staged)  # a pipeline that fails prints what led up to that
            raise
        self._plain.run(buffers, params, staged)
        self._profiles.append(profile)

    def _measure(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> Profile:
        pipeline = self._build.pipeline
        lowered, probes, legend = _with_probes(self._build, self.emitted.dialect)
        measured = self._plain.measure(probes, buffers, params)
        figures, tree = Figures(measured, legend), lowered.tree
        stores = {loop: figures.total(loop, Quantity.VALUES_STORED) for loop in vectorized_loops(tree)}
        return Profile(
            as_typed(pipeline.name),
            str(self._build.device),
            runs=measured.runs,
            kernels=figures.kernels(self.emitted.kernels),
            funcs=figures.funcs(pipeline, set(owners_of(tree, pipeline).values())),
            loops=LoopReview(pipeline, lowered.remarks | legend.remarks, stores).of(
                _stages_run(tree, lowered.program, buffers, params)
            ),
            bytes_to_device=measured.bytes_to_device,
            bytes_to_host=measured.bytes_to_host,
        )


def _stages_run(
    tree: LoopTree, program: Program, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]
) -> list[Stage]:
    """All but the empty ones, and the specializations that these arguments do not choose."""
    values = dict(params)
    for argument in (*program.inputs, *program.outputs):
        values |= buffers[argument.name].shape_values(argument)
    stages = [stage for production in tree.productions for stage in production.stages]
    are_idle = values_of(tree.host.spelled_out([stage.sites[0].is_idle for stage in stages]), values, buffers)
    return [stage for stage, is_idle in zip(stages, are_idle, strict=True) if not is_idle]
