"""Rules as users of egg write them, put into the rule language. Each stays on the line where it began."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...ir.errors import HalideError
from ...ir.text.prefix import prefix_to_infix, variable_name
from ...ir.text.tokens import is_blank, look_alike
from .model import CONSTANT_WILDCARD

_COMMENT = re.compile(r'("[^"\n]*")|//.*|^[ \t]*;.*|(?<!\w)#(?!\[).*|/\*(?s:.*?)\*/', re.MULTILINE)
_MACRO = re.compile(r"\b(?:rw|rewrite)!\s*[({\[]")
_MACRO_RULE = re.compile(
    r'\s*"(?P<name>[^"]*)"\s*;\s*"(?P<lhs>[^"]*)"\s*(?P<arrow><=>|=>)\s*"(?P<rhs>[^"]*)"'
    r'(?P<guards>(?:\s*if\s+(?:"[^"]*"|[\w:]+\([^()]*\)))*)\s*[)}\]]'
)
_GUARD = re.compile(r'if\s+(?:"(?P<pattern>[^"]*)"|(?:\w+::)*(?P<function>\w+)\((?P<arguments>[^()]*)\))')
_LINE_RULE = re.compile(
    r"\s*(?:(?P<name>[^\s:()]+)\s*:)?(?P<lhs>.*?)\s(?P<arrow><=>|==?>)\s(?P<rhs>.*?)(?:(?<!\()\bif\s(?P<guard>.*))?"
)
_LOOKS_LIKE_EGG = re.compile(r"\b(?:rw|rewrite)!|\(\S+ +(?:[-\w.]+ +)*\?\w")
# The conditions of egg's own examples. Any other is Rust, which can't be run here.
_CONDITIONS = {"is_not_zero": "(!= {} 0)", "not_zero": "(!= {} 0)"}


def is_egg(text: str) -> bool:
    return any(sign in text for sign in ("?", "rw!", "rewrite!")) and bool(
        _LOOKS_LIKE_EGG.search(re.sub("#.*", "", _without_comments(text)))
    )


def egg_rule_lines(text: str, file: str) -> Iterator[tuple[int, str]]:
    """Each rule in Halide's spelling, which like egg's has no types and is read as int32, with its line."""
    text = _without_comments(text)
    for line, name, lhs, arrow, rhs, guards in (_macros if _MACRO.search(text) else _lines)(text, file):
        left, right, *conditions = (prefix_to_infix(part, _wildcard, file, line) for part in (lhs, rhs, *guards))
        guard = ", " + " && ".join(conditions) if conditions else ""
        label = re.sub(r"[^\w.-]", lambda match: f"_{ord(match[0]):x}", name.replace(" ", "-")) or f"line-{line}"
        if arrow != "<=>" or "(" in lhs:
            yield line, f"{label}: rewrite({left}, {right}{guard})"
        if arrow == "<=>" and "(" in rhs:  # a bare wildcard is never matched
            yield line, f"{label}-rev: rewrite({right}, {left}{guard})"


_Parts = tuple[int, str, str, str, str, list[str]]


def _macros(text: str, file: str) -> Iterator[_Parts]:
    for macro in _MACRO.finditer(text):
        line = text.count("\n", 0, macro.start()) + 1
        if not (rule := _MACRO_RULE.match(text, macro.end())):
            form = 'rw!("name"; "left" => "right"), with patterns in quotes on both sides'
            problem = look_alike(text[macro.end() :].partition("\n")[0]) or f"expected {form}"
            raise HalideError(f"{file}:{line}: {problem}")
        guards = [_condition(guard, f"{file}:{line}") for guard in _GUARD.finditer(rule["guards"])]
        yield line, rule["name"], rule["lhs"], rule["arrow"], rule["rhs"], guards


def _condition(guard: re.Match[str], place: str) -> str:
    if guard["pattern"] is not None:
        return guard["pattern"]
    if guard["function"] not in _CONDITIONS:
        advice = 'write it as a pattern, such as if "(> ?a 0)"'
        raise HalideError(f"{place}: the condition {guard['function']} is a Rust function; {advice}")
    return _CONDITIONS[guard["function"]].format(guard["arguments"].strip('" '))


def _lines(text: str, file: str) -> Iterator[_Parts]:
    for line, content in enumerate(text.split("\n"), 1):
        if not is_blank(content := content.partition(";")[0].rstrip()):
            if not (rule := _LINE_RULE.fullmatch(content)):
                problem = look_alike(content) or "expected a rule such as `add-zero: (+ ?a 0) => ?a`"
                raise HalideError(f"{file}:{line}: {problem}")
            guards = [rule["guard"]] if rule["guard"] else []
            yield line, rule["name"] or "", rule["lhs"], rule["arrow"], rule["rhs"], guards


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)


def _wildcard(word: str) -> str:
    if not word.startswith("?"):
        raise ValueError(f"in egg {word} matches only the variable of that name; write ?{word} to match anything")
    # In egg these match anything, but in the rule language only constants.
    return variable_name(word + "_" if CONSTANT_WILDCARD.fullmatch(word[1:].rstrip("_")) else word)
