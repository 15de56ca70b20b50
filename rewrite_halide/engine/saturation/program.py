"""The analyses, as egglog runs them.

A schedule names groups of rules. Analysis `x` is the groups `x-merges`, its rules that union classes, and `x-steps`,
the others. Each named rule has an egglog rule set to itself, so that a run can leave it out without reloading.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...rules.library import ANALYSES, analysis_source
from ..egglog import Expression, Tuner, read, write
from ..encoding import INPUT_RELATION, commuting_rules, declarations, input_commands, table_facts

# A database loads each of these parts when a run first steps one of its analyses.
RarePart = tuple[str, ...]
RARE_PARTS = (("cases", "products"), ("points",), ("order",), ("residues",))
# These run with another analysis, and are apart only so that they can be switched off.
PART_OF = {"commutativity": "terms"}
_RULESET = re.compile(r"^\(ruleset (\S+)\)", re.MULTILINE)
_GENERATED = {"terms": declarations, "commutativity": commuting_rules}


class Member(NamedTuple):
    ruleset: str
    analysis: str
    name: str | None


class NamedRule(NamedTuple):
    analysis: str
    text: str


class Program(NamedTuple):
    tuner: Tuner
    commands: list[str]
    groups: dict[str, list[Member]]


def _option(command: Expression, name: str) -> str | None:
    return command[command.index(name) + 1].strip('"') if name in command else None


@cache
def analysis_commands(analysis: str) -> list[Expression]:
    return read("\n".join([*(_GENERATED[analysis]() if analysis in _GENERATED else ()), analysis_source(analysis)]))


@cache
def named_analysis_rules() -> dict[str, NamedRule]:
    return {
        name: NamedRule(analysis, f"{write(command[1])[1:-1]} => {write(command[2])[1:-1]}")
        for analysis in ANALYSES
        for command in analysis_commands(analysis)
        if (name := _option(command, ":name"))
    }


@cache
def program() -> Program:
    """The analyses that most compilations run."""
    tuner, commands, groups = _compiled([name for name in ANALYSES if name not in rare_groups()], Tuner())
    facts = (write(new) for text in (*input_commands(), *table_facts()) for new in tuner.recast(*read(text)))
    return Program(tuner, [INPUT_RELATION, *commands, *facts], groups)


@cache
def rare_program(part: RarePart) -> Program:
    """Some other analyses, which go on from `program`."""
    return _compiled(part, program().tuner.branch(part[0]))


@cache
def rare_groups() -> dict[str, RarePart]:
    """The part that declares each group."""
    return {
        group: part
        for part in RARE_PARTS
        for name in part
        for group in (name, f"{name}-steps", f"{name}-merges", *_RULESET.findall(analysis_source(name)))
    }


def _compiled(analyses: Sequence[str], tuner: Tuner) -> Program:
    commands: list[str] = []
    groups: dict[str, list[Member]] = defaultdict(list)
    for analysis in analyses:
        for index, command in enumerate(analysis_commands(analysis)):
            if command[0] != "rule":
                commands += map(write, tuner.recast(command))
                continue
            name, stated_group = _option(command, ":name"), _option(command, ":ruleset")
            for part in _with_unions_apart(command, name or f"{analysis} {index}"):
                for tuned in tuner.recast(part):
                    if tuned[0] == "rule":
                        merges = any(action[0] == "union" for action in tuned[2])
                        group = stated_group or f"{PART_OF.get(analysis, analysis)}-{'merges' if merges else 'steps'}"
                        member = Member(f"{group}/{name or analysis}", analysis, name)
                        if member not in groups[group]:
                            groups[group].append(member)
                            commands.append(f"(ruleset {member.ruleset})")
                        tuned += [":ruleset", member.ruleset]
                    commands.append(write(tuned))
    return Program(tuner, commands, dict(groups))


def _with_unions_apart(rule: Expression, name: str) -> Iterator[Expression]:
    """A rule's other actions need not wait for its unions."""
    _, query, actions, *_ = rule
    unions = [action for action in actions if action[0] == "union"]
    others = [action for action in actions if action[0] != "union"]
    for group, label in zip(filter(None, (unions, others)), (name, f"{name} rest"), strict=False):
        yield ["rule", query, group, ":name", f'"{label}"']
