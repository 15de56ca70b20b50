"""The rules and analyses that the settings `builtin_rules` and `baseline` stand for."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import cache

from ...rules.language import BoundsLine, Rule
from ...rules.language.analyses import read_analysis
from ...rules.library import analysis_source, builtin_rules
from .books import OPTIONAL_ANALYSES


def chosen_rules(
    added: Sequence[Rule], without: Iterable[str], *, has_builtin_rules: bool, is_baseline: bool
) -> tuple[tuple[Rule, ...], frozenset[str]]:
    """The rules of a book, and the names to switch off. The `bounds` lines are a part of the analyses, so they stay."""
    ours = [rule for rule in builtin_rules() if has_builtin_rules or isinstance(rule, BoundsLine)]
    if not is_baseline:
        return (*ours, *added), frozenset(without)
    return (*ours, *added, _baseline_folding()), frozenset(without).union({*OPTIONAL_ANALYSES} - {"folding"})


@cache
def _baseline_folding() -> Rule:
    line = read_analysis(f'analysis "folding" {json.dumps(analysis_source("baseline"))}', "baseline", 1)
    assert line
    return line
