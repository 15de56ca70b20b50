"""The arguments of one call of `rewrite`, from the words of Halide's matcher to those of the rule language."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise

from ....ir.text.terms import BINARY
from ..model import CONSTANT_WILDCARD
from ..unread import NoCounterpart
from .source import Item, Items, Source, split, text_of, unwrapped, words_in

_WILDCARD = re.compile(r"[xyzwuv]|c[0-9]+")
_OPERANDS = {"a": 0, "b": 1, "condition": 0, "true_value": 1, "false_value": 2}
_RENAMED = {"lanes_of": "lanes", "neg": "!"}
_LIMITS = {"is_min_value": "lowest", "is_max_value": "highest", "min": "lowest", "max": "highest"}
_COUNTED = ("ramp", "broadcast", "slice")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_SIGNS = {*BINARY, ","}
_LACKING = {
    "Overflow": "the IR has no value that stands for an overflow",
    "transpose": "a rule cannot transpose a vector",
    **dict.fromkeys(("h_add", "h_mul", "h_min", "h_max", "h_and", "h_or"), "the IR has no reduction across lanes"),
}


class Call:
    """Raises ParseError if it can't be read."""

    def __init__(self, source: Source, arguments: Item, operands: Mapping[str, int]) -> None:
        source.require_whole(arguments)
        self._source, self._operand_names, self._is_declared = source, _OPERANDS | dict(operands), bool(operands)
        words = words_in(arguments.items)
        if inner := [word for word in words if word.word in ("rewrite", ";")]:
            raise source.error(f"this ( is not closed before line {source.line_of(inner[0])}", arguments)
        parts = split(arguments.items, (",",))
        if len(parts) not in (2, 3) or not all(parts):
            raise source.error("rewrite takes a left side, a right side and perhaps a guard", arguments)
        self._names = {word.word for word in words}
        self._bound = set(_variables(parts[0]))
        self._constants: dict[str, str] = {}
        # A C++ int that is matched as a count of lanes, such as `lanes`, can be any count.
        for name in () if self._names.isdisjoint(_COUNTED) else _counts(parts[0]):
            self._make_constant(name)
        self._conditions = [each for guard in parts[2:] for each in _conjuncts(guard) if self._is_needed(each)]
        self._kept = self._bound - self._constants.keys()
        self._left, self._right = parts[:2]
        operator, self._operands = _root(self._left)
        self.compares = operator in _COMPARISONS

    def text(self, guards: Sequence[str]) -> str:
        """With more guards, which are C++ too."""
        conditions = [*self._conditions, *(Source(guard, "").items("$^") for guard in guards)]
        sides = [text_of(unwrapped(self._translated(side, False))) for side in (self._left, self._right)]
        guard = " && ".join(text_of(self._translated(each, False)) for each in conditions)
        return f"rewrite({', '.join([*sides, guard] if guard else sides)})"

    def _make_constant(self, name: str) -> None:
        if not CONSTANT_WILDCARD.fullmatch(name) and name not in self._constants:
            self._constants[name] = next(f"c{n}" for n in count() if f"c{n}" not in self._names)
            self._names.add(self._constants[name])

    def _is_needed(self, condition: Items) -> bool:
        """`!is_const(x)` keeps Halide from looping, and says nothing of the value of x."""
        condition = unwrapped(condition)
        match [item.word for item in condition]:
            case ["!", "is_const", "("]:
                return False
            case ["is_const", "("] if len((operands := split(condition[1].items, (",",)))[0]) == 1:
                self._make_constant(operands[0][0].word)
                return len(operands) > 1
        return True

    def _translated(self, items: Items, is_scalar: bool) -> list[Item]:
        done: list[Item] = []
        at = 0
        while at < len(items):
            item, at = items[at], at + 1
            if item.is_group:
                done.append(Item(item.word, item.offset, self._translated(item.items, is_scalar)))
                continue
            following = items[at].word if at < len(items) else ""
            if item.word in _SIGNS or (item.word in self._kept and following not in ("(", ".")):
                done.append(item)
                continue
            word, after = item.word.rpartition("::")[2], [each.word for each in items[at : at + 3]]
            if word == "!" and after[:2] == ["is_const", "("]:
                done, at = [*done, Item("true", item.offset)], at + 2
            elif word.isidentifier() and after[:1] == ["("]:
                done, at = [*done, *self._call(Item(word, item.offset), items[at], is_scalar)], at + 1
            elif after in ([".", "min", "("], [".", "max", "("]):  # of a Type
                wildcard = self._constants.get(name := min(self._bound - {word}, default=""), name)
                done, at = [*done, Item(f"{_LIMITS[after[1]]}({wildcard})", item.offset)], at + 3
            else:
                done += self._name(item) if word.isidentifier() else [item]
        return done

    def _call(self, name: Item, group: Item, is_scalar: bool) -> list[Item]:
        word, arguments = name.word, split(group.items, (",",))
        if word in _LACKING:
            raise self._source.error(_LACKING[word], name, NoCounterpart)
        if is_scalar and word in _COUNTED:
            raise self._source.error("the IR has no vectors of vectors", name, NoCounterpart)
        if word == "cast" and len(arguments) == 2:  # to the type of the node, which at most broadcasts
            return [Item("(", group.offset, self._translated(arguments[1], is_scalar))]
        if word == "can_prove":
            return [Item("(", group.offset, self._translated(arguments[0], is_scalar))]
        inside = self._translated(group.items, is_scalar or word in ("ramp", "broadcast"))
        if word == "is_const":
            sides = [text_of(each) for each in split(inside, (",",))]
            return [Item(f"({sides[0]} == {sides[1]})" if sides[1:] else "true", name.offset)]
        if word in ("is_min_value", "is_max_value"):
            return [Item(f"({text_of(inside)} == {_LIMITS[word]}({text_of(inside)}))", name.offset)]
        is_bare = word == "neg" and len(inside) == 1
        return [Item(_RENAMED.get(word, word), name.offset), inside[0] if is_bare else Item("(", group.offset, inside)]

    def _name(self, item: Item) -> list[Item]:
        word = item.word
        if word in self._bound or word in ("true", "false") or _WILDCARD.fullmatch(word):
            return [Item(self._constants.get(word, word), item.offset)]
        if self._operand_names.get(word, len(self._operands)) < len(self._operands):
            operand = self._translated(unwrapped(self._operands[self._operand_names[word]]), False)
            is_whole = len(operand) == 1 or (len(operand) == 2 and operand[0].word.isidentifier())
            return operand if is_whole else [Item("(", item.offset, operand)]
        if self._is_declared:
            raise self._source.error(f"{word} is a variable of the C++, which a rule cannot read", item, NoCounterpart)
        return [item]


