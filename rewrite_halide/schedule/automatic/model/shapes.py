"""The shapes that the innermost loops of a stage can take, and what a point costs in each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from .bodies import Read
from .forms import Form, Range
from .machine import Counted, Machine, Numbers
from .sizes import MOST_CHANNELS
from .tallies import MOST_OPERATORS, Copies, Tally, Variables

_MOST_LANES, _MOST_COPIES = 64, 16
_MOST_UNROLLED_CHANNELS = 8
_TRANSPOSED_ROWS = 4
_ROWS = (2, 3, 4, 6)
_LEAST_SHARE, _LEAST_CYCLES = 0.1, 0.12  # that more rows must save for each point: they are more streams too
_UNAIDED = 4  # a scalar instruction, beside one of a scatter, whose places the emitter works out in vectors
_LOAD, _FAR_LOAD, _LONG_LOOP = 1.25, 4, 64  # as additions; a reduction of so many steps seldom finds its vectors near
_IN_FLIGHT = 200  # instructions: iterations of fewer overlap, and hide each other's waits
_MOST_TILES = 8  # the cheapest register tiles of a stage, which its tiles then choose from
_HOISTED = 16  # iterations that share a value which their row does not change
_EDGE = 2  # the lone loads that a clamped one costs for each lane, at the ends of a row
_REGULAR = 0.6  # of a gather's price, for lanes that are evenly spaced
_LONE_STORE = 1.3  # of it, for a lane that is stored
_BESIDE = 0.35  # of it, for a lane beside one that is gathered anyway
_ROOMY = 150  # the instructions of a body that keeps its values in registers
_PARTITIONS, _LOOP_OPERATORS = 2.5, 20
_OUT_OF_THE_QUESTION = 1e6

Dense = Mapping[str, int | None]  # by stored Func: the dimension that lies densely in memory


class Shape(NamedTuple):
    """The points that one iteration computes: lanes along one Var, for the tally's copies, in some rows of others."""

    tally: Tally
    lanes: int
    rows: Mapping[str, int]
    factors: Mapping[str, int]  # the points along each Var, for all those reasons
    counts: Numbers  # for each point
    operators: float  # in the code


class _Access(NamedTuple):
    variables: Variables
    bits: int
    stride: float  # in elements, from lane to lane: 0 if all have one place, and infinite if they jump about
    is_shared: bool  # its neighbours in memory are the other copies'
    dense_var: str | None  # a Var along which it is dense, if the lanes' is not
    is_store: bool


def reductions_are_outside(tally: Tally, across: str | None) -> bool:
    """Whether a stage's own RVars go around its rows of vectors, as for a scan or for accumulators in storage."""
    body = tally.body
    is_scan = any(rvar in form.variables and not form.scattered for form in body.store for rvar in body.domain)
    return bool(body.domain and across) and (is_scan or not tally.profile.needs_storage)


def shapes_of(tally: Tally, across: str | None, dense: Dense, machine: Machine) -> list[Shape]:
    """A Func that `dense` lacks is still to be placed, and is taken to suit this stage."""
    whole, tiled = [], []
    variants = [tally, *map(tally.unrolled, _useful_copies(tally, across, machine))]
    for variant in [v for v in variants if not v.repeats_loops and v.operators <= MOST_OPERATORS] or [tally]:
        counter = _Counter(variant, across, dense, machine)
        for lanes in counter.lane_counts():
            whole.append(plain := counter.shape(lanes, {}))
            shapes = (counter.shape(lanes, rows) for rows in counter.row_counts(lanes))
            cycles = float(plain.counts @ machine.prices)
            most = cycles - max(cycles * _LEAST_SHARE, _LEAST_CYCLES)
            tiled += [shape for shape in shapes if shape.counts @ machine.prices < most]
    return whole + sorted(tiled, key=lambda shape: shape.counts @ machine.prices)[:_MOST_TILES]


