"""How much of a part is computed at once, and how often, for each tiling."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

import numpy as np

from ..model import Machine, Numbers, Point
from .parts import ROW, Part, Site
from .tilings import Tilings

Extents = Mapping[str, Numbers | float]

_LONG_WINDOW = 128  # steps
NEVER = 1e15  # runs, for a place that makes no sense at some tiling


class Pieces:
    """`rows` of the host's are computed at once.

    A `piece` is what the part computes each time that it runs, and a `whole` is what the runs that share storage
    compute. Each is given by its extents, with a count. `moves` says which Vars go down the tile with the host's rows.
    """

    def __init__(self, part: Part, tilings: Tilings, machine: Machine, rows: Numbers) -> None:
        self.part, self.tilings, self.machine, self._rows = part, tilings, machine, rows
        if part.site is None:
            self.piece = self.whole = part.profile.sizes | tilings.extents
            self.pieces = self.wholes = tilings.tiles
            self.moves = dict.fromkeys(part.profile.sizes, tilings.ones == 0) | tilings.is_down
        else:
            self._place(part.site)
        self.share_of_steps: Numbers | float = 1  # of its reduction's, that a point is taken to run
        if var := part.tally.slice_of:
            self._keep_first_slices(var)

    def _keep_first_slices(self, var: str) -> None:
        """Each run of a recurrence has one."""
        part, tilings, body, length = self.part, self.tilings, self.part.tally.body, self.piece[var]
        if part.site and part.site[-1] == ROW:
            runs_on = sum(is_down & part.runs_on(var, down) for down, is_down in tilings.is_down.items())
            runs_on = runs_on * (sum(self.moves.values()) == 1)
            self.pieces, length = (
                np.where(runs_on, self.wholes, self.pieces),
                np.where(runs_on, self.whole[var], length),
            )
        if part.profile.is_scan:
            self.share_of_steps = 1 - length / part.profile.sizes[var] + 1 / body.steps
        elif body.is_open:  # a window may be far longer than it is thought to be
            self.share_of_steps = max(_LONG_WINDOW / body.steps, 1)
        self.piece, self.whole = ({**extents, var: 1} for extents in (self.piece, self.whole))

    def sizes(self, name: str, point: Point, extents: Extents) -> list[Numbers | float]:
        """Of the box that a point covers in a Func or an image. An RVar with no extent here takes all its steps."""
        graph, sizes = self.part.tally.graph, []
        for form, span in zip(point, graph.regions[name], strict=True):
            size: Numbers | float = form.offset.size
            for var, slope in form.slopes:
                size = size + ((extents[var] if var in extents else graph.steps[var]) - 1) * abs(slope)
            # A block's local memory has room for the most that it could need.
            sizes.append(size if self.machine.is_gpu and form.slopes else np.minimum(size, span.size))
        return sizes

    def _rows_at(self, site: Site) -> Numbers | float:
        return self._rows if site[0] == ROW else 1

    def _at(self, site: Site) -> tuple[dict[str, Numbers | float], Numbers]:
        """The extents of the Func that one iteration at a site needs, and the number of those iterations."""
        part, tilings = self.part, self.tilings
        extents: dict[str, Numbers | float] = dict(tilings.extents)
        count = tilings.tiles
        for update in (part.tally.graph.profiles[name].bodies[1] for name in site if name != ROW):
            extents, count = extents | dict.fromkeys(update.sizes, 1), count * update.steps
        for var, is_down in tilings.is_down.items() if ROW in site else ():
            extents[var] = np.where(is_down, self._rows_at(site), tilings.extents[var])
            count = count * tilings.extents[var] / extents[var]
        return dict(zip(part.profile.function.vars, self.sizes(part.name, part.point, extents), strict=True)), count

    def _place(self, site: Site) -> None:
        is_down, nothing = self.tilings.is_down, 0 * self.tilings.ones
        forms = dict(zip(self.part.profile.function.vars, self.part.point, strict=True))
        slopes = {
            var: sum((abs(slope) * is_down[v] for v, slope in form.slopes if v in is_down), nothing)
            for var, form in forms.items()
        }
        self.piece, self.pieces = self.whole, self.wholes = self._at(site)
        self.moves = {var: slope > 0 for var, slope in slopes.items()}
        if ROW not in site:
            return
        moving = sum(self.moves.values(), nothing)
        self.pieces = np.where(moving > 0, self.pieces, NEVER)  # with no rows of its own, it belongs further out
        if site[-1] == ROW:
            self.whole, self.wholes = self._at(site[:-1])
            # A window at rounded floats, or at loaded offsets, is not known to move one way.
            slides = (moving == 1) & (sum(self.moves[var] for var in forms if forms[var].scattered) == 0)
            for var, slope in slopes.items():
                fresh = np.minimum(np.maximum(slope * self._rows_at(site), 1), self.piece[var])
                self.piece[var] = np.where(slides & self.moves[var], fresh, self.piece[var])
            pieces = self.wholes * prod(self.whole.values()) / prod(self.piece.values())
            self.pieces = np.where(slides, pieces, self.pieces)
