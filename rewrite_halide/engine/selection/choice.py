"""Which values go to the e-graph, with which rules, and what is extracted for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from ...extract import SIZE, ENode
from ...extract.costs import DEVICE_COSTS, TypedCosts
from ...extract.graph import reachable
from ...ir import build
from ...ir.nodes import Call, Expr, Load, Node, Op
from ...ir.traversal import fold, transform, walk
from ...ir.types import Type
from ...rules.language import Aim, Meaning, OperatorLine, Rule, Stage
from ..encoding import TYPES, Exported, Terms, decode, operation_of
from ..queries import Engine
from ..queries.choosing import describer
from ..saturation import Run
from .offers import Offer, meanings_of, offering
from .prospects import Prospects
from .shapes import Shape, operands_of

_ANALYSES = ("terms", "folding", "intervals", "inequalities", "overflow")
_MOST_OPERATORS = 1500  # in one value; more would be slow to saturate
_LEAST_ITERATIONS, _ITERATIONS_PER_LEVEL, _ITERATIONS_PER_STEP = 64, 8, 8
_TIE_BREAK = 0.01  # of the cost by size, which prefers an instruction, and then what was written


class _Question(NamedTuple):
    exprs: tuple[Expr, ...]  # scalar terms that are computed together, and so may share their parts
    is_vector: bool


def _never(load: Load) -> bool:
    return False


def cheapest_instructions(
    engine: Engine, values: Iterable[Expr], enters: Callable[[Load], bool] = _never
) -> dict[Expr, Expr]:
    """The values that the engine's device computes better in another way. `enters` lets an index be changed."""
    parts = {value: _operators_in(value, enters) for value in values}
    stage = _Stage(engine, {arg.type.element for nodes in parts.values() for node in nodes for arg in node.args})
    batches: dict[Engine, dict[Expr, Shape]] = defaultdict(dict)
    for value, operators in parts.items():
        if len(operators) > _MOST_OPERATORS:
            continue
        if stage.has_other_aims and stage.needs_whole(shape := Shape(value, enters, has_floats=True), operators):
            batches[stage.whole][value] = shape
        elif any(_gives_room(node, stage.costs(node.type.is_vector)) for node in operators):
            shape = Shape(value, _never, has_floats=False)
            if stage.of_widths.in_any(shape.exprs):
                batches[stage.for_widths][value] = shape
    found: dict[Expr, Expr] = {}
    for rules, batch in batches.items():
        asked = {value: _Question(shape.exprs, value.type.is_vector) for value, shape in batch.items()}
        answers = stage.answers(rules, dict.fromkeys(asked.values()))
        found |= {value: shape.filled(answers[asked[value]]) for value, shape in batch.items()}
    return {value: new for value, new in found.items() if new is not value}


def _operators_in(value: Expr, enters: Callable[[Load], bool]) -> list[Op]:
    return [node for node in walk(value, below=lambda node: operands_of(node, enters)) if isinstance(node, Op)]


def _gives_room(node: Op, costs: TypedCosts) -> bool:
    """Whether it is a cast with dearer arithmetic on one side than the bounds or the use of that may need."""
    operand = node.args[-1]
    if node.op != "cast" or operand.type.is_float:
        return False
    if costs.unit(node.type) > costs.unit(operand.type):
        return node.type.is_integer
    return costs.unit(node.type) < costs.unit(operand.type) and isinstance(operand, Op) and operand.op != "ramp"


