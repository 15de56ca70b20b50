"""The cost of a stage, with some Funcs inlined into it, under the best shape of its innermost loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import inf, prod
from typing import NamedTuple

from .forms import Form, Range, form_of_variable
from .graph import MOST_CHANNELS, Body, Graph, Layout, Point, Profile, Read, Role, Work
from .machine import Machine

MOST_OPERATORS = 800  # in one stage: more would be slow to compile
_MOST_LANES = 64
_LATENCY = 4  # of a step of a reduction
_IN_A_LOOP = 2  # the loads of a long reduction are seldom aligned and in the nearest cache
_GATHER = 1.5  # for each lane
_EDGE = 1.5  # for each lane of a clamped load, over both ends of a row
_HOISTED = 256  # points that share a value which their row does not change


class Times(NamedTuple):
    """How often something runs for each point of its stage."""

    steps: float = 1
    copies: float = 1  # in the code
    is_looped: bool = False
    vector: tuple[str, int] | None = None  # a variable with its lanes, inside a reduction that has vectors of its own

    def inside(self, body: Body, is_looped: bool) -> Times:
        if is_looped:
            return self._replace(steps=self.steps * body.steps, is_looped=self.is_looped or bool(body.domain))
        return self._replace(steps=self.steps * body.steps, copies=self.copies * body.steps)


@dataclass
class Tally:
    """One iteration of a stage, in terms of its own variables."""

    work: list[tuple[Work, Times]] = field(default_factory=list)
    loads: dict[Read, Times] = field(default_factory=dict)
    inlined: dict[str, dict[Point, Times]] = field(default_factory=lambda: defaultdict(dict))
    tagged: set[str] = field(default_factory=set)
    operators: float = 0
    widest: int = 8
    has_floats: bool = False
    chain: float = 0  # the steps of its reduction loops, each of which waits for the last
    accumulator_bits: int = 0


class Shape(NamedTuple):
    """The points that one iteration computes: lanes along a row, in some rows, for some channels."""

    cycles: float  # for each point
    lanes: int
    rows: int
    channels: Mapping[str, int]
    tally: Tally


class Costs:
    def __init__(self, graph: Graph, machine: Machine) -> None:
        self.graph, self.machine = graph, machine
        self._mixed: dict[str, set[int]] = {}
        for name, profile in graph.profiles.items():
            self._mixed[name] = {d for d, var in enumerate(profile.function.vars) if self._mixes(profile, var)}

    def _mixes(self, profile: Profile, var: str) -> bool:
        """Whether the points along a variable share work or memory, or take different paths."""
        for body in profile.bodies:
            for read in body.reads:
                used = {d for d, form in enumerate(read.point) if var in form.variables}
                if used & self._mixed.get(read.target, _interleaved(self.graph.layouts[read.target])):
                    return True
                if not used and any(form.variables for form in read.point):
                    return True
        is_interleaved = profile.function.vars.index(var) in _interleaved(profile.layout)
        return is_interleaved or any(var in body.computed_with for body in profile.bodies)

    def channels(self, profile: Profile, pure: Sequence[str]) -> dict[str, int]:
        """The short loops to unroll."""
        chosen: dict[str, int] = {}
        for dimension in sorted(self._mixed[profile.function.name]) if profile.dense_var in pure else ():
            var = profile.function.vars[dimension]
            size = round(profile.sizes[var])
            if var in pure and var != profile.dense_var and size > 1 and size * prod(chosen.values()) <= MOST_CHANNELS:
                chosen[var] = size
        return chosen

    def row_var(self, profile: Profile, pure: Sequence[str]) -> str | None:
        others = (var for var in pure if var != profile.dense_var and profile.sizes[var] > MOST_CHANNELS)
        return next(others, None)

    def shapes(self, profile: Profile, stored: Container[str]) -> list[Shape]:
        """Of each stage of a stored Func. Unless its updates need that storage, they are all inside one stage."""
        if not profile.needs_storage:
            return [self._best(profile, None, stored)]
        return [self._best(profile, body, stored) for body in profile.bodies]

    def _best(self, profile: Profile, body: Body | None, stored: Container[str]) -> Shape:
        pure = body.pure if body else profile.function.vars
        channels = self.channels(profile, pure)
        tally = self._tally(profile, body, channels, stored)
        if tally.operators > MOST_OPERATORS and len(tally.inlined) > (body is None):
            return Shape(inf, 1, 1, channels, tally)
        across = profile.dense_var if profile.dense_var in pure else None
        down = self.row_var(profile, pure) if body is None and not channels else None
        count = prod(channels.values())
        place = body.store if body else tuple(map(form_of_variable, pure))
        moves = body and any(form.variables & body.domain.keys() for form in place)
        if moves:  # the vectors of a row go inside the steps of a scan, and do not wait for each other
            tally.chain = 0
        own = Read(profile.function.name, 0, profile.bits, place), count * (body.steps if body and moves else 1)
        options = [
            Shape(self._cycles(tally, own, profile, across, lanes, down, rows) / count, lanes, rows, channels, tally)
            for lanes, rows in self._options(profile, tally, across, down)
        ]
        least = min(option.cycles for option in options)
        return next(option for option in options if option.cycles <= least * 1.05)  # small ones come first

    def _options(self, profile: Profile, tally: Tally, across: str | None, down: str | None) -> list[tuple[int, int]]:
        machine, options = self.machine, [(1, 1)]
        if across is None or any(times.vector for _, times in tally.work):
            return options
        natural = 1 if machine.is_gpu else self.natural_lanes(profile, tally)
        widths = (1,) if machine.is_gpu or not tally.chain else (1, 2, 4)
        heights = (1, 2, 4) if down and self.tiled_reductions(tally, across, down) else (1,)
        longest = 1 << int(profile.sizes[across]).bit_length() - 1
        for width, rows in sorted(product(widths, heights), key=prod):
            lanes = min(natural * width, longest, max(_MOST_LANES, natural))
            fits = lanes * rows * tally.accumulator_bits <= machine.accumulators * machine.vector_bits
            if (fits and rows <= profile.sizes.get(down or "", 1)) or width == rows == 1:
                options.append((lanes, rows))
        return options

    def natural_lanes(self, profile: Profile, tally: Tally) -> int:
        """Enough to fill a register with the narrowest type, unless the widest would take too many."""
        narrowest = min([*(max(t.bits, 8) for t in profile.function.types), *(read.bits for read in tally.loads)])
        return min(self.machine.vector_bits // narrowest, 2 * self.machine.vector_bits // tally.widest, _MOST_LANES)

    def tiled_reductions(self, tally: Tally, across: str, down: str) -> dict[str, Point]:
        """The reductions whose accumulators can cover a tile of their reader, each with the point that is read."""
        found: dict[str, Point] = {}
        if {across, down} & tally.tagged:  # the tiles at an edge would keep their guards too
            return found
        for name, points in tally.inlined.items():
            (point, times), *others = points.items()
            moving = [form for form in point if form.slopes]
            is_plain = all(form.offset.size == 1 and not form.identity for form in point)
            slopes = [pair for form in moving for pair in form.slopes]
            is_tile = len(slopes) == len(moving) == len(dict(slopes)) and {(across, 1), (down, 1)} <= set(slopes)
            if self.graph.profiles[name].is_looped and is_plain and is_tile and not others and times.steps == 1:
                found[name] = point
        return found

    def _tally(self, profile: Profile, body: Body | None, channels: Mapping[str, int], stored: Container[str]) -> Tally:
        tally, name = Tally(), profile.function.name
        pending: list[tuple[Profile, Sequence[Body], Point, Times]] = []
        for indices in product(*map(range, channels.values())):
            fixed = {var: Form(offset=Range(i, i)) for var, i in zip(channels, indices, strict=True)}
            point = tuple(fixed.get(var) or form_of_variable(var) for var in profile.function.vars)
            pending.append((profile, [body] if body else profile.bodies, point, Times()))
            if body is None:
                tally.inlined[name][point] = Times()
        for owner, bodies, point, outside in pending:  # which grows meanwhile
            is_looped = owner.is_looped or body in bodies
            if owner.role is Role.LANES and owner.dense_var:
                outside = outside._replace(vector=(owner.dense_var, round(owner.sizes[owner.dense_var])))
                point = (*point[:-1], form_of_variable(owner.dense_var))
            tally.accumulator_bits += owner.bits * is_looped
            for each in bodies:
                times = outside.inside(each, is_looped)
                tally.chain += times.steps * (is_looped and bool(each.domain) and owner.role is Role.PLAIN)
                for read in _add(tally, each, dict(zip(owner.function.vars, point, strict=True)) | each.domain, times):
                    if read.target in stored or read.target in self.graph.images:
                        tally.operators += times.copies * (read not in tally.loads)
                        tally.loads.setdefault(read, times)
                    elif read.point not in tally.inlined[read.target]:
                        tally.inlined[read.target][read.point] = times
                        callee = self.graph.profiles[read.target]
                        pending.append((callee, callee.bodies, read.point, times))
            if max(tally.operators, len(pending)) > MOST_OPERATORS and owner is not profile:
                break
        return tally

    def _cycles(
        self,
        tally: Tally,
        own: tuple[Read, float],
        profile: Profile,
        across: str | None,
        lanes: int,
        down: str | None,
        rows: int,
    ) -> float:
        """For each point of a tile."""
        machine = self.machine

        def shared(variables: Container[str], times: Times) -> float:
            return times.steps / (1 if down in variables else rows)

        def uniform(times: Times) -> float:
            count = times.vector[1] if times.vector else lanes if times.is_looped else _HOISTED
            return 1 if machine.is_gpu or across is None else 1 / count

        arithmetic = memory = 0.0
        for work, times in tally.work:
            var, count = times.vector or (across, lanes)
            if var not in work.variables:
                each = work.instructions / 3 * uniform(times)
            elif count == 1:
                each = work.instructions / 3
            else:
                each = max(work.bits / machine.vector_bits, work.instructions / count) / 2
            arithmetic += each * shared(work.variables, times)
        for read, times in tally.loads.items():
            variables = frozenset[str]().union(*(form.variables for form in read.point))
            var, count = times.vector or (across, lanes)
            if var is None or var not in variables:
                each = uniform(times) / 2
            else:
                each = self.access(read, var, count) * (_IN_A_LOOP if times.is_looped else 1)
                if across and any(form.is_clamped and form.slope(across) for form in read.point):
                    each += _EDGE * lanes / max(profile.sizes[across], lanes)
            memory += each * shared(variables, times)
        stored, stores = own
        store = stores * (2 * self.access(stored, across, lanes) if across else 1)
        waits = 0 if machine.is_gpu else tally.chain * _LATENCY / (lanes * rows)
        return (
            max(max(arithmetic, memory) + min(arithmetic, memory) / 4, waits)
            + store
            + (1 + tally.chain) / (lanes * rows)
        )

    def access(self, read: Read, across: str, lanes: int) -> float:
        step = abs(stride_along(read.point, self.graph.layouts[read.target], across))
        if self.machine.is_gpu:
            return 1 if step <= MOST_CHANNELS else 8
        if lanes == 1:
            return 0.5
        if step > MOST_CHANNELS or not (step.is_integer() or step in (0.5, 0.25, 0.125)):
            return _GATHER
        vectors = max(read.bits / self.machine.vector_bits, 1 / lanes)
        return vectors if step == 1 else 2 * max(step, 1) * vectors


def stride_along(point: Point, layout: Layout, var: str) -> float:
    """In elements, for a step of a variable. Infinite where it is irregular or unknown."""
    if any(var in form.scattered for form in point):
        return inf
    return float(
        sum(form.slope(var) * layout.strides.get(d, inf) for d, form in enumerate(point) if form.slope(var)) or 1
    )


def _interleaved(layout: Layout) -> set[int]:
    return {d for d, stride in layout.strides.items() if stride == 1 and d != layout.dense}


def _add(tally: Tally, body: Body, values: Mapping[str, Form], times: Times) -> Iterator[Read]:
    """Count a definition's operators, and give its reads."""
    variables = {var: form.variables for var, form in values.items()}
    for work in body.work:
        moving = frozenset[str]().union(*(variables[var] for var in work.variables))
        tally.work.append((work._replace(variables=moving), times))
        tally.operators += work.operators * times.copies
    tally.tagged.update(*(variables[var] for var in body.tagged))
    tally.widest = max(tally.widest, body.widest)
    tally.has_floats |= body.has_floats
    for read in body.reads:
        yield Read(read.target, read.element, read.bits, tuple([form.at(values) for form in read.point]))
