"""What a part counts up to, in the best of its shapes for each tiling."""

from __future__ import annotations

from math import prod

import numpy as np

from ..model import Counted, Machine, Numbers, reductions_are_outside
from .footprints import Footprints
from .parts import ROW, Part, Work
from .pieces import Pieces
from .tilings import Tilings

_UNFIT = 1e9  # times the work, for a shape that a piece cannot take
_PASSES = 1.5  # times the work, for a member of a GPU's block: its last pass leaves threads idle
_LONG_ROW, _PLAIN_ROW, _WITH_EDGES = 512, 0.3, 3  # points; and the starts that a row counts for, by its kind
_WINDOW_OPERATORS = 15  # the bounds of a window take as long to compile as so many


def work_of(part: Part, tilings: Tilings, machine: Machine, rows: Numbers) -> Work:
    """`rows` of the host's are computed at once."""
    if (key := rows.tobytes()) not in part.works:
        part.works[key] = _work(Pieces(part, tilings, machine, rows))
    return part.works[key]


def _work(pieces: Pieces) -> Work:
    part, prices, ones = pieces.part, pieces.machine.prices, pieces.tilings.ones
    pure, shapes, columns = part.tally.body.pure, part.shapes, np.arange(len(ones))
    # By shape, by Var and by tiling, as far as each varies.
    factors = np.array([[shape.factors.get(var, 1) for var in pure] for shape in shapes], float)[:, :, None]
    piece = np.array([pieces.piece[var] * ones for var in pure]).reshape(len(pure), len(ones))
    rows = np.where(np.array([pieces.moves[var] for var in pure], bool).reshape(piece.shape), factors, 1).prod(1)
    points = pieces.pieces * piece.prod(0) * pieces.share_of_steps
    computed = _waste(pieces, factors, piece, rows) * points
    lines = np.array([prod(n for var, n in shape.factors.items() if var != part.across) for shape in shapes])
    starts = _starts(pieces, points) / lines[:, None]
    counts, operators = np.array([shape.counts for shape in shapes]), np.array([shape.operators for shape in shapes])
    cycles = (counts @ prices)[:, None] * computed + prices[Counted.ROW] * starts
    best = (cycles * pieces.tilings.share(ones) + prices[Counted.OPERATOR] * operators[:, None]).argmin(0)

    footprints, total = Footprints(pieces, points), counts[best].T * computed[best, columns]
    total[Counted.ROW] = starts[best, columns]
    begins_window = ROW in (part.site or ()) and not part.tally.stage  # a Func's stages share its bounds
    total[Counted.OPERATOR] = operators[best] + _WINDOW_OPERATORS * begins_window
    total[[Counted.NEAR_OPERAND, Counted.FAR_OPERAND]] = footprints.missed_operands(factors[best, :, 0].T)
    return Work(total, best, rows[best, columns], footprints.touches(rows[best, columns]))


def _waste(pieces: Pieces, factors: Numbers, piece: Numbers, rows: Numbers) -> Numbers:
    """The points that each shape computes for one that is needed."""
    part, machine, pure = pieces.part, pieces.machine, pieces.part.tally.body.pure
    # A host's tiles grow to whole iterations, so only its last ones waste any.
    lengths = np.array([part.profile.sizes[var] for var in pure])[:, None] if part.site is None else piece
    waste = (np.ceil(lengths / factors - 0.01) * factors / lengths).prod(1)
    is_unfit = (factors > piece + 0.5).any(1)
    if machine.is_gpu and part.site is None:
        is_unfit |= pieces.tilings.threads(rows) > machine.block
    elif machine.is_gpu or part.has_steps:  # a thread has one row, as has a loop that producers may go in
        is_unfit |= rows > 1
    elif part.site and part.site[-1] == ROW:  # a window keeps a guard for each row, so those share nothing
        slides = np.array([pieces.moves[var] & part.overlaps(var) for var in pure], bool).reshape(piece.shape)
        is_unfit |= ((factors > 1) & slides).any(1)
    return np.where(is_unfit, _UNFIT, waste * (_PASSES if machine.is_gpu and part.site is not None else 1))


def _starts(pieces: Pieces, points: Numbers) -> Numbers:
    """A row of a few whole vectors is quickly begun. One with edges must first find them."""
    part, starts = pieces.part, 0 * points
    has_edges = part.across in part.tally.tagged
    if part.across:
        row = pieces.piece[part.across]
        steps = part.tally.body.steps if reductions_are_outside(part.tally, part.across) else 1
        starts = points / row * steps * (1 if has_edges else np.minimum(row / _LONG_ROW, _PLAIN_ROW))
    return np.maximum(starts, pieces.pieces) * (_WITH_EDGES if has_edges else 1)