class _Stage:
    """The rules of the stage, for a program whose values have these types."""

    def __init__(self, engine: Engine, types: Collection[Type]) -> None:
        self._device = engine.policy.device_costs or DEVICE_COSTS[engine.book.device or "cpu"]
        self._offers: dict[str, Offer] = {}
        self._engine = engine.at(Stage.SELECT)
        running = self._engine.book.running
        rewrites = [rule for rule in running if type(rule) is Rule]
        self.for_widths = self._with(rule for rule in rewrites if Aim.WIDTHS in rule.settings.aims)
        lines = [line for line in running if isinstance(line, OperatorLine) and line.opencl]
        # Narrowing may come to any narrower type.
        types = {*types, *(type_ for type_ in TYPES.values() if type_.is_integer and type_.bits < 64)}
        meanings = {line: meanings_of(line, types) for line in lines}
        simplified = (each for line in lines if line.settings.runs_in(Stage.SIMPLIFY) for each in meanings[line])
        others = self._respelled(engine, self._with(rule for rule in rewrites if rule.settings.aims), list(simplified))
        self._operators = [
            offering(line, {each: (each.value, *others.get(each, ())) for each in meanings[line]}, self._offers)
            for line in lines
        ]
        self._aimless = self._with(rule for rule in rewrites if not rule.settings.aims)
        self.whole = self._with([*rewrites, *self._operators])
        self.has_other_aims = bool(self._operators or self._aimless.book.running)
        self.of_widths, self._of_operators = Prospects(self.for_widths.book), Prospects(self.whole.book)

    def _with(self, rules: Iterable[Rule]) -> Engine:
        """Intervals answer the guards, which is quicker than linear forms."""
        return self._engine.with_book(self._engine.book.with_running(rules, lacking={"linear"}))

    def _respelled(self, simplifier: Engine, helpers: Engine, meanings: Sequence[Meaning]) -> dict[Meaning, list[Expr]]:
        """Each meaning as the simplifier leaves it, and in its narrowest spelling. No report counts these runs."""
        if not meanings:
            return {}
        simplifier = simplifier.with_book(simplifier.book)
        simplifier.reports = helpers.reports = []
        simplest = simplifier.simplify_all([meaning.value for meaning in meanings])
        questions = [_Question((expr,), is_vector=True) for expr in simplest]
        narrowest = self.answers(helpers, dict.fromkeys(questions), DEVICE_COSTS["cpu"].vectors)
        return {meaning: [*asked.exprs, *narrowest[asked]] for meaning, asked in zip(meanings, questions, strict=True)}

    def costs(self, is_vector: bool) -> TypedCosts:
        return self._device.vectors if is_vector else self._device.scalars

    def needs_whole(self, shape: Shape, operators: Iterable[Op]) -> bool:
        """Whether a value may come to an instruction, or set off a rule that serves no stated aim."""
        operations = frozenset(map(operation_of, operators))
        aimless, types = self._aimless.book, frozenset(type_ for each in operations for type_ in each[1:])
        if aimless.standing.applicable(operations):
            return True
        terms = (node for node in walk(*shape.exprs) if isinstance(node, Op)) if aimless.reserve else ()
        if any(aimless.reserve.at(node, types) for node in terms):
            return True
        return self._of_operators.in_any(shape.exprs) and (
            aimless.has_unbounded_rules(operations)
            or any(
                rule in self._operators or not rule.settings.aims
                for rule in self.whole.book.standing.applicable(operations).values()
            )
        )

    def answers(
        self, engine: Engine, questions: Collection[_Question], costs: TypedCosts | None = None
    ) -> Mapping[_Question, Sequence[Expr]]:
        terms = Terms()
        numbers = {question: [*map(terms.context().add, question.exprs)] for question in questions}
        found: dict[_Question, Sequence[Expr]] = {question: question.exprs for question in questions}
        rules = set(engine.book.standing.applicable(frozenset(terms.operations)).values())
        if not (rules or engine.book.reserve):
            return found
        depth = max(_depth(expr) for question in questions for expr in question.exprs)
        with engine.run(terms, analyses=_ANALYSES) as run:
            finite = [rule for rule in rules if _has_end(rule) or rule in self._operators]
            if engine.limits.bounds_rounds:
                run.rewrite(_ANALYSES, rounds=_LEAST_ITERATIONS)
            else:
                _run_to_the_end(run, finite, depth)
                if len(finite) < len(rules) or run.call_up():
                    run.rewrite(_ANALYSES)
                    _run_to_the_end(run, finite, depth)
            exported = Exported(run.snapshot(), terms, SIZE)
        for is_vector in {question.is_vector for question in questions}:
            alike = [question for question in questions if question.is_vector == is_vector]
            roots = [exported.class_of[number] for question in alike for number in numbers[question]]
            exprs = iter(self._extracted(exported, roots, costs or self.costs(is_vector)))
            found |= {question: [next(exprs) for _ in question.exprs] for question in alike}
        return found

    def _extracted(self, exported: Exported, roots: Sequence[int], costs: TypedCosts) -> list[Expr]:
        types = {eclass: TYPES[nodes[0].data[1]] for eclass, nodes in exported.graph.items()}
        leaves = (node for nodes in exported.graph.values() for node in nodes if node.op == "const")
        constants = {node.eclass: node.data[2] for node in leaves if types[node.eclass].is_integer}
        policy = self._engine.policy
        stated = None if policy.device_costs else policy.cost  # a user's costs take the place of the device's
        described = describer(exported) if stated else None

        def priced(node: ENode) -> ENode:
            if stated and described:
                offer = self._offers.get(node.op)
                own = replace(node, children=node.children[: len(offer.instruction.parameters)]) if offer else node
                info = described(own)._replace(op=offer.instruction.name if offer else node.op)
                return replace(own, cost=stated.of(info) + _TIE_BREAK * node.cost)
            if offer := self._offers.get(node.op):
                operands = node.children[: len(offer.instruction.parameters)]
                unit = costs.unit(*(types[eclass] for eclass in (node.eclass, *operands)))
                return replace(node, children=operands, cost=offer.cost * unit)
            last = node.children[-1] if node.children else node.eclass
            cost = costs.cost(node.op, types[node.eclass], types[last], constants.get(last))
            return replace(node, cost=cost + _TIE_BREAK * node.cost)

        def selected(node: Node) -> Node:
            return build.selected(self._offers[node.name].instruction, *node.args) if isinstance(node, Call) else node

        given = {eclass: priced(node) for eclass, node in exported.given.items()}
        safe = reachable(exported.without_overflow(variables_are_exact=False), roots)
        graph = {eclass: [*map(priced, nodes)] for eclass, nodes in safe.items()}
        choice = policy.choose(graph, roots, {eclass: node for eclass, node in given.items() if eclass in graph})
        if ledger := self._engine.ledger:
            ledger.extracted(self.whole.book, exported, choice, roots, lambda expr: transform(expr, selected))
        return [cast(Expr, transform(expr, selected)) for expr in decode(choice, roots, exported.terms)]


def _has_end(rule: Rule) -> bool:
    return bool(rule.settings.aims) and rule.settings.rounds is not None


def _depth(expr: Expr) -> int:
    return fold(expr, lambda _, below: 1 + max(below, default=0))


def _run_to_the_end(run: Run, rules: Collection[Rule], depth: int) -> None:
    """Rules that serve an aim work their way down a term. The limit is for any that go round a cycle of classes."""
    groups = "terms", "intervals", "inequalities-steps", "overflow", *run.groups_of(rules)
    for _ in range(0, _LEAST_ITERATIONS + _ITERATIONS_PER_LEVEL * depth, _ITERATIONS_PER_STEP):
        if not run.step(*groups, iterations=_ITERATIONS_PER_STEP):
            before = run.sizes
            run.analyse(_ANALYSES)  # which folds constants
            if run.sizes == before:
                return
    run.analyse(_ANALYSES)
