"""What the analyses alone show, cut into small steps, and each step said in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from ..engine import Engine
from ..engine.direct import MIRRORED
from ..ir import build
from ..ir.nodes import TRUE, Const, Expr, Node, Op
from ..ir.operators import OPERATORS
from ..ir.printer import to_infix
from ..ir.traversal import children, fold, walk, with_children
from ..rules.language import Rule
from ..rules.library import ANALYSES
from .engines import as_term, only, shown_equal, without
from .nearest import shown
from .spellings import saturated, scope_of
from .steps import Step

_MOST_NODES = 300  # of a term, as a tree, that is taken apart

_LINEAR, _BOUNDS, _ASSUMED = "linear forms", "bounds", "the assumptions"
# A step is put down to the first of these that shows it, with the help of those before.
_LADDER = (
    ("the meaning of lanes and of equal operands", ("terms", "commutativity", "overflow", "pruning")),
    ("constant folding", ("folding",)),
    ("an operand whose truth is known", ("truth",)),
    (_LINEAR, ("linear", "spelling")),
    (_BOUNDS, ("intervals", "inequalities", "questions")),
    (_ASSUMED, ("claims", "facts")),
    ("cases: the opposite leads to a contradiction in each", ("cases",)),
    ("cases, with facts about products, quotients and bits: the opposite leads to a contradiction", ANALYSES),
)
_TITLES = {
    "truth": "known truth values",
    "intervals": "constant bounds",
    "linear": "linear forms",
    "spelling": "the spelling of linear forms",
    "inequalities": "bounds on linear forms",
    "facts": "what follows from assumptions",
    "cases": "proof by cases",
    "products": "facts about products and quotients",
}


def analysis_in_words(name: str) -> str:
    return _TITLES.get(name, f"the analysis {name}")


def size(expr: Node) -> int:
    return fold(expr, lambda _, below: 1 + sum(below))


def small_steps(engine: Engine, before: Expr, after: Expr, assumption: Expr) -> list[Step]:
    """From a term to one that the analyses show equal to it. Operands go first, and the steps have no words yet."""
    if before is after or size(before) > _MOST_NODES:
        return [Step(after, before, after)] * (before is not after)
    return list(_Parts(only(engine), before, after, assumption).between(before, after))


class _Parts:
    def __init__(self, engine: Engine, before: Expr, after: Expr, assumption: Expr) -> None:
        self._graph, _ = saturated(engine, [before, after], scope_of(assumption))
        conditions = [part for part in cast(Iterator[Expr], walk(before)) if part.type.is_bool and children(part)]
        verdicts = zip(conditions, engine.prove_all(conditions, assumption), strict=True)
        self._decided = {each: as_term(truth, each) for each, truth in verdicts if truth is not None}

    def _best(self, term: Expr) -> Expr:
        """One term for all that are equal."""
        return self._decided.get(term) or self._graph.best.get(self._graph.class_of.get(term, -1), term)

    def between(self, term: Expr, goal: Expr) -> Iterator[Step]:
        if term is goal:
            return
        if operands := next((each for each in _like(term, goal) if self._are_equal(term, each)), None):
            for place, operand in enumerate(operands):
                for step in self._inside(term, place, operand):
                    yield step
                    term = step.term
        else:
            for place, operand in self._simpler_operands(term, goal):
                if build.constant_of(operand) is None and self._whole_operand(term, goal):
                    break
                for step in self._inside(term, place, operand):
                    yield step
                    term = step.term
                if self._whole_operand(term, goal):
                    break
            if term is not goal and (whole := self._whole_operand(term, goal)):
                yield Step(whole, term, whole)
                yield from self.between(whole, goal)
                return
        if term is not goal:
            yield Step(goal, term, goal)

    def _are_equal(self, term: Expr, operands: Sequence[Expr]) -> bool:
        return all(self._best(a) is self._best(b) for a, b in zip(_operands(term), operands, strict=True))

    def _simpler_operands(self, term: Expr, goal: Expr) -> list[tuple[int, Expr]]:
        """Constants come first, since one may make the other operands needless."""
        wanted = set(walk(goal))
        best = [(place, each, self._best(each)) for place, each in enumerate(_operands(term)) if each not in wanted]
        found = [(place, new) for place, old, new in best if size(new) < size(old) or _is_settled(old, new)]
        return sorted(found, key=lambda pair: build.constant_of(pair[1]) is None)

    def _whole_operand(self, term: Expr, goal: Expr) -> Expr | None:
        """An operand that equals the whole, as `b` does `true && b`."""
        equal = [each for each in _operands(term) if each.type == goal.type and self._best(each) is self._best(goal)]
        return max(equal, key=size, default=None)

    def _inside(self, term: Expr, place: int, goal: Expr) -> Iterator[Step]:
        operands = _operands(term)
        for step in self.between(operands[place], goal):
            yield replace(step, term=with_children(term, [*operands[:place], step.term, *operands[place + 1 :]]))


def _is_settled(old: Expr, new: Expr) -> bool:
    return isinstance(new, Const) and old is not new


def _operands(term: Expr) -> tuple[Expr, ...]:
    return cast(tuple[Expr, ...], children(term))


def _like(term: Expr, goal: Expr) -> Iterator[Sequence[Expr]]:
    """The goal's operands, in each order in which the term's operator would give the goal."""
    if len(operands := _operands(goal)) == len(children(term)) and with_children(term, operands) is goal:
        yield operands
    if len(operands) == 2 == len(children(term)) and _turned(with_children(term, operands[::-1])) is goal:
        yield operands[::-1]


def _turned(term: Expr) -> Expr | None:
    if not isinstance(term, Op):
        return None
    commutes = term.args[-1].type.element in OPERATORS[term.op].commutes_on
    name = term.op if commutes else MIRRORED.get(term.op)
    return Op(term.type, name, term.args[::-1]) if name else None


def in_words(engine: Engine, steps: Sequence[Step], assumption: Expr, lines: Sequence[Rule] = ()) -> list[Step]:
    """Say what gave each step that has no words. It names those of the `bounds` lines that it can't do without."""
    pairs = list(dict.fromkeys((step.before, step.after) for step in steps if not step.by))
    words = {pair: said for pair in pairs if (said := _evident(*pair))}
    on: set[str] = set()
    for said, analyses in _LADDER:
        on.update(analyses)
        rung = only(engine, lacking=set(ANALYSES) - on)
        given = assumption if "facts" in on else TRUE
        open_ = [pair for pair in pairs if pair not in words]
        for pair, is_shown in zip(open_, shown_equal(rung, open_, given), strict=True):
            if is_shown:
                words[pair] = _of_bounds(rung, *pair, given) if said in (_BOUNDS, _ASSUMED) else said
                words[pair] += ": {} and {} collect to the same sum".format(*map(shown, pair)) * (said == _LINEAR)
    for line in lines:
        still = shown_equal(only(without(engine, [line])), list(words), assumption)
        words |= {
            pair: f"{words[pair]}, with {line}" for pair, is_shown in zip(words, still, strict=True) if not is_shown
        }
    return [replace(step, by=step.by or words.get((step.before, step.after), "the analyses")) for step in steps]


