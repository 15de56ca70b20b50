"""The levels of a site's stages: a chain for each specialization, behind the loops that they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ...engine.direct import limits_of, minus
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.limits import MAX_LEVELS, MAX_SPLITS, require_at_most
from ...ir.nodes import TRUE, Call, Expr, ForKind
from ...ir.schedule import StageSchedule
from ...ir.traversal import free_variables, substitute
from ...schedule.accesses import accesses_of, conditions_of, map_definition, untagged
from ...schedule.recurrences import is_step
from .host import Host
from .loops import Nest, NestBuilder
from .regions import Region
from .sharing import Member, Sharing
from .sites import Choice, Plan, Site, Stage
from .specializations import as_tested, settled

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass
class StagePlanner:
    """For the productions of one site."""

    outside: Site
    regions: Mapping[str, Region]
    exact: Mapping[str, set[str]]  # for each Func, the variables that must stay inside their spans
    is_empty: Callable[[Function, int], Expr]
    host: Host
    engine: Engine
    sites: list[Site] = field(default_factory=list)  # the new ones, each before those inside it

    def plan(self, unit: Sequence[Member]) -> Plan:
        """For stages that share loops. Only the first can have specializations, and the others join each of those."""
        first = unit[0]
        return self._plan(unit, first.production.function.stages[first.index].schedule, TRUE, self.outside.assumed)

    def _plan(self, unit: Sequence[Member], schedule: StageSchedule, condition: Expr, assumed: Expr) -> Plan:
        first, choices = unit[0], list[tuple[Expr, Plan]]()
        for branch in schedule.specializations:
            (verdict,) = self.engine.prove_all([branch.condition], assumed)
            if verdict:
                plan = self._plan(unit, branch.schedule, condition, assumed)
                break
            if verdict is None:
                test = as_tested(branch.condition, first.production.name, self.host)
                inside = build.all_of([condition, test]), build.all_of([assumed, branch.condition])
                choices.append((test, self._plan(unit, branch.schedule, *inside)))
                condition = build.all_of([condition, build.not_(test)])
                assumed = build.all_of([assumed, build.not_(branch.condition)])
        else:
            if schedule.failure:
                problem = f"no specialization of {first.production.function.name} applies: {schedule.failure.value}"
                self.host.require(build.any_of([self.outside.is_idle, build.not_(condition)]), problem)
            # Storage is sized by the stores, so a stage that can only fail still gets its loops.
            is_needless = schedule.failure and any(stage.index == first.index for stage in first.production.stages)
            plan = None if is_needless else self._branch(unit, schedule, condition, assumed)
        for test, chosen in reversed(choices):
            plan = Choice(test, chosen, plan)
        return plan

    def _branch(self, unit: Sequence[Member], schedule: StageSchedule, condition: Expr, assumed: Expr) -> Site:
        definitions = {member: member.production.function.stages[member.index] for member in unit}
        definitions[unit[0]] = replace(definitions[unit[0]], schedule=schedule)
        prefixes = {member: _prefix(member) for member in unit}
        nests = {member: self._nest(member, definitions[member], prefixes[member], assumed) for member in unit}
        sharing = Sharing(nests, self.host)

        def levels(parent: Site, members: Sequence[Member], depth: int) -> Site:
            """From the loop at this depth inwards. Depth -1 is around them all."""
            if not members[1:]:
                (only,) = members
                return self._stage(parent, only, definitions[only], nests[only], assumed)
            loop = sharing.shared_loop(members, depth, prefixes[members[0]]) if depth >= 0 else None
            sharers = frozenset((member.production.function.name, member.index) for member in members)
            self.sites.append(site := Site(parent, None, loop, limits=parent.limits, sharers=sharers, assumed=assumed))
            parts = defaultdict(list)
            for member in members:
                parts[member.owner(depth + 1)].append(member)
            site.forks = [levels(site, part, depth + 1) for part in parts.values()]
            return site

        start = levels(self.outside, unit, -1)
        start.condition = condition
        return start

    def _nest(self, member: Member, definition: Definition, prefix: str, assumed: Expr) -> Nest:
        function, around = member.production.function, list(self.outside.outwards())
        subject, levels = f"the schedule of {function.name}", {site.stage for site in around} - {None}
        require_at_most(len(levels), MAX_LEVELS, subject, "Funcs around its compute level")
        require_at_most(len(definition.schedule.steps), MAX_SPLITS, subject, "splits and fusions")
        from_zero = any(site.loop and site.loop.scheduled.kind is ForKind.VECTORIZED for site in around)
        steps = is_step(function, member.index)
        stage = 0 if steps else member.index  # like a pure definition, a step can be repeated
        builder = NestBuilder(function, stage, definition, prefix, assumed, self.host, self.engine, from_zero)
        spans, exact = self.regions[function.name].stages[member.index], self.exact[function.name]
        if not (steps and function.recurrence and function.recurrence.is_descending):
            return builder.build(spans, exact)
        # Loops count upwards, so these count the Var's negative.
        var, negated = function.recurrence.var, partial(minus, build.i32(0))
        nest = builder.build(spans | {var: (negated(spans[var][1]), negated(spans[var][0]))}, exact)
        nest.coordinates[var] = negated(nest.coordinates[var])
        return nest

    def _stage(self, outside: Site, member: Member, definition: Definition, nest: Nest, assumed: Expr) -> Site:
        production, name = member.production, member.production.function.name
        definition = settled(definition, assumed, self.engine)
        definition = map_definition(definition, lambda expr: substitute(expr, nest.coordinates))
        definition = _blended(name, definition, nest.blends)
        stage = Stage(production, member.index, definition, accesses_of(name, definition), nest)
        stage.is_empty = self.is_empty(production.function, member.index)
        for loop in (None, *nest.loops, None):
            guards = list(loop.tie.guards) if loop and loop.tie else []
            stage.sites.append(
                Site(stage.sites[-1] if stage.sites else outside, stage, loop, None, guards, assumed=assumed)
            )
        predicates = conditions_of(definition)[0]
        for guard in (*nest.guards, *predicates):
            _outermost_place(stage, guard).guards.append(guard)
        limits = outside.limits
        for site, inner in zip(stage.sites, [*stage.sites[1:], None], strict=True):
            tested = [untagged(guard) for guard in site.guards if guard in predicates]
            limits += tuple(limit for guard in tested for limit in limits_of(guard))
            site.inner, site.limits = inner, limits
        production.stages.append(stage)
        self.sites += stage.sites
        return stage.sites[0]


def _prefix(member: Member) -> str:
    """Each specialization has loop variables of its own, since bounds are known by variable."""
    earlier = sum(stage.index == member.index for stage in member.production.stages)
    return f"{member.production.name}.s{member.index}" + f".branch{earlier}" * bool(earlier)


def _blended(name: str, definition: Definition, blends: Sequence[Expr]) -> Definition:
    values = definition.values
    for blend in blends:
        olds = (Call(value.type, name, definition.args, value_index=index) for index, value in enumerate(values))
        values = tuple(build.select(blend, build.likely(new), old) for new, old in zip(values, olds, strict=True))
    return replace(definition, values=values) if blends else definition


def _outermost_place(stage: Stage, guard: Expr) -> Site:
    used = free_variables(guard)
    return next((site for site in reversed(stage.sites) if site.variable in used), stage.sites[0])
