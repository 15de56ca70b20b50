"""The Funcs of a pipeline, each with its definitions, the region that is needed of it, and its readers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, prod

from ....ir.definitions import Function, Pipeline
from ....ir.nodes import TRUE
from ....ir.traversal import free_variables
from ...accesses import pure_dimensions
from ...fixed_loads import fixed_loads, with_variables
from ...inlining import MAX_WINDOW_POINTS
from ...recurrences import can_step, step_of
from ...target import Target
from .bodies import Body, Read
from .forms import FAR, Forms, Range
from .sizes import MOST_CHANNELS, SIDE, Region, Sizes, volume

_LANES = 8  # points, which fill a vector
_SPARSE = 16  # a Func with so many times the points of any buffer is hardly needed at all of them
_LARGEST_BLOCK = 64
_STEP = 3  # of a reduction, which are as much work as the step of its recurrence


def needs_storage(function: Function) -> bool:
    """Whether its points depend on each other, or its lanes would part at a predicate."""
    tested = {variable.name for stage in function.stages for variable in free_variables(stage.predicate)}
    return (
        len(pure_dimensions(function)) < len(function.vars)
        or not tested.isdisjoint(function.vars)
        or (function.has_undef and bool(function.stages[1:]))  # an output's updates start from its buffer
    )


@dataclass(frozen=True, eq=False)
class Profile:
    function: Function
    bodies: tuple[Body, ...]
    region: Region
    step: Body | None = None  # of its recurrence, if it has one that can be taken
    runs_along: str | None = None  # the Var of that, if it is taken. The step is then the last of the bodies

    @cached_property
    def stepped(self) -> Profile | None:
        """The Func as it is if its recurrence is taken."""
        if not (self.step and self.function.recurrence):
            return None
        return replace(self, bodies=(*self.bodies, self.step), runs_along=self.function.recurrence.var)

    @property
    def name(self) -> str:
        return self.function.name

    @cached_property
    def is_scan(self) -> bool:
        """Whether it steps along a Var that says how far its reduction goes. A run then starts with little to do."""
        tested = {variable.name for stage in self.function.stages for variable in free_variables(stage.predicate)}
        return self.runs_along in tested

    @cached_property
    def sizes(self) -> dict[str, float]:
        return {var: span.size for var, span in zip(self.function.vars, self.region, strict=True)}

    @cached_property
    def bits(self) -> int:
        return sum(max(type_.bits, 8) for type_ in self.function.types)

    @cached_property
    def needs_storage(self) -> bool:
        return needs_storage(self.function)

    @cached_property
    def reads(self) -> list[tuple[Body, Read]]:
        """Those of other Funcs, and of images."""
        return [(body, read) for body in self.bodies for read in body.code.reads if read.target != self.name]

    @cached_property
    def is_looped(self) -> bool:
        """Whether it keeps its reduction loops when it is inlined."""
        updates = self.function.stages[1:]
        is_open = any(body.is_open for body in self.bodies)
        is_long = sum(body.steps for body in self.bodies[1:]) > MAX_WINDOW_POINTS
        return is_open or is_long or self.needs_storage or any(stage.predicate is not TRUE for stage in updates)


class Graph:
    """`origins` has the RVar that each variable which factoring made comes from.

    `inferred` has the sizes that bounds inference gives some Funcs. They stand in where the forms see no bounds.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        target: Target,
        origins: Mapping[str, str],
        inferred: Mapping[str, Mapping[str, float]],
    ) -> None:
        self._inferred = inferred
        self.pipeline, self._origins, self._loads = pipeline, origins, fixed_loads(pipeline)
        self.outputs = tuple(output.name for output in pipeline.outputs)
        self.images = frozenset(image.name for image in pipeline.images)
        reads = self._survey(Sizes(pipeline, target))
        # Where a point of the output stands for a block of an input, it is the input that has the usual size.
        longest = max((span.size for name in self.images for box in reads[name] if box[1:] for span in box), default=0)
        is_picture = any(output.vars[1:] for output in pipeline.outputs)
        if self._sizes.are_guessed and is_picture and SIDE * 2 < longest <= SIDE * _LARGEST_BLOCK:
            self._survey(Sizes(pipeline, target, SIDE // round(longest / SIDE)))
        self.has_guessed_sizes = self._sizes.are_guessed
        self.layouts = self._sizes.layouts  # of the images and the outputs
        self.regions = {name: layout.region for name, layout in self.layouts.items()}
        self.regions |= {name: profile.region for name, profile in self.profiles.items()}
        self.bytes = {image.name: max(image.type.bits // 8, 1) for image in pipeline.images}  # of an element
        self.bytes |= {name: profile.bits // 8 for name, profile in self.profiles.items()}
        self.steps = {r: size for p in self.profiles.values() for body in p.bodies for r, size in body.sizes.items()}
        self.guessed_steps = {
            r for p in self.profiles.values() for body in p.bodies if body.is_open for r in body.sizes
        }
        self.readers: dict[str, dict[str, None]] = defaultdict(dict)
        # The dimensions that each can be dense along with the fewest gathers; and those to try, the likeliest first.
        self.best_axes = {name: [] if each.dense is None else [each.dense] for name, each in self.layouts.items()}
        self.axes = {name: tuple(best) for name, best in self.best_axes.items()}
        for name, profile in self.profiles.items():
            best = self._best_axes(profile)
            self.best_axes.setdefault(name, best)
            self.axes[name] = tuple(
                dict.fromkeys((*self.axes.get(name, ()), *best[:1], *self._other_axes(profile, best)))
            )
            for _, read in profile.reads:
                self.readers[read.target][name] = None
        # What the output overwrites must be read by the very store that does so, so its readers get no storage.
        self.near_overwritten = {image.name for image in [target.overwritten(pipeline)] if image}
        for name in (*self.images, *self.profiles):
            self.near_overwritten.update(self.readers[name] if name in self.near_overwritten else ())

    @cached_property
    def weights(self) -> dict[str, float]:
        """The bits that each Func's instructions work on, if each of its points is computed once."""
        most = _SPARSE * max(volume(self.regions[name]) for name in self.layouts)

        def weight(profile: Profile, body: Body) -> float:
            bits = sum(work.bits for work in body.code.work) + profile.bits
            steps = min(body.steps, _STEP) if profile.step else body.steps
            return min(prod(profile.sizes[var] for var in body.pure), most) * steps * bits

        return {name: sum(weight(profile, body) for body in profile.bodies) for name, profile in self.profiles.items()}

    def _survey(self, sizes: Sizes) -> Mapping[str, list[Region]]:
        """Profile each Func, from the outputs back. Gives what is read of the images."""
        self._sizes, profiles = sizes, []
        needs: dict[str, list[Region]] = defaultdict(list)
        for function in reversed(self.pipeline.functions):
            boxes = needs.pop(function.name, [])
            region = sizes.layouts[function.name].region if function.name in self.outputs else _hull(boxes)
            inferred = (self._inferred.get(function.name, {}).get(var, inf) for var in function.vars)
            region = tuple(
                Range(0, max(n, 1) - 1) if n < FAR <= s.size else s for s, n in zip(region, inferred, strict=True)
            )
            profiles.append(profile := self._profile(function, region))
            for body, read in profile.reads:
                ranges = _ranges(function, profile.region, body.ranges)
                needs[read.target].append(tuple(form.over(ranges) for form in read.point))
        self.profiles = {profile.name: profile for profile in reversed(profiles)}  # producers first
        return needs

    def _profile(self, function: Function, region: Region) -> Profile:
        bodies = []
        lifted = with_variables(function, self._loads)
        for index, stage in enumerate(lifted.stages):
            pure = [function.vars[d] for d in pure_dimensions(function, stage)]
            domain = self._sizes.domain(stage, pure, self._origins)
            forms = Forms(_ranges(function, region, domain), self._sizes.range_of)
            bodies.append(Body(function, index, stage, domain, forms))
        step = None
        if bodies[1:] and can_step(function):
            whole = replace(function, stages=(*function.stages, step_of(function)))
            step = Body(
                whole, len(bodies), step_of(lifted), {}, Forms(_ranges(function, region, {}), self._sizes.range_of)
            )
        if bodies[1:]:
            stored = [tuple(form.over(_ranges(function, region, b.ranges)) for form in b.store) for b in bodies]
            # An output of unknown size is about as large as what its updates reach.
            region = _hull(stored[function.name in self.outputs and self._sizes.are_guessed :])
        return Profile(function, tuple(bodies), region, step)

    def _best_axes(self, profile: Profile) -> list[int]:
        variables, sizes = profile.function.vars, profile.sizes

        def gathers(var: str) -> float:
            """The lanes that vectors along it would load or store one by one."""
            lone = [body for body, read in profile.reads if var in body.pure and not self.is_dense(read, var)]
            lone += [body for body in profile.bodies if var not in body.pure] * (2 + len(profile.reads))
            return sum(body.steps * prod(sizes[v] for v in body.pure) for body in lone)

        long = [var for var in variables if sizes[var] >= _LANES] or [v for v in variables if sizes[v] > MOST_CHANNELS]
        counts = {var: gathers(var) for var in sorted(long, key=lambda var: sizes[var] < 2 * _LANES)}
        return [variables.index(var) for var in counts if counts[var] == min(counts.values())]

    def _other_axes(self, profile: Profile, best: list[int]) -> list[int]:
        """The first long one; or one along which a Func could be dense that is gathered along the best."""
        variables = profile.function.vars
        long = [var for var in variables if profile.sizes[var] >= 2 * _LANES]
        if not (best and long):
            return []
        first = variables[best[0]]
        lone = [read for _, read in profile.reads if read.target in self.profiles and not self.is_dense(read, first)]
        regular = [var for var in long if any(r.axis(var) is not None and r.axis(first) is None for r in lone)]
        regular += [
            v for v in long for _, read in profile.reads if read.axis(v) in self.axes[read.target][1:] and v != first
        ]
        return [variables.index((regular or long)[0])]

    def is_dense(self, read: Read, var: str) -> bool:
        """Whether a vector along a variable needs no gather for a read, if its target has one of its best layouts."""
        return var not in read.variables or read.axis(var) in self.best_axes[read.target]


def _hull(boxes: Iterable[Region]) -> Region:
    return tuple(Range(min(s.low for s in axis), max(s.high for s in axis)) for axis in zip(*boxes, strict=True))


def _ranges(function: Function, region: Region, domain: Mapping[str, Range]) -> dict[str, Range]:
    return {**dict(zip(function.vars, region, strict=True)), **domain}
