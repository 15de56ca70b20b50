"""What one iteration of a stage computes and loads, once some Funcs are inlined into it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from enum import Enum, auto
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

from .bodies import LONGEST_PERIOD, Body, Read
from .forms import Form, Point, Range, form_of_variable, hull
from .graph import Graph, Profile

MOST_OPERATORS = 800  # in one stage: more would be slow to compile
_FLOAT_LATENCY, _MEMORY_LATENCY = 5, 7  # cycles from one step of a reduction to the next

Variables = frozenset[str]


class Inlining(Enum):
    PLAIN = auto()  # as for a Func with no schedule: a short reduction is written out, and a long one runs at each use
    TILED = auto()  # a reduction runs once for the stage's register tile, which is its accumulators


class Copies(NamedTuple):
    """A loop that is unrolled so that each copy knows its place: a channel, or the phase of a period."""

    var: str
    number: int
    is_phase: bool


class Tally:
    """Of a stage of a stored Func, in terms of its Vars and of the RVars around each part. It never changes."""

    def __init__(self, graph: Graph, profile: Profile, stage: int, copies: tuple[Copies, ...] = ()) -> None:
        self.graph, self.profile, self.stage, self.copies = graph, profile, stage, copies
        self.body = body = profile.bodies[stage]
        # The operators, instructions and bits, by their variables and by whether only edges need them.
        self.work: dict[tuple[Variables, bool], tuple[float, float, float]] = {}
        self.loads: dict[str, dict[Read, Variables]] = {}  # by target, each with the reduction loops around it
        self.loops: Variables = frozenset(body.sizes)  # the RVars that are not written out
        self.tagged: Variables = frozenset()
        self.switches: dict[str, int] = {}  # the Vars that selects depend on, each with its period or 0
        self.inlined: tuple[str, ...] = ()
        self.tiles: dict[str, tuple[Point, ...]] = {}  # the tiled reductions, with the points that are read of each
        self.widest, self.has_floats, self.operators = 8, False, 0.0
        self.steps = body.steps * bool(body.sizes)  # the iterations of reduction loops
        # The cycles that those take at least. The steps of a scatter seldom meet.
        self.waits = self.steps * (1 if body.scatters else _MEMORY_LATENCY)
        self.chain = 0.0  # the cycles that its longest written-out reduction takes at least
        self.accumulator_bits = 0
        self.has_lone_loops = False  # whether some reduction runs at each use
        self.repeats_loops = False  # whether it would cover the box around several uses
        self._history: tuple[Tally, Profile, Inlining] | None = None
        self._made: dict[object, Tally] = {}
        self.stores: list[Read] = []
        for indices in product(*(range(each.number) for each in copies)):
            values = {var: form_of_variable(var) for var in body.pure} | body.domain
            for (var, count, is_phase), index in zip(copies, indices, strict=True):
                place = index + (not is_phase) * profile.region[profile.function.vars.index(var)].low
                values[var] = Form(((var, count),) * is_phase, Range(place, place))
            self._add(body, values, self.loops)
            self.stores.append(Read(profile.name, 0, profile.bits, tuple(form.at(values) for form in body.store)))

    @property
    def is_step(self) -> bool:
        return self.body is self.profile.step

    @property
    def slice_of(self) -> str | None:
        """The Var of which it computes only the first point of each run, since a step does the others."""
        return None if self.is_step else self.profile.runs_along

    def across(self, lanes_along: str | None) -> str | None:
        """The Var of its vectors, if its Func's lie along one."""
        return lanes_along if lanes_along in self.body.pure and lanes_along != self.slice_of else None

    def with_inlined(self, profile: Profile, manner: Inlining) -> Tally:
        if (profile, manner) not in self._made:
            self._made[profile, manner] = new = copy(self)
            new.__dict__.pop("needs", None)
            new._history, new._made = (self, profile, manner), {}
            new.work, new.loads, new.switches = dict(self.work), dict(self.loads), dict(self.switches)
            new._inline(profile, manner)
        return self._made[profile, manner]

    def unrolled(self, copies: tuple[Copies, ...]) -> Tally:
        """The tally of an iteration that has those copies."""
        line, steps = self, []
        while copies not in line._made and line._history:
            steps.append(line)
            line = line._history[0]
        if copies not in line._made:
            line._made[copies] = Tally(self.graph, self.profile, self.stage, copies)
        found = line._made[copies]
        for each in reversed(steps):
            assert each._history
            each._made[copies] = found = found.with_inlined(*each._history[1:])
        return found

    @cached_property
    def needs(self) -> dict[str, Point]:
        """The box around what it loads of each target."""
        ranges = {var: Range(0, size - 1) for var, size in self._sizes(self.graph.steps).items()}
        ranges |= dict(zip(self.profile.function.vars, self.profile.region, strict=True))
        return {target: hull([read.point for read in reads], ranges) for target, reads in self.loads.items()}

    def _sizes(self, steps: Mapping[str, float]) -> dict[str, float]:
        forms = (form for reads in self.loads.values() for read in reads for form in read.point)
        return {var: steps[var] for form in forms for var, _ in form.slopes if var in steps}

    def runs(self, variables: Iterable[str]) -> float:
        """How often an iteration runs what depends on these."""
        return prod(self.graph.steps.get(var, 1) for var in variables)

    def _written_out(self, variables: Iterable[str]) -> float:
        """How many copies the code has of it."""
        return self.runs(var for var in variables if var not in self.loops)

    def _inline(self, profile: Profile, manner: Inlining) -> None:
        reads = self.loads.pop(profile.name, {})  # a copy may have settled the select that read it
        points = {read.point: around for read, around in reads.items()}
        self.inlined += (profile.name,)
        self.operators -= sum(self._written_out(read.variables) for read in reads)
        is_looped = bool(points and profile.bodies[1:]) and (profile.is_looped or manner is Inlining.TILED)
        if is_looped:
            self._count_loops(profile, manner, points)
        elif points:
            self.chain = max(self.chain, sum(body.steps for body in profile.bodies[1:]) * _latency(profile))
        for number, (point, around) in enumerate(points.items()):
            if number and self.operators > 2 * MOST_OPERATORS:  # it is too large already, and could grow without end
                break
            for body in profile.bodies:
                values = dict(zip(profile.function.vars, point, strict=True)) | body.domain
                self._add(body, values, around.union(body.sizes if is_looped else ()), unread=profile.name)

    def _count_loops(self, profile: Profile, manner: Inlining, points: Mapping[Point, Variables]) -> None:
        around = frozenset[str]().union(*points.values())
        if manner is Inlining.TILED:
            self.tiles = self.tiles | {profile.name: tuple(points)}
            self.repeats_loops |= bool(around) or not self._is_tile(list(points))
        else:
            self.has_lone_loops = True
            used = {var for point in points for form in point for var in form.variables}
            self.repeats_loops |= len(points) > 1 or self._written_out(used) > 1 or bool(self.copies)
        self.accumulator_bits += profile.bits * len(points)
        steps = sum(body.steps for body in profile.bodies[1:]) * self.runs(around)
        self.steps += steps
        self.waits += steps * _latency(profile)
        self.loops = self.loops.union(*(body.sizes for body in profile.bodies))

    def _is_tile(self, points: list[Point]) -> bool:
        """Whether they are one point for each of the stage's, but for a few channels, and fill their box."""
        slopes = [pair for form in points[0] for pair in form.slopes]
        if len(dict(slopes)) < len(slopes) or any(slope != 1 or var not in self.body.pure for var, slope in slopes):
            return False
        box = 1.0
        for forms in map(set, zip(*points, strict=True)):
            if any(f.identity or f.is_clamped or f.offset.size > 1 or f.slopes[1:] for f in forms):
                return False
            if len(forms) > 1 and any(form.slopes for form in forms):
                return False
            box *= max(form.offset.low for form in forms) - min(form.offset.low for form in forms) + 1
        return box == len(points)

    def _add(self, body: Body, values: Mapping[str, Form], around: Variables, unread: str | None = None) -> None:
        """An inlined Func is `unread`: its values so far are in registers."""
        variables, code = {var: form.variables for var, form in values.items()}, body.code_at(values)
        jumping = {var for var in body.tagged if values[var].scattered}
        unsteady = jumping.union(var for var in body.tagged if around & variables[var])
        for work in (*code.work, *(work for work in body.boundaries if unsteady & work.variables)):
            if moving := around.union(*(variables[var] for var in work.variables)):
                key = moving, work.is_for_edges and jumping.isdisjoint(work.variables)
                operators, instructions, bits = self.work.get(key, (0, 0, 0))
                self.work[key] = operators + work.operators, instructions + work.instructions, bits + work.bits
                self.operators += work.operators * self._written_out(moving)
        changed: dict[str, dict[Read, Variables]] = {}
        # A read that a constant rules out still counts for where its Func may go, which is asked of the plain tally.
        for target, element, bits, point in (code if self.copies else body.code).reads:
            if target != unread:
                if target not in changed:
                    changed[target] = self.loads[target] = dict(self.loads.get(target, {}))
                read = Read(target, element, bits, tuple([form.at(values) for form in point]))
                if read not in changed[target]:
                    self.operators += self._written_out(read.variables)
                changed[target][read] = around | changed[target].get(read, around)
        for var, period in (pair for switch in body.switches for pair in switch.periods):
            for moved, slope in values[var].slopes:
                if (length := abs(period / slope)) in (0, *range(2, LONGEST_PERIOD + 1)):
                    self.switches[moved] = max(self.switches.get(moved, 0), int(length))
        self.tagged = self.tagged.union(*(variables[var] for var in body.tagged))
        self.widest, self.has_floats = max(self.widest, body.widest), self.has_floats or body.has_floats


def _latency(profile: Profile) -> int:
    return _FLOAT_LATENCY if any(type_.is_float for type_ in profile.function.types) else 1
