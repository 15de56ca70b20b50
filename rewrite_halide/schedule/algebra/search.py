"""Puts the steps together: make terms of the definitions, saturate those that may gain, extract, and write Funcs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import inf, prod
from typing import TYPE_CHECKING, NamedTuple, cast

from ...engine.binders import Choice, Extractor, Prices, Saturation, Use
from ...extract.costs import DEVICE_COSTS
from ...ir import build
from ...ir.definitions import Pipeline
from ...ir.nodes import Call, Const, Expr, Op, Reduce, Variable
from ...ir.traversal import count_nodes, walk
from ...ir.traversal import replace as replace_nodes
from ...ir.types import Type
from ...rules.language import Rule, Stage, is_constant_wildcard
from ..accesses import calls_in, needed_by
from ..plain import Census
from ..target import Target
from .definitions import Definitions, without_copies
from .knowledge import Knowledge
from .rewriting import Rewriting
from .stencils import Stencils
from .terms import Lifting, Root
from .work import operations, shares, work

if TYPE_CHECKING:
    from ...engine import Engine

_MOST_LEFT = 0.8  # of the work of a root, and of the pipeline, for a form to be worth pricing
_SLIGHT = 0.002  # of the pipeline's work
_FUNC = 0.1  # operators for each point of the root
_LARGEST_PLAIN, _LARGEST = 400, 20_000  # nodes of a term that has no reduction and is no stencil; and of any
_LONG_ROW = 8
# What a point costs more when it follows from its neighbour: across vectors, and along them.
_STEPS = ((1, 16), (1, 1), (32, 32))
_ROWS = "(equal rows)"


class _Explored(NamedTuple):
    root: Root
    saturation: Saturation
    terms: Sequence[Expr]
    sizes: dict[Variable, float]
    points: float
    prices: Prices
    written: float  # its work as it stands
    assumed: Sequence[Expr]


def rewritings(pipeline: Pipeline, census: Census, target: Target, engine: Engine) -> list[tuple[Rewriting, Census]]:
    """The best few, from the least work. The pipeline has no lets."""
    engine = engine.at(Stage.ALGEBRA)
    if target.overwritten(pipeline) or not any(rule.has_binder for rule in engine.book.running):
        return []
    return _Search(pipeline, census, target, engine).forms()


class _Search:
    def __init__(self, pipeline: Pipeline, census: Census, target: Target, engine: Engine) -> None:
        self._pipeline, self._census, self._target, self._engine = pipeline, census, target, engine
        self._scope = Knowledge(pipeline, census.usual, target.has_long_rows)
        self._lifting = Lifting(pipeline, self._scope, engine.book.fast_math)
        self._factoring = cache(self._factoring_law)

    def forms(self) -> list[tuple[Rewriting, Census]]:
        share = shares(self._census)
        roots = [
            (root, sum(share.get(name, 0) for name in (root.function.name, *root.members)))
            for root in self._lifting.roots()
        ]
        roots = [(root, part) for root, part in roots if part > _SLIGHT and self._may_gain(root)]
        if sum(part for _, part in roots) <= 1 - _MOST_LEFT:
            return []
        explored = [each for root, _ in roots if (each := self._explored(root))]
        has_steps = any(each.saturation.steps for each in explored)
        found: dict[tuple[object, ...], tuple[Rewriting, Census]] = {}
        for steps in _STEPS if has_steps and not self._target.is_gpu else _STEPS[::2] if has_steps else _STEPS[:1]:
            pipeline, laws, assumed = self._form(explored, *steps)
            if laws is not None and pipeline.functions not in found:
                census = Census(pipeline, self._target)
                if work(census) <= _MOST_LEFT * work(self._census) and census.reads_within(self._census):
                    counts = operations(self._census), operations(census)
                    found[pipeline.functions] = Rewriting(pipeline, laws, *counts, assumed), census
        return list(found.values())

    def _may_gain(self, root: Root) -> bool:
        """Whether it has a reduction, many reads of one Func, or a dear part that some of its loops don't change."""
        scope, nodes = self._scope, list(walk(*root.terms))
        entry = self._census.entries.get(root.function.name)
        if entry is None or not prod(entry.sizes.values()) < inf or len(nodes) > _LARGEST:
            return False
        names = [node.name for node in nodes if type(node) is Call]
        if any(map(scope.binders, root.terms)) or len(names) - len(set(names)) >= 5:
            return True
        loops = frozenset().union(*map(scope.counters, root.terms))
        parts = (node for node in nodes if type(node) is Op and (node.type.is_float or scope.reads(node)))
        return len(nodes) <= _LARGEST_PLAIN and (
            len(loops) > 2 or any(frozenset() < scope.counters(p) < loops for p in parts)
        )

    def _explored(self, root: Root) -> _Explored | None:
        scope, function, entry = self._scope, root.function, self._census.entries[root.function.name]
        stage = root.stage or 0
        sizes = {build.variable(var): max(size, 1) for var, size in entry.sizes.items()}
        sizes |= {build.variable(r.name): max(scope.usual(r.extent), 1) for r in function.stages[stage].domain}
        count = min(entry.points[stage], prod(entry.sizes.values())) * entry.steps[stage]
        places, long = (
            scope.places(root.terms[0]),
            (var for var in map(build.variable, function.vars) if sizes[var] >= _LONG_ROW),
        )
        dense = min(long, key=lambda var: places.get(var, inf), default=None)
        prices = Prices(DEVICE_COSTS[self._target.kind].vectors, _FUNC * count, dense)
        scope.sizes.update(sizes)
        scope.dense, scope.assumed = dense, {}
        as_written, saturation = Saturation(self._engine.book, scope), Saturation(self._engine.book, scope)
        as_written.guards = saturation.guards = root.guards
        as_written.exact.update(cast("Iterator[Expr]", walk(*root.terms)))
        choices = [Extractor(as_written, prices, root.named.__contains__, {}).best(term, count) for term in root.terms]
        if None in choices:
            return None
        stencils = Stencils(scope, self._lifting.regroups, lambda type_: bool(self._factoring(type_)))
        terms = list(map(stencils.arranged, root.terms))
        laws = {
            w: frozenset([self._factoring(w.type) if weighted else _ROWS]) for w, weighted in stencils.wholes.items()
        }
        for term in terms:
            saturation.give(term, stencils.parts, laws)
        for rows in stencils.rows:
            saturation.share(rows)
        if any(map(scope.binders, terms)):
            saturation.run()
            self._engine.reports.append(saturation.report)
        elif not stencils.wholes and count_nodes(*terms) > _LARGEST_PLAIN:
            return None
        extents = (node.extent for node in walk(*terms) if type(node) is Reduce and type(node.extent) is not Const)
        assumed = [*(build.gt(extent, 0) for extent in extents), *scope.assumed]
        written = sum(choice.work for choice in choices if choice)
        return _Explored(root, saturation, terms, sizes, count, prices, written, assumed)

    def _factoring_law(self, type_: Type) -> str:
        """The name of one that takes a constant factor out of a sum of two terms, if there is one."""
        x, y, c = (build.variable(name, type_) for name in ("x", "y", "c0"))
        sides, book = (build.add(build.mul(x, c), build.mul(y, c)), build.mul(build.add(x, y), c)), self._engine.book
        for rule in (
            each for each in book.running if type(each) is Rule and "add" in each.roots and type_ in each.types
        ):
            for law in book.instances(rule, type_):
                wildcards = sorted((n for n in walk(law.lhs) if type(n) is Variable), key=is_constant_wildcard)
                names = dict(zip(wildcards, (x, y, c), strict=False))
                if (
                    law.guard is build.all_of([])
                    and (replace_nodes(law.lhs, names), replace_nodes(law.rhs, names)) == sides
                ):
                    return rule.name
        return ""

    def _form(
        self, explored: Sequence[_Explored], step: float, serial_step: float
    ) -> tuple[Pipeline, tuple[str, ...] | None, tuple[Expr, ...]]:
        pipeline, scope = self._pipeline, self._scope
        definitions = Definitions(scope, self._lifting.regroups)
        paid: dict[Expr, tuple[Use, Expr]] = {}
        laws, assumed, is_changed = set[str](), dict[Expr, None](), False
        for function in pipeline.functions:
            for each in (each for each in explored if each.root.function.name == function.name):
                scope.sizes.update(each.sizes)
                scope.dense, name = each.prices.dense, function.name

                def may_store(term: Expr, name: str = name) -> bool:
                    is_value = not term.type.is_bool and (
                        scope.reads(term) or not term.type.is_index or term.type.is_float
                    )
                    return is_value and all(call.name != name for call in calls_in([term]))

                extractor = Extractor(
                    each.saturation, each.prices._replace(step=step, serial_step=serial_step), may_store, paid
                )
                choices = cast("list[Choice]", [extractor.best(term, each.points) for term in each.terms])
                if None in choices or sum(choice.work for choice in choices) > _MOST_LEFT * each.written:
                    continue
                definitions.begin(each.root)
                made: dict[Choice, Expr] = {}
                function = definitions.changed(function, [choice.term(definitions, made) for choice in choices])
                laws.update(*(choice.laws for choice in made))
                if each.saturation.is_portable:
                    paid |= {
                        choice.stored.shape: (choice.stored, call) for choice, call in made.items() if choice.stored
                    }
                assumed |= dict.fromkeys(each.assumed)
                is_changed = True
            definitions.keep(function)
        functions = without_copies([*definitions.functions.values()], self._census.outputs)
        outputs = [definitions.functions[output.name] for output in pipeline.outputs]
        in_order = tuple(rule.name for rule in self._engine.book.rules if rule.name in laws)
        names = tuple(dict.fromkeys((*in_order, *sorted(laws))))
        return replace(pipeline, functions=needed_by(outputs, functions)), names if is_changed else None, tuple(assumed)
