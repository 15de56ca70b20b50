"""Random pipelines of one vectorized Func, whose loads are of the kinds that the emitter joins and shuffles."""

from __future__ import annotations

from ...ir.types import F32, F64, I16, I32, I64, U8, U16
from ..chance import Chance
from ..comparisons.pipelines import Manner, PipelineCase
from ..comparisons.posing import random_posing
from ..drafts import Draft, Source
from ..spelling import spelled_type

# Reads that go together. A and B are small offsets, and P a period.
_FAMILIES = (
    ("table[y + A, x + B]",),
    ("table[place + A, y + B]", "table[x / P + A, place + B]", "table[y + A, place]"),
    ("table[(x + A) / P, y + B]", "hl.cast(T, (x + A) % P)", "hl.select(x % P == 0, table[x / P, y], table[x / P, B])"),
    ("table[x * P + A, y]",),
    ("edged[x - A * 7, y]", "edged[(x + A) / 2, y]"),
    ("hl.sum(table[r.x + y, x + B])", "hl.sum(table[r.x + place, B])"),
    ("counts[x % 8, y]",),
)
_MIXES = (
    "({} + {})",
    "hl.max({}, {})",
    "hl.cast(T, (hl.i32({}) + hl.i32({}) + 1) / 2)",
    "hl.cast(T, hl.clamp(hl.f32({}) * 0.75 - hl.f32({}), 0, 127))",
)


def random_accesses(chance: Chance) -> PipelineCase:
    draft, type_ = Draft(), chance.one_of(U8, U16, I16, I32, I64, F32, F32, F64)
    family, period = chance.choice(_FAMILIES), chance.one_of(2, 2, 2, 3, 4, 5)

    def value(depth: int) -> str:
        if depth:
            return chance.choice(_MIXES).format(value(depth - 1), value(chance.randrange(depth)))
        read = chance.choice(family).replace("P", str(period))
        return read.replace("A", str(chance.randrange(5))).replace("B", str(chance.randrange(3)))

    lanes, rows = chance.one_of(4, 8, 12, 16, 16, 32), chance.one_of(1, 2, 4, 8)
    draft.lines += [
        f"T, r = {spelled_type(type_)}, hl.RDom([({chance.randrange(3)}, {chance.one_of(3, 4, 9, 37)})], 'r')",
        f"table = hl.Buffer(pixels({type_.dtype!r}, 200, 200){chance.one_of('', '', '[::-1]')}, 'table')",
        f"edged = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels({type_.dtype!r}, 3, {chance.randint(1, 40)})))",
        "places = hl.Buffer(pixels('uint8', 40, 40), 'places')",
        "place = hl.i32(places[x, y] / 2)",
        "counts, f, xi, yi = hl.Func('counts'), hl.Func('f'), hl.Var('xi'), hl.Var('yi')",
        "counts[x, y] = hl.cast(T, 0)",
        "counts[hl.clamp(hl.i32(hl.f32(places[r.x, y]) * 0.04), 0, 7), y] += table[r.x, y]",
        f"f[x, y] = {value(chance.randrange(3))}",
    ]
    across, down = ("y", "x") if chance.happens(0.25) else ("x", "y")
    tail = chance.one_of("ShiftInwards", "GuardWithIf", "Predicate")
    draft.schedule += [
        "counts.compute_root()",
        f"f.tile({across}, {down}, xi, yi, {lanes}, {rows}, hl.TailStrategy.{tail}).vectorize(xi)",
        *["f.unroll(yi)"] * chance.happens(0.5),
    ]
    extents = {across: lanes + chance.randrange(6), down: rows + chance.randrange(3)}
    draft.funcs, draft.region = [Source("f", (type_,), 2)], [(0, extents[var]) for var in "xy"]
    return PipelineCase(draft.source(), Manner(), random_posing(chance, (type_, F32)))
