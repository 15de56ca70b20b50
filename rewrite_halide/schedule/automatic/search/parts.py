"""A stage at its place in a nest, and what it computes and touches there, for each tiling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Counted, Dense, Form, Machine, Numbers, Point, Profile, Shape, Tally
from ..model import reductions_are_outside as are_outside
from .tilings import Tilings

# A place in a nest, as the loops around it. It is empty for a tile. ROW is the loop over a tile's rows, and the name of
# a Func is the loop over the steps of its update.
Site = tuple[str, ...]
ROW = ""

Extents = Mapping[str, Numbers | float]

_LINE = 64  # bytes
_CONFLICT = 256  # rows that lie a multiple of this many bytes apart compete for the same sets of a cache
_PAGE = 4096
_WITH_EDGES = 3  # times as long to start a row
_WINDOW_OPERATORS = 15  # the bounds of a window take as long to compile as so many
_GATHERED = 16  # the bytes that a lone load is taken to bring in


class Touch(NamedTuple):
    """The bytes of one buffer that a stage uses."""

    row: Numbers  # in one row
    by_rows: Numbers  # summed over all rows
    tile: Numbers  # in one tile, or one step of it
    by_tiles: Numbers  # summed over those
    runs: Numbers  # the stretches of memory that those begin, where a short one counts for less


class Work(NamedTuple):
    counts: Numbers  # by what is counted, and by tiling
    shapes: NDArray[np.intp]  # the best for each tiling
    rows: Numbers  # how many that shape has along the Var that goes down the tile
    touches: Mapping[str, Touch]


@dataclass(frozen=True, eq=False)
class Part:
    tally: Tally
    shapes: Sequence[Shape]
    lanes_along: str | None  # the Var of the Func's vectors, in the stages that have it
    dense: Dense  # of its own storage, and of the Funcs that it reads whose layouts may not suit it
    site: Site | None = None  # None for the host of a nest
    point: Point = ()  # what a point of the host needs of it
    is_copy: bool = False  # whether only this nest stores the Func, which the others inline
    _works: dict[bytes, Work] = field(default_factory=dict, init=False, repr=False)

    @property
    def profile(self) -> Profile:
        return self.tally.profile

    @property
    def name(self) -> str:
        return self.tally.profile.name

    @property
    def across(self) -> str | None:
        return self.lanes_along if self.lanes_along in self.tally.body.pure else None

    @cached_property
    def has_steps(self) -> bool:
        """Whether producers can go in the loop over its steps."""
        return (
            self.site is not None
            and len(self.profile.bodies) == 2
            and are_outside(self.tally, self.across)
            and not (self.profile.needs_storage)
        )

    @cached_property
    def inside(self) -> Site:
        """The innermost place for its producers."""
        if self.site is None:
            return (ROW,)
        return (*self.site, self.name, *(ROW,) * (ROW not in self.site)) if self.has_steps else self.site

    def slides_along(self, down: str) -> bool:
        """Whether neighbouring rows of the host need some of the same."""
        pairs = zip(self.profile.function.vars, self.point, strict=True)
        return any(form.slope(down) and _overlaps(self, var) for var, form in pairs)

    def work(self, tilings: Tilings, machine: Machine, rows: Numbers) -> Work:
        """`rows` of the host's are computed at once."""
        if (key := rows.tobytes()) not in self._works:
            self._works[key] = _Survey(self, tilings, machine, rows).work()
        return self._works[key]


