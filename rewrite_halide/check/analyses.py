"""What the checker says of a user's analysis, and of a rule that calls one: that it cannot vouch for them."""

from __future__ import annotations

from ..rules.language import Rule
from ..rules.language.analyses import AnalysisLine, analyses_of
from .reports import RuleReport, Verdict


def report_on_trust(rule: Rule) -> RuleReport:
    """An analysis is loaded all the same, so that a mistake in its text shows here."""
    if isinstance(rule, AnalysisLine):
        from ..engine import Engine
        from ..ir.nodes import TRUE

        Engine([rule]).simplify(TRUE)
    files = " and ".join(each.path for each in analyses_of(rule))
    advice = (
        f"the checker cannot vouch for the analysis {files}, nor for a rule that calls it. "
        "To use them on trust, give check_rules=False, or --no-check to a command"
    )
    by_type = {type_.short_name if type_ else None: Verdict.UNCHECKED for type_ in rule.types}
    return RuleReport(rule, by_type, advice=(advice,))
