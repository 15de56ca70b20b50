"""The shapes that the innermost loops of a stage can take: its lanes, its unrolled copies and its rows."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ...recurrences import is_scan, scan_lanes
from ...target import MOST_UNROLLED_CHANNELS
from .accesses import TRANSPOSED_ROWS, Accesses, Dense
from .counting import Iteration, Shape
from .machine import Counted, Machine
from .tallies import MOST_OPERATORS, Copies, Tally

_MOST_LANES, _MOST_COPIES = 64, 16
_ROWS = (2, 3, 4, 6)
_LEAST_SHARE, _LEAST_CYCLES = 0.1, 0.12  # that more rows must save for each point: they are more streams too
_SCAN_STAGE, _SCAN_WAIT = 2.5, 5  # the instructions for each doubling of a scan's lanes; the cycles of its carry
_MOST_TILES = 8  # the cheapest register tiles of a stage, which its tiles then choose from


def shapes_of(tally: Tally, across: str | None, dense: Dense, machine: Machine) -> list[Shape]:
    """Those that are worth a look, with lanes along a Var."""
    if tally.is_step and across and across == tally.profile.runs_along:
        return [_in_order(tally, across, Accesses(tally, across, dense), machine)]
    whole, tiled = [], []
    variants = [tally, *map(tally.unrolled, _useful_copies(tally, across, machine))]
    for variant in [v for v in variants if not v.repeats_loops and v.operators <= MOST_OPERATORS] or [tally]:
        accesses = Accesses(variant, across, dense)
        for lanes in _lane_counts(variant, accesses, across, machine):
            options = ({}, *_row_counts(variant, accesses, across, lanes, machine))
            plain, *shapes = (Iteration(variant, accesses, across, lanes, rows, machine).shape() for rows in options)
            whole.append(plain)
            cycles = float(plain.counts @ machine.prices)
            most = cycles - max(cycles * _LEAST_SHARE, _LEAST_CYCLES)
            tiled += [shape for shape in shapes if shape.counts @ machine.prices < most]
    return whole + sorted(tiled, key=lambda shape: shape.counts @ machine.prices)[:_MOST_TILES]


def _in_order(tally: Tally, across: str, accesses: Accesses, machine: Machine) -> Shape:
    """The serial loop of a step. Where it can, lowering takes a vector of its terms at once, and scans that."""
    lanes = scan_lanes(tally.profile.function.types[0], machine.vector_bits)
    if machine.is_gpu or tally.loops or not is_scan(tally.body.definition.values[0], tally.profile.name):
        lanes = 1
    shape = Iteration(tally, accesses, across, lanes, {}, machine).shape()
    shape.counts[Counted.VECTOR] += _SCAN_STAGE * lanes.bit_length() / lanes * (lanes > 1)
    waits = _SCAN_WAIT / lanes if lanes > 1 or tally.has_floats else 1
    shape.counts[Counted.STALL] += max(waits - float(shape.counts @ machine.prices), 0)
    return shape._replace(lanes=1, factors={across: 1}, operators=shape.operators + 2 * lanes.bit_length())


def _useful_copies(tally: Tally, across: str | None, machine: Machine) -> list[tuple[Copies, ...]]:
    """Channels that choose between values or lie side by side in memory; and with them, the phases of periods."""
    sizes, graph, body = tally.profile.sizes, tally.graph, tally.body
    reads = [*tally.stores, *(read for reads in tally.loads.values() for read in reads)]
    mixed = set(tally.switches).union(body.pure if tally.repeats_loops else ())
    for read in reads:
        if layout := graph.layouts.get(read.target):
            mixed.update(*(read.point[d].variables for d in layout.strides if layout.strides[d] == 1))
    free = [var for var in body.pure if var != tally.profile.runs_along]
    short = (var for var in free if var != across and 1 < sizes[var] <= MOST_UNROLLED_CHANNELS)
    channels = tuple(Copies(var, round(sizes[var]), False) for var in short if var in mixed)
    periods = {var: period for var, period in tally.switches.items() if period}
    if across and any(abs(form.slope(across)) == 0.5 and not form.scattered for read in reads for form in read.point):
        periods.setdefault(across, 2)
    long = [var for var in free if sizes[var] > MOST_UNROLLED_CHANNELS and not machine.is_gpu]
    phases = tuple(Copies(var, periods[var], True) for var in long if var in periods)
    options = channels, channels + tuple(each for each in phases if each.var == across), channels + phases, phases
    return [each for each in dict.fromkeys(options) if 1 < prod(copies.number for copies in each) <= _MOST_COPIES]


def _lane_counts(tally: Tally, accesses: Accesses, across: str | None, machine: Machine) -> list[int]:
    """One; enough to fill a register with the narrowest type, unless the widest would take too many; and more."""
    # The emitter does as well with the scalar loop of a scatter, in far less code.
    is_scatter = tally.body.scatters and any(access.is_store and access.stride > 1 for access in accesses.times)
    if across is None or machine.is_gpu or across in tally.body.diverging or is_scatter:
        return [1]
    narrowest = min(access.bits for access in accesses.times if access.is_store or access.stride)
    natural = max(min(machine.vector_bits // narrowest, 2 * machine.vector_bits // tally.widest), 4)
    phases = prod(each.number for each in tally.copies if each.var == across)
    longest = 1 << max(int(min(tally.profile.sizes[across] / phases, _MOST_LANES)), 1).bit_length() - 1
    counts = {min(natural * width, longest) for width in ((1, 2, 4) if tally.loops else (1, 2))}
    return sorted({1, min(counts), *(lanes for lanes in counts if _fits(tally, lanes, 1, machine))})


def _fits(tally: Tally, lanes: int, rows: int, machine: Machine) -> bool:
    """Whether there are registers for the accumulators, for a row of operands, and for one more."""
    row = lanes * tally.accumulator_bits / machine.vector_bits
    return row * rows + (row if rows > 1 else 3) + 1 <= machine.registers


def _row_counts(
    tally: Tally, accesses: Accesses, across: str | None, lanes: int, machine: Machine
) -> Iterator[dict[str, int]]:
    """Unrolling along one more Var, where rows share work, wait for reductions, or make a block to transpose."""
    if tally.has_lone_loops or (lanes == 1 and not (machine.is_gpu or tally.body.domain)):
        return
    used = {*(access.variables for access in accesses.times), *(variables for variables, _ in tally.work)}
    taken = {
        across,
        tally.profile.runs_along,
        *(each.var for each in tally.copies),
        *(tally.tagged if tally.tiles else ()),
    }
    for var in (var for var in tally.body.pure if var not in taken):
        counts, size = set[int](), tally.profile.sizes[var]
        if tally.loops or any(var not in variables for variables in used):
            counts.update(_ROWS if size > MOST_UNROLLED_CHANNELS else (*_ROWS, round(size)))
        if any(access.dense_var == var for access in accesses.times):
            counts.add(TRANSPOSED_ROWS)
        for count in sorted(counts):
            if 1 < count <= size and _fits(tally, lanes, count, machine) and count * tally.operators <= MOST_OPERATORS:
                yield {var: count}