class _Survey:
    def __init__(self, part: Part, tilings: Tilings, machine: Machine, rows: Numbers) -> None:
        self._part, self._tilings, self._machine, self._rows = part, tilings, machine, rows
        self._graph, self._profile, self._pure = part.tally.graph, part.profile, part.tally.body.pure
        if part.site is None:
            # What it computes each time that it runs, and in all the runs that share storage; and how many those are.
            self._piece = self._whole = self._profile.sizes | tilings.extents
            self._pieces = self._wholes = tilings.tiles
            self._moves = tilings.is_down
        else:
            self._place(part.site)

    def _at(self, site: Site) -> tuple[dict[str, Numbers | float], Numbers]:
        """The extents of the Func that one iteration at a site needs, and the number of those iterations."""
        tilings, graph = self._tilings, self._graph
        extents: dict[str, Numbers | float] = dict(tilings.extents)
        count = tilings.tiles
        for name in site:
            if name != ROW:
                update = graph.profiles[name].bodies[1]
                extents, count = extents | dict.fromkeys(update.sizes, 1), count * update.steps
        if ROW in site:
            rows = self._rows if site[0] == ROW else 1
            for var, is_down in tilings.is_down.items():
                extents[var] = np.where(is_down, rows, tilings.extents[var])
                count = count * tilings.extents[var] / extents[var]
        sizes = self._sizes(self._profile.name, self._part.point, extents)
        return dict(zip(self._profile.function.vars, sizes, strict=True)), count

    def _place(self, site: Site) -> None:
        tilings, variables = self._tilings, self._profile.function.vars
        self._piece, self._pieces = self._whole, self._wholes = self._at(site)
        slopes = {
            var: sum(
                (abs(slope) * tilings.is_down[v] for v, slope in form.slopes if v in tilings.is_down), 0 * tilings.ones
            )
            for var, form in zip(variables, self._part.point, strict=True)
        }
        self._moves = {var: slope > 0 for var, slope in slopes.items()}
        if ROW not in site:
            return
        # With no row of its own, it belongs further out.
        moving = sum(self._moves.values(), 0 * tilings.ones)
        self._pieces = np.where(moving > 0, self._pieces, np.inf)
        if site[-1] == ROW:
            self._whole, self._wholes = self._at(site[:-1])
            # A window at rounded floats is not known to move one way.
            unsure = (self._moves[v] for v, f in zip(variables, self._part.point, strict=True) if _is_scaled(f))
            slides, rows = (moving == 1) & (sum(unsure) == 0), self._rows if site[0] == ROW else 1
            for var, slope in slopes.items():
                fresh = np.minimum(np.maximum(slope * rows, 1), self._piece[var])
                self._piece[var] = np.where(slides & self._moves[var], fresh, self._piece[var])
            pieces = self._wholes * prod(self._whole.values()) / prod(self._piece.values())
            self._pieces = np.where(slides, pieces, self._pieces)

    def _sizes(self, name: str, point: Point, extents: Extents) -> list[Numbers | float]:
        steps, sizes = self._graph.steps, []
        for form, span in zip(point, self._graph.regions[name], strict=True):
            size: Numbers | float = form.offset.size
            for var, slope in form.slopes:
                size = size + ((extents[var] if var in extents else steps[var]) - 1) * abs(slope)
            # A block's local memory has room for the most that it could need.
            sizes.append(size if self._machine.is_gpu and form.slopes else np.minimum(size, span.size))
        return sizes

    def work(self) -> Work:
        part, machine, ones, pure = self._part, self._machine, self._tilings.ones, self._pure
        factors = np.array([[shape.factors.get(var, 1) for var in pure] for shape in part.shapes], float)[:, :, None]
        piece = np.array([self._piece[var] * ones for var in pure]).reshape(len(pure), len(ones))
        # A host's tiles grow to whole iterations, so only its last ones waste any.
        lengths = np.array([self._profile.sizes[var] for var in pure])[:, None] if part.site is None else piece
        waste = np.where(factors > piece + 0.5, np.inf, np.ceil(lengths / factors - 0.01) * factors / lengths).prod(1)
        moves = np.array([self._moves[var] for var in pure], bool).reshape(piece.shape)
        if part.has_steps:  # its producers may go in its loop over rows
            waste[((factors > 1) & moves).any(1)] = np.inf
        elif part.site and part.site[-1] == ROW:  # a sliding window keeps its guards, and accumulators must have none
            slides = np.array([self._moves[var] & _overlaps(part, var) for var in pure], bool).reshape(piece.shape)
            waste[((factors > 1) & slides).any(1) & bool(part.tally.tiles)] = np.inf
        rows = np.where(moves, factors, 1).prod(1)
        if machine.is_gpu:
            waste = self._on_gpu(waste, factors, rows)
        points = np.minimum(self._pieces * piece.prod(0), 1e30)
        # A row of a few whole vectors is quickly begun. One with edges must first find them.
        row = self._piece[part.across] if part.across else 1e9
        has_edges = part.across in part.tally.tagged
        starts = points / row * (1 if has_edges else np.minimum(row / 512, 0.3))
        starts = starts * (part.tally.body.steps if are_outside(part.tally, part.across) else 1)
        starts = np.maximum(starts, np.minimum(self._pieces, 1e30)) * (_WITH_EDGES if has_edges else 1)
        counts = np.array([shape.counts for shape in part.shapes])
        lines = np.array([prod(n for v, n in shape.factors.items() if v != part.across) for shape in part.shapes])
        operators = np.array([shape.operators for shape in part.shapes])
        waste, share = np.minimum(waste, 1e9), self._tilings.share(ones)
        cycles = (counts @ machine.prices)[:, None] * waste * points + machine.prices[Counted.ROW] * starts / lines[
            :, None
        ]
        best = (cycles * share + machine.prices[Counted.OPERATOR] * operators[:, None]).argmin(0)
        columns = np.arange(len(ones))
        total = counts[best].T * (waste[best, columns] * points)
        total[Counted.ROW], total[Counted.OPERATOR] = starts / lines[best], operators[best]
        total[Counted.OPERATOR] += _WINDOW_OPERATORS * (ROW in (part.site or ()))
        rows = rows[best, columns]
        if part.tally.loops:
            total[[Counted.NEAR_OPERAND, Counted.FAR_OPERAND]] = self._streamed(factors[best, :, 0].T, points)[:2]
        return Work(total, best, rows, self._touches(rows, points))

    def _on_gpu(self, waste: Numbers, factors: Numbers, rows: Numbers) -> Numbers:
        """A block has only so many threads. Those of a member have no rows, and cover it in whole passes."""
        if self._part.site is not None:
            return np.where(rows > 1, np.inf, waste * 1.5)
        threads = self._tilings.threads(rows)
        return np.where(threads > self._machine.block, np.inf, waste)

    def _targets(self) -> dict[str, tuple[Point, int]]:
        """With its own storage, and the bits of an element of each."""
        tally, profiles = self._part.tally, self._graph.profiles
        found = {
            name: (point, profiles[name].bits if name in profiles else next(iter(tally.loads[name])).bits)
            for name, point in tally.needs.items()
        }
        return found | {self._profile.name: (tally.stores[0].point, self._profile.bits)}

    def _bytes(self, name: str, point: Point, bits: int, extents: Extents) -> tuple[Numbers, Numbers, Numbers]:
        """The bytes of a box, the room that they take in a cache, and the stretches of memory that they lie in."""
        sizes, region, ones = self._sizes(name, point, extents), self._graph.regions[name], self._tilings.ones
        layout, axes = self._graph.layouts.get(name), self._graph.axes[name]
        dense = layout.dense if layout else self._part.dense.get(name, axes[0] if axes else None)
        if dense is None:
            size = prod(sizes) * bits / 8 * ones
            return size, size, ones
        # Interleaved channels come along, whether they are wanted or not.
        step = abs(layout.strides.get(dense, 1)) if layout else 1
        inner = {dense, *(d for d, stride in layout.strides.items() if abs(stride) < step)} if layout else {dense}
        length, pitch = sizes[dense] * step * bits / 8, region[dense].size * step * bits / 8
        outer = [d for d in range(len(sizes)) if d not in inner]
        if outer and pitch <= _LINE and np.all(length >= pitch):  # short rows lie end to end
            length, pitch = length * sizes[outer[0]], pitch * region[outer.pop(0)].size
        rows = prod(sizes[d] for d in outer) * ones
        size = rows * np.maximum(length, min(_LINE, pitch))
        room = np.maximum(size, rows * min(int(pitch) & -int(pitch), _CONFLICT)) if layout else size
        return size, room, np.where(length < pitch, rows * np.sqrt(np.minimum(length / _PAGE, 1)), 0)

    def _streamed(self, factors: Numbers, points: Numbers) -> Numbers:
        """What the caches miss of the operands of reduction loops, which the next iterations read again."""
        part, pure = self._part, self._pure
        iteration: dict[str, Numbers | float] = {**self._piece, **dict(zip(pure, factors, strict=True))}
        iterations = points / factors.prod(0)
        if are_outside(part.tally, part.across):
            return np.zeros((3, len(points)))
        line = iteration | ({part.across: self._piece[part.across]} if part.across else {})
        streamed = held = 0 * points
        for name, (point, bits) in self._targets().items():
            loads = self._loads(name) * factors.prod(0) * bits / 8
            streamed = streamed + np.minimum(self._bytes(name, point, bits, iteration)[0], loads)
            held = held + self._bytes(name, point, bits, line)[1]
        missed: Numbers = self._machine.misses(held) * streamed * iterations
        return missed

    def _loads(self, name: str) -> float:
        """For each point."""
        steps, reads = self._graph.steps, self._part.tally.loads.get(name, {})
        loads = (prod(steps.get(var, 1) for var in read.variables | around) for read, around in reads.items())
        return sum(loads) + self._part.tally.body.steps * (name == self._profile.name)

    def _touches(self, rows: Numbers, points: Numbers) -> dict[str, Touch]:
        part, body = self._part, self._part.tally.body
        is_sliding = part.site is not None and ROW in part.site
        row = {
            v: n if is_sliding or v not in self._moves else np.where(self._moves[v], rows, n)
            for v, n in self._piece.items()
        }
        whole, wholes = dict(self._whole), np.minimum(self._wholes, 1e15)
        count = points / prod(row[var] for var in self._pure)
        if are_outside(part.tally, part.across):
            row, count = row | dict.fromkeys(body.sizes, 1), count * body.steps
            if part.has_steps and not is_sliding:
                whole, wholes = whole | dict.fromkeys(body.sizes, 1), wholes * body.steps
        touches = {}
        for name, (point, bits) in self._targets().items():
            in_row, room, _ = self._bytes(name, point, bits, row)
            in_tile, _, runs = self._bytes(name, point, bits, whole)
            if any(form.scattered and not form.slopes for form in point):  # a gather may use little of its box
                most = points * self._loads(name) * _GATHERED
                in_row, in_tile = np.minimum(in_row, most / count), np.minimum(in_tile, most / wholes)
                room, runs = np.minimum(room, in_row), np.minimum(runs, in_tile / _PAGE)
            touches[name] = Touch(room, in_row * count, in_tile, in_tile * wholes, runs * wholes)
        return touches


def _overlaps(part: Part, var: str) -> bool:
    form = part.point[part.profile.function.vars.index(var)]
    return form.offset.size > 1 or any(slope % 1 for _, slope in form.slopes)


def _is_scaled(form: Form) -> bool:
    return bool(form.scattered) and any(slope % 1 for _, slope in form.slopes)
