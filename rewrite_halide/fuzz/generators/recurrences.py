"""Random pipelines with a Func that follows from its neighbour by a true promise, under a written schedule."""

from __future__ import annotations

from ...ir.types import I16, I32, U8, U16, U32
from ..chance import Chance
from ..comparisons.pipelines import Manner, PipelineCase
from ..comparisons.posing import random_posing
from ..drafts import Draft, Source

_TAILS = ("Auto", "GuardWithIf", "GuardWithIf", "ShiftInwards", "RoundUp")


def random_recurrence(chance: Chance) -> PipelineCase:
    draft, type_ = Draft(), chance.one_of(U8, U16, I16, I32, U32)
    along, other = chance.sample("xy", 2)
    descends, cast = chance.happens(0.3), f"hl.{type_.short_name}"

    def at(name: str, place: str) -> str:
        return f"{name}[{place}, y]" if along == "x" else f"{name}[x, {place}]"

    is_scan, has_param = chance.happens(0.4), chance.happens(0.3)
    draft.lines += [
        "edged = hl.BoundaryConditions.mirror_image(hl.Buffer(pixels('uint8', 7, 11)))",
        "g, sums, f, outer, inner = hl.Func('g'), hl.Func('sums'), hl.Func('f'), hl.Var('outer'), hl.Var('inner')",
        f"n = hl.Expr(hl.Param(hl.Int(32), 'n', {chance.randint(-1, 6)}))"
        if has_param
        else f"n = {chance.randint(1, 6)}",
        "r = hl.RDom([(0, n)], 'r')",
        f"g[x, y] = {cast}(edged[x, y]) * 3",
        f"sums[x, y] = {cast}({chance.one_of(0, 5)})",
    ]
    before = at("sums", f"{along} {'+' if descends else '-'} 1")
    if is_scan:
        join = chance.one_of("{} + {}", "hl.max({}, {})" if not type_.is_signed else "{} + {}")
        term = f"hl.select(({along} >= 0) & ({along} < n), {at('g', f'hl.clamp({along}, 0, n - 1)')}, {cast}(0))"
        draft.lines.append(f"r.where(r.x {'>=' if descends else '<='} {along})")
        update, step = join.format("sums[x, y]", at("g", "r.x")), join.format(before, term)
    else:
        new, old = (along, f"{along} + n") if descends else (f"{along} + n - 1", f"{along} - 1")
        update, step = f"sums[x, y] + {at('g', f'{along} + r.x')}", f"{before} + ({at('g', new)} - {at('g', old)})"
    place = chance.one_of(along, along, along, f"4 - {along}", f"{along} * 2", f"{along} / 2")
    draft.lines += [
        f"sums[x, y] = {update}",
        f"sums.promise_step({along}, {step})",
        f"f[x, y] = {at('sums', place)}" + f" + {at('sums', f'{place} + 1')}" * chance.happens(0.3),
    ]

    draft.schedule.append(f"f.split(y, outer, inner, {chance.randint(2, 4)}, hl.TailStrategy.GuardWithIf)")
    draft.schedule += ["f.parallel(outer)"] * (is_parallel := chance.happens(0.3))
    places = ["compute_root()", "compute_at(f, outer)", "compute_at(f, inner)", "compute_at(f, x)"]
    places += ["store_at(f, outer).compute_at(f, inner)"] * 2 + ["store_at(f, inner).compute_at(f, x)"]
    places += ["store_root().compute_at(f, inner)"] * (not is_parallel)
    placed = chance.choice(places)
    draft.schedule += [f"sums.{placed}", *chance.one_of([], [f"g.{placed}"], ["g.compute_root()"])]
    tail = f"hl.TailStrategy.{chance.choice(_TAILS)}"
    calls = [".reorder(y, x)", f".vectorize({other}, 4, {tail})", f".unroll({along}, 3, {tail})", f".parallel({other})"]
    draft.schedule.append(f"sums.use_step(){''.join(each for each in calls if chance.happens(0.4))}")
    draft.funcs = [Source("f", (type_,), 2)]
    draft.region = [(chance.one_of(0, 0, -3, 2), chance.one_of(1, 2, 5, 9)) for _ in "xy"]
    return PipelineCase(draft.source(), Manner(), random_posing(chance, (type_,))._replace(as_gpu=False))
