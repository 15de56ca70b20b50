"""The analyses, as egglog runs them.

A schedule names groups of rules. Analysis `x` is the groups `x-merges`, its rules that union classes, and `x-steps`,
the others. Each named rule has an egglog rule set to itself, so that a run can leave it out without reloading.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...rules.library import ANALYSES, analysis_source
from ..egglog.sexpressions import Expression, read, write
from ..egglog.tuning import Tuner
from ..encoding.schema import INPUT_RELATION, declarations, input_commands, table_facts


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
    return read("\n".join([*(declarations() if analysis == "terms" else ()), analysis_source(analysis)]))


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
    tuner, commands = Tuner(), [INPUT_RELATION]
    groups: dict[str, list[Member]] = defaultdict(list)
    for analysis in ANALYSES:
        for index, command in enumerate(analysis_commands(analysis)):
            if command[0] != "rule":
                commands += map(write, tuner.recast(command))
                continue
            name, stated_group = _option(command, ":name"), _option(command, ":ruleset")
            for part in _with_unions_apart(command, name or f"{analysis} {index}"):
                for tuned in tuner.recast(part):
                    if tuned[0] == "rule":
                        merges = any(action[0] == "union" for action in tuned[2])
                        group = stated_group or f"{analysis}-{'merges' if merges else 'steps'}"
                        member = Member(f"{group}/{name or analysis}", analysis, name)
                        if member not in groups[group]:
                            groups[group].append(member)
                            commands.append(f"(ruleset {member.ruleset})")
                        tuned += [":ruleset", member.ruleset]
                    commands.append(write(tuned))
    for text in (*input_commands(), *table_facts()):
        commands += map(write, tuner.recast(*read(text)))
    return Program(tuner, commands, dict(groups))


def _with_unions_apart(rule: Expression, name: str) -> Iterator[Expression]:
    """A rule's other actions need not wait for its unions."""
    _, query, actions, *_ = rule
    unions = [action for action in actions if action[0] == "union"]
    others = [action for action in actions if action[0] != "union"]
    for group, label in zip(filter(None, (unions, others)), (name, f"{name} rest"), strict=False):
        yield ["rule", query, group, ":name", f'"{label}"']