def _useful_copies(tally: Tally, across: str | None, machine: Machine) -> list[tuple[Copies, ...]]:
    """Channels that choose between values or lie side by side in memory; and with them, the phases of periods."""
    sizes, graph, body = tally.profile.sizes, tally.graph, tally.body
    reads = [*tally.stores, *(read for reads in tally.loads.values() for read in reads)]
    mixed = set(tally.switches).union(body.pure if tally.repeats_loops else ())
    for read in reads:
        if layout := graph.layouts.get(read.target):
            mixed.update(*(read.point[d].variables for d in layout.strides if layout.strides[d] == 1))
    short = (var for var in body.pure if var != across and 1 < sizes[var] <= _MOST_UNROLLED_CHANNELS)
    channels = tuple(Copies(var, round(sizes[var]), False) for var in short if var in mixed)
    periods = {var: period for var, period in tally.switches.items() if period}
    if across and any(abs(form.slope(across)) == 0.5 and not form.scattered for read in reads for form in read.point):
        periods.setdefault(across, 2)
    long = [var for var in body.pure if sizes[var] > _MOST_UNROLLED_CHANNELS and not machine.is_gpu]
    phases = tuple(Copies(var, periods[var], True) for var in long if var in periods)
    options = channels, channels + tuple(each for each in phases if each.var == across), channels + phases, phases
    return [each for each in dict.fromkeys(options) if 1 < prod(copies.number for copies in each) <= _MOST_COPIES]


