"""Which Funcs get storage. From all of them, one at a time is inlined or stored while that saves cycles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import inf, prod

from .costs import Costs, Shape
from .forms import FAR, form_of_variable
from .graph import SIDE, Profile, Role, volume

_SWEEPS = 3
_MOST_ELEMENTS = 1024 * SIDE * SIDE
_NEAR = 64  # reads that spread further are unlikely to be served from a tile
_OPERATOR = 1000  # cycles that each operator in the code must save, for the time that it takes to compile
_LOOP_OPERATORS = 10
_PARTITIONS = 3
_MANY_FUNCS = 64
_LINKED_OPERATORS = 64


def choose_storage(costs: Costs) -> dict[str, list[Shape]]:
    """The stored Funcs, producers first, with the shapes of their stages."""
    search = _Search(costs)
    for _ in range(_SWEEPS):
        if not sum(map(search.try_flipping, search.free)):
            break
    return {name: search.shapes[name] for name in costs.graph.profiles if name in search.shapes}


def points_of(profile: Profile, shapes: list[Shape]) -> list[float]:
    """That each stage computes."""
    stages = [body.pure for body in profile.bodies] if shapes[1:] else [profile.function.vars]
    return [prod(profile.sizes[var] for var in pure) for pure in stages]


class _Search:
    def __init__(self, costs: Costs) -> None:
        self._costs, self._graph = costs, costs.graph
        profiles = costs.graph.profiles
        optional = [p for p in profiles.values() if not p.needs_storage and p.function.name not in costs.graph.outputs]
        inlined = {p.function.name for p in optional if self._must_be_inlined(p)}
        inlined |= costs.graph.near_overwritten.difference(costs.graph.outputs)
        if len(optional) > _MANY_FUNCS:
            inlined.update(self._links(optional))
        self.free = [p.function.name for p in optional if p.function.name not in inlined]
        stored = profiles.keys() - inlined
        self.shapes = {name: costs.shapes(profile, stored) for name, profile in profiles.items() if name in stored}
        self._traffic = {name: self._traffic_of(profiles[name]) for name in self.shapes}

    def _must_be_inlined(self, profile: Profile) -> bool:
        """Storage has no bounds, or its box would read corners of an image that no point of the output needs."""
        reads = (read for body in profile.bodies for read in body.reads if read.target in self._graph.images)
        forms = [form for read in reads for form in read.point if not form.is_clamped]
        is_skewed = any(len(form.variables.intersection(profile.function.vars)) > 1 for form in forms)
        region = profile.layout.region
        is_huge = any(span.size >= FAR for span in region) or volume(region) > _MOST_ELEMENTS
        return is_huge or (is_skewed and not profile.bodies[1:]) or profile.role is Role.LANES

    def _links(self, optional: Iterable[Profile]) -> Iterator[str]:
        """Short runs of a pointwise chain, to inline unasked: each flip along a chain would price all of it anew."""
        carried: dict[str, int] = {}  # the operators that are inlined into a Func in this way
        for profile in optional:
            name, (body, *updates) = profile.function.name, profile.bodies
            readers = [self._graph.profiles[reader] for reader in self._graph.readers[name]]
            if updates or len(readers) != 1 or readers[0].bodies[1:] or readers[0].function.name in carried:
                continue
            points = {read.point for read in readers[0].bodies[0].reads if read.target == name}
            size = carried.get(name, 0) + len(body.reads) + sum(work.operators for work in body.work)
            if points == {tuple(map(form_of_variable, readers[0].function.vars))} and size <= _LINKED_OPERATORS:
                carried[readers[0].function.name] = size
                yield name

    def _traffic_of(self, profile: Profile) -> float:
        """Storage that a tile of its readers can hold stays in a cache."""
        machine, size = self._costs.machine, volume(profile.layout.region) * profile.bits / 8
        readers = [self._graph.profiles[name] for name in self._graph.readers[profile.function.name]]
        reads = [r for p in readers for body in p.bodies for r in body.reads if r.target == profile.function.name]
        is_near = all(form.offset.size <= _NEAR for read in reads for form in read.point)
        is_tiled = is_near and not any(reader.needs_storage for reader in readers)
        nearby = (machine.price(0) + machine.price(machine.caches[-1][0])) / 2
        return 2 * size * (min(nearby, machine.price(size)) if is_tiled else machine.price(size))

    def _users(self, name: str) -> list[str]:
        """The stored Funcs that read it, through any that are inlined."""
        found = list(self._graph.readers[name])
        for reader in found:
            if reader not in self.shapes:
                found += [further for further in self._graph.readers[reader] if further not in found]
        return [reader for reader in found if reader in self.shapes]

    def _cycles(self, shapes: Iterable[tuple[str, list[Shape]]]) -> float:
        total = 0.0
        for name, stages in shapes:
            total += self._traffic[name]
            for shape, points in zip(stages, points_of(self._graph.profiles[name], stages), strict=True):
                copies = _PARTITIONS if self._graph.profiles[name].dense_var in shape.tally.tagged else 1
                total += shape.cycles * points + _OPERATOR * copies * (shape.tally.operators + _LOOP_OPERATORS)
        return total

    def _repeats_a_loop(self, shapes: list[Shape]) -> bool:
        """A reduction that is computed where it is read covers the box around all those reads."""
        profiles = self._graph.profiles
        for shape in shapes:
            for name, points in shape.tally.inlined.items():
                if profiles[name].is_looped and len(points) > prod(shape.channels.values()):
                    return True
                if profiles[name].is_looped and any(times.copies > 1 for times in points.values()):
                    return True
        return False

    def try_flipping(self, name: str) -> bool:
        users, stored = self._users(name), self.shapes.keys() ^ {name}
        before = [(each, self.shapes[each]) for each in (name, *users) if each in self.shapes]
        after = {
            each: self._costs.shapes(self._graph.profiles[each], stored) for each in (name, *users) if each in stored
        }
        cycles = inf if any(map(self._repeats_a_loop, after.values())) else self._cycles(after.items())
        if cycles >= self._cycles(before):
            return False
        self.shapes.pop(name, None)
        self.shapes |= after
        return True
