"""Which stored Funcs are computed in another's tiles, and how large those are.

From the output back, a Func joins the group of its readers if the traffic that this saves outweighs what
neighbouring tiles compute twice. Each group is priced at all its tilings at once, as arrays.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .costs import Costs, Shape
from .forms import Form, Range, form_of_variable
from .graph import Point, Profile, volume
from .machine import CACHE_LINE

Numbers = NDArray[np.float64]

_WIDTHS = tuple(1 << n for n in range(13))
_LENGTHS = tuple(1 << n for n in range(0, 17, 2))  # where there are no rows
_HEIGHTS = tuple(1 << n for n in range(8))
_MOST_MEMBERS = 24
_LONG_SPAN, _ANY_WIDTH = 512, 1 << 24
_TASK, _ROW, _STREAM = 1000, 20, 150  # cycles to start a tile, a row of a stage, and a row in memory
_LEAST_ROW_BYTES = 512  # rows that lie far apart compete for the same sets of a cache
_CLOSE = 1.01  # a smaller tile is worth this much more, since an output may be smaller than usual


class Tiling(NamedTuple):
    width: int
    height: int
    holds_depth: bool  # whether the loops past the first two are inside those over a tile's rows


class _Price(NamedTuple):
    cycles: Numbers
    held: Numbers  # the bytes that one row of a tile works on
    passed: Numbers  # the bytes that go through the members' storage in all


@dataclass(frozen=True)
class Group:
    """A host, and the Funcs that are computed for each row of its tiles."""

    host: Profile
    across: str | None
    down: str | None
    tilings: Sequence[Tiling]
    extents: tuple[Mapping[str, Any], Mapping[str, Any]]  # of the host's variables in a row, and in a tile
    members: Mapping[str, Point]  # consumers first, each with what a point of the host needs of it
    inputs: Mapping[str, tuple[Point, int]]  # what the group reads from outside, with the bits of an element
    price: _Price
    cycles: float = 0
    choice: int = 0
    has_room: bool = False  # whether a row of twice the width would stay in the same cache
    per_tile: frozenset[str] = frozenset()  # the members that are computed for a whole tile at once

    @property
    def tiling(self) -> Tiling:
        tiling = self.tilings[self.choice]
        if not self.down or tiling.width < self.host.sizes[self.across or ""]:
            return tiling
        # What a member needs of a whole row would be computed again for each tile of a wider picture.
        spans = [form.offset.size for point in self.members.values() for form in point if not form.slopes]
        if max(spans, default=0) >= _LONG_SPAN:
            return tiling._replace(width=_ANY_WIDTH)
        # The picture may be wider than was assumed, and whole rows stream best.
        return tiling._replace(width=tiling.width * (1 + self.has_room))

    @property
    def slides(self) -> bool:
        """Whether neighbouring rows need some of the same."""
        points = (point for name, point in self.members.items() if name not in self.per_tile)
        forms = (form for point in points for form in point if self.down and form.slope(self.down))
        return any(form.offset.size > abs(form.slope(self.down or "")) for form in forms)


def choose_groups(costs: Costs, shapes: Mapping[str, list[Shape]], may_share: bool) -> dict[str, Group]:
    """By their hosts. A Func whose updates need storage hosts nothing, and has no group unless it joins one."""
    pricer = _Pricer(costs, shapes)
    users: dict[str, set[str]] = {name: set() for name in shapes}
    for name, stages in shapes.items():
        for read in (read for shape in stages for read in shape.tally.loads if read.target in users):
            users[read.target].add(name)
    groups: dict[str, Group] = {}
    hosts: dict[str, str] = {}
    for name in reversed(list(shapes)):
        profile, places = costs.graph.profiles[name], {hosts[user] for user in users[name]}
        alone, hosts[name] = pricer.alone(profile), name
        may_join = len(places) == 1 and may_share and name not in costs.graph.outputs
        group = groups.get(places.pop()) if may_join else None
        joined = group and pricer.joined(group, profile, users[name])
        if group and joined and joined.cycles < group.cycles + alone.cycles + pricer.passes(profile):
            hosts[name] = group.host.function.name
            groups[hosts[name]] = joined
        elif not profile.needs_storage:
            groups[name] = alone
    return groups


class _Pricer:
    def __init__(self, costs: Costs, shapes: Mapping[str, list[Shape]]) -> None:
        self._costs, self._graph, self._machine, self._shapes = costs, costs.graph, costs.machine, shapes

    def alone(self, host: Profile) -> Group:
        variables, shape = host.function.vars, self._shapes[host.function.name][0]
        across, down = host.dense_var, self._costs.row_var(host, variables)
        depth = [var for var in variables if var not in (across, down, *shape.channels)]
        tilings = self._tilings(host, shape, down, bool(depth))
        widths, heights, holds_depth = np.array(tilings, float).T
        row: dict[str, Any] = dict(shape.channels)
        row |= {var: np.where(holds_depth, host.sizes[var], 1) for var in depth}
        row |= {across: np.minimum(widths, host.sizes[across])} if across else {}
        tile = row | ({down: np.minimum(heights, host.sizes[down])} if down else {})
        row = tile if self._machine.is_gpu or not down else row | {down: shape.rows}
        nothing = np.zeros(len(tilings))
        group = Group(host, across, down, tilings, (row, tile), {}, {}, _Price(nothing, nothing, nothing))
        return self._with(group, host, tuple(map(form_of_variable, variables)))

    def passes(self, profile: Profile) -> float:
        """At the root, each update that needs storage goes through all of it again."""
        size = volume(profile.layout.region) * profile.bits / 8
        return 2 * size * self._machine.price(size) * len(self._shapes[profile.function.name][1:])

    def _tilings(self, host: Profile, shape: Shape, down: str | None, has_depth: bool) -> list[Tiling]:
        if self._machine.is_gpu:
            across, rows = self._machine.threads
            return [Tiling(across, rows * shape.rows, False) if down else Tiling(across * rows, 1, False)]
        length, height = (host.sizes[var] if var else 1 for var in (host.dense_var, down))
        widths = [w for w in (_WIDTHS if down else _LENGTHS) if shape.lanes <= w < 4 * max(length, shape.lanes)]
        heights = [h for h in _HEIGHTS if shape.rows <= h < 2 * height]
        tilings = map(Tiling._make, product(widths, heights, (False, True)[: 1 + has_depth]))
        return sorted(tilings, key=lambda tiling: (tiling.holds_depth, tiling.width * tiling.height, tiling.height))

    def joined(self, group: Group, profile: Profile, users: set[str]) -> Group | None:
        function = profile.function
        point, _ = group.inputs[function.name]
        if profile.needs_storage:
            scanned = {var for var in function.vars for body in profile.bodies if var not in body.pure}
            point = tuple(
                Form(offset=span, is_guess=True) if var in scanned else form
                for var, form, span in zip(function.vars, point, profile.layout.region, strict=True)
            )
        moving = [form for form in point if form.slope(group.down or group.across or "")]
        if len(moving) != 1 or len(group.members) >= _MOST_MEMBERS:
            return None
        if self._machine.is_gpu and not self._suits_local_memory(group, profile, point):
            return None
        inputs = {name: read for name, read in group.inputs.items() if name != function.name}
        is_transposed = group.down and profile.layout.dense is not None and point[profile.layout.dense] is moving[0]
        if is_transposed or users & group.per_tile:  # a row of the host needs less than a vector of it
            group = replace(group, per_tile=group.per_tile | {function.name})
        return self._with(
            replace(group, members={**group.members, function.name: point}, inputs=inputs), profile, point
        )

    def _suits_local_memory(self, group: Group, profile: Profile, point: Point) -> bool:
        """Its size in a block must be certain, since a device has little."""
        is_certain = not any(form.is_guess or form.scattered for form in point)
        size = self._bytes(profile.function.name, point, profile.bits, group.extents[1])
        fits = group.price.held[0] + np.max(size) <= self._machine.caches[0][0]
        return is_certain and fits and len(group.host.function.vars) <= 3 and not profile.needs_storage

    def _extents(self, name: str, point: Point, extents: Mapping[str, Any]) -> list[Any]:
        region = self._graph.layouts[name].region
        return [
            np.minimum(
                sum(abs(slope) * (extents[var] - 1) for var, slope in form.slopes) + form.offset.size,
                np.inf if self._machine.is_gpu or name in self._graph.images else span.size,
            )
            for form, span in zip(point, region, strict=True)
        ]

    def _bytes(self, name: str, point: Point, bits: int, extents: Mapping[str, Any]) -> Any:
        return prod(self._extents(name, point, extents)) * bits / 8

    def _rows(self, name: str, sizes: Sequence[Any]) -> Any:
        contiguous = self._graph.layouts[name].strides
        return prod(size for d, size in enumerate(sizes) if d not in contiguous)

    def _with(self, group: Group, profile: Profile, point: Point) -> Group:
        """The group, with the work of one more Func and what that reads."""
        name, (row, tile) = profile.function.name, group.extents
        tiles = volume(group.host.layout.region) / prod(tile.values())
        sizes = dict(zip(profile.function.vars, self._extents(name, point, tile), strict=True))
        cycles, held, passed = group.price
        values, inputs = dict(zip(profile.function.vars, point, strict=True)), dict(group.inputs)
        stages = [body.pure for body in profile.bodies] if profile.needs_storage else [profile.function.vars]
        for shape, pure in zip(self._shapes[name], stages, strict=True):
            rows = prod(sizes[var] for var in pure if var != profile.dense_var)
            length = np.ceil(sizes[profile.dense_var] / shape.lanes) * shape.lanes if profile.dense_var in pure else 1
            cycles = cycles + tiles * rows * (length * shape.cycles + _ROW * (profile.dense_var in pure))
            for read, times in shape.tally.loads.items():
                if times.vector:
                    values[times.vector[0]] = Form(offset=Range(0, times.vector[1] - 1))
                needed = tuple(form.at(values) for form in read.point)
                known, _ = inputs.get(read.target, (needed, 0))
                bits = self._graph.profiles[read.target].bits if read.target in self._shapes else read.bits
                inputs[read.target] = _around(known, needed, self._graph.layouts[read.target].region), bits
        if profile is not group.host:
            held = held + self._bytes(name, point, profile.bits, tile if name in group.per_tile else row)
            passed = passed + 2 * tiles * self._bytes(name, point, profile.bits, tile)
        return self._tiled(replace(group, inputs=inputs, price=_Price(cycles, held, passed)), tiles)

    def _tiled(self, group: Group, tiles: Any) -> Group:
        """With its cheapest tiling."""
        machine, (row, tile), host = self._machine, group.extents, group.host
        cycles, held, passed = group.price
        output = tuple(map(form_of_variable, host.function.vars)), host.bits
        steps = prod(tile.values()) / prod(row.values())
        for name, (point, bits) in (*group.inputs.items(), (host.function.name, output)):
            in_row, in_tile = self._extents(name, point, row), self._extents(name, point, tile)
            window = np.maximum(prod(in_row) * bits / 8, self._rows(name, in_row) * _LEAST_ROW_BYTES)
            moved = np.maximum(prod(in_tile) * bits / 8, self._rows(name, in_tile) * CACHE_LINE)
            price = machine.price(volume(self._graph.layouts[name].region) * bits / 8)
            streams = self._rows(name, in_tile) * _STREAM * (price == machine.price(np.inf))
            cycles = cycles + tiles * (moved * price + streams * (not machine.is_gpu))
            if not machine.is_gpu:  # what the next row reads again must stay near, as the members must
                held, passed = held + window, passed + tiles * np.maximum(window * steps - moved, 0)
        if machine.is_gpu:
            return replace(group, cycles=float((cycles + passed * machine.price(0))[0]))
        cycles = cycles + passed * self._prices(held) + tiles * _TASK
        cycles = cycles * (1 + (machine.workers - 1) / 2 / tiles)  # the others wait for the last tile
        best = int(np.argmax(cycles <= cycles.min() * _CLOSE))
        has_room = machine.price(2 * held[best]) == machine.price(held[best])
        return replace(group, cycles=float(cycles.min()), choice=best, has_room=has_room)

    def _prices(self, held: Iterable[float]) -> Numbers:
        return np.array([self._machine.price(size) for size in held])


def _around(first: Point, second: Point, region: Sequence[Range]) -> Point:
    def both(a: Form, b: Form, span: Range) -> Form:
        if a.slopes != b.slopes:
            return Form(offset=span, is_guess=True)
        is_guess = a.is_guess or b.is_guess or a.is_clamped or b.is_clamped
        return Form(a.slopes, a.offset | b.offset, scattered=a.scattered | b.scattered, is_guess=is_guess)

    return tuple(map(both, first, second, region))
