"""The bytes that a part touches of each buffer, for each tiling."""

from __future__ import annotations

from math import prod

import numpy as np

from ..model import Numbers, Point, reductions_are_outside
from .parts import ROW, Touch
from .pieces import Extents, Pieces

_LINE, _PAGE = 64, 4096  # bytes
_CONFLICT = 256  # rows that lie a multiple of this many bytes apart compete for the same sets of a cache
_GATHERED = 16  # the bytes that a lone load is taken to bring in


class Footprints:
    """The part computes so many `points` in all."""

    def __init__(self, pieces: Pieces, points: Numbers) -> None:
        self._pieces, self._points, self._part = pieces, points, pieces.part
        self._tally = tally = pieces.part.tally
        self._are_outside = reductions_are_outside(tally, pieces.part.across)
        self._targets = ({} if pieces.part.starts_scan else tally.needs) | {tally.profile.name: tally.stores[0].point}

    def touches(self, rows: Numbers) -> dict[str, Touch]:
        """If it computes so many rows at once."""
        pieces, part, body = self._pieces, self._part, self._tally.body
        is_in_rows = ROW in (part.site or ())
        row = dict(pieces.piece)
        row |= {} if is_in_rows else {var: np.where(moves, rows, row[var]) for var, moves in pieces.moves.items()}
        whole, wholes, count = dict(pieces.whole), pieces.wholes, self._points / prod(row[var] for var in body.pure)
        if self._are_outside:
            row, count = row | dict.fromkeys(body.sizes, 1), count * body.steps
            if part.has_steps and not is_in_rows:
                whole, wholes = whole | dict.fromkeys(body.sizes, 1), wholes * body.steps
        touches = {}
        for name, point in self._targets.items():
            in_row, room, _ = self._bytes(name, point, row)
            in_tile, _, runs = self._bytes(name, point, whole)
            if any(form.scattered and not form.slopes for form in point):  # a gather may use little of its box
                most = self._points * self._loads(name) * _GATHERED
                in_row, in_tile = np.minimum(in_row, most / count), np.minimum(in_tile, most / wholes)
                room, runs = np.minimum(room, in_row), np.minimum(runs, in_tile / _PAGE)
            touches[name] = Touch(room, in_row * count, in_tile, in_tile * wholes, runs * wholes)
        return touches

    def missed_operands(self, factors: Numbers) -> Numbers:
        """What the first two caches miss in reduction loops, in iterations that have so many points along each Var."""
        piece, across, points = self._pieces.piece, self._part.across, factors.prod(0)
        if self._are_outside or not self._tally.loops:
            return np.zeros((2, len(points)))
        iteration: dict[str, Numbers | float] = {**piece, **dict(zip(self._tally.body.pure, factors, strict=True))}
        line = iteration | ({across: piece[across]} if across else {})  # after which they are read again
        streamed = held = 0 * points
        for name, point in self._targets.items():
            loaded = self._loads(name) * points * self._tally.graph.bytes[name]
            streamed = streamed + np.minimum(self._bytes(name, point, iteration)[0], loaded)
            held = held + self._bytes(name, point, line)[1]
        missed: Numbers = self._pieces.machine.misses(held)[:2] * streamed * self._points / points
        return missed

    def _loads(self, name: str) -> float:
        """How many accesses each point makes."""
        reads = self._tally.loads.get(name, {})
        loads = (self._tally.runs(read.variables | around) for read, around in reads.items())
        return sum(loads) + self._tally.body.steps * (name == self._part.name)

    def _bytes(self, name: str, point: Point, extents: Extents) -> tuple[Numbers, Numbers, Numbers]:
        """The bytes of a box, the room that they take in a cache, and the stretches of memory that they begin."""
        graph, sizes, ones = self._tally.graph, self._pieces.sizes(name, point, extents), self._pieces.tilings.ones
        layout, region = graph.layouts.get(name), graph.regions[name]
        dense = layout.dense if layout else self._part.dense.get(name, next(iter(graph.axes[name]), None))
        if dense is None:
            size = prod(sizes) * graph.bytes[name] * ones
            return size, size, ones
        # Interleaved channels come along, whether they are wanted or not.
        strides = {d: abs(stride) for d, stride in layout.strides.items()} if layout else {}
        step = strides.get(dense, 1)
        outer = [d for d in range(len(sizes)) if d != dense and strides.get(d, step) >= step]
        length, pitch = (size * step * graph.bytes[name] for size in (sizes[dense], region[dense].size))
        if outer and pitch <= _LINE and np.all(length >= pitch):  # short rows lie end to end
            length, pitch = length * sizes[outer[0]], pitch * region[outer.pop(0)].size
        rows = prod(sizes[d] for d in outer) * ones
        size = rows * np.maximum(length, min(_LINE, int(pitch)))
        room = np.maximum(size, rows * min(int(pitch) & -int(pitch), _CONFLICT)) if layout else size
        return size, room, np.where(length < pitch, rows * np.sqrt(np.minimum(length / _PAGE, 1)), 0)
