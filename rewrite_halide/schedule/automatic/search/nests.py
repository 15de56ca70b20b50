"""A kernel: a stage at the root, with the Funcs that are computed in its tiles, priced at its best tiling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....ir.nodes import Const
from ..model import SIDE, Counted, Form, Machine, Numbers, Point, Profile, Range, Shape, hull, volume
from .parts import ROW, Part, Site, Work
from .tilings import Tiling, Tilings
from .work import work_of

_CLOSE = 1.005  # a smaller tile is worth this much more, since an output may be smaller than was said
_CACHES = slice(Counted.SECOND_CACHE, Counted.MEMORY + 1)
_PASSING = 0.3  # the part of a tile's inputs and output that pushes its members out of a cache
_SHARED = 3  # buffers of a size, which are taken to share a cache
_FOLDED = 1.25  # a window's storage is rounded up to a power of two


@dataclass(frozen=True, eq=False)
class Nest:
    machine: Machine
    tilings: Tilings
    parts: tuple[Part, ...]  # the host, then the members' stages, consumers first
    is_open: bool  # to members

    @property
    def host(self) -> Part:
        return self.parts[0]

    @cached_property
    def inputs(self) -> frozenset[str]:
        """What it reads from outside."""
        return frozenset(name for part in self.parts for name in part.tally.loads) - {p.name for p in self.parts}

    def users(self, name: str) -> list[Part]:
        return [part for part in self.parts if name in part.tally.loads and part.name != name]

    def sites_for(self, name: str) -> Iterator[Site]:
        """Those that are around all the uses of a Func, from the innermost."""
        first, *others = (part.inside for part in self.users(name))
        shared = next(first[:n] for n in range(len(first), -1, -1) if all(each[:n] == first[:n] for each in others))
        lengths = [0] if self.machine.is_gpu else range(len(shared), -1, -1)
        return (shared[:length] for length in lengths if self.is_open)

    def need_of(self, profile: Profile, site: Site) -> Point:
        """What a point of the host needs of a Func, in one iteration of the reductions around a site."""
        graph, host = self.host.tally.graph, self.host.profile
        points = []
        users = self.users(profile.name)
        for part in [each for each in users if not each.starts_scan] or users:
            values = dict(zip(part.profile.function.vars, part.point, strict=False))
            points.append(tuple(form.at(values) for form in part.tally.needs[profile.name]))
        fixed = {rvar for name in site if name != ROW for rvar in graph.profiles[name].bodies[1].sizes}
        ranges = dict(zip(host.function.vars, host.region, strict=True))
        steps = {var for point in points for form in point for var, _ in form.slopes if var not in ranges}
        ranges |= {var: Range(0, graph.steps[var] - 1) for var in steps}
        spanned = {var: Form(offset=ranges[var], is_guess=var in graph.guessed_steps) for var in steps - fixed}
        point = hull([tuple(form.at(spanned) for form in point) for point in points], ranges)
        scanned = {var for var in profile.function.vars for body in profile.bodies if var not in body.pure}
        return tuple(
            Form(offset=span, is_guess=True) if var in scanned or form.wraps else form
            for var, form, span in zip(profile.function.vars, point, profile.region, strict=True)
        )

    @cached_property
    def _works(self) -> list[Work]:
        host = work_of(self.host, self.tilings, self.machine, self.tilings.ones)
        return [host, *(work_of(part, self.tilings, self.machine, host.rows) for part in self.parts[1:])]

    def _traffic(self) -> tuple[Numbers, Numbers, Numbers]:
        """The bytes that each cache misses, the runs of them that start far away, and the bytes of the members."""
        machine, graph, nothing = self.machine, self.host.tally.graph, 0 * self.tilings.ones
        sites = {part.name: part.site for part in self.parts[1:]}
        # By each loop over rows: the room that a row takes of each buffer, and the bytes that all rows go through.
        rooms: dict[Site | Part, dict[str, Numbers]] = defaultdict(dict)
        swept: dict[Site | Part, Numbers] = defaultdict(lambda: nothing)
        held: dict[str, Numbers] = {}
        outside: dict[str, tuple[Numbers, Numbers]] = {}
        again = nothing
        for part, work in zip(self.parts, self._works, strict=True):
            loop = part.inside[: part.inside.index(ROW) + 1] if ROW in part.inside else part
            for name, touch in work.touches.items():
                is_window = ROW in (sites.get(name) or ())
                rooms[loop][name] = np.maximum(rooms[loop].get(name, 0), touch.row * (_FOLDED if is_window else 1))
                swept[loop] = swept[loop] + touch.by_rows
                held[name] = np.maximum(held.get(name, 0), touch.row if is_window else touch.tile)
                if name not in sites:
                    size, runs = outside.get(name, (0, 0))
                    first = touch.tile * self.tilings.tiles
                    again = again + np.maximum(touch.by_tiles - first, 0)
                    outside[name] = np.maximum(size, first), np.maximum(runs, touch.runs * first / touch.by_tiles)
                elif not is_window:
                    again = again + touch.by_tiles
        stored = sum((held[name] for name in sites), nothing)
        passing = sum((held[name] for name in outside), nothing)
        missed, streams = machine.misses(stored + passing * _PASSING) * again, nothing
        for loop, room in rooms.items():
            missed = missed + machine.misses(sum(room.values(), nothing)) * swept[loop]
        wholes = {name: volume(graph.regions[name]) * graph.bytes[name] for name in outside}
        for name, (size, runs) in outside.items():
            # A large buffer is used once a run, and all the others pass through the caches before it is used again.
            misses = machine.misses(min(sum(wholes.values()), _SHARED * wholes[name]))
            missed = missed + misses * size * (1.5 if name == self.host.name else 1)  # a line is read, then written
            streams = streams + misses[1] * runs
        return missed, streams, stored

    def _is_certain(self) -> NDArray[np.bool_]:
        """For each tiling, whether the members' sizes are constants, and no larger than they were counted."""
        bounds = self.host.profile.function.schedule.bounds if self.host.name in self.host.tally.graph.outputs else ()
        exact, sizes = {bound.var for bound in bounds if isinstance(bound.extent, Const)}, self.tilings.sizes
        used = {var for part in self.parts[1:] for form in part.point for var, _ in form.slopes} - exact
        return np.array([all((each.extents[v] or np.inf) <= sizes[v] for v in used) for each in self.tilings.all])

    @cached_property
    def _priced(self) -> tuple[int, Numbers, float]:
        """The best tiling, with its counts and cycles."""
        machine, tilings = self.machine, self.tilings
        counts = np.sum([work.counts for work in self._works], 0)
        missed, counts[Counted.STREAM], stored = self._traffic()
        counts[_CACHES] += missed
        counts[Counted.MEMORY] *= machine.memory_contention
        counts[Counted.TASK] = tilings.tiles
        counts[: Counted.LAUNCH] *= tilings.share(self._works[0].rows)
        # A serial stage wakes only one thread. But the host waits for an output's kernel, however it runs.
        is_output = self.host.name in self.host.tally.graph.outputs
        counts[Counted.LAUNCH] = np.where(tilings.tasks > 1, 1, 0.9 if is_output else 0.5)
        cycles = machine.cycles(counts)
        if machine.is_gpu and self.parts[1:]:
            cycles = np.where((stored <= machine.local_memory) & tilings.fits_grid & self._is_certain(), cycles, np.inf)
        best = int(np.argmax(cycles <= cycles.min() * _CLOSE))
        return best, counts[:, best], float(cycles[best])

    @property
    def counts(self) -> Numbers:
        return self._priced[1]

    @property
    def cycles(self) -> float:
        return self._priced[2]

    @property
    def tiling(self) -> Tiling:
        """A picture may be far wider than was guessed, so then even whole rows are cut, if that repeats little."""
        tiling, across = self.tilings.all[self._priced[0]], self.host.across
        is_whole = across and tiling.extents.get(across, 1) is None and self.tilings.sizes[across] >= SIDE
        if across and is_whole and self.parts[1:] and self.host.tally.graph.has_guessed_sizes and tiling.down:
            is_local = all(any(form.slope(across) for form in part.point) for part in self.parts[1:])
            is_local &= not any(part.restarts_along(across) for part in self.parts[1:])
            return tiling._replace(extents={**tiling.extents, across: 2 * SIDE}) if is_local else tiling
        return tiling

    def shape_of(self, part: Part) -> Shape:
        return part.shapes[int(self._works[self.parts.index(part)].shapes[self._priced[0]])]
