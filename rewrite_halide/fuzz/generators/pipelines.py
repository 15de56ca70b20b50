"""Random pipelines, as scripts in the API that real Halide has too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...ir.types import I32, Type
from ...rules.language import Rule
from ..chance import Chance
from ..comparisons.pipelines import Manner, PipelineCase
from ..comparisons.posing import random_posing
from ..drafts import VARS, Draft, Loop, Source, Stage
from ..spelling import spelled_type
from .manners import random_way
from .rule_examples import instances_of
from .schedules import add_schedule
from .values import Values

_FUNCS, _FUNCS_IN_A_CHAIN = (*[1] * 22, *[2] * 13, 3, 3, 3, 4, 6), (*[2] * 7, 3, 3, 3, 4, 5)
_FUNCS_IN_A_GRAPH = (3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10)
_SIZES = ((1, 2, 3, 5, 7, 8, 11, 17, 33), (1, 2, 3, 5, 6), (1, 2, 3))
_SIZES_OF_A_GRAPH = ((1, 3, 5, 8, 11, 17), (1, 2, 3, 4), (1, 2))
# The extents of a domain. None is a Param.
_DOMAINS = (
    *[(extent,) for extent in (1, 2, 3, 4, 5, None)] * 3,
    *[(extent, 2) for extent in (1, 2, 3, 4, 5, None)] * 2,
)
_WIDE_DOMAINS = ((3, 3), (4, 4), (5, 3), (5, 5), (9,), (15,), (21,), (32,))
_APPROXIMATE = ("hl.sin(hl.atan({}))", "hl.exp(hl.tanh({}))", "hl.log(hl.abs({}) + 2)", "hl.pow(hl.abs({}), 0.25)")
_PREDICATES = ("{v} + {w} < 3", "{v} >= 1", "({v} + {w}) % 2 == 0", "{v} != {p}")


def random_pipeline(chance: Chance, added: Sequence[Rule] = ()) -> PipelineCase:
    """Some of its expressions are in the shapes of the added rules."""
    draft = Draft()
    values = Values(chance, draft, instances_of(added, is_real=False))
    definitions = _Definitions(chance, draft, values)
    if values.is_graph:
        definitions.add_graph(chance.choice(_FUNCS_IN_A_GRAPH))
    else:
        for _ in range(chance.choice(_FUNCS_IN_A_CHAIN if values.is_chain else _FUNCS)):
            definitions.add_func(draft.funcs[-1:])
    output = draft.funcs[-1]
    is_approximate = output.types[0].is_float and chance.happens(0.1) and not (values.is_real or values.is_graph)
    if is_approximate:
        definitions.add_approximate_func()
    is_moved = chance.happens(0.25)
    sizes = (_SIZES_OF_A_GRAPH if values.is_graph else _SIZES)[: output.rank]
    draft.region = [(chance.randint(-3, 3) * is_moved, chance.choice(choices)) for choices in sizes]

    posing = random_posing(chance, values.all_types)
    if chance.happens(0.6 if values.is_graph else 0.85):
        add_schedule(chance, draft, values, uses_gpu_loops=chance.happens(0.8 if posing.as_gpu else 0.1))
    if chance.happens(0.25):
        definitions.add_outputs()
    # With StrictFloat, Halide 21 stores the first element of a Tuple's update before it computes the second.
    trips_halide = any(f.types[1:] and f.stages[1:] and any(t.is_float for t in values.types) for f in draft.funcs)
    manner = Manner(values.is_portable and not trips_halide, values.is_real, is_approximate, *random_way(chance, draft))
    return PipelineCase(draft.source(), manner, posing)


class _Definitions:
    def __init__(self, chance: Chance, draft: Draft, values: Values) -> None:
        self.chance, self.draft, self.values = chance, draft, values
        self.rank = chance.choices((1, 2, 3), (8, 11, 1))[0]

    def add_graph(self, count: int) -> None:
        """A Func goes on with a branch, joins two or starts one. The last joins all that are left."""
        chance, draft = self.chance, self.draft
        for _ in range(count - 1):
            unread = draft.unread()
            sources = chance.sample(unread, min(len(unread), chance.one_of(0, 1, 1, 1, 2, 2)))
            self.add_func(sources)
            if chance.happens(0.25):
                self._add_boundary(draft.funcs[-1])
        self.add_func(draft.unread())

    def add_func(self, sources: Sequence[Source]) -> None:
        chance, values = self.chance, self.values
        rank = self.rank if values.is_chain or chance.happens(0.85) else chance.randint(1, 2)
        at, values.reads = VARS[:rank], []
        types = tuple(chance.choice(values.types) for _ in range(1 + chance.happens(0.1)))
        parts = [values.value(type_, at, sources) for type_ in types]
        if not values.is_chain and chance.happens(0.2 if values.is_graph else 0.12):
            reduction = self._written_sum if not values.is_real and chance.happens(0.25) else self._inline_reduction
            parts[0] = values.mixed(types[0], parts[0], reduction(types[0], at))
        func = self._defined(types, at, parts)
        while len(func.stages) < 3 and chance.happens(0.05 if values.is_chain else 0.1 if values.is_graph else 0.2):
            self._update(func, sources)
        self.draft.funcs.append(func)

    def _add_boundary(self, func: Source) -> None:
        """Around some of its dimensions. The new Func is scheduled like any other."""
        chance, values = self.chance, self.values

        def bound() -> str:
            extent = chance.one_of(2, 3, 5, 9, 1 + values.is_portable, None)
            return f"({chance.one_of(0, 0, -1, 2)}, {extent or self._extent('size', chance.randint(2, 6))})"

        bounds = ", ".join(bound() for _ in range(chance.one_of(1, func.rank, func.rank)))
        name = values.extended(func.name, func.types, f"[{bounds}]")
        stage = Stage([Loop(var) for var in VARS[: func.rank]], [func])
        self.draft.funcs.append(Source(name, func.types, func.rank, [stage]))

    def add_approximate_func(self) -> None:
        """Last, since whatever used its values could magnify their rounding."""
        last, self.values.reads = self.draft.funcs[-1], []
        at = VARS[: last.rank]
        value = self.chance.choice(_APPROXIMATE).format(self.values.read(last.types[0], at, last))
        self.draft.funcs.append(self._defined(last.types[:1], at, [value]))

    def add_outputs(self) -> None:
        """Producers at the root become outputs too, or are shared with new ones. So the schedule stays legal."""
        chance, draft = self.chance, self.draft
        *producers, output = draft.funcs
        roots = [f for f in producers if not draft.schedule or f"{f.name}.compute_root()" in draft.schedule]
        bounded = {call.partition(".bound")[0] for call in draft.schedule}
        roots = [f for f in (*roots, output) if f.rank == output.rank and f.name not in bounded]
        for func in chance.sample(roots, min(len(roots), chance.one_of(1, 2))):
            name, at = func.name, VARS[: func.rank]
            if func is output or chance.happens(0.5):
                point = ", ".join(f"{var} + {chance.randint(-1, 1)}" for var in at)
                name = self._defined(func.types, at, [f"{func.name}[{point}]"]).name
            draft.further_outputs.append(name)

    def _defined(self, types: tuple[Type, ...], at: Sequence[str], parts: Sequence[str]) -> Source:
        name = self.draft.declare("f", "hl.Func(NAME)")
        self.draft.lines.append(f"{name}[{', '.join(at)}] = {', '.join(parts)}")
        return Source(name, types, len(at), [Stage([Loop(var) for var in at], self.values.reads)])

    def _extent(self, role: str, value: int) -> str:
        return f"hl.Expr({self.values.param(role, I32, value)})"

    def _domain(self, extents: Sequence[int | None]) -> tuple[str, list[Loop]]:
        chance = self.chance
        ranges = ", ".join(
            f"({chance.one_of(-1, 0, 1, -(extent or 0) // 2)}, {extent or self._extent('count', chance.randint(0, 4))})"
            for extent in extents
        )
        name = self.draft.declare("r", f"hl.RDom([{ranges}], NAME)")
        return name, [Loop(f"{name}.{axis}", True, extent) for axis, extent in zip("xy", extents, strict=False)]

    def _inline_reduction(self, type_: Type, at: Sequence[str]) -> str:
        """Over a window, or over a shape within it that a select or a `where` cuts out."""
        chance, values = self.chance, self.values
        shape = chance.one_of("window", "select", "select", "where")
        is_wide = shape != "window" and chance.happens(0.5)
        domain, loops = self._domain(chance.choice(_WIDE_DOMAINS if is_wide else _DOMAINS))
        rvars = [loop.var for loop in loops]
        window = [f"({var} + {rvars[d % len(rvars)]})" for d, var in enumerate(at)]
        operand_type = I32 if type_.is_bool or (not values.is_real and chance.happens(0.4)) else type_
        # A wide window of a Func would be too much to interpret.
        read = partial(values.read, operand_type, window, values.input(len(at)) if is_wide else None, is_plain=True)
        if shape == "select":
            operand = values.choice(operand_type, self._curve(rvars, at), read)
        else:
            self.draft.lines += [f"{domain}.where({self._curve(rvars, at)})"] if shape == "where" else []
            operand = read()
        kinds = ["sum"] * 5
        # An empty one gives an extreme, which overflows.
        kinds += ["maximum", "minimum"] if loops[0].extent and shape != "where" else []
        kinds += [] if operand_type.is_index or is_wide else ["product"]
        kinds += [] if values.is_portable or values.is_real else ["argmax", "argmin"]
        kind = chance.choice(kinds)
        if kind.startswith("arg"):
            return values.converted(type_, I32, f"hl.{kind}({operand})[0]")
        return values.converted(type_, operand_type, f"hl.{kind}({operand})")

    def _written_sum(self, type_: Type, at: Sequence[str]) -> str:
        """A select for each tap of a window, as a Python loop would add them. It is long under any schedule."""
        chance, values = self.chance, self.values
        operand_type = I32 if type_.is_bool or chance.happens(0.6) else type_
        read = partial(values.read, operand_type, [f"({at[0]} + TAP)", *at[1:]], values.input(len(at)), is_plain=True)
        term = values.choice(operand_type, values.conditions.curved(["TAP", *at]), read)
        total = " + ".join(term.replace("TAP", str(tap)) for tap in range(chance.one_of(5, 9, 15, 21)))
        return values.converted(type_, operand_type, f"({total})")

    def _curve(self, rvars: Sequence[str], pure: Sequence[str]) -> str:
        """A non-linear condition on the first RVar, and on the other or on pure Vars."""
        chosen = self.chance.sample(pure, self.chance.one_of(0, *[len(pure)] * 2, min(1, len(pure))))
        return self.values.conditions.curved([*rvars, *chosen])

    def _update(self, func: Source, sources: Sequence[Source]) -> None:
        chance, values, at = self.chance, self.values, list(VARS[: func.rank])
        values.reads, axis = [], chance.randrange(func.rank)
        form = chance.one_of("pointwise", "slice", "window", "window", "window", "scan", "scan", "scatter", "scatter")
        domain, loops = ("", []) if form in ("pointwise", "slice") else self._domain(chance.choice(_DOMAINS))
        a, b = (loops[0].var, loops[-1].var) if loops else ("", "")
        site, before, source = list(at), list(at), list(at)
        if form == "slice":
            site[axis], before[axis], source[axis] = "1", "0", "hl.Expr(2)"
        elif form == "window":
            source = [f"({var} + {rvar})" for var, rvar in zip(at, (a, b, a), strict=False)]
            source[0] = f"({at[0]} + {a} - {b} * 2)" if func.rank == 1 else source[0]
        elif form == "scan":
            site[axis], before[axis], source[axis] = a, f"{a} {chance.choice('+-')} 1", f"({a} + {b})"
        elif form == "scatter":
            place = f"({a} * 2 + {b}) % 4" if values.is_real else values.below(4, [a, b])
            site = before = [place, b, "0"][: func.rank]
            source = [a, b]
        pure = [var for var in at if var in site]
        if loops and chance.happens(0.35):
            self.draft.lines.append(f"{domain}.where({self._predicate([a, b], pure)})")

        target, old = (f"{func.name}[{', '.join(point)}]" for point in (site, before))
        news = [values.value(type_, source, sources[:1]) for type_ in func.types]
        # Every RVar must be used, whatever the coordinates above have dropped.
        news[0] = (
            values.mixed(func.types[0], news[0], values.converted(func.types[0], I32, f"({a} + {b})"))
            if loops
            else news[0]
        )
        is_single = len(func.types) == 1
        commutes = form in ("window", "scatter") and is_single and func.types[0].is_integer and chance.happens(0.6)
        if commutes:
            value = chance.one_of("{} + {}", "{} + {}", "hl.max({}, {})", "hl.min({}, {})").format(old, news[0])
        elif is_single:
            value = values.mixed(func.types[0], old, news[0])
        else:  # each element reads the other, which shows a store that comes too early
            first, second = func.types
            others = values.converted(first, second, f"{old}[1]"), values.converted(second, first, f"{old}[0]")
            parts, chosen = list(map(values.mixed, func.types, others, news)), chance.one_of(None, None, 0, 1)
            # Only the first element uses every RVar.
            if chosen is not None and not (chosen and loops):
                parts[1 - chosen] = f"hl.undef({spelled_type(func.types[1 - chosen])})"
                if not values.is_portable and chance.happens(0.5):
                    target, parts = f"{target}[{chosen}]", [parts[chosen]]
            value = ", ".join(parts)
        if is_single and chance.happens(0.15):
            condition = values.conditions.compound([*dict.fromkeys(filter(None, (a, b, *pure)))] or ["hl.Expr(1)"])
            arms = [value, f"hl.undef({spelled_type(func.types[0])})"]
            chance.shuffle(arms)
            value = f"hl.select({condition}, {', '.join(arms)})"
        self.draft.lines.append(f"{target} = {value}")
        func.stages.append(Stage(loops + [Loop(var) for var in pure], values.reads, commutes))

    def _predicate(self, rvars: Sequence[str], pure: Sequence[str]) -> str:
        chance, values = self.chance, self.values
        if chance.happens(0.6 if values.is_graph else 0.3):
            return self._curve(rvars, pure)
        if pure and chance.happens(0.2):
            return f"{rvars[0]} <= {pure[0]}"
        if not values.is_real and chance.happens(0.2):
            return f"{values.below(2, rvars)} == 0"
        return values.filled(chance.choice(_PREDICATES), rvars)