def _variables(items: Items) -> Iterator[str]:
    for item, after in zip(items, [*items[1:], None], strict=False):
        if item.is_group:
            yield from _variables(item.items)
        elif item.word.isidentifier() and item.word not in ("true", "false") and not (after and after.word in "(."):
            yield item.word


def _counts(items: Items) -> Iterator[str]:
    for name, group in pairwise(items):
        last = split(group.items, (",",))[-1] if name.word in _COUNTED else []
        if len(last) == 1 and last[0].word.isidentifier():
            yield last[0].word
    for item in items:
        yield from _counts(item.items)


def _conjuncts(guard: Items) -> list[Items]:
    inner = unwrapped(guard)
    if any(item.word == "||" for item in inner):
        return [[Item("(", guard[0].offset, list(inner))]]
    parts = split(inner, ("&&",))
    return [each for part in parts for each in _conjuncts(part)] if parts[1:] and all(parts) else [inner]


def _root(pattern: Items) -> tuple[str, list[Items]]:
    """Its top operator, and the operands."""
    items = unwrapped(pattern)
    binary = [
        (BINARY[item.word][0], -at)
        for at, item in enumerate(items)
        if item.word in BINARY and at and items[at - 1].word not in (*BINARY, "!")
    ]
    if binary:
        at = -min(binary)[1]
        return items[at].word, [items[:at], items[at + 1 :]]
    if len(items) == 2 and items[0].word.rpartition("::")[2].isidentifier():
        return items[0].word, [*split(items[1].items, (",",))]
    return (items[0].word, [items[1:]]) if items[1:] else ("", [])
