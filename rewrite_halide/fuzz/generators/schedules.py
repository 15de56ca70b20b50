"""Random legal schedules. Consumers come first, since a producer is computed at a loop around all its uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...ir.types import I32
from ..chance import Chance
from ..drafts import VARS, Draft, Loop, Source, Stage
from .values import Values

_GPU_KINDS = {"gpu_blocks", "gpu_threads"}
_MOST_UNROLLED, _MOST_LANES = 4, 16


@dataclass(frozen=True)
class _Level:
    func: str
    var: str
    kind: str = field(compare=False)


_Place = list[_Level]  # the loops around something, outermost first
_ALIGNMENTS = ("AlignStart", "AlignEnd", "NoAlign", "Auto")


@dataclass
class _Partner:
    """A scheduled stage, whose loops a stage of another Func can share by making the same calls."""

    func: Source
    subject: str
    places: list[_Place]
    variables: list[str]  # of its loops before those calls
    calls: list[str]  # without their subject
    levels: _Place


def add_schedule(chance: Chance, draft: Draft, values: Values, uses_gpu_loops: bool) -> None:
    scheduler = _Scheduler(chance, draft, values, uses_gpu_loops)
    for func in draft.funcs[::-1]:
        scheduler.schedule(func)


def _depends(func: Source, producer: Source) -> bool:
    needed = [func]
    for each in needed:
        needed += {source for stage in each.stages for source in stage.reads}.difference(needed)
    return producer in needed


def _kinds(levels: Sequence[_Level]) -> set[str]:
    return {level.kind for level in levels}


def _fits(level: _Level, use: _Place) -> bool:
    """Between GPU loops of one kind, nothing can be computed."""
    if level not in use:
        return False
    cut = use.index(level) + 1
    return not _kinds(use[:cut]) & _kinds(use[cut:]) & _GPU_KINDS


class _Scheduler:
    def __init__(self, chance: Chance, draft: Draft, values: Values, uses_gpu_loops: bool) -> None:
        self.chance, self.draft, self.values, self.uses_gpu_loops = chance, draft, values, uses_gpu_loops
        self.uses: dict[Source, list[_Place]] = defaultdict(list)
        self.last_levels: dict[str, _Level | None] = {}
        # The rarer calls draw from a stream of their own, so a case is much the same with and without them.
        self.rare = Chance(draft.source())
        self.partners: list[_Partner] = []
        self.sharers: list[Source] = []  # one group of Funcs shares loops, since two might each need the other

    def _call(self, subject: str, method: str, *arguments: object) -> None:
        self.draft.schedule.append(f"{subject}.{method}({', '.join(map(str, arguments))})")

    def schedule(self, func: Source) -> None:
        is_output = func is self.draft.funcs[-1]
        if not is_output and not self.uses[func]:
            return
        if is_cloned := not is_output and self.rare.happens(0.06):
            reader = next(each for each in self.draft.funcs if each is not func and _depends(each, func))
            self._call(f"{func.name}.clone_in({reader.name})", "compute_root")
        partner = None if is_output or is_cloned else self._partner_for(func)
        places = [[]] if is_output else self._place(func, partner)
        if places is not None:
            self._hint(func, is_at_root=not any(places))
        for index, stage in enumerate(func.stages):
            subject, variables = func.name + f".update({index - 1})" * bool(index), [loop.var for loop in stage.loops]
            if places is None:
                uses = self.uses[func]
            elif partner and self._can_follow(partner, index, stage):
                levels = self._follow(func, subject, partner)
                uses, partner = [place + levels for place in places], None
            else:
                first, around = len(self.draft.schedule), {kind for place in places for kind in _kinds(place)}
                nests = self._schedule_stage(func, subject, stage, around)
                uses = [place + levels for place in places for levels in nests] or [[]]
                if len(nests) == 1 and not is_cloned:
                    calls = [call.removeprefix(subject) for call in self.draft.schedule[first:]]
                    self.partners.append(_Partner(func, subject, places, variables, calls, nests[0]))
                if len(nests) == 1 and self.rare.happens(0.05):  # with the schedule so far, which a partner's must keep
                    self._call(subject, "specialize", self._condition()[0])
            for producer in dict.fromkeys(stage.reads):
                self.uses[producer] += [*uses, *[[]] * is_cloned]

    def _can_follow(self, partner: _Partner, index: int, stage: Stage) -> bool:
        """An update cannot make all the calls that a pure definition can."""
        is_allowed = not index or partner.subject != partner.func.name or not partner.calls
        return is_allowed and bool(stage.loops) and [loop.var for loop in stage.loops] == partner.variables

    def _partner_for(self, func: Source) -> _Partner | None:
        def fits(partner: _Partner) -> bool:
            group, level = self.sharers or [partner.func], partner.places[0][-1:]
            places = [use[: use.index(level[0]) + 1] if level and level[0] in use else [] for use in self.uses[func]]
            return (
                partner.func in group
                and not any(_depends(each, func) for each in group)
                and all(place in partner.places for place in places)
                and all(place in places for place in partner.places)
                and (not level or all(_fits(level[0], use) for use in self.uses[func]))
                and any(self._can_follow(partner, *pair) for pair in enumerate(func.stages))
            )

        partners = list(filter(fits, self.partners))
        return self.rare.choice(partners) if partners and self.rare.happens(0.7) else None

    def _follow(self, func: Source, subject: str, partner: _Partner) -> _Place:
        self.sharers += [each for each in (partner.func, func) if each not in self.sharers]
        self.draft.schedule += [subject + call for call in partner.calls]
        shared = partner.levels[: self.rare.randint(1, len(partner.levels))]
        pairs = (f"({level.var}, hl.LoopAlignStrategy.{self.rare.choice(_ALIGNMENTS)})" for level in shared)
        self._call(subject, "compute_with", partner.subject, shared[-1].var, f"[{', '.join(pairs)}]")
        levels = shared + [replace(level, func=func.name) for level in partner.levels[len(shared) :]]
        self.partners.append(replace(partner, func=func, subject=subject, levels=levels))
        return levels

    def _hint(self, func: Source, is_at_root: bool) -> None:
        """The calls that widen a Func or its storage, and those that do nothing."""
        rare, variables = self.rare, VARS[: min(func.rank, 2)]
        calls: list[tuple[object, ...]] = [
            *[("align_bounds", rare.choice(variables), rare.randint(2, 4), rare.randint(-1, 3))] * 4,
            *[("align_extent", rare.choice(variables), rare.randint(2, 4))] * 2,
            *[("align_storage", rare.choice(variables), rare.one_of(2, 3, 8))] * 2,
            *[("bound_storage", "x", 1 << 18)] * (is_at_root and func.rank == 1),
            rare.one_of(("memoize",), ("async_",), ("ring_buffer", 2), ("prefetch", func.name, "x", "x", 2)),
        ]
        if rare.happens(0.2):
            self._call(func.name, *rare.choice(calls))  # type: ignore[arg-type]

    def _condition(self) -> tuple[str, bool]:
        """With whether it is sure to hold."""
        rare, value = self.rare, self.rare.randint(0, 3)
        if rare.happens(0.4):  # a Param that the definitions or the splits may use
            param = self.values.param(rare.one_of("offset", "factor", "count"), I32, max(value, 1))
            return f"{param} {rare.one_of('==', '==', '>')} {rare.one_of(value, 1)}", False
        mode = self.draft.declare("mode", "hl.Param(hl.Int(32), NAME)")
        self.draft.lines.append(f"{mode}.set({value})")
        return rare.one_of(
            (f"{mode} == 2", value == 2), (f"{mode} > 0", value > 0), (f"{mode} * {mode} < 5", value < 3)
        )

    def _place(self, func: Source, partner: _Partner | None) -> list[_Place] | None:
        """Each place where it is computed, or None if it is inlined."""
        chance, uses, is_chain = self.chance, self.uses[func], self.values.is_chain
        if chance.happens(0.1 if is_chain else 0.25) and not partner:
            return None
        if func.rank > 1 and chance.happens(0.15):
            self._call(func.name, "reorder_storage", *chance.sample(VARS[: func.rank], func.rank))

        common = [level for level in uses[0] if all(_fits(level, use) for use in uses)]
        common = partner.places[0][-1:] if partner else common
        if not common or (chance.happens(0.05 if is_chain else 0.4 if self.values.is_graph else 0.2) and not partner):
            self._call(func.name, "compute_root")
            return [[]]
        level = self._choose("compute", common)
        assert level is not None
        self._call(func.name, "compute_at", level.func, level.var)
        places = [use[: use.index(level) + 1] for use in uses]
        stores = list(map(self._storage_levels, places))
        levels = [each for each in stores[0] if all(each in others for others in stores)]
        store = self._choose("store", levels)
        if is_chain or chance.happens(0.6):
            self._call(func.name, *(("store_at", store.func, store.var) if store else ("store_root",)))
        if self.rare.happens(0.15):
            around = [
                each for each in levels if not each or (store and all(each in p[: p.index(store) + 1] for p in places))
            ]
            hoist = self.rare.choice(around)
            self._call(func.name, *(("hoist_storage", hoist.func, hoist.var) if hoist else ("hoist_storage_root",)))
        return places

    def _storage_levels(self, place: _Place) -> list[_Level | None]:
        """No loop whose iterations run together may lie between storage and computation. None is the root."""
        together = [index for index, level in enumerate(place) if level.kind not in ("serial", "unroll")]
        return [*place[together[-1] :]] if together else [*place, None]

    def _choose(self, purpose: str, levels: Sequence[_Level | None]) -> _Level | None:
        if not self.values.is_chain:
            return self.chance.choice(levels)
        if purpose not in self.last_levels or self.last_levels[purpose] not in levels:
            self.last_levels[purpose] = self.chance.one_of(*levels[:2], levels[-1 if purpose == "store" else 0])
        return self.last_levels[purpose]

    def _schedule_stage(self, func: Source, subject: str, stage: Stage, around: set[str]) -> list[_Place]:
        """The loops of each of its specializations; none if producers may not be computed at them."""
        chance, loops = self.chance, stage.loops
        if stage.commutes and chance.happens(0.6):
            self._share_reduction(subject, loops, around)
            return []
        if (
            func is self.draft.funcs[-1]
            and func.rank == 3
            and len(func.stages) == len(func.types) == 1
            and chance.happens(0.3)
        ):
            self._call(subject, "bound", "c", *self.draft.region[2])
            self._call(subject, "shader", *VARS)
            return []
        return self._schedule_loops(func, subject, loops, around, subject != func.name)

    def _schedule_loops(
        self, func: Source, subject: str, loops: list[Loop], around: set[str], is_update: bool
    ) -> list[_Place]:
        chance, nests = self.chance, list[_Place]()
        if self.rare.happens(0.12):
            condition, holds = self._condition()
            copies = [replace(loop) for loop in loops]
            nests = self._schedule_loops(func, f"{subject}.specialize({condition})", copies, around, is_update)
            self._call(subject, "specialize", condition)
            if holds and self.rare.happens(0.3):
                self._call(subject, "specialize_fail", "'not chosen'")
        # In a graph, what each Func rounds up or computes again is multiplied along a path.
        steps = chance.one_of(0, 0, 1, 1, 2) if self.values.is_graph else chance.one_of(0, 1, 1, 1, 2, 2, 3)
        for _ in range(steps if loops else 0):
            self._shape(subject, loops, is_update)
        (self._map_to_gpu if self.uses_gpu_loops else self._mark)(subject, loops, around)
        if loops and chance.happens(0.1):
            self._call(subject, "partition", chance.choice(loops).var, "hl.Partition.Never")
        return [*nests, [_Level(func.name, loop.var, loop.kind) for loop in loops[::-1]]]

    def _share_reduction(self, subject: str, loops: list[Loop], around: set[str]) -> None:
        chance = self.chance
        if chance.happens(0.5):
            self._split(subject, loops, 0, is_update=True)
        loop = chance.choice([each for each in loops if each.is_reduction])
        kinds = ["serial", "parallel", *["vectorize"] * bool(loop.extent)]
        if not around and chance.happens(0.4):
            self._call(subject, "atomic")
            self._call(subject, chance.choice(kinds[1:]), loop.var)
        else:
            var = self.draft.declare("u", "hl.Var(NAME)")
            self._call(f"{subject}.rfactor({loop.var}, {var}).compute_root().update(0)", chance.choice(kinds), var)

    def _shape(self, subject: str, loops: list[Loop], is_update: bool) -> None:
        chance = self.chance
        pure = [position for position, loop in enumerate(loops) if not loop.is_reduction]
        step = chance.one_of("split", "split", "split", "split", "reorder", "reorder", "fuse")
        if step == "split":
            self._split(subject, loops, chance.one_of(0, chance.randrange(len(loops))), is_update)
        elif step == "reorder" and pure and loops[1:]:
            moved = loops.pop(chance.choice(pure))
            loops.insert(chance.randint(0, len(loops)), moved)
            self._call(subject, "reorder", *(loop.var for loop in loops))
        elif step == "fuse" and (pairs := [position for position in pure if position + 1 in pure]):
            position = chance.choice(pairs)
            inner, outer = loops[position : position + 2]
            extent = inner.extent * outer.extent if inner.extent and outer.extent else None
            fused = Loop(self.draft.declare("t", "hl.Var(NAME)"), False, extent, is_inner=True)
            self._call(subject, "fuse", inner.var, outer.var, fused.var)
            loops[position : position + 2] = [fused]

    def _split(self, subject: str, loops: list[Loop], position: int, is_update: bool) -> None:
        chance, old = self.chance, loops[position]
        tails = ["Auto", "Auto", "GuardWithIf"]
        tails += [] if old.is_reduction or (is_update and old.is_inner) else ["RoundUp"]
        tails += [] if is_update else ["ShiftInwards"]
        tails += [] if old.is_inner else ["Predicate"]
        new = "hl.RVar(NAME)" if old.is_reduction else "hl.Var(NAME)"
        factor = chance.one_of(1, 2, 2, 3, 4, 4, 5, 8, 16, None)
        count = -(-old.extent // factor) if old.extent and factor else None
        outer = Loop(
            old.var if chance.happens(0.5) else self.draft.declare("o", new), old.is_reduction, count, old.is_inner
        )
        inner = Loop(self.draft.declare("i", new), old.is_reduction, factor, is_inner=True)
        size = factor or self.values.param("factor", I32, chance.randint(1, 3))
        tail = chance.choice(tails)
        if not old.is_reduction and self.rare.happens(0.4 if is_update else 0.1):
            tail = self.rare.one_of(
                "PredicateLoads", "PredicateStores", *["RoundUpAndBlend", "ShiftInwardsAndBlend"] * 2
            )
        self._call(subject, "split", old.var, outer.var, inner.var, size, f"hl.TailStrategy.{tail}")
        loops[position : position + 1] = [inner, outer]

    def _mark(self, subject: str, loops: list[Loop], around: set[str]) -> None:
        has_vector, has_parallel = "vectorize" in around, False
        for loop in loops:
            kinds = ["serial"] * 3 + ["unroll"] * bool(loop.extent and loop.extent <= _MOST_UNROLLED)
            if not loop.is_reduction and "vectorize" not in around:
                kinds += ["parallel"] * (loop is not loops[0])
                kinds += (
                    ["vectorize"]
                    * 5
                    * bool(loop.extent and loop.extent <= _MOST_LANES)
                    * (not has_vector and not has_parallel)
                )
            loop.kind = self.chance.choice(kinds)
            has_vector, has_parallel = (
                has_vector or loop.kind == "vectorize",
                has_parallel or loop.kind == "parallel",
            )
            if loop.kind != "serial":
                self._call(subject, loop.kind, loop.var)

    def _map_to_gpu(self, subject: str, loops: list[Loop], around: set[str]) -> None:
        pure = [loop for loop in loops if not loop.is_reduction]
        if "gpu_threads" in around or "vectorize" in around or not pure:
            return
        if "gpu_blocks" not in around:
            for _ in range(self.chance.one_of(1, 1, 2) if pure[2:] else 1):
                pure.pop().kind = "gpu_blocks"
        if pure[1:] and pure[0].extent and pure[0].extent <= _MOST_LANES and self.chance.happens(0.3):
            pure.pop(0).kind = "vectorize"
        for loop in pure[-2:]:
            loop.kind = "gpu_threads" if loop.extent and loop.extent <= _MOST_LANES else "serial"
        for loop in loops:
            if loop.kind != "serial":
                is_lanes = loop.kind == "gpu_threads" and self.rare.happens(0.1)
                self._call(subject, "gpu_lanes" if is_lanes else loop.kind, loop.var)
