"""Counts what one point of a stage costs, when an iteration has so many lanes and rows."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from .accesses import Accesses
from .machine import Counted, Machine, Numbers
from .sizes import MOST_CHANNELS
from .tallies import MOST_OPERATORS, Tally, Variables

_UNAIDED = 4  # a scalar instruction, beside one of a scatter, whose places the emitter works out in vectors
_SCALAR_ACCESS = 1.5  # instructions, with its address
_LOAD, _FAR_LOAD, _LONG_LOOP = 1.25, 4, 64  # as additions; a reduction of so many steps seldom finds its vectors near
_IN_FLIGHT = 200  # instructions: iterations of fewer overlap, and hide each other's waits
_HOISTED = 16  # the most iterations that share a value which their row does not change
_EDGE = 2  # the lone loads that a clamped one costs for each lane, at the ends of a row
_ROOMY = 150  # the instructions of a body that keeps its values in registers
# For the time that code takes to compile: the copies of a loop that is cut, and what counts as operators.
_PARTITIONS, _LOOP_OPERATORS, _LANE_OPERATORS = 2.5, 20, 0.25
_OUT_OF_THE_QUESTION = 1e6


class Shape(NamedTuple):
    """The points that one iteration computes: lanes along one Var, for the tally's copies, in some rows of others."""

    tally: Tally
    lanes: int
    rows: Mapping[str, int]
    factors: Mapping[str, int]  # the points along each Var, for all those reasons
    counts: Numbers  # for each point
    operators: float  # in the code


def reductions_are_outside(tally: Tally, across: str | None) -> bool:
    """Whether a stage's own RVars go around its rows of vectors, as for a scan or for accumulators in storage."""
    body = tally.body
    is_scan = any(rvar in form.variables and not form.scattered for form in body.store for rvar in body.domain)
    return bool(body.domain and across) and (is_scan or not tally.profile.needs_storage)


class Iteration:
    def __init__(
        self,
        tally: Tally,
        accesses: Accesses,
        across: str | None,
        lanes: int,
        rows: Mapping[str, int],
        machine: Machine,
    ) -> None:
        self._tally, self._accesses, self._machine = tally, accesses, machine
        self._across, self._lanes, self._rows = across, lanes, rows
        self._are_outside = reductions_are_outside(tally, across)
        self._inner_loops = tally.loops.difference(tally.body.sizes if self._are_outside else ())
        self._row_length = tally.profile.sizes[across] if across else 1
        self._counts = np.zeros(len(Counted))
        self._arithmetic = self._loads = 0.0  # of vectors
        self._lone_lanes = 0.0  # that the code moves one by one

    def shape(self) -> Shape:
        tally, across, lanes, counts = self._tally, self._across, self._lanes, self._counts
        self._count_work()
        self._count_accesses()
        if not (self._machine.is_gpu or tally.body.scatters):
            counts[Counted.SCALAR] *= _UNAIDED
        vectors = self._arithmetic + self._loads
        counts[Counted.OVERLAPPED], counts[Counted.VECTOR] = sorted((self._arithmetic, self._loads))
        counts[Counted.CROWDED] = max(vectors - _ROOMY * max(tally.steps, 1), 0)
        counts[Counted.STEP] = 1 + tally.steps
        if not self._are_outside:
            waits = max(tally.waits, tally.chain * min(vectors / _IN_FLIGHT, 1))
            counts[Counted.STALL] = max(waits - float(counts @ self._machine.prices), 0)
        edges = self._accesses.clamped_runs * prod(self._rows.values())
        counts[Counted.GATHER] += edges * _EDGE * lanes * lanes / self._row_length
        factors = {each.var: each.number for each in tally.copies} | dict(self._rows)
        if across:
            factors[across] = lanes * factors.get(across, 1)
        counts /= prod(factors.values())
        counts[Counted.GATHER] += (self._accesses.puts_off_transposing and lanes > 1) / 2
        is_absurd = tally.repeats_loops or (tally.operators > MOST_OPERATORS and tally.inlined)
        scale = _OUT_OF_THE_QUESTION if is_absurd else 1
        return Shape(tally, lanes, self._rows, factors, counts * scale, self._operators() * scale)

    def _copies(self, variables: Variables) -> int:
        """Rows share what does not depend on them."""
        return prod(count for var, count in self._rows.items() if var in variables)

    def _share(self, variables: Variables, is_steady: bool = False) -> float:
        """Of the iterations, those in which a scalar is worked out."""
        moves = (self._across in variables and not is_steady) or self._across is None or self._machine.is_gpu
        if moves or not variables.isdisjoint(self._inner_loops):
            return 1
        return 1 / min(max(self._row_length / self._lanes, 1), _HOISTED)

    def _count_work(self) -> None:
        for (variables, is_for_edges), (_, instructions, bits) in self._tally.work.items():
            times = self._tally.runs(variables) * self._copies(variables)
            if self._lanes > 1 and self._across in variables and not is_for_edges:
                self._arithmetic += times * max(bits * self._lanes / self._machine.vector_bits, instructions)
            else:
                self._counts[Counted.SCALAR] += times * instructions * self._share(variables, is_for_edges)

    def _count_accesses(self) -> None:
        counts, lanes, runs = self._counts, self._lanes, self._tally.runs
        for access, each in self._accesses.times.items():
            times, stride = each * self._copies(access.variables), access.stride
            if self._machine.is_gpu and stride > MOST_CHANNELS:
                counts[Counted.GATHER] += times
            elif lanes == 1:
                counted = Counted.STORE if access.is_store else Counted.SCALAR
                counts[counted] += _SCALAR_ACCESS * times * self._share(access.variables)
            elif stride == 0:
                self._loads += times * self._share(access.variables)
            elif (shuffles := access.shuffles(self._rows)) is None:
                counts[Counted.GATHER] += times * lanes * access.gathers
                self._lone_lanes += times * lanes / runs(access.variables & self._tally.loops)
            else:
                registers = times * max(access.bits * lanes / self._machine.vector_bits, 1)
                load = _FAR_LOAD if runs(access.variables & self._inner_loops) >= _LONG_LOOP else _LOAD
                self._arithmetic += registers * shuffles
                counts[Counted.STORE] += registers * access.is_store
                self._loads += registers * (not access.is_store) * load * (stride if shuffles == stride else 1)

    def _operators(self) -> float:
        tally, rows, shifts_tails = self._tally, prod(self._rows.values()), self._machine.shifts_tails
        has_scalar_tail = self._lanes > 1 and (bool(tally.stage) or not shifts_tails)
        operators = (tally.operators * rows + _LOOP_OPERATORS) * (1 + has_scalar_tail)
        operators += self._lone_lanes * _LANE_OPERATORS
        if self._across in tally.tagged or (tally.tiles and not shifts_tails):
            return operators * _PARTITIONS + self._accesses.clamped_copies * rows * self._lanes * _LANE_OPERATORS
        return operators
