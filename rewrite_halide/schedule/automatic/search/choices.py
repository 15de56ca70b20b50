"""What can be done with a Func once its readers are placed: inline it, or store it at the root or in a nest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ..model import (
    FAR,
    MOST_CHANNELS,
    SIDE,
    Dense,
    Graph,
    Inlining,
    Machine,
    Profile,
    Shape,
    Tally,
    shapes_of,
    volume,
)
from .nests import Nest
from .parts import Part, Site
from .tilings import Tilings

_MOST_ELEMENTS = 256 * SIDE * SIDE
_MOST_ROOM = 16 << 20  # bytes
_MOST_PARTS = 16  # in a nest: the code of more would leave the cache, and be slow to compile
_LINKED_OPERATORS = 200  # in a kernel, for a hasty search
_LEAST_LOOP = 6  # steps, below which a reduction is always written out

Nests = tuple[Nest, ...]


class Layout(NamedTuple):
    lanes_along: str | None
    dense: int | None
    is_stepped: bool = False  # whether it is computed by its recurrence


class Choices:
    """For one Func. Schedules that differ elsewhere share their nests, and so all that is worked out here."""

    def __init__(self, profile: Profile, graph: Graph, machine: Machine, is_unstorable: bool, is_hasty: bool) -> None:
        """A hasty search cuts a pointwise chain into runs, with no look at other places."""
        self._is_hasty = is_hasty
        self._profile, self._name, self._graph, self._machine = profile, profile.name, graph, machine
        self._is_output, self._is_kept = profile.name in graph.outputs, profile.name in graph.pipeline.kept
        self._inlined, self._joined = cache(self._inlined_in), cache(self._joined_to)
        self._alone, self._reading = cache(self._at_root), cache(self._reading_from)
        self._tally = cache(lambda stage, stepped: Tally(graph, stepped or profile, stage))
        self._shapes: dict[object, list[Shape]] = {}
        self._is_stored = self._is_output or profile.needs_storage
        self._is_inlined = not self._is_stored and (is_unstorable or any(s.size >= FAR for s in profile.region))
        # A tile may hold a part of a Func that is too large for the root, such as differences at many shifts.
        self._fits_root = self._is_stored or volume(profile.region) <= _MOST_ELEMENTS
        if self._is_kept and not self._is_output:
            self._is_stored = profile.function.schedule.compute_at is not None or profile.needs_storage
            self._is_inlined = not self._is_stored
        if self._name in graph.near_overwritten and not self._is_output:
            self._is_stored, self._is_inlined = False, True
        can_step = bool(profile.stepped) and not (self._is_kept or self._is_inlined)
        # A reduction whose length only a run knows may be of any length.
        self._must_step = can_step and self._fits_root and any(body.is_open for body in profile.bodies)
        self._ways = [False] * (not self._must_step) + [True] * can_step

    def after(self, users: Nests) -> Iterator[Nests]:
        """What can take the place of the nests that read it."""
        parts = [part for nest in users for part in nest.users(self._name)]
        if self._is_hasty and not (self._is_stored or self._is_inlined) and self._fits_root and self._is_link(parts):
            layout, is_short = self._layouts(users)[0], parts[0].tally.operators < _LINKED_OPERATORS
            (nest,) = users
            yield (
                (self._inlined(nest, Inlining.PLAIN),)
                if is_short
                else (self._reading(nest, layout.dense), *self._alone(layout))
            )
            return
        for manner in () if self._is_stored or self._must_step else self._manners(parts):
            yield tuple(self._inlined(nest, manner) for nest in users)
        if self._is_inlined:
            return
        for layout in self._layouts(users):
            readers = tuple(self._reading(nest, layout.dense) for nest in users)
            for each in (layout._replace(is_stepped=way) for way in self._ways):
                # Accumulators have a copy that can be at the root.
                if self._fits_root and (self._is_stored or each.is_stepped or not self._profile.bodies[1:]):
                    yield (*readers, *self._alone(each))
                if len(users) == 1 and not (self._is_output or self._is_kept):
                    yield from ((nest,) for nest in self._members(readers[0], each, is_copy=False))
        if users[1:] and not (self._is_stored or self._profile.bodies[1:]):
            yield tuple(self._best_for(nest, users) for nest in users)

    def _manners(self, parts: Sequence[Part]) -> Iterator[Inlining]:
        profile = self._profile
        is_movable = len(parts) == 1 and not (self._is_inlined or parts[0].profile.name in self._graph.pipeline.kept)
        if is_movable and sum(body.steps for body in profile.bodies if body.domain) >= _LEAST_LOOP:
            yield Inlining.TILED
        yield Inlining.PLAIN

    def _is_link(self, parts: Sequence[Part]) -> bool:
        (first, *others), own = parts, tuple(parts[0].tally.stores[0].point)
        is_once = not others and [read.point for read in first.tally.loads[self._name]] == [own]
        return is_once and not self._profile.bodies[1:] and not first.tally.loops

    def _layouts(self, users: Nests) -> list[Layout]:
        """Along the Var that suits its own loads, or the one that suits its readers'."""
        variables, own = self._profile.function.vars, self._graph.axes[self._name]
        if self._is_kept:
            order = self._profile.function.schedule.storage_order or variables
            return [Layout(order[0], variables.index(order[0])) if order else Layout(None, None)]
        if self._is_output:
            return [Layout(variables[axis], None) for axis in own] or [Layout(None, None)]
        parts = (part for nest in users for part in nest.users(self._name) if part.across)
        wanted = [read.axis(part.across or "") for part in parts for read in part.tally.loads[self._name]]
        long = [axis for axis in wanted if axis is not None and self._profile.region[axis].size > MOST_CHANNELS]
        layouts = [Layout(variables[axis], axis) for axis in (*own, *long)]
        layouts += [Layout(variables[lanes], axis) for lanes in own for axis in long]
        return list(dict.fromkeys(layouts)) or [Layout(None, None)]

    def _members(self, nest: Nest, layout: Layout, is_copy: bool) -> Iterator[Nest]:
        for site in nest.sites_for(self._name) if len(nest.parts) < _MOST_PARTS else ():
            if joined := self._joined(nest, site, layout, is_copy):
                yield joined

    def _best_for(self, nest: Nest, users: Nests) -> Nest:
        """A nest may have a copy of its own, while the others inline the Func, unless they share a reader of it."""
        options = [self._inlined(nest, Inlining.PLAIN)]
        others = set[str]().union(*(self._readers_in(other) for other in users if other is not nest))
        if others.isdisjoint(self._readers_in(nest)) and self._graph.pipeline.kept.isdisjoint(self._readers_in(nest)):
            layout = self._layouts((nest,))[0]
            options += self._members(self._reading(nest, layout.dense), layout, is_copy=True)
        return min(options, key=lambda option: option.cycles)

    def _readers_in(self, nest: Nest) -> set[str]:
        return readers_in(nest, self._name)

    def _part(self, tally: Tally, lanes_along: str | None, dense: Dense) -> Part:
        across = tally.across(lanes_along)
        if (key := (tally, across, *dense.items())) not in self._shapes:
            self._shapes[key] = shapes_of(tally, across, dense, self._machine)
        return Part(tally, self._shapes[key], lanes_along, dense)

    def _changed(self, nest: Nest, changes: Mapping[Part, tuple[Tally, Dense]]) -> Nest:
        def changed(part: Part) -> Part:
            tally, dense = changes[part]
            return replace(part, tally=tally, dense=dense, shapes=self._part(tally, part.lanes_along, dense).shapes)

        return replace(nest, parts=tuple(changed(p) if p in changes else p for p in nest.parts)) if changes else nest

    def _inlined_in(self, nest: Nest, manner: Inlining) -> Nest:
        users = nest.users(self._name)
        return self._changed(nest, {p: (p.tally.with_inlined(self._profile, manner), p.dense) for p in users})

    def _reading_from(self, nest: Nest, dense: int | None) -> Nest:
        """Its parts took the Func to suit them. That is right if it is dense as is best for it, and they read it so."""
        best = self._graph.axes[self._name][:1]

        def is_misled(part: Part) -> bool:
            axes = {read.axis(part.across) if part.across else None for read in part.tally.loads[self._name]}
            return not self._is_output and bool(best) and not {dense, *axes} <= {*best, None}

        misled = filter(is_misled, nest.users(self._name))
        return self._changed(nest, {part: (part.tally, {**part.dense, self._name: dense}) for part in misled})

    def _stages(self, layout: Layout) -> list[Part]:
        stepped = self._profile.stepped if layout.is_stepped else None
        tallies = (self._tally(stage, stepped) for stage in range(len((stepped or self._profile).bodies)))
        return [self._part(tally, layout.lanes_along, {self._name: layout.dense}) for tally in tallies]

    def _at_root(self, layout: Layout) -> Nests:
        is_open = not (self._is_kept or self._profile.bodies[1:])

        def alone(part: Part) -> Nest:
            free = tuple(var for var in part.tally.body.pure if var != part.profile.runs_along)
            tilings = Tilings(self._profile, free, part.across if part.across in free else None, self._machine)
            return Nest(self._machine, tilings, (part,), is_open)

        return tuple(map(alone, self._stages(layout)))

    def _joined_to(self, nest: Nest, site: Site, layout: Layout, is_copy: bool) -> Nest | None:
        point = nest.need_of(self._profile, site)
        # A block's local memory is small, so the size of what it holds must be certain.
        if self._machine.is_gpu and (self._profile.bodies[1:] or any(f.is_guess or f.scattered for f in point)):
            return None
        # At rounded floats a window's size has no bound, so each worker gets room for the whole of those dimensions.
        pairs = zip(point, self._profile.region, strict=True)
        room = volume(tuple(span for form, span in pairs if form.scattered and any(k % 1 for _, k in form.slopes)))
        if room * self._graph.bytes[self._name] > _MOST_ROOM:
            return None
        scan, *others = {part.scan_around if site else None for part in nest.users(self._name)}
        stages = [replace(p, site=site, point=point, is_copy=is_copy, within=scan) for p in self._stages(layout)[::-1]]
        # Each row of a scan computes its producers afresh.
        if others or (
            scan and any(stages[0].slides_along(var) for var in nest.tilings.sizes if var != nest.host.across)
        ):
            return None
        return replace(nest, parts=(*nest.parts, *stages))


def readers_in(nest: Nest, name: str) -> set[str]:
    """The Funcs whose definitions call one, among those that a nest computes or inlines."""
    computed = {each for part in nest.parts for each in (part.profile.name, *part.tally.inlined)}
    return computed.intersection(nest.host.tally.graph.readers[name])
