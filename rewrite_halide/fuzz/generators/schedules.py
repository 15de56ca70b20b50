"""Random legal schedules. Consumers come first, since a producer is computed at a loop around all its uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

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


def add_schedule(chance: Chance, draft: Draft, values: Values, uses_gpu_loops: bool) -> None:
    scheduler = _Scheduler(chance, draft, values, uses_gpu_loops)
    for func in draft.funcs[::-1]:
        scheduler.schedule(func)


def _kinds(levels: Sequence[_Level]) -> set[str]:
    return {level.kind for level in levels}


class _Scheduler:
    def __init__(self, chance: Chance, draft: Draft, values: Values, uses_gpu_loops: bool) -> None:
        self.chance, self.draft, self.values, self.uses_gpu_loops = chance, draft, values, uses_gpu_loops
        self.uses: dict[Source, list[_Place]] = defaultdict(list)
        self.last_levels: dict[str, _Level | None] = {}

    def _call(self, subject: str, method: str, *arguments: object) -> None:
        self.draft.schedule.append(f"{subject}.{method}({', '.join(map(str, arguments))})")

    def schedule(self, func: Source) -> None:
        is_output = func is self.draft.funcs[-1]
        if not is_output and not self.uses[func]:
            return
        places = [[]] if is_output else self._place(func)
        for index, stage in enumerate(func.stages):
            if places is None:
                uses = self.uses[func]
            else:
                subject = func.name + f".update({index - 1})" * bool(index)
                around = {kind for place in places for kind in _kinds(place)}
                is_plain = self._schedule_stage(func, subject, stage, around)
                levels = [_Level(func.name, loop.var, loop.kind) for loop in stage.loops[::-1]]
                uses = [place + levels for place in places] if is_plain else [[]]
            for producer in dict.fromkeys(stage.reads):
                self.uses[producer] += uses

    def _place(self, func: Source) -> list[_Place] | None:
        """Each place where it is computed, or None if it is inlined."""
        chance, uses, is_chain = self.chance, self.uses[func], self.values.is_chain
        if chance.happens(0.1 if is_chain else 0.25):
            return None
        if func.rank > 1 and chance.happens(0.15):
            self._call(func.name, "reorder_storage", *chance.sample(VARS[: func.rank], func.rank))

        def fits(level: _Level, use: _Place) -> bool:
            """Between GPU loops of one kind, nothing can be computed."""
            if level not in use:
                return False
            cut = use.index(level) + 1
            return not _kinds(use[:cut]) & _kinds(use[cut:]) & _GPU_KINDS

        common = [level for level in uses[0] if all(fits(level, use) for use in uses)]
        if not common or chance.happens(0.05 if is_chain else 0.4 if self.values.is_graph else 0.2):
            self._call(func.name, "compute_root")
            return [[]]
        level = self._choose("compute", common)
        assert level is not None
        self._call(func.name, "compute_at", level.func, level.var)
        places = [use[: use.index(level) + 1] for use in uses]
        stores = list(map(self._storage_levels, places))
        store = self._choose("store", [each for each in stores[0] if all(each in others for others in stores)])
        if is_chain or chance.happens(0.6):
            self._call(func.name, *(("store_at", store.func, store.var) if store else ("store_root",)))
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

    def _schedule_stage(self, func: Source, subject: str, stage: Stage, around: set[str]) -> bool:
        """Whether producers may be computed at its loops."""
        chance, loops, is_update = self.chance, stage.loops, subject != func.name
        if stage.commutes and chance.happens(0.6):
            self._share_reduction(subject, loops, around)
            return False
        if (
            func is self.draft.funcs[-1]
            and func.rank == 3
            and len(func.stages) == len(func.types) == 1
            and chance.happens(0.3)
        ):
            self._call(subject, "bound", "c", *self.draft.region[2])
            self._call(subject, "shader", *VARS)
            return False
        # In a graph, what each Func rounds up or computes again is multiplied along a path.
        steps = chance.one_of(0, 0, 1, 1, 2) if self.values.is_graph else chance.one_of(0, 1, 1, 1, 2, 2, 3)
        for _ in range(steps if loops else 0):
            self._shape(subject, loops, is_update)
        (self._map_to_gpu if self.uses_gpu_loops else self._mark)(subject, loops, around)
        if loops and chance.happens(0.1):
            self._call(subject, "partition", chance.choice(loops).var, "hl.Partition.Never")
        return True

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
        self._call(subject, "split", old.var, outer.var, inner.var, size, f"hl.TailStrategy.{chance.choice(tails)}")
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
                self._call(subject, loop.kind, loop.var)
