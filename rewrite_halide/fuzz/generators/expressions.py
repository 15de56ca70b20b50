"""Random batches of expressions: of any operators, like index arithmetic, and in the shapes of rules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ...check.generator import ALL_OPERATORS, EXACT_OPERATORS
from ...ir import traversal
from ...ir.nodes import TRUE, Const, Expr, Variable
from ...ir.types import BOOL, I32, I64, INTEGER_TYPES, SCALAR_TYPES, Type
from ...rules.language import Instance, Rule
from ...rules.library import builtin_rules
from ..chance import Chance
from ..comparisons.expressions import ExpressionsCase
from ..comparisons.posing import NO_POSING, random_posing, types_in
from .index_arithmetic import IndexArithmetic
from .rule_examples import Example, example_of, instances_of, patterns_at, small_values

# Most of the cost of a question is that of its batch. An added rule needs few, and a failure shrinks sooner.
_BATCH, _AIMED_BATCH = 200, 25
_POINTS = 256


def random_expressions(chance: Chance, added: Sequence[Rule] = ()) -> ExpressionsCase:
    """One batch in four goes to the device too, since its build takes longer than all the rest."""
    lanes = chance.one_of(1, 1, 2, 3, 4, 8, 16) if chance.happens(1 / 4) else 0
    exact, real = instances_of(added, False), instances_of(added, True)
    if chance.happens(len(real) / (len(exact) + len(real) + 1) if real else 0.02):
        return _of_reals(chance, real or instances_of(builtin_rules(), True), lanes)

    assume: Expr = TRUE
    type_, examples = chance.choice(SCALAR_TYPES), []
    is_aimed = bool(exact) and chance.happens(0.8)
    kind = "rules" if is_aimed else chance.one_of("any", "one type", "indices", "indices", "rules")
    if kind == "indices":
        index_type = chance.one_of(I32, I32, I32, I32, I64, chance.choice(INTEGER_TYPES))
        arithmetic = IndexArithmetic(chance, index_type, awkward_share=0.1)
        assume = arithmetic.assumption() if chance.happens(0.4) else TRUE
        exprs = [arithmetic.question() for _ in range(_BATCH)]
    elif kind == "rules":
        rules, count = (exact, _AIMED_BATCH) if is_aimed else (_builtin_instances(type_), _BATCH)
        examples = [example_of(chance.choice(chance.choice(rules)), chance, f"_{n}") for n in range(count)]
        exprs = [_in_context(example, chance) for example in examples]
    else:
        types = (type_,) if kind == "one type" else (type_, *chance.sample(SCALAR_TYPES, 2))
        exprs = [_any(chance, chance.choice((BOOL, *types, *types)), types) for _ in range(_BATCH)]

    hints = [node.value for node in traversal.walk(assume, *exprs) if isinstance(node, Const)]
    points = {each.name: chance.values(each.type, _POINTS, hints) for each in _variables(assume, *exprs)}
    for example in examples:
        for variable, value in example.point.items():
            points[variable.name][0] = value
    posing = random_posing(chance, types_in(*exprs))
    return ExpressionsCase(tuple(exprs), points, assume, lanes, posing=posing if lanes else NO_POSING)


@cache
def _builtin_instances(type_: Type) -> list[list[Instance]]:
    """At one type, since each further type has the engine load all its rules again."""
    found = (patterns_at(rule, each) for rule in builtin_rules() for each in rule.types if each in (type_, None))
    return [instances for instances in found if instances and not instances[0].is_real]


def _variables(*exprs: Expr) -> list[Variable]:
    return sorted({found for expr in exprs for found in traversal.free_variables(expr)}, key=lambda found: found.name)


def _any(chance: Chance, type_: Type, types: Sequence[Type]) -> Expr:
    operators = ALL_OPERATORS if chance.happens(0.1) else EXACT_OPERATORS
    return chance.generator(operators, types).expr(type_, chance.randint(1, 9))


def _in_context(example: Example, chance: Chance) -> Expr:
    expr = example.either(chance)
    if chance.happens(0.6):
        return expr
    generator = chance.generator(EXACT_OPERATORS, (expr.type,))
    outer = generator.expr(expr.type, chance.randint(1, 3))
    places = [each for each in _variables(outer) if each.type == expr.type]
    return traversal.substitute(outer, {chance.choice(places).name: expr}) if places else expr


def _of_reals(chance: Chance, rules: Sequence[Sequence[Instance]], lanes: int) -> ExpressionsCase:
    """Bare patterns at small values: around them, a comparison or a floor would magnify a rounding."""
    exprs = [example_of(chance.choice(chance.choice(rules)), chance, f"_{n}").left for n in range(_AIMED_BATCH)]
    points = {each.name: small_values(each, _POINTS, chance) for each in _variables(*exprs)}
    return ExpressionsCase(tuple(exprs), points, TRUE, lanes, fast_math=True)
