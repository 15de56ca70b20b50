"""From one true equality to a proved rule: wildcards for subterms and constants, and the weakest guard found."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, combinations, count, islice, permutations, product
from typing import NamedTuple

import numpy as np

from ...check.scalars.claims import Claim, unfolded
from ...check.scalars.proofs import QUICK, decide
from ...check.smt.solver import Solver
from ...check.soundness import is_proved
from ...interpreter import evaluate_each
from ...ir import build
from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Const, Expr, Op, Variable
from ...ir.printer import to_infix
from ...ir.traversal import free_variables, replace
from ...ir.types import I32
from ...rules.language import Instance, folded, is_constant_wildcard, parse_rules
from .subgoals import POINTS, Equality, parts_of, points_for, size_of, values_at

_MOST_CONDITIONS, _MOST_REPAIRS, _MOST_PATTERNS = 3, 4, 24
_FEWEST_POINTS = 40  # a guard that admits fewer has not been tested
_BREVITY = 0.8  # one more condition must admit this much more to be worth it

_COMMUTATIVE = ("mul", "add", "bitwise_and", "bitwise_or", "bitwise_xor", "min", "max")

# Says which conditions the library proves, under the query's assumptions.
Prover = Callable[[Sequence[Expr]], Sequence[bool | None]]


class Pattern(NamedTuple):
    lhs: Expr
    rhs: Expr
    stands_for: Mapping[Expr, Expr]  # each wildcard's part of the query


def rules_for(equality: Equality, prove: Prover, deadline: float) -> Iterator[str]:
    """Rules that `check` proves and that match the equality, the most general first.

    Raises TimeoutError at the first step after `deadline`.
    """
    guards = _Guards(prove, deadline)
    variables = free_variables(equality.lhs)
    literal = Pattern(*equality, {variable: variable for variable in variables})
    general = literal = _renamed(literal)
    tried: set[Expr] = set()
    while parts := [p for p in parts_of(general.lhs)[:-1] if isinstance(p, Op) and _meaning(general, p) not in tried]:
        part = max(parts, key=size_of)
        tried.add(_meaning(general, part))
        wider = _with_wildcard(general, part)
        if free_variables(wider.rhs) <= free_variables(wider.lhs) and guards.proved(wider) is not None:
            general = wider
    candidates = chain(islice(_with_constant_wildcards(general), _MOST_PATTERNS), (general, literal))
    for pattern in candidates:
        if (guard := guards.proved(pattern)) is not None and (text := _checked_text(pattern, guard)):
            yield text


def _meaning(pattern: Pattern, part: Expr) -> Expr:
    return replace(part, pattern.stands_for)


def _with_wildcard(pattern: Pattern, part: Expr) -> Pattern:
    fresh = Variable(part.type, "")
    lhs, rhs = (replace(side, {part: fresh}) for side in pattern[:2])
    return _renamed(Pattern(lhs, rhs, {**pattern.stands_for, fresh: _meaning(pattern, part)}))


def _renamed(pattern: Pattern) -> Pattern:
    """In the order in which they are met, with the names that the built-in rules use."""
    conditions, values = (chain(letters, map(f"{letters[0]}{{}}".format, count(1))) for letters in ("abd", "xyzwuv"))
    wildcards = [part for part in parts_of(pattern.lhs, pattern.rhs) if isinstance(part, Variable)]
    new = {old: Variable(old.type, next(conditions if old.type.is_bool else values)) for old in wildcards}
    return Pattern(replace(pattern.lhs, new), replace(pattern.rhs, new), {new[w]: pattern.stands_for[w] for w in new})


def _with_constant_wildcards(pattern: Pattern) -> Iterator[Pattern]:
    """The most constants first. Those that only the right side has may be computed from the others."""
    left, right = ([p for p in parts_of(side) if isinstance(p, Const) and p.type.is_integer] for side in pattern[:2])
    made = [constant for constant in right if constant not in left]
    for size in range(len(left), 0, -1):
        # 0 and 1 are the likeliest to matter as they are.
        for chosen in combinations(sorted(left, key=lambda constant: abs(constant.value) < 2), size):
            new: dict[Expr, Expr] = {c: Variable(c.type, f"c{n}") for n, c in enumerate(sorted(chosen, key=left.index))}
            values = {wildcard: constant for constant, wildcard in new.items()}
            for folds in islice(product(*([*islice(_folds(c, values), 3), c] for c in made)), 4):
                rhs = replace(pattern.rhs, new | dict(zip(made, folds, strict=True)))
                yield Pattern(replace(pattern.lhs, new), rhs, {**pattern.stands_for, **values})


def _folds(constant: Const, values: Mapping[Expr, Expr]) -> Iterator[Expr]:
    own = [wildcard for wildcard in values if wildcard.type == constant.type]
    pairs = [build.op(op, a, b) for op in _COMMUTATIVE for a, b in combinations(own, 2)]
    pairs += [build.op(op, a, b) for op in ("sub", "div", "mod") for a, b in permutations(own, 2)]
    shifted = [build.op(op, a, 1) for a in own for op in ("sub", "add")] + [build.sub(0, a) for a in own]
    shifted += [build.op("bitwise_not", a) for a in own]
    one = build.const(constant.type, 1)
    shifted += [build.op("shift_left", one, a) for a in own]
    deeper = (build.op(op, a, b) for a in pairs for b in (*own, *shifted, one) for op in ("add", "sub"))
    for candidate in chain(pairs, shifted, islice(deeper, 400)):
        value, overflows = evaluate_each(replace(candidate, values))
        if not overflows and value.item() == constant.value:
            yield folded(candidate)


class _Guards:
    def __init__(self, prove: Prover, deadline: float) -> None:
        self._prove, self._deadline = prove, deadline
        self._holds: dict[Expr, bool] = {}  # conditions on the query's own terms

    def proved(self, pattern: Pattern) -> Expr | None:
        """Sampling proposes a guard, and each counterexample from the solver joins the samples."""
        claim = Claim.of(Instance(None, pattern.lhs, pattern.rhs, TRUE))
        hints = [part for part in pattern.stands_for.values() if isinstance(part, Const)]
        points, total = points_for([claim.lhs, claim.rhs], hints, has_wildcards=True), POINTS
        for _ in range(_MOST_REPAIRS):
            if time.monotonic() > self._deadline:
                raise TimeoutError
            outcome = claim.run(points)
            conditions = self._conditions(pattern) if outcome.refutes.any() else []
            admits = {each: _bits(np.logical_and(*_defined(each, points, total))) for each in conditions}
            chosen = _weakest(admits, _bits(outcome.refutes), _bits(outcome.applies))
            if chosen is None:
                return None
            guard = build.all_of(sorted(chosen, key=conditions.index))
            admitted = outcome.applies & np.logical_and(*_defined(guard, points, total))
            # A wildcard that the guard holds to one value is only a constant in disguise.
            if any(len(np.unique(points[c.name][admitted])) < 2 for c in filter(is_constant_wildcard, claim.wildcards)):
                return None
            found = decide(Claim(claim.lhs, claim.rhs, unfolded(guard), claim.folds), Solver(), QUICK)
            if found.point is None:
                return guard if found.is_proved else None
            points = {name: np.append(values, found.point[name][:1]) for name, values in points.items()}
            total += 1
        return None

    def _conditions(self, pattern: Pattern) -> list[Expr]:
        """Those that the engine will find true when it matches the rule against the query."""
        meanings = {each: _meaning(pattern, each) for each in _candidate_conditions(pattern)}
        unknown = [each for each in dict.fromkeys(meanings.values()) if each not in self._holds]
        varying = [each for each in unknown if free_variables(each)]
        self._holds |= {each: verdict is True for each, verdict in zip(varying, self._prove(varying), strict=True)}
        self._holds |= {each: bool(np.all(_defined(each, {}, 1))) for each in unknown if each not in self._holds}
        return [condition for condition, meaning in meanings.items() if self._holds[meaning]]


def _candidate_conditions(pattern: Pattern) -> Iterator[Expr]:
    parts = parts_of(pattern.lhs)
    wildcards: list[Expr] = [part for part in parts if isinstance(part, Variable) and part.type.is_integer]
    literals: list[Expr] = [part for part in parts if isinstance(part, Const) and part.value]
    for a in wildcards:
        yield from (build.op(op, a, 0) for op in ("ne", "ge", "gt", "le", "lt"))
        if is_constant_wildcard(a):
            yield from (build.gt(a, 1), build.eq(build.op("bitwise_and", a, build.sub(a, 1)), 0))
    for a, b in chain(permutations(wildcards, 2), product(wildcards, literals), product(literals, wildcards)):
        if a.type == b.type:
            yield from (build.le(a, b), build.lt(a, b))
            if all(is_constant_wildcard(each) or isinstance(each, Const) for each in (a, b)):
                if isinstance(a, Variable):  # that a wildcard divides some number is a coincidence
                    yield from (build.eq(build.mod(a, b), 0), build.ne(build.mod(a, b), 0))
                for near in (build.add(b, 1), build.sub(b, 1), build.sub(0, b)) if isinstance(b, Variable) else ():
                    yield from (build.op(op, a, near) for op in ("le", "ge", "eq"))
    constants = list(filter(is_constant_wildcard, wildcards))[:5]
    for a, b, c in permutations(constants, 3):
        if a.type == b.type == c.type and constants.index(a) < constants.index(b):
            yield from (build.op(op, build.op(by, a, b), c) for by in ("add", "mul") for op in ("le", "ge", "eq"))


def _defined(condition: Expr, points: Mapping[str, Array], total: int) -> tuple[Array, Array]:
    holds, overflows = values_at(condition, dict(points), total)
    return holds, ~overflows


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags).tobytes())


def _weakest(admits: Mapping[Expr, int], wrong: int, applicable: int) -> tuple[Expr, ...] | None:
    """The conditions that together admit no wrong point, and the most others. Sets of points are bit sets."""
    best: tuple[float, tuple[Expr, ...] | None] = (0, None)

    def search(chosen: tuple[Expr, ...], admitted: int) -> None:
        nonlocal best
        score, remaining = admitted.bit_count() * _BREVITY ** len(chosen), admitted & wrong
        if score <= best[0] or (chosen and admitted.bit_count() < _FEWEST_POINTS):
            return
        if not remaining:
            best = score, chosen
        elif len(chosen) < _MOST_CONDITIONS:
            first = remaining & -remaining  # some condition has to exclude this point
            for condition, points in admits.items():
                if not points & first:
                    search((*chosen, condition), admitted & points)

    search((), applicable)
    return best[1]


def _checked_text(pattern: Pattern, guard: Expr) -> str | None:
    types = {part.type for part in parts_of(*pattern[:2]) if not part.type.is_bool}
    (type_,) = types if len(types) == 1 else (I32,)
    text = f"{to_infix(pattern.lhs)} => {to_infix(pattern.rhs)}" + f"   if {to_infix(guard)}" * (guard is not TRUE)
    text = re.sub(rf"intrinsic::|\({type_}\)(?=[-\w])", "", text)
    for rule in (f"{text}   for {type_.short_name}", text):  # `for` is refused where the pattern fixes its types
        try:
            (parsed,) = parse_rules(f"suggested: {rule}")
        except HalideError:
            continue
        return rule if is_proved(parsed) else None
    return None
