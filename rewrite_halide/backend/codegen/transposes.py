"""Short runs of neighbours, one for each lane, turned into a vector for each place in the run, and back.

A CPU shuffles fastest within blocks of 16 bytes, so the runs are placed such that no element leaves its block.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.types import F64, Kind, Type
from ...lowering.vector import LONGEST_RUN_BITS
from .dialect import C
from .terms import Term


def from_runs(c: C, runs: Sequence[Term]) -> list[Term]:
    """Lane i of vector k is element k of run i."""
    count, element = runs[0].type.lanes, runs[0].type.element
    block = _block(len(runs), element)
    vectors = [_packed(c, [runs[lane] for lane in lanes]) for lanes in _layout(len(runs), count, block)]
    # Both turn the bits of an element's place, in opposite ways. Narrow lanes take three instructions to unzip.
    if element.bits < 32 and block <= count**3:
        return _zipped(c, vectors, block, ways=block)
    halves = [[(side, place) for side in (0, 1) for place in range(phase, block, 2)] for phase in (0, 1)]
    for _ in range(count.bit_length() - 1):
        vectors = [_in_blocks(c, vectors[n : n + 2], half) for half in halves for n in range(0, count, 2)]
    return vectors


def to_runs(c: C, vectors: Sequence[Term]) -> list[Term]:
    """Element k of run i is lane i of vector k."""
    picks, count = interleaved(c, vectors), len(vectors)
    return [c.shuffle(picks[start : start + count]) for start in range(0, len(picks), count)]


def interleaved(c: C, vectors: Sequence[Term]) -> list[tuple[Term, int]]:
    """Where a lane from each vector in turn lies, once they are zipped within their blocks."""
    count, type_ = len(vectors), vectors[0].type
    block = _block(type_.lanes, type_.element)
    runs = {
        lane: [(vector, slot * count + place) for place in range(count)]
        for vector, lanes in zip(_zipped(c, vectors, block, count), _layout(type_.lanes, count, block), strict=True)
        for slot, lane in enumerate(lanes)
    }
    return [pick for lane in range(type_.lanes) for pick in runs[lane]]


def _block(lanes: int, element: Type) -> int:
    return min(lanes, LONGEST_RUN_BITS // element.bits)


def _layout(lanes: int, count: int, block: int) -> list[list[int]]:
    """The lanes whose runs each of `count` vectors holds."""
    return [[lane for lane in range(lanes) if lane % block * count // block == n] for n in range(count)]


def _packed(c: C, runs: Sequence[Term]) -> Term:
    """A run that fits a scalar is inserted as one, straight from memory."""
    type_ = runs[0].type
    bits = type_.bits * type_.lanes
    if bits > 64 or len(runs) == 1:
        return c.joined(runs)
    scalars = [c.reinterpret(run, F64 if type_.is_float else Type(Kind.UINT, bits)) for run in runs]
    return c.reinterpret(c.vector(scalars), type_.with_lanes(type_.lanes * len(runs)))


def _zipped(c: C, vectors: Sequence[Term], block: int, ways: int) -> list[Term]:
    halves = [[(side, start + n) for n in range(block // 2) for side in (0, 1)] for start in (0, block // 2)]
    middle = len(vectors) // 2
    for _ in range(ways.bit_length() - 1):
        vectors = [_in_blocks(c, vectors[n::middle], half) for n in range(middle) for half in halves]
    return [*vectors]


def _in_blocks(c: C, pair: Sequence[Term], picks: Sequence[tuple[int, int]]) -> Term:
    starts = range(0, pair[0].type.lanes, len(picks))
    return c.shuffle([(pair[side], start + place) for start in starts for side, place in picks])
