"""What the C++ around a call of `rewrite` says of the rule's types."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from ....ir.limits import MAX_RULE_DEPTH
from ....ir.types import BOOL, I32, SCALAR_TYPES, Type
from ..unread import NoCounterpart
from .source import Items, Source, split, text_of, unwrapped

_TYPE = r"(?P<type>[\w>.-]+(?:\(\))?)"
_FUNCTION, _METHOD = re.compile(rf"(?P<test>\w+)\({_TYPE}\)"), re.compile(rf"{_TYPE}\.(?P<test>\w+)\(\)")
_BITS = re.compile(rf"{_TYPE}\.bits\(\) (?P<relation>[<>]=?|[=!]=) (?P<bits>[0-9]{{1,3}})")
_TESTS: dict[str, Callable[[Type], bool]] = {
    "no_overflow": lambda type_: type_.is_index or type_.is_float,
    "no_overflow_int": lambda type_: type_.is_index,
    "no_overflow_scalar_int": lambda type_: type_.is_index,
    "can_overflow": lambda type_: not (type_.is_index or type_.is_float),
    "is_float": lambda type_: type_.is_float,
    "is_int": lambda type_: type_.is_signed,
    "is_uint": lambda type_: not (type_.is_signed or type_.is_float),
    "is_int_or_uint": lambda type_: not type_.is_float,
    "is_bool": lambda type_: type_.is_bool,
}
_OF_NO_TYPE = ("is_scalar", "is_vector", "may_simplify")
# Halide finds this by its bounds, and here the analyses prove it.
_GUARDS = {"denominator_non_zero": ("b != 0", _TESTS["no_overflow_int"])}
_CLASSES = {
    "int": {type_ for type_ in SCALAR_TYPES if type_.is_integer},
    "index": {type_ for type_ in SCALAR_TYPES if type_.is_index},
    "wrapping": {type_ for type_ in SCALAR_TYPES if type_.is_integer and not type_.is_index},
}


@dataclass(frozen=True, eq=False)
class Reach:
    """What is known at a place in the C++."""

    conditions: tuple[tuple[Items, bool], ...] = ()
    flags: Mapping[str, Items] = field(default_factory=dict)  # the `bool` variables
    operands: Mapping[str, int] = field(default_factory=dict)  # the variables that the rewriter was made of
    has_rewriter: bool = False

    def given(self, condition: Items, *, holds: bool = True) -> Reach:
        """Whether another rule matched is left out: a rule must be true by itself."""
        return self if _has_rewrite(condition) else replace(self, conditions=(*self.conditions, (condition, holds)))

    def after(self, statement: Items) -> Reach:
        words = [item.word for item in statement]
        if "=" not in words or not (at := words.index("=")):
            return self
        value = statement[at + 1 : -1]
        if "bool" in words[:at]:
            return replace(self, flags={**self.flags, words[at - 1]: value})
        if len(value) != 2 or not value[0].word.endswith("rewriter"):
            return self
        root = split(value[1].items, (",",))[0]
        names = split(root[1].items, (",",)) if len(root) == 2 else []
        operands = {name[0].word: place for place, name in enumerate(names) if len(name) == 1}
        return replace(self, operands=operands, has_rewriter=True)

    def limits(self, source: Source, compares: bool) -> tuple[list[Type], list[str]]:
        """The types at which a call is reached, and guards. If it `compares`, they are the types of the operands."""
        types, guards = list(SCALAR_TYPES), list[str]()
        for condition, holds in self.conditions:
            for part in split(unwrapped(condition), ("&&",)) if holds and _is_conjunction(condition) else [condition]:
                if holds and len(part) == 1 and part[0].word in _GUARDS:
                    guard, test = _GUARDS[part[0].word]
                    types, guards = list(filter(test, types)), [*guards, guard]
                    continue
                answers = {type_: self._answer(part, type_, compares, 0) for type_ in types}
                types = [type_ for type_, answer in answers.items() if answer is not (not holds)]
                if holds and (not types or any(answers[type_] is None for type_ in types)):
                    cause = "cannot be stated in a rule" if types else "holds for no type here"
                    raise source.error(f"the C++ condition around it {cause}", part[0], NoCounterpart)
        # A fragment with no rewriter and no condition does not say what Halide would try it on.
        return types if self.has_rewriter or len(types) < len(SCALAR_TYPES) else [I32], guards

    def _answer(self, condition: Items, type_: Type, compares: bool, depth: int) -> bool | None:
        """None if the type does not settle it."""
        condition = unwrapped(condition)
        if not condition or depth > MAX_RULE_DEPTH:
            return None
        for joint, decisive in (("||", True), ("&&", False)):
            if (parts := split(condition, (joint,)))[1:]:
                answers = {self._answer(part, type_, compares, depth + 1) for part in parts}
                return decisive if decisive in answers else None if None in answers else not decisive
        if len(condition) == 1 and (word := condition[0].word) in (*self.flags, "true", "false"):
            return self._answer(self.flags[word], type_, compares, depth + 8) if word in self.flags else word == "true"
        if any(inner.items for item in condition for inner in item.items) and condition[0].word != "!":
            return None
        if condition[0].word == "!":
            answer = self._answer(condition[1:], type_, compares, depth + 1)
            return None if answer is None else not answer
        text = text_of(condition)
        if not (found := _BITS.fullmatch(text) or _METHOD.fullmatch(text) or _FUNCTION.fullmatch(text)):
            return None
        subject = BOOL if compares and found["type"] == "op->type" else type_
        if found.re is _BITS:
            bits = int(found["bits"])
            sign = "<" if subject.bits < bits else ">" if subject.bits > bits else "="
            return sign != "=" if found["relation"] == "!=" else sign in found["relation"]
        return _TESTS[found["test"]](subject) if found["test"] in _TESTS else found["test"] in _OF_NO_TYPE or None


def _is_conjunction(condition: Items) -> bool:
    return all(item.word != "||" for item in unwrapped(condition))


def _has_rewrite(items: Items) -> bool:
    pending = list(items)
    for item in pending:
        if item.word == "rewrite":
            return True
        pending += item.items
    return not items


@cache
def for_list(types: tuple[Type, ...]) -> str:
    """Halide's simplifier takes floats for real numbers."""
    words, left = list[str](), {type_ for type_ in types if not type_.is_float}
    for name, members in _CLASSES.items():
        if members <= left:
            words, left = [*words, name], left - members
    singles = (type_.short_name for type_ in types if type_ in left)
    return ", ".join([*words, *singles, *["real"] * any(type_.is_float for type_ in types)])