def _evident(before: Expr, after: Expr) -> str | None:
    if isinstance(before, Op) and _turned(before) is after:
        symbol = OPERATORS[before.op].symbol or before.op
        return "turning the comparison round" if before.op in MIRRORED else f"commuting {symbol}"
    if children(before) and all(isinstance(part, Const) for part in children(before)) and isinstance(after, Const):
        return "constant folding"
    if (
        isinstance(after, Const)
        and before.type.is_bool
        and len(children(before)) == 2
        and len({*children(before)}) == 1
    ):
        is_comparison = cast(Op, before).args[0].type.is_integer
        return "comparing a term with itself" if is_comparison else None
    if isinstance(before, Op) and {before.op, getattr(after, "op", "")} == {"ne", "not"} and size(before) < size(after):
        return "the meaning of !="
    return None


def _of_bounds(engine: Engine, before: Expr, after: Expr, assumption: Expr) -> str:
    title = "bounds" if assumption is TRUE else "the assumptions"
    if not (isinstance(before, Op) and before.op in (*MIRRORED, "eq", "ne") and before.args[0].type.is_integer):
        is_single = before.type.is_integer and isinstance(after, Const)
        return f"{title}: {shown(before)} can only be {to_infix(after)}" if is_single else title
    if build.constant_of(after) is None:
        return "linear forms: both compare the same sum with zero" if assumption is TRUE else title
    left, right = before.args
    sides = [side for side in before.args if build.constant_of(side) is None]
    terms = [build.sub(left, right)] if left.type.is_index and len(sides) == 2 else sides
    ranges = engine.constant_bounds(terms, assumption) if terms and not before.type.is_vector else []
    if _is_by_residues(before, after, terms, ranges):
        return f"{title if assumption is not TRUE else 'residues'}: the sides leave different remainders"
    told = [_range(shown(term), *ends) for term, ends in zip(terms, ranges, strict=False) if ends != (None, None)]
    return f"{title}: {' and '.join(told)}" if told else title


def _is_by_residues(
    test: Op, truth: Expr, terms: Sequence[Expr], ranges: Sequence[tuple[int | None, int | None]]
) -> bool:
    """Whether sides were shown to differ though the range of their difference holds zero."""
    if (test.op, build.constant_of(truth)) not in (("eq", 0), ("ne", 1)) or len(ranges) != 1:
        return False
    value = next((found for side in test.args if (found := build.constant_of(side)) is not None), 0)
    low, high = ranges[0]
    return terms[0].type.is_index and (low is None or low <= value) and (high is None or value <= high)


def _range(term: str, low: int | None, high: int | None) -> str:
    if low is None or high is None:
        return f"{term} is at most {high}" if low is None else f"{term} is at least {low}"
    return f"{term} is {low}" if low == high else f"{term} lies in [{low}, {high}]"
