"""Random pipelines, as scripts in the API that real Halide has too."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.types import I32, Type
from ..rules.model import Rule
from .chance import Chance
from .drafts import VARS, Draft, Loop, Source, Stage
from .pipelines import Manner, PipelineCase
from .random_schedules import add_schedule
from .random_values import Values
from .rule_examples import instances_of

_FUNCS, _FUNCS_IN_A_CHAIN = (*[1] * 22, *[2] * 13, 3, 3, 3, 4, 6), (*[2] * 7, 3, 3, 3, 4, 5)
_SIZES = ((1, 2, 3, 5, 7, 8, 11, 17, 33), (1, 2, 3, 5, 6), (1, 2, 3))
_APPROXIMATE = ("hl.sin(hl.atan({}))", "hl.exp(hl.tanh({}))", "hl.log(hl.abs({}) + 2)", "hl.pow(hl.abs({}), 0.25)")
_PREDICATES = ("{v} + {w} < 3", "{v} >= 1", "({v} + {w}) % 2 == 0", "{v} != {p}", "{v} * {v} <= {w} + 2")


def random_pipeline(chance: Chance, added: Sequence[Rule] = ()) -> PipelineCase:
    """Some of its expressions are in the shapes of the added rules."""
    draft = Draft()
    values = Values(chance, draft, instances_of(added, is_real=False))
    definitions = _Definitions(chance, draft, values)
    for _ in range(chance.choice(_FUNCS_IN_A_CHAIN if values.is_chain else _FUNCS)):
        definitions.add_func()
    output = draft.funcs[-1]
    is_approximate = output.types[0].is_float and not values.is_real and chance.happens(0.1)
    if is_approximate:
        definitions.add_approximate_func()
    is_moved = chance.happens(0.25)
    draft.region = [(chance.randint(-3, 3) * is_moved, chance.choice(sizes)) for sizes in _SIZES[: output.rank]]

    as_gpu = chance.happens(0.25)
    if chance.happens(0.85):
        add_schedule(chance, draft, values, uses_gpu_loops=chance.happens(0.8 if as_gpu else 0.1))
    # With StrictFloat, Halide 21 stores the first element of a Tuple's update before it computes the second.
    trips_halide = any(f.types[1:] and f.stages[1:] and any(t.is_float for t in values.types) for f in draft.funcs)
    manner = Manner(as_gpu, values.is_portable and not trips_halide, values.is_real, is_approximate)
    return PipelineCase(draft.source(), manner)


class _Definitions:
    def __init__(self, chance: Chance, draft: Draft, values: Values) -> None:
        self.chance, self.draft, self.values = chance, draft, values
        self.rank = chance.choices((1, 2, 3), (8, 11, 1))[0]

    def add_func(self) -> None:
        chance, values = self.chance, self.values
        rank = self.rank if values.is_chain or chance.happens(0.85) else chance.randint(1, 2)
        at, values.reads = VARS[:rank], []
        types = tuple(chance.choice(values.types) for _ in range(1 + chance.happens(0.1)))
        parts = [values.value(type_, at) for type_ in types]
        if not values.is_chain and chance.happens(0.1):
            parts[0] = values.mixed(types[0], parts[0], self._inline_reduction(types[0], at))
        func = self._defined(types, at, parts)
        while len(func.stages) < 3 and chance.happens(0.05 if values.is_chain else 0.2):
            self._update(func)
        self.draft.funcs.append(func)

    def add_approximate_func(self) -> None:
        """Last, since whatever used its values could magnify their rounding."""
        last, self.values.reads = self.draft.funcs[-1], []
        at = VARS[: last.rank]
        value = self.chance.choice(_APPROXIMATE).format(self.values.read(last.types[0], at, last))
        self.draft.funcs.append(self._defined(last.types[:1], at, [value]))

    def _defined(self, types: tuple[Type, ...], at: Sequence[str], parts: Sequence[str]) -> Source:
        name = self.draft.declare("f", "hl.Func(NAME)")
        self.draft.lines.append(f"{name}[{', '.join(at)}] = {', '.join(parts)}")
        return Source(name, types, len(at), [Stage([Loop(var) for var in at], self.values.reads)])

    def _domain(self) -> tuple[str, list[Loop]]:
        chance = self.chance
        extents = [chance.one_of(1, 2, 3, 4, 5, None), *[2] * chance.happens(0.4)]
        count = self.values.param("count", I32, chance.randint(0, 4)) if None in extents else ""
        ranges = ", ".join(f"({chance.randint(-1, 1)}, {extent or f'hl.Expr({count})'})" for extent in extents)
        name = self.draft.declare("r", f"hl.RDom([{ranges}], NAME)")
        return name, [Loop(f"{name}.{axis}", True, extent) for axis, extent in zip("xy", extents, strict=False)]

    def _inline_reduction(self, type_: Type, at: Sequence[str]) -> str:
        chance, values = self.chance, self.values
        _, loops = self._domain()
        window = [f"({var} + {loops[d % len(loops)].var})" for d, var in enumerate(at)]
        operand_type = I32 if type_.is_bool else type_
        operand = values.read(operand_type, window, is_plain=True)
        kinds = ["sum", "sum"]
        kinds += ["maximum", "minimum"] if loops[0].extent else []  # an empty one gives an extreme, which overflows
        kinds += [] if type_.is_index or type_.is_bool else ["product"]
        kinds += [] if values.is_portable or values.is_real else ["argmax", "argmin"]
        kind = chance.choice(kinds)
        if kind.startswith("arg"):
            return values.converted(type_, I32, f"hl.{kind}({operand})[0]")
        return values.converted(type_, operand_type, f"hl.{kind}({operand})")

    def _update(self, func: Source) -> None:
        chance, values, at = self.chance, self.values, list(VARS[: func.rank])
        values.reads, axis = [], chance.randrange(func.rank)
        form = chance.one_of("pointwise", "slice", "window", "window", "window", "scan", "scan", "scatter", "scatter")
        domain, loops = ("", []) if form in ("pointwise", "slice") else self._domain()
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
        news = [values.value(type_, source) for type_ in func.types]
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
            value = ", ".join(map(values.mixed, func.types, others, news))
        self.draft.lines.append(f"{target} = {value}")
        func.stages.append(Stage(loops + [Loop(var) for var in pure], values.reads, commutes))

    def _predicate(self, rvars: Sequence[str], pure: Sequence[str]) -> str:
        chance, values = self.chance, self.values
        if pure and chance.happens(0.2):
            return f"{rvars[0]} <= {pure[0]}"
        if not values.is_real and chance.happens(0.2):
            return f"{values.below(2, rvars)} == 0"
        return values.filled(chance.choice(_PREDICATES), rvars)
