"""Rules as users of egg write them: Rust with `rw!` macros, or lines of patterns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....ir.text.prefix import NoSuchOperator, prefix_to_infix, variable_name
from ....ir.text.tokens import ParseError, is_blank, look_alike
from ..model import CONSTANT_WILDCARD
from ..unread import Found, NoCounterpart
from .macros import macro_calls
from .source import Item, Items, Source, split, words_in

_COMMENT = re.compile(r'("[^"\n]*")|//.*|^[ \t]*;.*|(?<!\w)#(?!\[).*|/\*(?s:.*?)\*/', re.MULTILINE)
_OTHER_COMMENTS = r'^[ \t]*;(?!\s*").* | (?<!\w)\#(?!!?\[).*'
_MACRO = re.compile(r"\b(?:rw|rewrite)!\s*[({\[]")
_LINE_RULE = re.compile(
    r"\s*(?:(?P<name>[^\s:()]+)\s*:)?(?P<lhs>.*?)\s(?P<arrow><=>|==?>)\s(?P<rhs>.*?)(?:(?<!\()\bif\s(?P<guard>.*))?"
)
_LOOKS_LIKE_EGG = re.compile(r"\b(?:rw|rewrite)!|\(\S+ +(?:[-\w.]+ +)*\?\w")
_OF_FLOATS = re.compile(r"\b(?:pow|sqrt|log|exp|sin|cos|tan)\(|[0-9]\.[0-9]")

# Rust can't be run here, so a condition is known by its name in egg's examples or in Caviar.
_CONDITIONS = {"is_not_zero": "(!= {} 0)", "not_zero": "(!= {} 0)", "ConditionEqual::parse": "(== {} {})"}
_OF_CONSTANTS = {"is_const": "true", "is_const_pos": "(> {} 0)", "is_const_neg": "(< {} 0)"}
_SIZE, _DIVIDES = "(max {1} (- {1}))", "(== (% {0} {1}) 0)"
_COMPARISONS = {  # by the last argument of `compare_c0_c1`
    **{relation: f"({relation} {{0}} {{1}})" for relation in ("<", "<=", ">", ">=", "!=")},
    **{f"{relation}a": f"({relation} {{0}} {_SIZE})" for relation in ("<", "<=", ">", ">=")},
    "<=+1": "(<= {0} (+ {1} 1))",
    "<=-a": f"(<= {{0}} (- {_SIZE}))",
    "<=-a+1": f"(<= {{0}} (- 1 {_SIZE}))",
    ">=a-1": f"(>= {{0}} (- {_SIZE} 1))",
    "%0": f"(&& (!= {{1}} 0) {_DIVIDES})",
    "!%0": f"(&& (!= {{1}} 0) (! {_DIVIDES}))",
    "%0<": f"(&& (> {{1}} 0) {_DIVIDES})",
    "%0>": f"(&& (< {{1}} 0) {_DIVIDES})",
}


class _Written(NamedTuple):
    lhs: str
    arrow: str
    rhs: str
    guards: list[str]
    constants: list[str]  # the variables that a condition requires to be constants


_Each = tuple[Item, str, _Written | ParseError]


def is_egg(text: str, file: str) -> bool:
    return _is_rust_module(text, file) or (
        any(sign in text for sign in ("?", "rw!", "rewrite!"))
        and bool(_LOOKS_LIKE_EGG.search(re.sub("#.*", "", _without_comments(text))))
    )


def _is_rust_module(text: str, file: str) -> bool:
    """Such as the mod.rs of a folder of rules, which has none."""
    return file.endswith(".rs") and bool(re.search(r"(?m)^\s*(?:pub\s+)?(?:fn|mod|use)\s+\w", text))


def egg_rules(text: str, file: str) -> Iterator[Found]:
    """Each in Halide's spelling, which like egg's has no types."""
    bare = _without_comments(text)
    is_rust = bool(_MACRO.search(bare)) or _is_rust_module(text, file)
    source, types, seen = Source(text if is_rust else bare, file), _types_of_language(bare), set[str]()
    for place, name, rule in _macros(source) if is_rust else _lines(source):
        line = source.line_of(place)
        label = re.sub(r"[^\w.-]", lambda match: f"_{ord(match[0]):x}", name.replace(" ", "-")) or f"line-{line}"
        label += f":{line}" * (is_rust and label in seen)  # a file may hold several lists
        seen.add(label)
        if isinstance(rule, ParseError):
            yield Found(line, label, rule)
            continue
        try:
            yield from (Found(line, label + suffix, each) for suffix, each in _spelled(rule, types, source, place))
        except ParseError as error:
            is_lacking = is_rust and isinstance(error, NoSuchOperator)
            yield Found(line, label, NoCounterpart(*error.args) if is_lacking else error)


def _types_of_language(text: str) -> str:
    """As a `for` list, if the constants of the file's `define_language!` are floats, or only truths."""
    language = re.search(r"(?s)define_language!\s*\{.*?\{(.*?)\}", text)
    names = set(re.findall(r"\w+", language[1] if language else ""))
    for alias, meaning in re.findall(r"\btype\s+(\w+)\s*=([^;]*);", text):
        names.update(re.findall(r"\w+", meaning) if alias in names else ())
    if not names.isdisjoint(("f32", "f64")):
        return "real"
    return "bool" if "bool" in names and not any(re.fullmatch("[iu][0-9]+|[iu]size", name) for name in names) else ""