class _Counter:
    """Counts the instructions of one tally, for any lanes and rows."""

    def __init__(self, tally: Tally, across: str | None, dense: Dense, machine: Machine) -> None:
        self._tally, self._across, self._dense, self._machine = tally, across, dense, machine
        self._copies = {each.var: each.number for each in tally.copies}
        self._accesses: dict[_Access, float] = defaultdict(float)  # how often each kind runs in an iteration
        self._scatters = any(form.scattered for form in tally.body.store)
        self._edges = self._clamped = self._transposed = 0.0
        for reads in tally.loads.values():
            for read, around in reads.items():
                self._note(read, around, is_store=False)
        for store in tally.stores:
            self._note(store, frozenset(tally.body.sizes), is_store=True)
        self._work = [
            (variables, is_for_edges, self._steps(variables) * instructions, self._steps(variables) * bits)
            for (variables, is_for_edges), (_, instructions, bits) in tally.work.items()
        ]

    def _steps(self, variables: Variables) -> float:
        return prod(self._tally.graph.steps.get(var, 1) for var in variables)

    def _note(self, read: Read, around: Variables, is_store: bool) -> None:
        graph, across, variables = self._tally.graph, self._across, read.variables | around
        if layout := graph.layouts.get(read.target):
            strides = layout.strides
        elif read.target in self._dense:
            strides = {} if (dimension := self._dense[read.target]) is None else {dimension: 1}
        else:
            axis = read.axis(across) if across else None
            strides = dict.fromkeys(graph.axes[read.target][:1] if axis is None else [axis], 1)
            # Its own loads would then be transposed, or those of one further back.
            self._transposed = max(self._transposed, axis is not None and axis not in graph.best_axes[read.target])
        stride = read.stride(across, strides) if across else 0
        is_shared = stride > 1 and stride in self._copies.values() and len(self._tally.copies) > 0
        dense_var = next(
            (v for v in self._tally.body.pure if stride > MOST_CHANNELS and read.stride(v, strides) == 1), None
        )
        is_regular = not any(form.scattered for form in read.point)
        steps = self._steps(variables)
        if stride > MOST_CHANNELS and not is_store and self._has_neighbour(read, strides):
            steps *= _BESIDE
        self._accesses[
            _Access(variables, read.bits, stride, is_shared, dense_var if is_regular else None, is_store)
        ] += steps
        if across and any(form.is_clamped and form.slope(across) for form in read.point):
            self._edges += steps
            self._clamped += self._steps(variables - self._tally.loops)

    def _has_neighbour(self, read: Read, strides: Mapping[int, int]) -> bool:
        """Whether the element before it is loaded too, or most likely so by the step before."""
        for d in (d for d, stride in strides.items() if stride == 1 and not read.point[d].is_clamped):
            rvars = (var for var, slope in read.point[d].slopes if slope == 1 and read.stride(var, strides) == 1)
            if any(self._tally.graph.steps.get(var, 0) >= _TRANSPOSED_ROWS for var in rvars):
                return True
            before = read.point[d].plus(Form(offset=Range(-1, -1)))
            if read._replace(point=(*read.point[:d], before, *read.point[d + 1 :])) in self._tally.loads.get(
                read.target, ()
            ):
                return True
        return False

    def lane_counts(self) -> list[int]:
        """One; enough to fill a register with the narrowest type, unless the widest would take too many; and more."""
        tally, across, bits = self._tally, self._across, self._machine.vector_bits
        # The emitter does as well with the scalar loop of a scatter, in far less code.
        is_scatter = self._scatters and any(access.is_store and access.stride > 1 for access in self._accesses)
        if across is None or self._machine.is_gpu or across in tally.body.diverging or is_scatter:
            return [1]
        narrowest = min(access.bits for access in self._accesses if access.is_store or access.stride)
        natural = max(min(bits // narrowest, 2 * bits // tally.widest), 4)
        longest = min(tally.profile.sizes[across] / self._copies.get(across, 1), _MOST_LANES)
        widths = (natural * width for width in ((1, 2, 4) if tally.loops else (1, 2)))
        fitting = {min(lanes, 1 << max(int(longest), 1).bit_length() - 1) for lanes in widths}
        return sorted({1, min(fitting), *(lanes for lanes in fitting if self._fits(lanes))})

    def _fits(self, lanes: int, rows: int = 1) -> bool:
        """Whether there are registers for the accumulators, for a row of operands, and for one more."""
        row = lanes * self._tally.accumulator_bits / self._machine.vector_bits
        return row * rows + (row if rows > 1 else 3) + 1 <= self._machine.registers

    def row_counts(self, lanes: int) -> Iterator[dict[str, int]]:
        """Unrolling along one more Var, where rows share work, wait for reductions, or make a block to transpose."""
        tally, sizes = self._tally, self._tally.profile.sizes
        if tally.has_lone_loops or (lanes == 1 and not (self._machine.is_gpu or tally.body.domain)):
            return
        used = {*(access.variables for access in self._accesses), *(variables for variables, _ in tally.work)}
        for var in tally.body.pure:
            if var == self._across or var in self._copies or (tally.tiles and var in tally.tagged):
                continue
            counts = set[int]()
            if tally.loops or any(var not in variables for variables in used):
                counts.update(_ROWS if sizes[var] > _MOST_UNROLLED_CHANNELS else (*_ROWS, round(sizes[var])))
            if any(access.dense_var == var for access in self._accesses):
                counts.add(_TRANSPOSED_ROWS)
            for count in sorted(counts):
                if 1 < count <= sizes[var] and self._fits(lanes, count) and count * tally.operators <= MOST_OPERATORS:
                    yield {var: count}

    def shape(self, lanes: int, rows: Mapping[str, int]) -> Shape:
        tally, across, machine = self._tally, self._across, self._machine
        counts, arithmetic, loads = np.zeros(len(Counted)), 0.0, 0.0
        vectors = min(max(tally.profile.sizes[across] / lanes, 1), _HOISTED) if across else 1  # in a row
        lone = 0.0  # the lanes that the code loads one by one
        ((row_var, row_count),) = rows.items() or [("", 1)]

        inner_loops = tally.loops.difference(tally.body.sizes if reductions_are_outside(tally, across) else ())

        def scalars(variables: Variables, is_steady: bool = False) -> float:
            moves = (across in variables and not is_steady) or across is None or machine.is_gpu
            return 1 if moves or not variables.isdisjoint(inner_loops) else 1 / vectors

        for variables, is_for_edges, instructions, bits in self._work:
            times: float = row_count if row_var in variables else 1
            if lanes > 1 and across in variables and not is_for_edges:
                arithmetic += times * max(bits * lanes / machine.vector_bits, instructions)
            else:
                counts[Counted.SCALAR] += times * instructions * scalars(variables, is_for_edges)
        for access, steps in self._accesses.items():
            times, stride = steps * (row_count if row_var in access.variables else 1), access.stride
            registers = times * max(access.bits * lanes / machine.vector_bits, 1)
            if machine.is_gpu and stride > MOST_CHANNELS:
                counts[Counted.GATHER] += times
            elif lanes == 1:
                counts[Counted.STORE if access.is_store else Counted.SCALAR] += 1.5 * times * scalars(access.variables)
            elif stride == 0:
                loads += times * scalars(access.variables)
            elif (shuffles := _shuffles(access, rows)) is None:
                counts[Counted.GATHER] += (
                    times * lanes * (_LONE_STORE if access.is_store else _REGULAR if access.dense_var else 1)
                )
                lone += times * lanes / self._steps(access.variables & tally.loops)
            else:
                arithmetic += registers * shuffles
                counts[Counted.STORE] += registers * access.is_store
                is_far = self._steps(access.variables & inner_loops) >= _LONG_LOOP
                slots = (_FAR_LOAD if is_far else _LOAD) * (stride if shuffles == stride else 1)
                loads += registers * (not access.is_store) * slots
        if not (machine.is_gpu or self._scatters):
            counts[Counted.SCALAR] *= _UNAIDED
        busy = max(arithmetic, loads)
        counts[Counted.VECTOR], counts[Counted.OVERLAPPED] = busy, min(arithmetic, loads)
        counts[Counted.CROWDED] = max(arithmetic + loads - _ROOMY * max(tally.steps, 1), 0)
        counts[Counted.STEP] = 1 + tally.steps
        if not reductions_are_outside(tally, across):
            waits = max(tally.waits, tally.chain * min((arithmetic + loads) / _IN_FLIGHT, 1))
            counts[Counted.STALL] = max(waits - float(counts @ machine.prices), 0)
        factors = self._copies | dict(rows)
        if across:
            factors[across] = lanes * factors.get(across, 1)
            counts[Counted.GATHER] += self._edges * row_count * _EDGE * lanes * lanes / tally.profile.sizes[across]
        counts /= prod(factors.values())
        counts[Counted.GATHER] += self._transposed * (lanes > 1) / 2
        has_tail = lanes > 1 and (bool(tally.stage) or not machine.shifts_tails)
        operators = (tally.operators * row_count + _LOOP_OPERATORS) * (2 if has_tail else 1) + lone / 4
        if across in tally.tagged or (tally.tiles and not machine.shifts_tails):
            operators = operators * _PARTITIONS + self._clamped * row_count * lanes / 4
        if tally.repeats_loops or (tally.operators > MOST_OPERATORS and tally.inlined):
            counts, operators = counts * _OUT_OF_THE_QUESTION, operators * _OUT_OF_THE_QUESTION
        return Shape(tally, lanes, rows, factors, counts, operators)


def _shuffles(access: _Access, rows: Mapping[str, int]) -> float | None:
    """For each register that an access moves. None if it goes a lane at a time."""
    stride = access.stride
    if stride == 1:
        return 0
    if access.is_shared or (stride < 1 and (1 / stride).is_integer() and int(1 / stride).bit_count() == 1):
        return 2.5
    if stride <= MOST_CHANNELS and stride.is_integer() and not access.is_store:
        return stride
    return 4 if rows.get(access.dense_var or "", 0) >= _TRANSPOSED_ROWS else None
