"""A run under unchecked rules is searched for anything false that it derived."""

from __future__ import annotations

import pickle
from collections.abc import Collection
from dataclasses import replace

from ...derivations import Grown, audit, audit_result
from ...ir.parser import parse_expr
from ...ir.traversal import inline_lets
from ...rules.language import Rule
from ...workers import Worker
from .jobs import Job, rulebook_of
from .supervision import Outcome, supervise


def audited(job: Job, worker: Worker) -> Outcome:
    outcome, settings = supervise(job, worker), job.settings
    if settings.check_rules or not job.added:
        return outcome

    def again(dropped: Collection[Rule]) -> Grown:
        return _grown(supervise(replace(job, added=tuple(rule for rule in job.added if rule not in dropped)), worker))

    on, grown = set(rulebook_of(settings, job.added).rules), _grown(outcome)
    unchecked = [rule for rule in job.added if rule in on]
    found = audit(grown, unchecked, again, fast_math=settings.fast_math)
    if not found and outcome.query != job.query and not job.query.is_statement:  # earlier pulses' graphs are gone
        texts = job.query.text, outcome.query.text, job.query.assumption
        before, after, assumption = (inline_lets(parse_expr(text)) for text in texts)
        suspects = [rule for rule in unchecked if rule.name in grown.fired]
        found = audit_result(before, after, assumption, suspects, fast_math=settings.fast_math)
    return outcome._replace(unsoundness=found)


def _grown(outcome: Outcome) -> Grown:
    terms, root, _, _ = outcome.query.encode()
    fired = {name.strip("()") for name, effort in outcome.report.rules.items() if effort.matches}
    return Grown(pickle.loads(outcome.last.tables), terms, root, fired)
