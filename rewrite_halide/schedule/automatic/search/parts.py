"""A stage at its place in a nest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Dense, Numbers, Point, Profile, Shape, Tally
from ..model import reductions_are_outside as are_outside

# A place in a nest, as the loops around it. It is empty for a tile. ROW is the loop over a tile's rows, and the name of
# a Func is the loop over the steps of its update.
Site = tuple[str, ...]
ROW = ""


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
    within: str | None = None  # the scan in whose own rows it is computed, where those are the host's
    works: dict[bytes, Work] = field(default_factory=dict, init=False, repr=False)  # by the host's rows

    @property
    def profile(self) -> Profile:
        return self.tally.profile

    @property
    def name(self) -> str:
        return self.tally.profile.name

    @property
    def across(self) -> str | None:
        return self.tally.across(self.lanes_along)

    @property
    def starts_scan(self) -> bool:
        return self.profile.is_scan and not self.tally.is_step

    @property
    def scan_around(self) -> str | None:
        """The scan in whose rows its producers can go. A row of the host would need all their rows so far."""
        is_own = self.profile.is_scan and self.site == (ROW,) and self.lanes_along != self.profile.runs_along
        return self.within or (self.name if is_own else None)

    @cached_property
    def has_steps(self) -> bool:
        """Whether producers can go in the loop over its steps."""
        return (
            self.site is not None
            and len(self.profile.bodies) == 2
            and are_outside(self.tally, self.across)
            and not self.profile.needs_storage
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
        return any(form.slope(down) and (self.overlaps(var) or self.runs_on(var, down)) for var, form in pairs)

    def restarts_along(self, host_var: str) -> bool:
        """Whether a cut of the host along a Var would start its recurrence again."""
        pairs = zip(self.profile.function.vars, self.point, strict=True)
        return any(var == self.profile.runs_along and form.slope(host_var) for var, form in pairs)

    def runs_on(self, var: str, down: str) -> bool:
        """Whether its recurrence is along a Var, and can go on from each row of the host to the next."""
        if not (var == self.profile.runs_along and (recurrence := self.profile.function.recurrence)):
            return False
        form = self.point[self.profile.function.vars.index(var)]
        pace = form.slope(down) * (-1 if recurrence.is_descending else 1)
        return 0 < pace <= form.offset.size and not form.scattered

    def overlaps(self, var: str) -> bool:
        """Whether neighbouring points of the host need some of the same along one of its Vars."""
        form = self.point[self.profile.function.vars.index(var)]
        return form.offset.size > 1 or any(slope % 1 for _, slope in form.slopes)