def _spelled(rule: _Written, types: str, source: Source, place: Item) -> Iterator[tuple[str, str]]:
    constants = list(dict.fromkeys(rule.constants))

    def wildcard(word: str) -> str:
        if not word.startswith("?"):
            raise ValueError(f"in egg {word} matches only the variable of that name; write ?{word} to match anything")
        if word in constants:
            return f"c{constants.index(word)}"
        # In egg these match anything, but in the rule language only constants.
        return variable_name(word + "_" if CONSTANT_WILDCARD.fullmatch(word[1:].rstrip("_")) else word)

    parts = (rule.lhs, rule.rhs, *(guard for guard in rule.guards if guard != "true"))
    left, right, *conditions = (prefix_to_infix(part, wildcard, source.file, source.line_of(place)) for part in parts)
    guard = ", " + " && ".join(conditions) if conditions else ""
    types = types or "real" * bool(_OF_FLOATS.search(left + right))
    end = f"{guard})" + f" for {types}" * bool(types)
    if "(" not in left and (rule.arrow != "<=>" or "(" not in right):
        raise source.error("the left side needs an operator, or it would match everything", place, NoCounterpart)
    if "(" in left:
        yield "", f"rewrite({left}, {right}{end}"
    if rule.arrow == "<=>" and "(" in right:
        yield "-rev", f"rewrite({right}, {left}{end}"


def _macros(source: Source) -> Iterator[_Each]:
    for place, macro, group in macro_calls(source, source.items(_OTHER_COMMENTS), ("rw", "rewrite", "multi_rewrite")):
        name = isinstance(group, Item) and group.items and _string(group.items[0])
        try:
            if isinstance(group, ParseError):
                raise group
            if macro == "multi_rewrite":
                raise source.error("a rule cannot match several patterns at once", place, NoCounterpart)
            yield place, name or "", _macro_rule(source, place, group)
        except ParseError as error:
            yield place, name or "", error


def _macro_rule(source: Source, place: Item, group: Item) -> _Written:
    head, *conditions = split(group.items[:-1] if group.items and group.items[-1].word == "," else group.items, ("if",))
    _, *body = split(head, (";",))
    sides = split(body[0], ("=>", "<=>")) if len(body) == 1 else []
    if len(sides) != 2 or not all(len(side) == 1 for side in sides) or not all(conditions):
        form = 'rw!("name"; "left" => "right"), with patterns in quotes on both sides'
        problem = look_alike("".join(word.word for word in words_in(group.items))) or f"expected {form}"
        raise source.error(problem, place)
    patterns, guards, constants = list[str](), list[str](), list[str]()
    for (side,) in sides:
        if (pattern := _string(side)) is None:
            kind = NoCounterpart if side.word == "{" else ParseError
            raise source.error("this side is Rust, and only a pattern in quotes can be read", side, kind)
        surplus = pattern.count(")") - pattern.count("(")  # which egg overlooks
        patterns.append(re.sub(rf"(?:\s*\)){{{surplus}}}\s*$", "", pattern) if surplus > 0 else pattern)
    for condition in conditions:
        guard, needed = _condition(source, condition)
        guards, constants = [*guards, guard], [*constants, *needed]
    return _Written(patterns[0], body[0][1].word, patterns[1], guards, constants)


def _condition(source: Source, items: Items) -> tuple[str, list[str]]:
    """As a pattern, with the variables that must be constants."""
    if len(items) == 1 and (pattern := _string(items[0])):
        return pattern, []
    path = items[0].word
    name = path if path in _CONDITIONS else path.rpartition("::")[2]
    arguments = list(filter(None, map(_string, words_in(items[1:])))) if len(items) == 2 else []
    if name == "compare_c0_c1" and len(arguments) == 3 and arguments[2] in _COMPARISONS:
        return _COMPARISONS[arguments[2]].format(*arguments), arguments[:2]
    if (form := _CONDITIONS.get(name) or _OF_CONSTANTS.get(name)) and len(arguments) == (form.count("{}") or 1):
        return form.format(*arguments), arguments if name in _OF_CONSTANTS else []
    advice = 'write it as a pattern, such as if "(> ?a 0)"'
    raise source.error(f"the condition {name} is a Rust function; {advice}", items[0], NoCounterpart)


def _string(item: Item) -> str | None:
    found = re.fullmatch(r'(?s)r?#*"(.*)"#*', item.word)
    return found[1].replace("\\\n", "\n") if found else None


def _lines(source: Source) -> Iterator[_Each]:
    for line in re.finditer(".+", source.text):
        place = Item("", line.start())
        if is_blank(content := line[0].partition(";")[0].rstrip()):
            continue
        if rule := _LINE_RULE.fullmatch(content):
            guards = [rule["guard"]] if rule["guard"] else []
            yield place, rule["name"] or "", _Written(rule["lhs"], rule["arrow"], rule["rhs"], guards, [])
        else:
            problem = look_alike(content) or "expected a rule such as `add-zero: (+ ?a 0) => ?a`"
            yield place, "", source.error(problem, place)


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
