"""Engines with fewer rules, which show what a result rests on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from ..engine import Engine
from ..engine.saturation import rulebook
from ..ir import build
from ..ir.nodes import Expr
from ..rules.language import Rule
from ..rules.library import builtin_rules

_T = TypeVar("_T")


def apart(engine: Engine) -> Engine:
    """One whose runs are in no report and no ledger of this one."""
    other = engine.with_book(engine.book)
    other.reports, other.ledger = [], None
    return other


def only(engine: Engine, rules: Iterable[Rule] = (), lacking: Iterable[str] = ()) -> Engine:
    """With no other rewrites. The `bounds` lines stay, as a part of the analyses."""
    return apart(engine).with_book(engine.book.with_running(rules, lacking))


def without(engine: Engine, dropped: Collection[Rule]) -> Engine:
    book = engine.book
    offered = tuple(rule for rule in book.offered if rule not in dropped)
    # Built-in `bounds` lines run unless they are switched off by name.
    names = book.without.union(rule.name for rule in builtin_rules() if rule in dropped)
    return apart(engine).with_book(rulebook(offered, names, book.fast_math, book.stage, book.device))


def shown_equal(engine: Engine, pairs: Sequence[tuple[Expr, Expr]], assumption: Expr) -> list[bool]:
    """By rewriting, or where the second term is a truth value, by a proof."""
    found = dict(zip(pairs, engine.equal_all(pairs, assumption) if pairs else (), strict=True))
    if open_ := [pair for pair in pairs if not found[pair] and truth_of(pair[1]) is not None]:
        verdicts = engine.prove_all([condition for condition, _ in open_], assumption)
        found |= {pair: verdict is truth_of(pair[1]) for pair, verdict in zip(open_, verdicts, strict=True)}
    return [found[pair] for pair in pairs]


def truth_of(expr: Expr) -> bool | None:
    value = build.constant_of(expr)
    return bool(value) if expr.type.is_bool and value is not None else None


def as_term(truth: bool, like: Expr) -> Expr:
    return build.const(like.type, int(truth))


def minimal(candidates: Sequence[_T], suffice: Callable[[set[_T]], bool]) -> list[_T]:
    """Drop runs of candidates, shorter and shorter, until no single one can go."""
    kept, size = list(candidates), max(1, len(candidates) // 2)
    while True:
        before = len(kept)
        for dropped in [kept[start : start + size] for start in range(0, len(kept), size)]:
            if suffice({*kept} - {*dropped}):
                kept = [each for each in kept if each not in dropped]
        if size == 1 and len(kept) == before:
            return kept
        size = max(1, size // 2)
