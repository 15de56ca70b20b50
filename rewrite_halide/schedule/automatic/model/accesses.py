"""The loads and stores of one iteration, sorted by how their lanes lie in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .bodies import Read
from .forms import Form, Range
from .sizes import MOST_CHANNELS
from .tallies import Tally, Variables

TRANSPOSED_ROWS = 4  # the fewest neighbours that the emitter moves as a block
_REGULAR = 0.6  # of a gather's price, for lanes that are evenly spaced
_LONE_STORE = 1.3  # of it, for a lane that is stored
_BESIDE = 0.35  # of it, for a lane beside one that is gathered anyway

Dense = Mapping[str, int | None]  # by stored Func: the dimension that lies densely in memory


class Access(NamedTuple):
    variables: Variables
    bits: int
    stride: float  # in elements, from lane to lane: 0 if all have one place, and infinite if they jump about
    is_shared: bool  # its neighbours in memory are the other copies'
    dense_var: str | None  # a Var along which it is dense, if the lanes' is not
    is_store: bool

    def shuffles(self, rows: Mapping[str, int]) -> float | None:
        """For each register that it moves, if so many rows are unrolled. None if it goes a lane at a time."""
        stride = self.stride
        if stride == 1:
            return 0
        if self.is_shared or (stride < 1 and (1 / stride).is_integer() and int(1 / stride).bit_count() == 1):
            return 2.5
        if stride <= MOST_CHANNELS and stride.is_integer() and not self.is_store:
            return stride
        return 4 if rows.get(self.dense_var or "", 0) >= TRANSPOSED_ROWS else None

    @property
    def gathers(self) -> float:
        """For each lane that goes by itself."""
        return _LONE_STORE if self.is_store else _REGULAR if self.dense_var else 1


class Accesses:
    """For lanes along a Var. A Func that `dense` lacks is still to be placed, and is taken to suit them."""

    def __init__(self, tally: Tally, across: str | None, dense: Dense) -> None:
        self._tally, self._across, self._dense = tally, across, dense
        self.times: dict[Access, float] = defaultdict(float)  # that each kind runs
        self.clamped_runs = self.clamped_copies = 0.0  # of the loads whose lanes are clamped
        self.puts_off_transposing = False  # whether a Func can suit them only if it, or one further back, gathers
        for reads in tally.loads.values():
            for read, around in reads.items():
                self._note(read, around, is_store=False)
        for store in tally.stores:
            self._note(store, frozenset(tally.body.sizes), is_store=True)

    def _strides(self, read: Read) -> Mapping[int, int]:
        graph = self._tally.graph
        if layout := graph.layouts.get(read.target):
            return layout.strides
        if read.target in self._dense:
            return {} if (dimension := self._dense[read.target]) is None else {dimension: 1}
        axis = read.axis(self._across) if self._across else None
        self.puts_off_transposing |= axis is not None and axis not in graph.best_axes[read.target]
        return dict.fromkeys(graph.axes[read.target][:1] if axis is None else [axis], 1)

    def _note(self, read: Read, around: Variables, is_store: bool) -> None:
        tally, across, strides, variables = self._tally, self._across, self._strides(read), read.variables | around
        stride, times = read.stride(across, strides) if across else 0, tally.runs(variables)
        dense_var = None
        if stride > MOST_CHANNELS:
            if not any(form.scattered for form in read.point):
                dense_var = next((var for var in tally.body.pure if read.stride(var, strides) == 1), None)
            if not is_store and self._has_neighbour(read, strides):
                times *= _BESIDE
        is_shared = any(stride == each.number for each in tally.copies)
        self.times[Access(variables, read.bits, stride, is_shared, dense_var, is_store)] += times
        if across and any(form.is_clamped and form.slope(across) for form in read.point):
            self.clamped_runs += times
            self.clamped_copies += tally.runs(variables - tally.loops)

    def _has_neighbour(self, read: Read, strides: Mapping[int, int]) -> bool:
        """Whether the element before it is loaded too, or most likely so by the step before."""
        for d in (d for d, stride in strides.items() if stride == 1 and not read.point[d].is_clamped):
            walking = (var for var, slope in read.point[d].slopes if slope == 1 and read.stride(var, strides) == 1)
            before = (*read.point[:d], read.point[d].plus(Form(offset=Range(-1, -1))), *read.point[d + 1 :])
            if read._replace(point=before) in self._tally.loads[read.target]:
                return True
            if any(self._tally.runs([var]) >= TRANSPOSED_ROWS for var in walking):
                return True
        return False
